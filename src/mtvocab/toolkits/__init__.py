"""The toolkits that a vocabulary goes to and comes from, one module or folder each."""

from pathlib import Path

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
from mtvocab.toolkits.eole.config import is_config, read_config
from mtvocab.toolkits.eole.verifying import verify_eole
from mtvocab.toolkits.huggingface_verifying import HuggingFaceVerifier
from mtvocab.toolkits.interface import Toolkit, Verifier
from mtvocab.toolkits.verify.findings import Findings
from mtvocab.toolkits.verify.imported import verify_imported


class EoleVerifier(Verifier):
    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_config(path)

    def check(self, findings: Findings, path: Path) -> str:
        if not is_config(path):
            return verify_imported(findings, path, "EOLE", eole.ImportOptions().convert)
        config = read_config(path)
        verify_eole(findings, config)
        return "a trained EOLE model" if config.trained else "an EOLE config"


# An import asks them in this order whether a path is theirs.
TOOLKITS = {
    "eole": Toolkit("EOLE", eole.ExportOptions, eole.ImportOptions, EoleVerifier),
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
