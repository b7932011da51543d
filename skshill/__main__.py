"""Runs the command as ``python -m skshill``."""

from skshill.cli import main

if __name__ == "__main__":
    main(prog_name="skshill")
