"""EOLE: its vocabulary file, how it numbers the rows, and its config."""

from mtvocab.toolkits.eole.exporting import ExportOptions
from mtvocab.toolkits.eole.importing import ImportOptions

__all__ = ["ExportOptions", "ImportOptions"]
