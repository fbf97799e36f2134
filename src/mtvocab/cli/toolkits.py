"""Defines `mtvocab export` and `mtvocab import`, whose flags are the toolkits' own options."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from mtvocab.cli.command import POSITIONAL, File, Files, Folder, Writing
from mtvocab.corpus.corpora import text_file
from mtvocab.formats import stock_folder
from mtvocab.settings import Options
from mtvocab.toolkits.exchange import (
    EXPORT_OPTIONS,
    IMPORT_OPTIONS,
    TOOLKITS,
    export,
    read_tokenizer,
)


def _flags_of(classes: Mapping[str, type[Options]]) -> Any:
    """Gather the options of all toolkits in one class. Each one's help names its toolkits."""
    fields: dict[str, Any] = {}
    for options in classes.values():
        for key, field in options.model_fields.items():
            takers = [name for name, other in classes.items() if key in other.model_fields]
            flag = copy.copy(field)
            if len(takers) < len(classes):
                flag.description = f"{', '.join(takers)}: {field.description}"
            kind = Files if field.annotation == tuple[Path, ...] else field.annotation
            fields.setdefault(key, (kind, flag))
    return create_model("ToolkitOptions", __base__=Options, **fields)


def _given(command: Options, flags: type[Options]) -> dict[str, Any]:
    """Return those of `flags` that the user set."""
    return {
        key: value
        for key, value in command
        if key in command.model_fields_set & {*flags.model_fields}
    }


_ExportFlags, _ImportFlags = _flags_of(EXPORT_OPTIONS), _flags_of(IMPORT_OPTIONS)
_To: Any = Literal[tuple(EXPORT_OPTIONS)]
_From: Any = Literal[tuple(IMPORT_OPTIONS)]


class Export(Writing, _ExportFlags):  # type: ignore[misc,valid-type]
    """Write the files with which another toolkit gives the same IDs."""

    dir: Folder
    to: _To = Field("eole", description="the toolkit")
    out: File = Field(description="the folder to write")

    def run(self) -> None:
        self.claim(self.out, folder=True)
        exported = export(self.dir, self.out, self.to, _given(self, _ExportFlags))
        print(f"Checked and exported. {exported.next_step}")
        for remark in exported.remarks:
            print(remark)


class Import(Writing, _ImportFlags):  # type: ignore[misc,valid-type]
    """Make a tokenizer of another toolkit's vocabulary or subword model."""

    vocab: Annotated[File, POSITIONAL, Field(description="its file, folder or name on the Hub")]
    format: _From | None = Field(None, alias="from", description="default: told from the content")
    text: Files = Field((), description="measure the import on this text too, a sentence a line")
    out: File = Field(description="the folder to write")

    def run(self) -> None:
        self.claim(self.out)
        options, texts = _given(self, _ImportFlags), [text_file(path, "text") for path in self.text]
        data, toolkit, remarks = read_tokenizer(self.vocab, self.format, options, texts)
        stock_folder.save(data, self.out)
        for remark in remarks:
            print(remark)
        for name, vocabulary in data.vocabularies().items():
            size, old_ids = vocabulary.backend.get_vocab_size(), vocabulary.original_ids
            new = f", of which {size - len(set(old_ids)):,} had no ID there" if old_ids else ""
            print(f"{name.capitalize()} vocabulary: {size:,} tokens{new}")
        way_back = f", with {TOOLKITS[toolkit].title}'s IDs as original_ids"
        print(f"Saved to {self.out}{way_back if data.source.original_ids else ''}")
