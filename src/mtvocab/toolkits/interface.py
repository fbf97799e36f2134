"""What a toolkit's module provides: an exporter, an importer, a verifier, or several of them.

The fields of an exporter or importer are the toolkit's own options. They become keywords of
`export_tokenizer` or `import_tokenizer` and flags of the commands, so each needs a default and a
description.
"""

import os
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, ValidationInfo, field_validator

from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import worded
from mtvocab.settings import Options
from mtvocab.toolkits.verify.findings import CheckLog, Findings
from mtvocab.toolkits.verify.pretrained import Pretrained, compare_with_sentencepiece


def name_of_option(key: str) -> str:
    """Return a toolkit's option as its reader types it: as a flag, or as a keyword."""
    return worded(command=f"--{key.replace('_', '-')}", python=key)


class _ToolkitOptions(Options):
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


class Exporter(_ToolkitOptions):
    """Writes the files with which a toolkit gives our IDs."""

    converts_model: ClassVar[bool] = False

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        """Check the files, write all or none, and return the path that the toolkit is given.

        `model` is a model or its folder, and always `None` unless `converts_model`.
        """
        raise NotImplementedError

    def remarks(self, data: TokenizerData) -> list[str]:
        """Return the lines of the command's summary that say what the toolkit does its own way."""
        return []

    def next_step(self, written: Path) -> str:
        """Tell the command's user what to do with the path that `export` returned."""
        raise NotImplementedError


class Importer(_ToolkitOptions):
    """Makes a tokenizer of a toolkit's files."""

    file_kind: ClassVar[str] = "a vocabulary"  # completes "this file is ..."
    also_reads: ClassVar[tuple[str, ...]] = ()  # other toolkits whose files this one takes

    approximate: bool = Field(False, description="accept that some text gets other IDs")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Say whether this file or folder is certainly the toolkit's."""
        return False

    def convert(self, path: Path) -> TokenizerData:
        """Return the tokenizer, with the toolkit's IDs as `original_ids`."""
        raise NotImplementedError

    def remarks(self, path: Path) -> list[str]:
        """Return the lines of the command's summary that say what `path` leaves open."""
        return []


class Verifier:
    """Checks whether a toolkit, given its files, would give our IDs."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Say whether to verify this path as the toolkit's, whatever an import would take it for.

        A path that no verifier recognises goes to the toolkit that `import` would read it as.
        """
        return False

    def check(self, findings: Findings, path: Path) -> str:
        """Record every check in `findings`, and return what `path` is: "an EOLE config"."""
        raise NotImplementedError

    def check_pretrained(self, log: CheckLog, pretrained: Pretrained, path: Path) -> str:
        """Do what `check` does, for somebody else's tokenizer.

        A toolkit that cannot hold such a tokenizer's IDs leaves this as it is, and then only a
        SentencePiece model is taken.
        """
        return compare_with_sentencepiece(log, pretrained, path)


@dataclass(frozen=True)
class Toolkit:
    """Names the classes that import, verify and export the files of one toolkit."""

    title: str  # as its makers spell it
    exporter: type[Exporter] | None
    importer: type[Importer]
    verifier: type[Verifier]
