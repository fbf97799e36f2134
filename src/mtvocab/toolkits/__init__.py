"""The toolkits that a vocabulary goes to and comes from, one module or folder each."""

from mtvocab.toolkits import ctranslate2, eole, huggingface
from mtvocab.toolkits.interface import Toolkit

# An import asks them in this order whether a path is theirs.
TOOLKITS = {
    "eole": Toolkit("EOLE", eole.ExportOptions, eole.ImportOptions),
    "huggingface": Toolkit("Hugging Face", importer=huggingface.ImportOptions),
    "ctranslate2": Toolkit("CTranslate2", ctranslate2.ExportOptions),
}
