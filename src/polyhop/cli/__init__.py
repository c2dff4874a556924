"""The command line: the only part of polyhop that prints."""
