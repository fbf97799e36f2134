"""Defines the settings of a tokenizer, and checks them alike for Python, flags and configs."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from mtvocab.errors import UsageError, option, quote, suggest, worded
from mtvocab.specials import (
    ASCII_WHITESPACE,
    BYTE_LIKE,
    BYTE_TOKENS,
    SPECIAL_TOKENS,
    TYPED_MARKER,
    UNICODE_WHITESPACE,
    WORD_END,
    WORD_START,
)

MAX_VOCAB_SIZE = 2_000_000
MAX_SYMBOLS = 5000  # text is searched for each in turn, so an export's time grows with the square
BYTES_FROM = 1000  # tokens; in a smaller vocabulary, the 256 bytes would take too much room
AUTO_TAGS = ("auto",)  # stands in for the tags until training knows the languages
_BRACKETED = re.compile(r"<[^<>]*>|\{[^{}]*\}|\[[^][]*\]|\([^()]*\)")  # as in {0,number}


class Options(BaseModel):
    """Makes every set of options frozen, and has it refuse unknown keys."""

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
        """Return the options of this class out of the larger set `whole`, with `changes`."""
        return cls.parse({k: v for k, v in whole if k in cls.model_fields} | changes)


class TextSettings(Options):
    """Says how text is normalised and split. These settings are built into the pipeline.

    A switch that is `None` is for training to decide: see `Settings.resolved`.
    """

    lowercase: bool = Field(False, description="lowercase all text")
    unicode_form: Literal["nfc", "nfkc", "none"] = Field("nfc", description="Unicode normalisation")
    word_marker: Literal["prefix", "suffix"] = Field("prefix", description="▁Hund or Hund</w>")
    split_punctuation: bool | None = Field(
        None, description="keep letters, digits and the rest apart (default: on with prefix)"
    )
    byte_fallback: bool | None = Field(
        None,
        description="spell unseen characters as bytes (default: on with prefix, from 1000 tokens)",
    )
    split_digits: bool = Field(False, description="make each digit a piece of its own")
    language_tags: tuple[str, ...] = Field(
        (), description="tags such as <2de>, from ID 4; or auto, for one a language"
    )
    symbols: tuple[str, ...] = Field(
        (), description="strings such as <b> or {0} that are one token wherever they stand"
    )
    keep_unicode_spaces: bool | None = Field(
        None, description="keep no-break and other Unicode spaces (default: on, unless nfkc)"
    )
    # Whether a ▁ in the text is kept apart from the word marker. It has no description, and so no
    # flag: it follows from the two switches that keep text, except in older files.
    escapes_marker: bool | None = None

    @field_validator("language_tags", mode="before")
    @classmethod
    def _auto_needs_no_list(cls, tags: Any) -> Any:
        return AUTO_TAGS if isinstance(tags, str) and (tags,) == AUTO_TAGS else tags

    @field_validator("language_tags")
    @classmethod
    def _tags_stand_out(cls, tags: tuple[str, ...]) -> tuple[str, ...]:
        _refuse_reserved(tags, "write a tag like '<2de>'")
        for tag in () if tags == AUTO_TAGS else tags:
            if "," in tag:
                raise ValueError(f"{tag!r} has a comma; give each tag as a value of its own")
            if len(tag) < 2 or tag.split() != [tag] or not set(tag) & set(string.punctuation):
                raise ValueError(
                    f"{tag!r} could be ordinary text. A tag has two or more characters, "
                    "some ASCII punctuation and no whitespace, like '<2de>'"
                )
        return tags

    @field_validator("symbols")
    @classmethod
    def _symbols_lie_within_words(cls, symbols: tuple[str, ...]) -> tuple[str, ...]:
        _refuse_reserved(symbols, "write a symbol like '<b>'")
        for symbol in symbols:
            if symbol.split() != [symbol]:
                raise ValueError(f"{symbol!r} is empty or has whitespace; give its parts instead")
        return symbols

    @model_validator(mode="after")
    def _symbols_can_be_found(self) -> Self:
        for symbol in self.symbols:
            if (normal := self.normalized(symbol)) != symbol:
                raise ValueError(
                    f"The symbol {symbol!r} would never be found: lowercase or unicode_form turns "
                    f"it into {normal!r} first. Use that spelling, or turn the normalisation off."
                )
            if tag := next((tag for tag in self.language_tags if tag in symbol), None):
                raise ValueError(f"The symbol {symbol!r} holds the tag {tag!r}. Respell one.")
        return self

    @model_validator(mode="after")
    def _marker_allows_the_rest(self) -> Self:
        for name in ("byte_fallback", "split_punctuation", "split_digits", "symbols"):
            if self.word_marker == "suffix" and getattr(self, name):
                raise ValueError(
                    f"{name} does not work with word_marker 'suffix': decoding could not tell "
                    f"where words end. Use word_marker 'prefix', or turn {name} off."
                )
        return self

    @model_validator(mode="after")
    def _spaces_survive_normalisation(self) -> Self:
        if self.keep_unicode_spaces and self.unicode_form == "nfkc":
            raise ValueError(
                "keep_unicode_spaces does not work with unicode_form 'nfkc', which turns those "
                "spaces into plain ones. Use unicode_form 'nfc', or turn keep_unicode_spaces off."
            )
        return self

    @property
    def word_separators(self) -> str:
        """The characters that part words, and so are in no token."""
        return ASCII_WHITESPACE + ("" if self.keep_unicode_spaces else UNICODE_WHITESPACE)

    @property
    def splits_punctuation(self) -> bool:
        """The value of `split_punctuation`, with its default decided by the word marker."""
        return self.word_marker == "prefix" and self.split_punctuation is not False

    @property
    def reserved_tokens(self) -> tuple[str, ...]:
        """The tokens that training puts before the alphabet, in that order."""
        bytes_ = BYTE_TOKENS if self.byte_fallback else ()
        return SPECIAL_TOKENS + self.language_tags + self.symbols + bytes_

    def normalized(self, text: str) -> str:
        """Return `text` in the chosen Unicode form and case."""
        if self.unicode_form != "none":
            text = unicodedata.normalize("NFKC" if self.unicode_form == "nfkc" else "NFC", text)
        text = text.replace(WORD_START, TYPED_MARKER) if self.escapes_marker else text
        return text.lower() if self.lowercase else text


def _refuse_reserved(tokens: tuple[str, ...], remedy: str) -> None:
    """Refuse a repeated token, and one that spells a special token, a byte or a word marker."""
    for token, times in Counter(tokens).items():
        if times > 1:
            raise ValueError(f"{token!r} is given twice")
        marked = WORD_START in token or WORD_END in token
        if token in SPECIAL_TOKENS or BYTE_LIKE.match(token) or marked:
            raise ValueError(
                f"{token!r} is reserved for a special token, a byte or a word marker; {remedy}"
            )


def check_new_symbols(symbols: Collection[str]) -> None:
    """Refuse too many symbols, and one that lists several with commas, as SentencePiece takes them.

    Saved settings are not held to this, so that every folder opens.
    """
    check_number_of_symbols(symbols)
    for symbol in symbols:
        if "," in _BRACKETED.sub("x", symbol).strip(","):
            example = worded(command="--symbols '<b>' '</b>'", python='symbols=["<b>", "</b>"]')
            raise UsageError(
                f"The symbol {quote(symbol)} looks like several, with commas between. Give each "
                f"as a value of its own: {example}. To have it as one, "
                "give it to the trained tokenizer's add_tokens."
            )


def check_number_of_symbols(symbols: Collection[str]) -> None:
    """Refuse more symbols than can be searched for in good time."""
    if len(symbols) > MAX_SYMBOLS:
        raise UsageError(
            f"There are {len(symbols):,} symbols, and the limit is {MAX_SYMBOLS:,}. Keep symbols "
            "for placeholders and markup, and leave words to the merges."
        )


def tags_for(languages: Iterable[str]) -> tuple[str, ...]:
    """Return the tags that `language_tags="auto"` makes for these languages.

    >>> tags_for(["fr", "de"])
    ('<2de>', '<2fr>')
    """
    names = sorted(languages)
    if not names or not {"text", "src", "tgt"}.isdisjoint(names):
        raise UsageError(
            f"language_tags 'auto' needs the text by language, to name the tags, but got {names}. "
            "Give a mapping such as {'de': ..., 'fr': ...}, or --lang de=FILE fr=FILE."
        )
    return tuple(f"<2{name}>" for name in names)


class TrainerSettings(Options):
    """Says how the alphabet and the merges are learned. These settings matter only in training."""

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
    required_characters: tuple[str, ...] = Field(
        (), description="characters that are in the alphabet even if the text lacks them"
    )
    max_token_length: int | None = Field(
        None, ge=1, description="most characters in a token, the word marker not counted"
    )

    @field_validator("required_characters", mode="before")
    @classmethod
    def _one_character_each(cls, given: Any) -> Any:
        strings = list(given) if isinstance(given, Iterable) else given
        if not isinstance(strings, list) or not all(isinstance(each, str) for each in strings):
            raise ValueError("Give the characters as a string, like '€+'")
        return tuple(sorted(set("".join(strings)) - set(ASCII_WHITESPACE)))


class Settings(TextSettings, TrainerSettings):
    """Holds everything, beside the text, that decides which tokenizer a training gives."""

    @classmethod
    def for_training(cls, values: Mapping[str, Any]) -> "Settings":
        """Parse a user's settings, and refuse at once what training would. Defaults stay open."""
        settings = Settings.parse(values)
        check_new_symbols(settings.symbols)
        settings.resolved()
        return settings

    def resolved(self, **changes: Any) -> "Settings":
        """Return these settings with `changes`, and with every default decided.

        >>> [Settings().resolved(vocab_size=size).byte_fallback for size in (999, 1000)]
        [False, True]
        """
        given = Settings.part_of(self, **changes)
        decided: dict[str, Any] = {"split_punctuation": given.splits_punctuation}

        def decide(switch: str, default: bool) -> bool:
            chosen = getattr(given, switch)
            decided[switch] = default if chosen is None else chosen
            return decided[switch]

        has_room = given.vocab_size >= BYTES_FROM
        has_bytes = decide("byte_fallback", given.word_marker == "prefix" and has_room)
        has_spaces = decide("keep_unicode_spaces", given.unicode_form != "nfkc")
        decide("escapes_marker", has_bytes and has_spaces)

        if spaces := set(given.required_characters) & set("" if has_spaces else UNICODE_WHITESPACE):
            raise UsageError(
                f"required_characters: U+{ord(min(spaces)):04X} would get no token, because it "
                "counts as a plain space here. Leave it out, or train with "
                f"{option('keep_unicode_spaces')}."
            )
        return Settings.part_of(given, **decided)


# Saved settings that do not name these switches were made without them.
SWITCHED_OFF = {"byte_fallback": False, "keep_unicode_spaces": False, "escapes_marker": False}


class PairOptions(Options):
    """Says how a saved folder prepares sentence pairs for a model."""

    source_eos: bool = Field(
        True, description="end sources in <eos>, as labels do; --no-source-eos is EOLE's format"
    )
    model_max_length: int | None = Field(
        None, ge=2, description="most tokens of a sentence, for truncation=True (default: no limit)"
    )
