"""The toolkits that a vocabulary goes to and comes from, one module or folder each."""

from mtvocab.toolkits import eole_options, huggingface
from mtvocab.toolkits.interface import Toolkit

# An import asks them in this order whether a path is theirs.
TOOLKITS = {
    "eole": Toolkit("EOLE", eole_options.ExportOptions, eole_options.ImportOptions),
    "huggingface": Toolkit("Hugging Face", importer=huggingface.ImportOptions),
}
