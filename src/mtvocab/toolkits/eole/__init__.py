"""Exports to EOLE, imports from it, and works out which IDs it gives, without EOLE installed."""

from mtvocab.toolkits.eole.exporting import EoleExporter
from mtvocab.toolkits.eole.importing import EoleImporter
from mtvocab.toolkits.eole.verifying import EoleVerifier

__all__ = ["EoleExporter", "EoleImporter", "EoleVerifier"]
