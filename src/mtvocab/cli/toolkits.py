"""`mtvocab export` and `mtvocab import`."""

import contextlib
import copy
import logging
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from mtvocab.cli.command import POSITIONAL, File, Files, Folder, Writing
from mtvocab.core import folder
from mtvocab.formats import measuring
from mtvocab.formats.loading import load
from mtvocab.settings import Options
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.exchange import EXPORTERS, IMPORTERS, exporter_for, identify, read_tokenizer


def _flags_of(classes: Mapping[str, type[Options]]) -> Any:
    """The options of all toolkits in one class, each with its toolkits named in its help."""
    fields: dict[str, Any] = {}
    for options in classes.values():
        for key, field in options.model_fields.items():
            takers = ", ".join(name for name, other in classes.items() if key in other.model_fields)
            flag = copy.copy(field)
            flag.description = f"{takers}: {field.description}"
            kind = Files if field.annotation == tuple[Path, ...] else field.annotation
            fields.setdefault(key, (kind, flag))
    return create_model("ToolkitOptions", __base__=Options, **fields)


def _given(command: Options, flags: type[Options]) -> dict[str, Any]:
    return {
        key: value
        for key, value in command
        if key in command.model_fields_set & {*flags.model_fields}
    }


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


_ExportFlags, _ImportFlags = _flags_of(EXPORTERS), _flags_of(IMPORTERS)
_To: Any = Literal[tuple(EXPORTERS)]
_From: Any = Literal[tuple(IMPORTERS)]


class Export(Writing, _ExportFlags):  # type: ignore[misc,valid-type]
    """Write the files with which another toolkit gives the same IDs."""

    dir: Folder
    to: _To = Field("eole", description="the toolkit")
    out: File = Field(description="the folder to write")

    def run(self) -> None:
        exporter = exporter_for(self.to, _given(self, _ExportFlags), _flag)
        self.claim(self.out, folder=True)
        model = self.dir if exporter.converts_model else None
        written = exporter.export(load(self.dir), self.out, model)
        print(f"Checked and exported. {exporter.next_step(written)}")


class Import(Writing, _ImportFlags):  # type: ignore[misc,valid-type]
    """Make a tokenizer of another toolkit's vocabulary or subword model."""

    vocab: Annotated[File, POSITIONAL, Field(description="its file or folder")]
    format: _From | None = Field(None, alias="from", description="default: told from the content")
    out: File = Field(description="the folder to write")

    def run(self) -> None:
        self.claim(self.out)
        toolkit = self.format or identify(self.vocab)
        with _printing_measurements():
            data = read_tokenizer(self.vocab, toolkit, _given(self, _ImportFlags), _flag)
        folder.save(data, self.out)
        for name, vocabulary in data.vocabularies().items():
            size, old_ids = vocabulary.backend.get_vocab_size(), vocabulary.original_ids
            new = f", of which {size - len(set(old_ids)):,} had no ID there" if old_ids else ""
            print(f"{name.capitalize()} vocabulary: {size:,} tokens{new}")
        way_back = f", with {TOOLKITS[toolkit].title}'s IDs as original_ids"
        print(f"Saved to {self.out}{way_back if data.source.original_ids else ''}")


@contextlib.contextmanager
def _printing_measurements() -> Iterator[None]:
    """A measurement that finds no difference is only logged, but a person wants to see it."""
    handler, level = logging.StreamHandler(sys.stdout), measuring.log.level
    measuring.log.addHandler(handler)
    measuring.log.setLevel(logging.INFO)
    try:
        yield
    finally:
        measuring.log.removeHandler(handler)
        measuring.log.setLevel(level)
