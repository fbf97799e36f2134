"""Exports to EOLE, imports from it, and works out which IDs it gives, without EOLE installed."""

from mtvocab.toolkits.eole.exporting import EoleExporter
from mtvocab.toolkits.eole.importing import EoleImporter

ExportOptions, ImportOptions = EoleExporter, EoleImporter

__all__ = ["EoleExporter", "EoleImporter"]
