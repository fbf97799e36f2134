"""Defines the commands for other toolkits: `export`, `import`, `verify` and `check`.

The flags of the first two are the toolkits' own options.
"""

import copy
import dataclasses
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from mtvocab.cli.command import POSITIONAL, Command, File, Files, Folder, Writing
from mtvocab.corpus.corpora import text_file
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.formats import stock_folder
from mtvocab.settings import Options
from mtvocab.toolkits.eole.vocab_file import Problem, check_vocab, write_eole_vocab
from mtvocab.toolkits.exchange import (
    EXPORT_OPTIONS,
    IMPORT_OPTIONS,
    TOOLKITS,
    export,
    owner_of,
    read_tokenizer,
)
from mtvocab.toolkits.fairseq import could_be_dictionary
from mtvocab.verifying.verify import verify_on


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


class Verify(Command):
    """Check that another toolkit's config, model or vocabulary gives the same IDs; else exit 1."""

    dir: Folder
    other: Annotated[
        File,
        POSITIONAL,
        Field(description="an EOLE config, a model's folder or Hub name, or what `import` reads"),
    ]
    text: Files = Field((), description="compare on this text too, a sentence a line")
    strict: bool = Field(False, description="also exit 1 if something could not be checked")
    as_json: bool = Field(False, alias="json", description="print JSON")

    def run(self) -> None:
        verdict = verify_on(self.dir, self.other, [text_file(path, "text") for path in self.text])
        if self.as_json:
            answer = {"same": bool(verdict), "answer": verdict.answer}
            print(json.dumps(answer | dataclasses.asdict(verdict), indent=2))
        else:
            print(verdict)
        if not verdict:
            raise MtvocabError(f"{self.other} does not give the IDs of {self.dir}.")
        if self.strict and verdict.unchecked:
            raise MtvocabError(f"{self.other} was not checked in full, which --strict asks for.")


_SHOWN_PER_KIND = 5


class Check(Writing):
    """List every problem of an EOLE vocabulary file; exit 1 if EOLE would reject it."""

    vocab: Annotated[File, POSITIONAL, Field(description="an EOLE vocabulary file")]
    fix: bool = Field(False, description="write a repaired copy to --out")
    out: File | None = Field(None, description="the file to write")

    def run(self) -> None:
        if self.fix != (self.out is not None):
            raise UsageError("--fix and --out FILE go together.")
        if self.out:
            self.claim(self.out, folder=False)
        self._refuse_other_formats()
        found = check_vocab(self.vocab)
        print(f"{self.vocab}: {'counted' if found.counted else 'token-only'}, {found.rows:,} rows")
        if could_be_dictionary(self.vocab):
            print("It could also be a fairseq dictionary, which `import --from fairseq` reads.")
        _print_problems(found.problems, self._describe)
        for config, ids in found.special_ids.items():
            print(f"With {config}:", ", ".join(f"{token} {id_}" for token, id_ in ids.items()))

        if self.out and found.repaired:
            write_eole_vocab(found.repaired, self.out)
            _print_problems(
                found.problems, lambda problem: f"Line {problem.line}: {problem.repair}"
            )
            print(f"Wrote {len(found.repaired):,} rows to {self.out}")
            if found.problems and not found.rejected:
                print("Its IDs may differ from those of a model trained with the original.")
        elif self.out:
            raise MtvocabError(
                f"{self.vocab}: cannot be repaired, since it has no tokens or is not UTF-8."
            )
        elif found.rejected:
            raise MtvocabError(f"EOLE would reject {self.vocab}. Repair it with --fix --out FILE.")
        else:
            print("EOLE can read this file.")

    def _refuse_other_formats(self) -> None:
        """Refuse a config, a model or another toolkit's file, which EOLE would take for words."""
        if self.vocab.is_file() and (owner := owner_of(self.vocab)):
            kind = TOOLKITS[owner].file_kind
            raise MtvocabError(
                f"{self.vocab}: is {kind}, not an EOLE vocabulary file. `mtvocab import` reads "
                "it, and `mtvocab verify` compares its IDs with a tokenizer's."
            )

    def _describe(self, problem: Problem) -> str:
        level = "error" if problem.fatal else "warning"
        return f"{self.vocab}:{problem.line}: {level}: {problem.what}"


def _print_problems(problems: Sequence[Problem], line: Callable[[Problem], str]) -> None:
    """Print the first problems of each kind, and sum up the rest."""
    seen: Counter[str] = Counter()
    for problem in problems:
        seen[problem.kind] += 1
        if seen[problem.kind] <= _SHOWN_PER_KIND:
            print(line(problem))
    last = {problem.kind: problem.line for problem in problems}
    for kind, total in seen.items():
        if total > _SHOWN_PER_KIND:
            print(f"... and {total - _SHOWN_PER_KIND:,} more {kind}, the last on line {last[kind]}")
