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
from mtvocab.toolkits.ctranslate2.importing import CTranslate2Importer
from mtvocab.toolkits.huggingface_verifying import HuggingFaceVerifier
from mtvocab.toolkits.interface import Toolkit

# An import asks them in this order whether a path is theirs.
TOOLKITS = {
    "eole": Toolkit("EOLE", eole.EoleExporter, eole.EoleImporter, eole.EoleVerifier),
    "sentencepiece": Toolkit(
        "SentencePiece",
        sentencepiece.SentencePieceExporter,
        sentencepiece.SentencePieceImporter,
        sentencepiece.SentencePieceVerifier,
    ),
    "huggingface": Toolkit(
        "Hugging Face", None, huggingface.HuggingFaceImporter, HuggingFaceVerifier
    ),
    "marian": Toolkit(
        "Marian", marian.MarianExporter, marian.MarianImporter, marian.MarianVerifier
    ),
    "fairseq": Toolkit(
        "fairseq", fairseq.FairseqExporter, fairseq.FairseqImporter, fairseq.FairseqVerifier
    ),
    "json": Toolkit("JSON", None, json_vocabulary.JsonImporter, json_vocabulary.JsonVerifier),
    "subword-nmt": Toolkit("subword-nmt", None, codes.SubwordNmtImporter, codes.CodesVerifier),
    "fastbpe": Toolkit("fastBPE", None, codes.FastBpeImporter, codes.CodesVerifier),
    "ctranslate2": Toolkit(
        "CTranslate2",
        ctranslate2.CTranslate2Exporter,
        CTranslate2Importer,
        ctranslate2.CTranslate2Verifier,
    ),
}
