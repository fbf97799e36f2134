"""What a toolkit's module provides: a way out, a way in, or both.

Each is a class whose fields are the toolkit's own options. They become keywords of
`export_tokenizer` or `import_tokenizer` and flags of the commands, so each needs a default and a
description.
"""

import os
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ValidationInfo, field_validator

from mtvocab.core.vocabulary import TokenizerData
from mtvocab.settings import Options


class _ToolkitOptions(Options):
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
    converts_model: ClassVar[bool] = False

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        """Check the files, write all or none, and return the path that the toolkit is given.

        `model` is a model or its folder, and always `None` unless `converts_model`.
        """
        raise NotImplementedError

    def next_step(self, written: Path) -> str:
        """What the command tells its user to do with the path that `export` returned."""
        raise NotImplementedError


class Importer(_ToolkitOptions):
    file_kind: ClassVar[str] = "a vocabulary"  # completes "this file is ..."
    also_reads: ClassVar[tuple[str, ...]] = ()  # other toolkits whose files this one takes

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether this file or folder is certainly the toolkit's."""
        return False

    def convert(self, path: Path) -> TokenizerData:
        """The tokenizer, with the toolkit's IDs as `original_ids`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Toolkit:
    title: str  # as its makers spell it
    exporter: type[Exporter] | None = None
    importer: type[Importer] | None = None
