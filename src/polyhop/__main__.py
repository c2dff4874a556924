"""Run the command line as ``python -m polyhop``."""

from polyhop.cli.app import main

if __name__ == "__main__":
    main()
