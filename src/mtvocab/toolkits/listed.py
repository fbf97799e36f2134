"""The import of toolkits whose vocabulary file gives IDs, and leaves subwords to another file."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from mtvocab._support.files import read_bytes
from mtvocab.core.standard import Template
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import UsageError
from mtvocab.formats.listing import Listing
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sniffing import is_sentencepiece_model
from mtvocab.toolkits.interface import Importer


class ListedImporter(Importer):
    source_template: ClassVar[Template] = "bare"

    model: Path | None = Field(None, description="BPE codes or a SentencePiece model")
    tgt_vocab: Path | None = Field(None, description="a separate target vocabulary")
    tgt_model: Path | None = Field(None, description="its model (default: the source's)")

    def read(self, path: Path) -> Listing:
        raise NotImplementedError

    def vocabulary(self, path: Path, model: Path | None, others: set[str]) -> Vocabulary:
        return self.read(path).as_subwords(model).cut_by(model, others=others)

    def in_folder(self, folder: Path) -> tuple[Path, dict[str, Path]]:
        """The vocabulary file of one of the toolkit's folders, and the options that it settles."""
        raise UsageError(f"{folder}: is a folder. Name the vocabulary file in it.")

    def convert(self, path: Path) -> TokenizerData:
        if path.is_dir():
            file, found = self.in_folder(path)
            return self.parse(found | self.model_dump(exclude_none=True)).convert(file)
        if not self.tgt_vocab and not self.tgt_model:
            return TokenizerData(self.vocabulary(path, self.model, set()))
        # One vocabulary can serve two models, and then holds the pieces of both.
        target_path, target_model = self.tgt_vocab or path, self.tgt_model or self.model
        shared = target_path == path
        source = self.vocabulary(path, self.model, _pieces(target_model) if shared else set())
        target = self.vocabulary(
            target_path, target_model, _pieces(self.model) if shared else set()
        )
        return TokenizerData(source, target, self.source_template)


def _pieces(model: Path | None) -> set[str]:
    if model and is_sentencepiece_model(model):
        return set(SentencePieceModel(read_bytes(model), model).pieces)
    return set()
