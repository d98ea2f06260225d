"""Run the pipeline from a checkout. It is the same program as the `stereoline` command."""

from stereoline.cli import run_program

if __name__ == "__main__":
    run_program()
