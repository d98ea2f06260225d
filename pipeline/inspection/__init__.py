"""Looking at the cached stages of a run: as arrays, as pictures, in a report, or in a viewer."""
