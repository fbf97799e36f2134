"""Streams the units of a TMX 1.4b file, each with its plain text in every language.

Nothing is ever fetched, and a file that declares entities is refused.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from mtvocab._support.files import name_of, open_bytes
from mtvocab.corpus.kinds import EXTRACT_SEGMENTS, refuse_binary, warn_if_lfs_pointer
from mtvocab.corpus.lines import MAX_LINE_BYTES
from mtvocab.errors import MtvocabError, quote, warn

MAX_DEPTH = 100

_CHUNK_BYTES = 256 << 10
_ANY_LANGUAGE = "*all*"  # as a `srclang`

_INLINE_CODES = {"bpt", "ept", "it", "ph", "ut"}  # they hold the original's markup, not text
# An inline code parts two words if its `type` is a line, column or page break, or if it holds one.
_BREAK_TYPES = {"lb", "cb", "pb"}
_BREAK_MARKUP = re.compile(r"\s+|(?i:<br\b[^>]*>)|\\(n|t|line|par|tab) ?")
_SPACE = re.compile(r"\s", re.ASCII)

_BAD_ENCODING = "Save it as UTF-8 or UTF-16, and declare that encoding in its first line."
_BAD_STRUCTURE = "Check that the file is complete, and that its tags are closed in order."
_XML_REMEDIES = {
    expat.errors.XML_ERROR_BAD_CHAR_REF: (
        "It refers to a character that XML forbids, such as the control character &#x1F;. "
        "Remove those references."
    ),
    expat.errors.XML_ERROR_INVALID_TOKEN: (
        "It holds a control character, an & or < that is not written as &amp; or &lt;, or bytes "
        "that are not in the encoding that its first line declares."
    ),
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: (
        "XML does not know HTML's entities, such as &nbsp;. Write the character itself."
    ),
    expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "Give files one by one, not joined.",
    expat.errors.XML_ERROR_INCORRECT_ENCODING: _BAD_ENCODING,
    expat.errors.XML_ERROR_UNKNOWN_ENCODING: _BAD_ENCODING,
}
_REMEDY_BY_CODE = {expat.errors.codes[error]: remedy for error, remedy in _XML_REMEDIES.items()}


@dataclass
class Unit:
    """Holds one `<tu>`: a sentence and its translations."""

    line: int
    source: str  # its own `srclang`, or else the header's; empty if they name no language
    texts: dict[str, str | None] = field(default_factory=dict)  # by code; None without a <seg>


def read_units(path: Path) -> Iterator[Unit]:
    """Yield the units of a TMX file, leaving out those that have no `<tuv>` at all."""
    parser = _Parser(name := name_of(path))
    with open_bytes(path) as stream:
        chunk, bytes_since_unit = stream.read(_CHUNK_BYTES), 0
        refuse_binary(chunk, name)
        warn_if_lfs_pointer(chunk, name)
        while chunk:
            units = parser.feed(chunk)
            bytes_since_unit = 0 if units else bytes_since_unit + len(chunk)
            if bytes_since_unit > MAX_LINE_BYTES:
                limit = f"{MAX_LINE_BYTES >> 20} MiB"
                raise parser.error(f"a unit is longer than {limit}. Split it into sentences.")
            yield from units
            chunk = stream.read(_CHUNK_BYTES)
        yield from parser.feed(b"")


class _Parser:
    """Builds units from the events of the XML parser."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._header_source = ""
        self._open: list[str] = []  # the elements around the position
        self._finished: list[Unit] = []
        self._unit = Unit(0, "")
        self._language = ""  # of the open <tuv>
        self._parts: list[str] | None = None  # of that <tuv>'s text, once its <seg> has opened
        self._is_at_break = False  # whether an inline code parts the text so far from the next
        self._markup = ""  # of the open inline code
        self._has_warned = False

        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.specified_attributes = True  # a default would be copied for every element
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._characters
        self._expat.EntityDeclHandler = self._expat.SkippedEntityHandler = self._refuse_entity

    def feed(self, chunk: bytes) -> list[Unit]:
        """Parse the next bytes, and return the units that end in them. No bytes end the file."""
        try:
            self._expat.Parse(chunk, not chunk)
        except MtvocabError:
            raise
        except expat.ExpatError as error:
            remedy = _REMEDY_BY_CODE.get(error.code, _BAD_STRUCTURE)
            raise self.error(f"not well-formed XML ({error}). {remedy}") from None
        except (LookupError, ValueError) as error:
            raise self.error(f"its encoding cannot be read ({error}). {_BAD_ENCODING}") from None
        units, self._finished = self._finished, []
        return units

    def error(self, message: str) -> MtvocabError:
        """Return an error that is placed at the line being parsed."""
        return MtvocabError(f"{self._name}:{self._expat.CurrentLineNumber}: {message}")

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self.error(f"the entity {quote(name)} is never expanded. Write its text instead.")

    def _start(self, qualified_tag: str, attributes: dict[str, str]) -> None:
        tag = qualified_tag.rpartition(":")[2]
        if not self._open and tag != "tmx":
            raise self.error(f"is not TMX: it starts with {quote(tag)}. {EXTRACT_SEGMENTS}")
        if len(self._open) >= MAX_DEPTH:
            raise self.error(f"elements nest over {MAX_DEPTH} deep. Export the memory again.")
        self._open.append(tag)
        if tag == "header":
            self._header_source = attributes.get("srclang", "")
        elif tag == "tu":
            source = attributes.get("srclang") or self._header_source
            line = self._expat.CurrentLineNumber
            self._unit = Unit(line, "" if source.lower() == _ANY_LANGUAGE else source)
        elif tag == "tuv":
            self._language = attributes.get("xml:lang") or attributes.get("lang", "")
            self._parts, self._is_at_break = None, False
        elif tag == "seg":
            self._parts = self._parts or []
        elif tag in _INLINE_CODES and attributes.get("type") in _BREAK_TYPES:
            self._is_at_break = True

    def _characters(self, text: str) -> None:
        if self._parts is None or "seg" not in self._open:
            return
        if not _INLINE_CODES.isdisjoint(self._open):
            self._markup += text
            return
        if self._is_at_break and self._parts and not _SPACE.search(self._parts[-1][-1] + text[0]):
            self._parts.append(" ")
        self._parts.append(text)
        self._is_at_break = False

    def _end(self, _: str) -> None:
        tag = self._open.pop()
        if tag in _INLINE_CODES:
            self._is_at_break |= bool(_BREAK_MARKUP.fullmatch(self._markup))
            self._markup = ""
        elif tag == "tuv":
            self._add_text(None if self._parts is None else "".join(self._parts))
        elif tag == "tu" and self._unit.texts:
            self._finished.append(self._unit)

    def _add_text(self, text: str | None) -> None:
        """Give the open unit its text in the open language, unless it has one already."""
        if self._unit.texts.get(self._language) is None:
            self._unit.texts[self._language] = text
        elif not self._has_warned:
            self._has_warned = True
            warn(
                f"{self._name}:{self._unit.line}: has several texts in {self._language!r}. Only "
                "the first of each unit is read."
            )
