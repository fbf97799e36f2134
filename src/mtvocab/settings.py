"""The options that define a tokenizer, checked alike for Python, flags and config files."""

import string
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from mtvocab.errors import UsageError, quote, suggest
from mtvocab.specials import BYTE_LIKE, BYTE_TOKENS, SPECIAL_TOKENS, WORD_END, WORD_START

MAX_VOCAB_SIZE = 2_000_000


class Options(BaseModel):
    """Frozen settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], place: Callable[[str], str] = str) -> Self:
        """Validate `values`. `place` says where a key was given, for the error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                reason = problem["msg"].removeprefix("Value error, ")
                if not problem["loc"]:
                    problems.append(reason)
                    continue
                key = str(problem["loc"][0])
                if problem["type"] == "extra_forbidden":
                    names = (field.alias or name for name, field in cls.model_fields.items())
                    problems.append(f"{place(key)} is not an option. {suggest(key, names)}")
                elif problem["type"] == "missing":
                    problems.append(f"{place(key)} is required.")
                else:
                    problems.append(f"{place(key)} cannot be {quote(problem['input'])}. {reason}.")
            raise UsageError("\n".join(problems)) from None

    @classmethod
    def part_of(cls, whole: "Options", **changes: Any) -> Self:
        """The options of this class alone, out of `whole`."""
        return cls.parse({k: v for k, v in whole if k in cls.model_fields} | changes)


class TextSettings(Options):
    """How text is normalised and split. They are part of the tokenizer."""

    lowercase: bool = Field(False, description="lowercase all text")
    unicode_form: Literal["nfc", "nfkc", "none"] = Field("nfc", description="Unicode normalisation")
    word_marker: Literal["prefix", "suffix"] = Field("prefix", description="▁Hund or Hund</w>")
    split_punctuation: bool | None = Field(
        None, description="keep letters, digits and the rest apart (default: on with prefix)"
    )
    byte_fallback: bool = Field(False, description="spell unseen characters as bytes, not <unk>")
    language_tags: tuple[str, ...] = Field((), description="tags such as <2de>, from ID 4")

    @field_validator("language_tags")
    @classmethod
    def _tags_stand_out(cls, tags: tuple[str, ...]) -> tuple[str, ...]:
        for tag in tags:
            if tags.count(tag) > 1:
                raise ValueError(f"{tag!r} is there twice")
            if (
                tag in SPECIAL_TOKENS
                or BYTE_LIKE.match(tag)
                or WORD_START in tag
                or WORD_END in tag
            ):
                raise ValueError(f"{tag!r} is reserved; write a tag like '<2de>'")
            if "," in tag:
                raise ValueError(f"{tag!r} has a comma; give each tag as a value of its own")
            if len(tag) < 2 or tag.split() != [tag] or not set(tag) & set(string.punctuation):
                raise ValueError(
                    f"{tag!r} could be ordinary text. A tag has two or more characters, "
                    "some ASCII punctuation and no whitespace, like '<2de>'"
                )
        return tags

    @model_validator(mode="after")
    def _marker_allows_the_rest(self) -> Self:
        for option in ("byte_fallback", "split_punctuation"):
            if self.word_marker == "suffix" and getattr(self, option):
                raise ValueError(
                    f"{option} does not work with word_marker 'suffix': decoding could not tell "
                    f"where words end. Use word_marker 'prefix', or turn {option} off."
                )
        return self

    @property
    def splits_punctuation(self) -> bool:
        return self.word_marker == "prefix" and self.split_punctuation is not False

    @property
    def reserved_tokens(self) -> tuple[str, ...]:
        """The tokens that precede the alphabet, in ID order."""
        return SPECIAL_TOKENS + self.language_tags + (BYTE_TOKENS if self.byte_fallback else ())


class TrainerSettings(Options):
    """How merges are learned. They matter only in training."""

    vocab_size: int = Field(
        8000, gt=4, le=MAX_VOCAB_SIZE, description="most tokens, everything included"
    )
    min_frequency: int = Field(
        2, ge=0, lt=2**31, description="times a pair must occur to be merged"
    )
    character_coverage: float = Field(
        1.0, gt=0, le=1, description="share of the text's characters that the alphabet covers"
    )
    exact: bool = Field(False, description="never thin the counts, however large the corpus")


class Settings(TextSettings, TrainerSettings):
    """Everything that decides which tokenizer a text gives."""

    def resolved(self, **changes: Any) -> "Settings":
        """These settings with every default decided."""
        return Settings.part_of(self, split_punctuation=self.splits_punctuation, **changes)
