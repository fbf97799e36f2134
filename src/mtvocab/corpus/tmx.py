"""Reads a TMX 1.4b translation memory as a table, in which a column is a language code.

Nothing is ever fetched, and a file that declares entities is refused.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mtvocab._support.files import name_of, open_bytes
from mtvocab.corpus.columns import PAIR, index_of, is_number, matching, subtags
from mtvocab.corpus.kinds import EXTRACT_SEGMENTS, refuse_binary
from mtvocab.corpus.lines import MAX_LINE_BYTES, BadLines
from mtvocab.errors import MtvocabError, option, quote, warn

_HEAD_UNITS = 1000  # that decide the languages, if the user did not name them

_CHUNK_BYTES = 256 << 10
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

_INLINE_CODES = {"bpt", "ept", "it", "ph", "ut"}  # they hold the original's markup, not text
# An inline code parts two words if its `type` is a line, column or page break, or if it holds one.
_BREAK_TYPES = {"lb", "cb", "pb"}
_BREAK_MARKUP = re.compile(r"\s+|(?i:<br\b[^>]*>)|\\(n|t|line|par|tab) ?")
_BREAK = "\0"  # marks such a code in a text, where XML cannot have this character
_BREAK_IN_A_WORD = re.compile(r"(?<=[^\s\0])\0+(?=[^\s\0])", re.ASCII)

_REMEDY = (
    "Give one complete memory, in the encoding that its first line declares. Write & and < as "
    "&amp; and &lt;, other characters as themselves, and no control characters."
)


class Unit(NamedTuple):
    """Holds one `<tu>`: a sentence and its translations."""

    line: int
    source: str  # its own `srclang`, or else the header's; it can be empty or "*all*"
    usual_source: str  # the header's
    texts: dict[str, str]  # by code; a <tuv> needs a <seg> for it
    repeats: list[str]  # the code of each text that is not the first in its language


def tmx_rows(path: Path, columns: Sequence[str], bad: BadLines) -> Iterator[tuple[str, ...]]:
    """Yield a row for each unit that has two of the chosen languages, and count the other units.

    With one language chosen, or three, a language that such a unit lacks is empty in its row.
    """
    name, units = name_of(path), _read_units(path)
    is_default = list(columns) == list(PAIR.values())
    if is_default or any(map(is_number, columns)):
        if not (head := list(itertools.islice(units, _HEAD_UNITS))):
            return
        place, codes = f"{name}:{head[0].line}", _source_first(head, name)
        if is_default and len(codes) != len(PAIR):
            raise _name_them(place, f"the languages are {quote(codes, 200)}", codes)
        numbers = ["1", "2"] if is_default else columns
        columns = [codes[index_of(c, codes, place)] if is_number(c) else c for c in numbers]
        units = itertools.chain(head, units)

    @functools.lru_cache  # most units have the same codes
    def codes_in(codes: tuple[str, ...]) -> list[list[str]]:
        return [matching(language, codes, columns) for language in columns]

    seen: set[tuple[str, ...]] = set()
    left_out: dict[str, list[int]] = {}  # for each cause: how often, and the first line
    for unit in units:
        seen.add(present := tuple(unit.texts))
        found = codes_in(present)
        chosen = list(itertools.chain.from_iterable(found))
        if is_default and len(chosen) < len(present):
            problem = f"has a third language among {quote(list(present))}"
            raise _name_them(f"{name}:{unit.line}", problem, present)
        if len(several := max(found, key=len)) > 1:
            problem = f"{columns[found.index(several)]!r} could be any of {quote(several)}"
            bad.found(unit.line, _name_them(f"{name}:{unit.line}", problem, present))
        elif len(chosen) < len(PAIR) <= len(columns):
            left_out.setdefault("units that lack a translation", [0, unit.line])[0] += 1
        else:
            for _ in filter(chosen.__contains__, unit.repeats):
                left_out.setdefault("second texts of a language in a unit", [0, unit.line])[0] += 1
            yield tuple(unit.texts[codes[0]] if codes else "" for codes in found)

    everything = sorted(set(itertools.chain.from_iterable(seen)))
    for language in columns:
        if not matching(language, everything, columns):
            hint = f"Its <tuv> needs a <seg>. The others are {quote(everything, 200)}."
            raise MtvocabError(f"{name}: no unit has text in {language!r}. {hint}")
    for cause, (count, line) in left_out.items():
        warn(f"{name}: left out {cause}: {count:,}, the first at line {line}.")


def _source_first(head: Sequence[Unit], name: str) -> list[str]:
    """Return the languages of the first units, starting with the source that the file names.

    Regional variants count as their language, unless all are variants of the same one.
    """
    codes = list(dict.fromkeys(code for unit in head for code in unit.texts))
    parts = None if len({subtags(code)[0] for code in codes}) == 1 else 1  # of a code, that count
    distinct = {subtags(c)[:parts]: "-".join(re.split("[-_]", c)[:parts]) for c in codes}
    languages = list(distinct.values())

    def named(sources: Iterable[str]) -> set[str]:
        wanted = {subtags(source)[:parts] for source in sources}
        return {language for key, language in distinct.items() if key in wanted}

    sources = named({unit.source for unit in head})
    if len(sources) != 1:  # units of both directions keep one language in each column
        sources = named([head[0].usual_source])
    if len(sources) != 1 and len(languages) > 1:
        problem = f"srclang={head[0].usual_source!r} does not say which language is the source"
        raise _name_them(name, f"{problem}, of {quote(languages, 200)}", languages)
    return sorted(languages, key=lambda language: language not in sources)


def _name_them(place: str, problem: str, codes: Iterable[str]) -> MtvocabError:
    example = option("columns", list(codes)[: len(PAIR)])
    return MtvocabError(f"{place}: {problem}. Name the languages, the source first: {example}.")


def _read_units(path: Path) -> Iterator[Unit]:
    """Yield the units of a TMX file, leaving out those that have no text at all."""
    name, usual = name_of(path), ""
    for element in _headers_and_units(path):
        if _tag(element) == "header":
            usual = element.get("srclang", "")
            continue
        unit = Unit(element.sourceline, element.get("srclang") or usual, usual, {}, [])
        for variant in element:
            code = variant.get(_XML_LANG) or variant.get("lang") or ""
            if segments := [_text_of(seg, name) for seg in variant if _tag(seg) == "seg"]:
                if code in unit.texts:
                    unit.repeats.append(code)
                text = "".join(segments)
                if _BREAK in text:
                    text = _BREAK_IN_A_WORD.sub(" ", text).replace(_BREAK, "")
                unit.texts.setdefault(code, text)
        if unit.texts:
            yield unit


def _headers_and_units(path: Path) -> Iterator[Any]:
    """Yield each `<header>` and `<tu>` once it is complete, and then free its memory."""
    from lxml import etree

    name, line, size = name_of(path), 1, 0  # of the last unit, and the bytes since then
    safe = {"resolve_entities": False, "no_network": True, "load_dtd": False}
    parser = etree.XMLPullParser(
        tag=("{*}header", "{*}tu"), remove_comments=True, remove_pis=True, **safe
    )
    try:
        with open_bytes(path) as stream:
            refuse_binary(chunk := stream.read(_CHUNK_BYTES), name)
            _refuse_other_xml(etree.XMLPullParser(["start"], recover=True, **safe), chunk, name)
            while chunk:
                parser.feed(chunk)
                size += len(chunk)
                for _, element in parser.read_events():
                    yield element
                    line, size = element.sourceline, 0
                    while element.getprevious() is not None:
                        del element.getparent()[0]
                if size > MAX_LINE_BYTES:
                    raise MtvocabError(
                        f"{name}: a unit after line {line} is longer than {MAX_LINE_BYTES >> 20} "
                        "MiB. Split it into sentences."
                    )
                chunk = stream.read(_CHUNK_BYTES)
        parser.close()
    except etree.XMLSyntaxError as error:
        problem = f"not well-formed XML ({error.msg})"
        raise MtvocabError(f"{name}:{error.lineno or 1}: {problem}. {_REMEDY}") from None


def _refuse_other_xml(parser: Any, start: bytes, name: str) -> None:
    """Refuse a document whose first bytes show another root than `<tmx>`, or declare entities."""
    parser.feed(start)
    for _, root in parser.read_events():
        if _tag(root) != "tmx":
            raise MtvocabError(
                f"{name}: is not TMX: it starts with {quote(_tag(root))}. {EXTRACT_SEGMENTS}"
            )
        if (dtd := root.getroottree().docinfo.internalDTD) is not None and dtd.entities():
            raise _entity(f"{name}:1", dtd.entities()[0].name)
        return


def _text_of(element: Any, name: str) -> str:
    """Return the text in an element, without inline codes but with a `_BREAK` for some."""
    text = element.text or ""
    for child in element:
        if not (tag := _tag(child)):
            raise _entity(f"{name}:{element.sourceline}", child.name)
        if tag not in _INLINE_CODES:
            text += _text_of(child, name)
        elif child.get("type") in _BREAK_TYPES or _BREAK_MARKUP.fullmatch(child.text or ""):
            text += _BREAK
        text += child.tail or ""
    return text


def _tag(element: Any) -> str:
    """Return an element's name without its namespace. An entity has none."""
    return tag.rpartition("}")[2] if isinstance(tag := element.tag, str) else ""


def _entity(place: str, name: str) -> MtvocabError:
    return MtvocabError(f"{place}: the entity {quote(name)} is never expanded. Write its text.")
