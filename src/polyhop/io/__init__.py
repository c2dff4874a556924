"""Read graphs and tables as people have them, and write results."""

from polyhop.io.reader import read
from polyhop.io.writing import check_table_name, write_table

__all__ = ["check_table_name", "read", "write_table"]
