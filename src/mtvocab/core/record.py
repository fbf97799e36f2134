"""Defines the `mtvocab` key of `tokenizer_config.json`: what the standard files cannot say."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from mtvocab.core.standard import Template
from mtvocab.errors import MtvocabError, UsageError, damaged
from mtvocab.settings import SWITCHED_OFF, Settings

FORMAT_VERSION = 4


class Record(BaseModel, defer_build=True, extra="allow"):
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
    made_from: dict[str, Any] | None = None
    pair_framing: tuple[Template, Template] | None = None  # None in formats 1 to 3
    target: "Record | None" = None  # a copy, since a stock class does not save `target/` again
    truncation_side: str | None = None  # only if the config's own key holds a refusal

    def parsed_settings(self, path: Path) -> Settings | None:
        """Return the settings. Those of a later release are left to `unknown_parts`."""
        if self.settings is None:
            return None
        known = {key: value for key, value in self.settings.items() if key in Settings.model_fields}
        try:
            return Settings.parse(SWITCHED_OFF | known)
        except UsageError:
            raise _damaged(path) from None

    def unknown_parts(self) -> dict[str, Any]:
        """Return the keys that a later release has added, with its settings under "settings"."""
        settings = (self.settings or {}).items()
        later = {key: value for key, value in settings if key not in Settings.model_fields}
        return (self.model_extra or {}) | ({"settings": later} if later else {})


def read_record(config: Any, path: Path) -> Record:
    """Return the record in `config`, which was read from `path`."""
    try:
        if (found := config["mtvocab"]["format_version"]) > FORMAT_VERSION:
            raise MtvocabError(
                f"{path}: written by a newer mtvocab (format {found}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade mtvocab."
            )
        return Record.model_validate(config["mtvocab"])
    except (KeyError, TypeError, ValidationError):
        raise _damaged(path) from None


def _damaged(path: Path) -> MtvocabError:
    return damaged(path, "its 'mtvocab' key is incomplete or holds wrong values")
