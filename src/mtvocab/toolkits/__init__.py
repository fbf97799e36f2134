"""The toolkits that a vocabulary goes to, one module or folder each."""

from mtvocab.toolkits.eole import exporting

EXPORTERS = {"eole": exporting.export}
