"""Defines the `mtvocab` key of `tokenizer_config.json`: what the standard files cannot say."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from mtvocab.core.standard import Template
from mtvocab.errors import MtvocabError, UsageError, damaged, warn
from mtvocab.settings import SWITCHED_OFF, Settings

FORMAT_VERSION = 4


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
    made_from: dict[str, Any] | None = None
    pair_framing: tuple[Template, Template] | None = None  # None in formats 1 to 3
    target: "Record | None" = None  # a copy, since a stock class does not save `target/` again
    truncation_side: str | None = None  # only if the config's own key holds a refusal

    def parsed_settings(self, path: Path) -> Settings | None:
        """Return the settings. Those of a newer release are left out, with a warning."""
        if self.settings is None:
            return None
        if unknown := sorted(self.settings.keys() - Settings.model_fields.keys()):
            warn(
                f"{path}: trained by a newer mtvocab, with {', '.join(unknown)}. It encodes as it "
                "did, but upgrade mtvocab before you edit, export or save it."
            )
        known = {key: value for key, value in self.settings.items() if key not in unknown}
        try:
            return Settings.parse(SWITCHED_OFF | known)
        except UsageError:
            raise _damaged(path) from None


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
