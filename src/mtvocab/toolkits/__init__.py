"""The toolkits that a vocabulary goes to and comes from, one module or folder each."""

from mtvocab.toolkits import (
    codes,
    ctranslate2,
    eole,
    fairseq,
    huggingface,
    json_vocabulary,
    marian,
    sentencepiece,
)
from mtvocab.toolkits.interface import Toolkit

# An import asks them in this order whether a path is theirs.
TOOLKITS = {
    "eole": Toolkit("EOLE", eole.ExportOptions, eole.ImportOptions),
    "sentencepiece": Toolkit(
        "SentencePiece", sentencepiece.ExportOptions, sentencepiece.ImportOptions
    ),
    "huggingface": Toolkit("Hugging Face", importer=huggingface.ImportOptions),
    "marian": Toolkit("Marian", marian.ExportOptions, marian.ImportOptions),
    "fairseq": Toolkit("fairseq", fairseq.ExportOptions, fairseq.ImportOptions),
    "json": Toolkit("JSON", importer=json_vocabulary.ImportOptions),
    "subword-nmt": Toolkit("subword-nmt", importer=codes.SubwordNmtOptions),
    "fastbpe": Toolkit("fastBPE", importer=codes.FastBpeOptions),
    "ctranslate2": Toolkit("CTranslate2", ctranslate2.ExportOptions),
}
