"""Tables of results as files: importing earlier runs, and exporting a study."""

from distopt.tables.read import Imported, read_results
from distopt.tables.write import write_results

__all__ = ["Imported", "read_results", "write_results"]
