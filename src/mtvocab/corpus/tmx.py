"""TMX translation memories, streamed. A column is a language code, and inline codes are left out.

Nothing is ever fetched, and a file that declares entities is refused.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from mtvocab._support.files import name_of, open_bytes
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import PAIR, index_of, is_number
from mtvocab.corpus.kinds import refuse_binary, warn_if_lfs_pointer
from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.errors import MtvocabError, quote, suggest, warn

MAX_DEPTH = 100

_CHUNK_BYTES = 1 << 18
_INLINE_CODES = {"bpt", "ept", "it", "ph", "ut"}  # they hold the original's markup, not text


@dataclass
class _Unit:
    line: int
    texts: dict[str, str] = field(default_factory=dict)  # by language code


def tmx_rows(path: Path, columns: Sequence[str], bad: BadLines) -> Iterator[tuple[str, ...]]:
    """A row for each unit. A language that it lacks is empty."""
    parser = _Parser(name_of(path))
    name, wanted = parser.name, None
    codes: dict[str, None] = {}
    units, lacking = 0, Counter[str]()
    for unit in parser.units(path):
        wanted = wanted or _languages(columns, unit, parser)
        codes |= dict.fromkeys(unit.texts)
        try:
            row = [_text_in(language, unit, name) for language in wanted]
        except MtvocabError as error:
            bad.found(unit.line, error)
            continue
        units += 1
        if None in row:
            lacking.update({w for w, text in zip(wanted, row, strict=True) if text is None})
        yield tuple(text or "" for text in row)
    for language, count in sorted(lacking.items()):
        if count == units:
            raise MtvocabError(f"{name}: no unit is in {language!r}. {suggest(language, codes)}")
        warn(f"{name}: {count:,} of {units:,} units lack {language!r}, which is empty in those.")


def _languages(columns: Sequence[str], first: _Unit, parser: "_Parser") -> list[str]:
    """Numbers count the languages of the first unit, from the source language on."""
    place = f"{parser.name}:{first.line}"
    codes = sorted(first.texts, key=lambda code: not _is_variant(code, parser.source_language))
    if list(columns) != list(PAIR.values()):
        return [codes[index_of(c, codes, place)] if is_number(c) else c for c in columns]
    if len(codes) != 2:
        raise MtvocabError(
            f"{place}: the languages are {quote(codes, 200)}. Say which to read, with --columns "
            "or columns=[...]."
        )
    return codes


def _normal(code: str) -> str:
    return code.lower().replace("_", "-")


def _is_variant(code: str, language: str) -> bool:
    """
    >>> _is_variant("de-DE", "de"), _is_variant("DE", "de"), _is_variant("dey", "de")
    (True, True, False)
    """
    return f"{_normal(code)}-".startswith(f"{_normal(language)}-")


def _text_in(language: str, unit: _Unit, name: str) -> str | None:
    if language in unit.texts:
        return unit.texts[language]
    variants = [code for code in unit.texts if _is_variant(code, language)]
    codes = [code for code in variants if _normal(code) == _normal(language)] or variants
    if len(codes) > 1:
        raise MtvocabError(
            f"{name}:{unit.line}: {language!r} could be any of {quote(codes)}. Give the whole code."
        )
    return unit.texts[codes[0]] if codes else None


class _Parser:
    def __init__(self, name: str) -> None:
        self.name, self.source_language = name, ""
        self._open: list[str] = []  # the elements around the position
        self._ready: list[_Unit] = []
        self._unit, self._language = _Unit(0), ""
        self._parts: list[str] = []
        self._has_warned = False
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.specified_attributes = True  # a default would be copied for every element
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._characters
        self._expat.EntityDeclHandler = self._expat.SkippedEntityHandler = self._entity

    def units(self, path: Path) -> Iterator[_Unit]:
        with open_bytes(path) as stream:
            chunk, since_unit = stream.read(_CHUNK_BYTES), 0
            refuse_binary(chunk, self.name)
            warn_if_lfs_pointer(chunk, self.name)
            while chunk:
                self._feed(chunk)
                since_unit = 0 if self._ready else since_unit + len(chunk)
                if since_unit > MAX_LINE_BYTES:
                    limit = f"{MAX_LINE_BYTES >> 20} MiB"
                    raise self._error(f"a unit is longer than {limit}. Split it into sentences.")
                yield from self._taken()
                chunk = stream.read(_CHUNK_BYTES)
            self._feed(b"")
            yield from self._taken()

    def _taken(self) -> list[_Unit]:
        units, self._ready = self._ready, []
        return units

    def _feed(self, chunk: bytes) -> None:
        """An empty chunk is the end of the file."""
        try:
            self._expat.Parse(chunk, not chunk)
        except MtvocabError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: its encoding
            raise self._error(
                f"not well-formed XML ({error}). Check that the file is complete, and is in the "
                "encoding that its first line declares: UTF-8 or UTF-16."
            ) from None

    def _error(self, message: str) -> MtvocabError:
        return MtvocabError(f"{self.name}:{self._expat.CurrentLineNumber}: {message}")

    def _entity(self, name: str, *_: object) -> None:
        raise self._error(f"the entity {quote(name)} is never expanded. Write its text instead.")

    def _start(self, qualified: str, attributes: dict[str, str]) -> None:
        tag = qualified.rpartition(":")[2]
        if not self._open and tag != "tmx":
            raise self._error(
                f"is not TMX: it starts with {quote(tag)}. Convert it to TMX or text."
            )
        if len(self._open) >= MAX_DEPTH:
            raise self._error(f"elements nest over {MAX_DEPTH} deep. Export the memory again.")
        self._open.append(tag)
        if tag == "header":
            self.source_language = attributes.get("srclang", "")
        elif tag == "tu":
            self._unit = _Unit(self._expat.CurrentLineNumber)
        elif tag == "tuv":
            self._language = attributes.get("xml:lang") or attributes.get("lang", "")
            self._parts = []

    def _characters(self, text: str) -> None:
        if "seg" in self._open and _INLINE_CODES.isdisjoint(self._open):
            self._parts.append(text)

    def _end(self, _: str) -> None:
        tag = self._open.pop()
        if tag == "tu" and self._unit.texts:
            self._ready.append(self._unit)
        elif tag == "tuv" and self._language not in self._unit.texts:
            self._unit.texts[self._language] = "".join(self._parts)
        elif tag == "tuv" and not self._has_warned:
            self._has_warned = True
            place = f"{self.name}:{self._unit.line}"
            warn(f"{place}: has several texts in {self._language!r}. Only a unit's first is read.")
