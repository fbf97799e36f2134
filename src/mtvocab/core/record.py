"""The `mtvocab` key of `tokenizer_config.json`: what the standard files cannot say."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from mtvocab.core.backend import Template
from mtvocab.errors import MtvocabError, UsageError, damaged, warn
from mtvocab.settings import Settings

FORMAT_VERSION = 1


class Record(BaseModel, defer_build=True):
    format_version: int
    vocabulary_digest: str
    target_digest: str | None
    framing: Template
    settings: dict[str, Any] | None  # plain values, so that the format outlives `Settings`
    thinned: bool
    note: str | None
    original_ids: list[int] | None


def read_record(config: Any, path: Path) -> tuple[Record, Settings | None]:
    try:
        if (found := config["mtvocab"]["format_version"]) > FORMAT_VERSION:
            raise MtvocabError(
                f"{path}: written by a newer mtvocab (format {found}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade mtvocab."
            )
        record = Record.model_validate(config["mtvocab"])
        return record, None if record.settings is None else read_settings(record.settings, path)
    except (KeyError, TypeError, ValidationError, UsageError):
        raise damaged(path, "its 'mtvocab' key is incomplete or holds wrong values") from None


def read_settings(values: dict[str, Any], path: Path) -> Settings:
    if unknown := sorted(values.keys() - Settings.model_fields.keys()):
        warn(
            f"{path}: trained by a newer mtvocab, with {', '.join(unknown)}. It encodes as it did, "
            "but upgrade mtvocab before you edit, export or save it."
        )
    return Settings.parse({key: value for key, value in values.items() if key not in unknown})
