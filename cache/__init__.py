"""A store of arrays in HDF5 files, by key. It knows nothing of what they mean."""

from stereoline.cache.entries import FORMAT_VERSION, Stored, Writer
from stereoline.cache.store import Entry, Store

__all__ = ["FORMAT_VERSION", "Entry", "Store", "Stored", "Writer"]
