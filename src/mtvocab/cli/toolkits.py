"""`mtvocab export`, `mtvocab import` and `mtvocab check`."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from mtvocab.cli.command import POSITIONAL, File, Files, Folder, Writing
from mtvocab.core import folder
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.formats.loading import load
from mtvocab.settings import Options
from mtvocab.toolkits import TOOLKITS
from mtvocab.toolkits.eole.checking import check_vocab
from mtvocab.toolkits.eole.vocab_file import write_eole_vocab
from mtvocab.toolkits.exchange import EXPORTERS, IMPORTERS, exporter_for, identify, read_tokenizer

VocabFile = Annotated[File, POSITIONAL, Field(description="an EOLE vocabulary file")]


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
        self.claim(self.out)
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
        data = read_tokenizer(self.vocab, self.format, _given(self, _ImportFlags), _flag)
        owner = TOOLKITS[self.format or identify(self.vocab)].title
        folder.save(data, self.out)
        for name, vocabulary in data.vocabularies().items():
            ids = vocabulary.original_ids or []
            print(
                f"{name.capitalize()} vocabulary: {len(ids):,} tokens, of which "
                f"{len(ids) - len(set(ids)):,} are pieces that the model needs and the file lacks"
            )
        print(f"Saved to {self.out}, with {owner}'s IDs as original_ids")


class Check(Writing):
    """List every problem of an EOLE vocabulary file; exit 1 if EOLE would reject it."""

    vocab: VocabFile
    fix: bool = Field(False, description="write a repaired copy to --out")
    out: File | None = Field(None, description="the file to write")

    def run(self) -> None:
        if self.fix != (self.out is not None):
            raise UsageError("--fix and --out FILE go together.")
        if self.out:
            self.claim(self.out)
        found = check_vocab(self.vocab)
        print(f"{self.vocab}: {'counted' if found.counted else 'token-only'}, {found.rows:,} rows")
        for problem in found.problems:
            level = "error" if problem.fatal else "warning"
            print(f"{self.vocab}:{problem.line}: {level}: {problem.what}")
        for config, ids in found.special_ids.items():
            print(f"With {config}:", ", ".join(f"{token} {id_}" for token, id_ in ids.items()))

        if self.out and found.repaired:
            write_eole_vocab(found.repaired, self.out)
            for problem in found.problems:
                print(f"Line {problem.line}: {problem.repair}")
            print(f"Wrote {len(found.repaired):,} rows to {self.out}")
            if found.problems and not found.rejected:
                print("Its IDs may differ from those of a model trained with the original.")
        elif self.out:
            raise MtvocabError(f"{self.vocab}: cannot be repaired. It needs tokens, in UTF-8.")
        elif found.rejected:
            raise MtvocabError(f"EOLE would reject {self.vocab}. Repair it with --fix --out FILE.")
        else:
            print("EOLE can read this file.")
