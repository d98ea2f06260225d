"""Run the pipeline from a checkout. It is the same program as the `stereoline` command."""

from stereoline.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
