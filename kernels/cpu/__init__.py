"""The CPU back end: explicit vectors, on a thread pool."""
