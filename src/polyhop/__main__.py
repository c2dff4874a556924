"""Run the command line as ``python -m polyhop``."""

from polyhop.cli.app import run

if __name__ == "__main__":
    run()
