"""Says what a toolkit's module provides, and has the few helpers that they all use.

A toolkit is a `Toolkit`: a few functions, with a small class for the options of each. The fields of
such a class become keywords of `export_tokenizer` or `import_tokenizer` and flags of the commands,
so each needs a default and a description.
"""

import os
import re
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, ValidationInfo, field_validator

from mtvocab._support.files import START_BYTES, read_start, start_as_text
from mtvocab.core.pipeline import tag_for
from mtvocab.core.standard import Framing, describe_framing
from mtvocab.core.vocabulary import ROLES, TokenizerData, Vocabulary
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError, option, quote, worded
from mtvocab.settings import Options
from mtvocab.verifying.findings import Findings, Judge

_MARKED_SHARE = 0.1  # of a vocabulary's tokens: so many with one mark are no accident

Judged = tuple[Vocabulary, Judge | None]  # an import, and the program to hold it against, if any


class ToolkitOptions(Options):
    """Takes one path where a list is expected, and expands `~` in paths."""

    @field_validator("*", mode="before")
    @classmethod
    def _one_stands_for_a_list(cls, value: Any, info: ValidationInfo) -> Any:
        many = typing.get_origin(cls.model_fields[str(info.field_name)].annotation) is tuple
        return [value] if many and isinstance(value, str | os.PathLike) else value

    @field_validator("*")
    @classmethod
    def _expand_home(cls, value: Any) -> Any:
        return value.expanduser() if isinstance(value, Path) else value


class ImportOptions(ToolkitOptions):
    """Holds the option that every import has."""

    approximate: bool = Field(False, description="accept that some text gets other IDs")


class ExportJob(NamedTuple):
    """Holds what is to be exported, and where to."""

    data: TokenizerData
    folder: Path
    model: Any = None  # a model or its folder, for a toolkit that converts one
    texts: Sequence[Corpus] = ()  # to count tokens on, for a toolkit that writes counts


class Exported(NamedTuple):
    """Holds the files of an export, which are checked but not yet written."""

    files: Mapping[str, bytes | None]  # by name; a file with `None` is removed
    path: Path  # that the toolkit is given: its config if it has one, and else the folder
    next_step: str  # tells the command's user what to do with it
    remarks: Sequence[str] = ()  # say what the toolkit does in its own way
    editable: Collection[str] = ()  # the files that the user may change


class Converted(NamedTuple):
    """Holds an import that is not yet measured. Its `original_ids` are the toolkit's IDs."""

    data: TokenizerData
    judges: Sequence[Judge | None] = (None, None)  # of the source, and of a separate target
    remarks: Sequence[str] = ()  # say what the files leave open

    @classmethod
    def of(cls, sides: Sequence[Judged], framing: Framing | None = None) -> Self:
        """Make a pair of one vocabulary, or of a source and a target."""
        vocabularies, judges = zip(*sides, strict=True)
        target = vocabularies[1] if len(sides) > 1 else None
        return cls(TokenizerData(vocabularies[0], target, framing or Framing()), judges)


@dataclass(frozen=True, kw_only=True)
class Toolkit:
    """Names the functions that import, verify and export the files of one toolkit."""

    title: str  # as its makers spell it
    file_kind: str  # completes "this file is ..."
    owns: Callable[[Path], bool]  # whether a file or folder is certainly this toolkit's
    also_reads: tuple[str, ...] = ()  # other toolkits whose files it takes

    convert: Callable[[Path, Any], Converted]  # is given an instance of `import_options`
    import_options: type[ImportOptions] = ImportOptions

    verify: Callable[[Findings, Path], str]  # records its checks, and says what the path is
    verifies: Callable[[Path], bool] | None = None  # whether it takes a path, whoever owns that

    export: Callable[[ExportJob, Any], Exported] | None = None  # is given `export_options`
    export_options: type[ToolkitOptions] = ToolkitOptions
    converts_model: bool = False


def name_of_option(key: str) -> str:
    """Return a toolkit's option as its reader types it: as a flag, or as a keyword."""
    return worded(command=f"--{key.replace('_', '-')}", python=key)


def refuse_inexact(place: object, problem: str, remedy: str = "", *, approximate: bool) -> None:
    """Refuse an import that has this problem, unless an `approximate` one was asked for."""
    if not approximate:
        way_out = f"{remedy}, or pass" if remedy else "To import it all the same, pass"
        raise MtvocabError(f"{place}: {problem} {way_out} {option('approximate')}.")


def by_stem(data: TokenizerData) -> dict[str, Vocabulary]:
    """Return each vocabulary under the stem of its files: `joint`, or `src` and `tgt`."""
    if data.separate_target:
        return {role: data.of(role) for role in ROLES}
    return {"joint": data.source}


def framing_notes(data: TokenizerData, toolkit: str, *, adds_eos: bool) -> list[str]:
    """Say how a toolkit frames sources when it trains a model, if `data` does otherwise."""
    here, there = data.framing.source, Framing.of(source_eos=adds_eos).source
    if here == there:
        return []
    return [
        f"{toolkit} trains on sources as `{describe_framing(there)}`, where this tokenizer gives "
        f"`{describe_framing(here)}`. To feed such a model from Python, load the tokenizer with "
        f"source_eos={adds_eos}."
    ]


def tag_notes(data: TokenizerData, toolkit: str) -> list[str]:
    """Say that a toolkit will not start each source with the tag of a saved `tgt_lang`."""
    if not data.tgt_lang:
        return []
    backend = data.source.backend
    tag = backend.id_to_token(tag_for(backend, data.tgt_lang))
    return [
        f"{toolkit} does not add the tag of tgt_lang by itself. Put {quote(tag)} and a space "
        "before each source."
    ]


def first_lines(path: Path) -> list[str]:
    """Return the first lines that are whole and not blank; none for a folder or a pipe."""
    lines, is_cut = re.split("\r?\n", start_as_text(path)), len(read_start(path)) == START_BYTES
    return [line for line in (lines[:-1] if is_cut else lines) if line.strip()]


def mostly(pattern: str, lines: list[str]) -> bool:
    """Say whether most lines match, so that one damaged row does not hide what a file is."""
    return 2 * sum(re.fullmatch(pattern, line) is not None for line in lines) > len(lines)


def many(marked: Iterable[bool]) -> bool:
    """Say whether so many tokens have a mark that it must be their vocabulary's convention."""
    flags = list(marked)
    return sum(flags) > _MARKED_SHARE * len(flags)
