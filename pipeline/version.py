"""In a module of its own, so that the package's others can import it."""

VERSION = "0.1.0"
