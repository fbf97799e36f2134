"""Defines the `mtvocab` key of `tokenizer_config.json`: what the standard files cannot say."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from mtvocab.core.backend import tags_of
from mtvocab.core.standard import Template
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, UsageError, damaged, warn
from mtvocab.settings import Settings, TextSettings
from mtvocab.specials import SPECIAL_TOKENS

FORMAT_VERSION = 3  # the newest that can be read
# Version 1 holds exactly these settings, and its readers take any other for damage.
_FIRST_SETTINGS = (
    *("vocab_size", "min_frequency", "lowercase", "unicode_form", "word_marker"),
    *("split_punctuation", "byte_fallback", "character_coverage", "language_tags", "exact"),
)


class Record(BaseModel, defer_build=True):
    """Holds what is saved under the key `mtvocab`. `docs/saved-files.md` explains each field."""

    format_version: int
    vocabulary_digest: str
    target_digest: str | None
    framing: Template
    settings: dict[str, Any] | None  # plain values, so that the format outlives `Settings`
    thinned: bool
    note: str | None
    original_ids: list[int] | None
    tgt_lang: str | None = None
    made_from: dict[str, Any] | None = None  # older readers ignore it, so it needs no new version


def settings_values(settings: TextSettings) -> dict[str, Any]:
    """Return the settings to save: all those of version 1, and the later ones that are in use."""
    every = settings.model_dump(mode="json")
    first = {key: every[key] for key in _FIRST_SETTINGS if key in every}
    return first | settings.model_dump(mode="json", exclude_defaults=True)


def oldest_version(data: TokenizerData) -> int:
    """Return the first format that can hold `data`, so that older releases open all they can."""
    return max(2 if data.tgt_lang else 1, *map(_version_needed, data.vocabularies().values()))


def _version_needed(vocabulary: Vocabulary) -> int:
    settings = settings_values(vocabulary.settings) if vocabulary.settings else {}
    if "keep_unicode_spaces" in settings:
        return 3
    tags = list(tags_of(vocabulary.backend))
    tags_lead = tags == list(range(len(SPECIAL_TOKENS), len(SPECIAL_TOKENS) + len(tags)))
    return 1 if tags_lead and settings.keys() <= set(_FIRST_SETTINGS) else 2


def read_record(config: Any, path: Path) -> tuple[Record, Settings | None]:
    """Return the record in `config`, which was read from `path`, and the settings in it."""
    try:
        if (found := config["mtvocab"]["format_version"]) > FORMAT_VERSION:
            raise MtvocabError(
                f"{path}: written by a newer mtvocab (format {found}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade mtvocab."
            )
        record = Record.model_validate(config["mtvocab"])
        saved = record.settings
        return record, None if saved is None else _parse_saved_settings(saved, path)
    except (KeyError, TypeError, ValidationError, UsageError):
        raise damaged(path, "its 'mtvocab' key is incomplete or holds wrong values") from None


def _parse_saved_settings(values: dict[str, Any], path: Path) -> Settings:
    """Parse saved settings. Those of a newer release are left out, with a warning."""
    if unknown := sorted(values.keys() - Settings.model_fields.keys()):
        warn(
            f"{path}: trained by a newer mtvocab, with {', '.join(unknown)}. It encodes as it did, "
            "but upgrade mtvocab before you edit, export or save it."
        )
    return Settings.parse({key: value for key, value in values.items() if key not in unknown})
