"""subword-nmt and fastBPE. Their codes cut words, and leave the IDs to a vocabulary file."""

from pathlib import Path

from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import warn
from mtvocab.formats.sniffing import is_codes, is_counted_codes
from mtvocab.formats.subword_nmt import Codes
from mtvocab.toolkits.interface import Importer

_ALONE = (
    "Codes number nothing, so the IDs are new, and a character that is in no merge becomes <unk>."
)


class SubwordNmtImporter(Importer):
    file_kind = "a codes file of subword-nmt"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_codes(path)

    def convert(self, path: Path) -> TokenizerData:
        codes = Codes(path)
        backend = codes.backend(codes.alphabet())
        warn(f"{path}: {_ALONE} For a model's IDs, import its vocabulary with these as the model.")
        note = " ".join(filter(None, [_ALONE, codes.measure(backend)]))
        return TokenizerData(Vocabulary(backend, note=note))


class FastBpeImporter(SubwordNmtImporter):
    file_kind = "a codes file of fastBPE"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_counted_codes(path)


SubwordNmtOptions, FastBpeOptions = SubwordNmtImporter, FastBpeImporter
