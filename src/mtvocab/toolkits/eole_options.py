"""EOLE's export and import, behind the interface of all toolkits."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mtvocab.core.vocabulary import TokenizerData
from mtvocab.corpus.corpora import text_file
from mtvocab.toolkits.eole import exporting, importing
from mtvocab.toolkits.interface import Exporter, Importer


class ExportOptions(Exporter):
    src: tuple[Path, ...] = Field(
        (), description="count frequencies on this source text, not as in training"
    )
    tgt: tuple[Path, ...] = Field((), description="and on this target text")
    counts: bool = Field(True, description="--no-counts writes a token-only vocabulary")

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        texts = [text_file(path, "src") for path in self.src]
        texts += [text_file(path, "tgt") for path in self.tgt]
        return exporting.export(data, folder, texts, counts=self.counts, progress=True)

    def next_step(self, written: Path) -> str:
        return f"Add data, model and training to {written}"


class ImportOptions(importing.ImportOptions, Importer):
    pass
