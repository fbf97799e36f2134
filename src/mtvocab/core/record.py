"""The `mtvocab` key of `tokenizer_config.json`: what the standard files cannot say."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from mtvocab.core.backend import tags_of
from mtvocab.core.standard import Template
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, UsageError, damaged, warn
from mtvocab.settings import Settings, TextSettings
from mtvocab.specials import SPECIAL_TOKENS

FORMAT_VERSION = 2
# Version 1 holds exactly these, and its readers take any other for damage.
_FIRST_SETTINGS = (
    *("vocab_size", "min_frequency", "lowercase", "unicode_form", "word_marker"),
    *("split_punctuation", "byte_fallback", "character_coverage", "language_tags", "exact"),
)


class Record(BaseModel, defer_build=True):
    format_version: int
    vocabulary_digest: str
    target_digest: str | None
    framing: Template
    settings: dict[str, Any] | None  # plain values, so that the format outlives `Settings`
    thinned: bool
    note: str | None
    original_ids: list[int] | None
    tgt_lang: str | None = None


def settings_values(settings: TextSettings) -> dict[str, Any]:
    """The settings of version 1, and of the later ones those that are in use."""
    every = settings.model_dump(mode="json")
    first = {key: every[key] for key in _FIRST_SETTINGS if key in every}
    return first | settings.model_dump(mode="json", exclude_defaults=True)


def oldest_version(data: TokenizerData) -> int:
    """The first format that can hold `data`, so that older installations open all they can."""
    for vocabulary in data.vocabularies().values():
        settings = settings_values(vocabulary.settings) if vocabulary.settings else {}
        tags = list(tags_of(vocabulary.backend))
        tags_lead = tags == list(range(len(SPECIAL_TOKENS), len(SPECIAL_TOKENS) + len(tags)))
        if data.tgt_lang or not tags_lead or settings.keys() - set(_FIRST_SETTINGS):
            return 2
    return 1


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
