"""The numba.cuda back end. A file does the job of the CPU file of the same name, with a schedule for the card."""
