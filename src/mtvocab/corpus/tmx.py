"""Reads a TMX translation memory as a table, in which a column is a language code."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mtvocab._support.files import name_of
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import PAIR, index_of, is_number
from mtvocab.corpus.tmx_parser import Unit, read_units
from mtvocab.errors import MtvocabError, quote, suggest, warn

_HEAD_UNITS = 1000  # that decide the languages, if the user did not name them

_NAME_THEM = "Name the languages, the source first, with --columns or columns=[...]."


def tmx_rows(path: Path, columns: Sequence[str], bad: BadLines) -> Iterator[tuple[str, ...]]:
    """Yield a row for each unit. A language that the unit lacks is empty there, with a warning."""
    name, units = name_of(path), read_units(path)
    is_default = list(columns) == list(PAIR.values())
    if is_default or any(map(is_number, columns)):
        if not (head := list(itertools.islice(units, _HEAD_UNITS))):
            return
        columns = _two_sides(head, name) if is_default else _by_number(columns, head, name)
        units = itertools.chain(head, units)

    reader = _UnitReader(columns, name)
    for unit in units:
        try:
            yield reader.row_of(unit)
        except MtvocabError as error:
            bad.found(unit.line, error)
    reader.report_missing_texts()
    if is_default:
        reader.report_other_languages_and_sources()


def _two_sides(head: Sequence[Unit], name: str) -> list[str]:
    """Return the source and the target language of a memory that has two languages."""
    codes, place = _source_first(head, len(PAIR), name)
    if len(codes) != len(PAIR):
        raise MtvocabError(f"{place}: the languages are {quote(codes, 200)}. {_NAME_THEM}")
    return codes


def _by_number(columns: Sequence[str], head: Sequence[Unit], name: str) -> list[str]:
    """Replace each number among `columns` with its language. The source language is number 1."""
    codes, place = _source_first(head, max(map(int, filter(is_number, columns))), name)
    return [codes[index_of(c, codes, place)] if is_number(c) else c for c in columns]


def _source_first(head: Sequence[Unit], needed: int, name: str) -> tuple[list[str], str]:
    """Return the languages of a typical unit, starting with the source, and that unit's place.

    The source is the one that most units name. A typical unit is the first that has it, and that
    has the `needed` number of languages.
    """
    sources = Counter(unit.source for unit in head if unit.source)
    source = max(sources, key=sources.__getitem__, default="")

    def completeness(unit: Unit) -> tuple[int, bool]:
        return min(len(unit.texts), needed), _nearest(source, unit.texts) is not None

    unit = max(head, key=completeness)
    first = _nearest(source, unit.texts)
    codes = sorted(unit.texts, key=lambda code: code != first)
    if first is None and len(codes) == needed > 1:
        cause = f"srclang={source!r}" if source else "the file"
        warn(
            f"{name}: {cause} does not say which of {quote(codes, 200)} is the source, so "
            f"{codes[0]!r} is taken for it. {_NAME_THEM}"
        )
    return codes, f"{name}:{unit.line}"


def _subtags(code: str) -> list[str]:
    """Split a language code into its parts, in lower case: `pt_BR` gives `pt` and `br`."""
    return code.lower().replace("_", "-").split("-")


def _nearest(language: str, codes: Iterable[str]) -> str | None:
    """Return the one code of the same language that has most in common with `language`, or None.

    >>> _nearest("en-US", ["de", "EN"]), _nearest("en-US", ["en-GB", "en", "en_us"])
    ('EN', 'en_us')
    >>> _nearest("en-US", ["en-GB", "en"]), _nearest("en", ["de", "enm"])
    ('en', None)
    >>> _nearest("en", ["en-GB", "en-US"]) is None
    True
    """
    wanted = set(subtags := _subtags(language))
    distances = {c: len(wanted ^ set(_subtags(c))) for c in codes if _subtags(c)[0] == subtags[0]}
    nearest = [code for code in distances if distances[code] == min(distances.values())]
    return nearest[0] if len(nearest) == 1 else None


@functools.lru_cache  # most units have the same codes
def _candidates(language: str, chosen: tuple[str, ...], codes: tuple[str, ...]) -> list[str]:
    """Return the `codes` that `language` can mean: that code itself, or else its variants.

    A variant that is among the `chosen` languages too is only for its own column.

    >>> _candidates("pt", ("pt",), ("pt-BR",)), _candidates("pt", ("pt", "pt-BR"), ("pt-BR",))
    (['pt-BR'], [])
    """
    if language in codes:
        return [language]
    narrower = [other for other in chosen if len(_subtags(other)) > len(_subtags(language))]
    variants = [
        code
        for code in codes
        if _is_variant(code, language) and not any(_is_variant(code, other) for other in narrower)
    ]
    return [code for code in variants if _subtags(code) == _subtags(language)] or variants


def _is_variant(code: str, language: str) -> bool:
    """Tell whether `code` is `language`, or a more specific form of it.

    >>> _is_variant("de-DE", "de"), _is_variant("DE", "de"), _is_variant("de", "de-DE")
    (True, True, False)
    """
    general = _subtags(language)
    return _subtags(code)[: len(general)] == general


class _UnitReader:
    """Takes the chosen languages out of units, and keeps count of what did not fit them."""

    def __init__(self, languages: Sequence[str], name: str) -> None:
        self._languages, self._name = tuple(languages), name
        self._rows = 0
        self._lacking: Counter[str] = Counter()  # units, by chosen language
        self._first_without_seg: dict[str, int] = {}  # a line, by chosen language
        self._codes: dict[str, None] = {}  # all that occur
        self._sources: Counter[str] = Counter()  # units, by their srclang

    def row_of(self, unit: Unit) -> tuple[str, ...]:
        """Return a unit's text in each language, or raise if a language is ambiguous in it."""
        self._codes |= dict.fromkeys(unit.texts)
        codes = {language: self._code_in(unit, language) for language in self._languages}
        self._rows += 1
        self._sources[unit.source] += 1
        texts = {}
        for language, code in codes.items():
            text = None if code is None else unit.texts[code]
            if text is None:
                self._lacking[language] += 1
                if code is not None:
                    self._first_without_seg.setdefault(language, unit.line)
            texts[language] = text or ""
        return tuple(texts[language] for language in self._languages)

    def _code_in(self, unit: Unit, language: str) -> str | None:
        """Return the unit's code for `language`, or None if it has none."""
        codes = _candidates(language, self._languages, tuple(unit.texts))
        if len(codes) > 1:
            raise MtvocabError(
                f"{self._name}:{unit.line}: {language!r} could be any of {quote(codes)}. "
                "Give the whole code."
            )
        return codes[0] if codes else None

    def report_missing_texts(self) -> None:
        """Warn of each language that some units lack, and refuse one that all of them lack."""
        for language, count in sorted(self._lacking.items()):
            cause = ""
            if line := self._first_without_seg.get(language):
                cause = f" In the unit at line {line}, its <tuv> has no <seg> around the text."
            if count == self._rows:
                remedy = cause or f" {suggest(language, self._codes)}"
                raise MtvocabError(f"{self._name}: no unit has text in {language!r}.{remedy}")
            warn(
                f"{self._name}: {count:,} of {self._rows:,} units lack {language!r}, which is "
                f"empty in those.{cause}"
            )

    def report_other_languages_and_sources(self) -> None:
        """Warn of a third language, and of units that name the target as their source."""
        source, target = self._languages
        others = [c for c in self._codes if not (_is_variant(c, source) or _is_variant(c, target))]
        if others:
            warn(
                f"{self._name}: {source!r} and {target!r} are read, and the text in "
                f"{quote(others)} is left out. {_NAME_THEM}"
            )
        named = self._sources.items()
        if reversed_units := sum(n for s, n in named if _nearest(s, self._languages) == target):
            warn(
                f"{self._name}: {reversed_units:,} of {self._rows:,} units name {target!r} as "
                f"their source, but {source!r} is the source of every row, so that a column holds "
                f"one language. {_NAME_THEM}"
            )
