"""SentencePiece: one model file holds the subwords and their IDs."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mtvocab._support.files import read_bytes
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError, warn
from mtvocab.formats.listing import Listing
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sniffing import is_sentencepiece_model
from mtvocab.toolkits.interface import Exporter, Importer
from mtvocab.toolkits.manifest import by_stem, exported_files, write_export
from mtvocab.toolkits.subword_model import subword_model


class SentencePieceExporter(Exporter):
    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        write_export(folder, "sentencepiece", model_files(data, "SentencePiece", ".model"))
        if data.template == "eos":
            warn("A SentencePiece model cannot hold source_eos. Encode sources with add_eos=True.")
        return folder

    def next_step(self, written: Path) -> str:
        files = exported_files(written, "sentencepiece")
        return f"SentencePiece gives the same IDs with {' and '.join(map(str, files))}"


def model_files(data: TokenizerData, toolkit: str, suffix: str) -> dict[str, bytes]:
    """Checked models of exactly our tokens, by file name."""
    models = {
        stem + suffix: subword_model(vocabulary, toolkit, fillers=False)
        for stem, vocabulary in by_stem(data).items()
    }
    if lossy := [model.settings for model in models.values() if not model.settings.byte_fallback]:
        suffix_marker = any(settings.word_marker == "suffix" for settings in lossy)
        remedy = "the prefix marker and byte_fallback" if suffix_marker else "byte_fallback"
        warn(
            f"{toolkit} gives one <unk> for a run of unknown characters, where the tokenizer gives "
            f"one for each. Text without <unk> gets the same IDs; with {remedy}, all text does."
        )
    return {name: model.proto for name, model in models.items()}


class SentencePieceImporter(Importer):
    file_kind = "a SentencePiece model"

    tgt_model: Path | None = Field(None, description="a separate target model")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_sentencepiece_model(path) or bool(exported_files(path, "sentencepiece"))

    def convert(self, path: Path) -> TokenizerData:
        files = exported_files(path, "sentencepiece") if path.is_dir() else [path]
        if not files:
            raise MtvocabError(f"{path}: is a folder. Name the model file in it.")
        if self.tgt_model and len(files) > 1:
            raise UsageError(f"{path}: holds a target model already. Leave out tgt_model.")
        source, *target = map(read_model, [*files, self.tgt_model] if self.tgt_model else files)
        return TokenizerData(source, target[0], "bare") if target else TokenizerData(source)


def read_model(path: Path) -> Vocabulary:
    """A model alone, with its own IDs as `original_ids`."""
    model = SentencePieceModel(read_bytes(path), path)
    specials = model.special_ids()
    rows = {piece: id_ for id_, piece in enumerate(model.pieces) if id_ not in specials}
    backend = model.backend(list(rows))
    listing = Listing(path, SentencePieceImporter.file_kind, rows, specials)
    return listing.around(backend, model.measure(backend, list(rows)))


ImportOptions = SentencePieceImporter
ExportOptions = SentencePieceExporter
