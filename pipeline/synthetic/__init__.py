"""Seeded synthetic stereo pairs, with exact truth for both views."""

from stereoline.synthetic.photographs import SyntheticPair, synthetic_pair

__all__ = ["SyntheticPair", "synthetic_pair"]
