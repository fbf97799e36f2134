"""Streams the records of a JSON Lines file, or of a file that is one JSON array."""

import codecs
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.arrays import concatenated
from mtvocab._support.files import name_of, open_bytes
from mtvocab.corpus.corpora import Block
from mtvocab.corpus.kinds import lines_to_judge, refuse_markup
from mtvocab.corpus.lines import MAX_LINE_BYTES, BadLines, read_chunks, split_lines
from mtvocab.corpus.records import RecordReader
from mtvocab.errors import MtvocabError, option, quote

_ARRAY_START = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*[\[{\]]")
_SPACE = re.compile(r"[ \t\n\r]*")
_START_BYTES = 4096  # enough to tell an array from JSON Lines
_FIRST_LINES = 2  # that Python parses, to learn where the columns are
_SURELY_SHALLOW = 200  # a line with fewer opening brackets cannot nest too deeply for Python
_SHOWN_CHARACTERS = 40  # of broken JSON, in a message


def json_blocks(
    path: Path, columns: Sequence[str], bad: BadLines, header: bool | None
) -> Iterator[Block]:
    """Yield the chosen columns of a JSON or JSON Lines file."""
    reader = RecordReader(name_of(path), columns, bad, header)
    with open_bytes(path) as stream:
        start = stream.read(_START_BYTES)
        data = itertools.chain([start], read_chunks(stream))
        if _ARRAY_START.match(start):
            items = enumerate(_array_items(data, reader.name), 1)
            yield from reader.blocks((row, line, item) for row, (line, item) in items)
            return
        done = 0
        for lines in split_lines(data, reader.name, bad):
            if not done:
                refuse_markup(lines_to_judge(lines), reader.name)
            # Arrow must be told where the columns are, which the first record shows.
            for part in [lines] if reader.paths else [lines[:_FIRST_LINES], lines[_FIRST_LINES:]]:
                if block := _parsed_by_arrow(part, reader):
                    yield block
                else:
                    yield from reader.blocks(_parsed_by_python(part, done, reader.name, bad))
                done += len(part)


def _parsed_by_python(
    lines: pa.Array, done: int, name: str, bad: BadLines
) -> Iterator[tuple[int, int, Any]]:
    """Yield each line's record as `RecordReader.blocks` takes it. `done` lines came before."""
    for number, line in enumerate(lines.fill_null("").to_pylist(), done + 1):
        if not line.strip():
            continue
        record, reason = None, ""
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = f" ({_reason_of(error)})"
        if isinstance(record, dict) or RecordReader.is_list_of_text(record):
            yield number, number, record
        else:
            problem = MtvocabError(
                f"{name}:{number}: {quote(line)} is not a JSON object{reason}. JSON Lines has one "
                "object a line, and JSON one array of them. Name any other format, as in "
                f"{option('format', 'csv')}."
            )
            bad.found(number, problem)


def _reason_of(error: Exception) -> str:
    """Say why Python's JSON parser failed. It has a `msg` only for bad syntax."""
    return getattr(error, "msg", "nested too deeply, or a number too long")


def _parsed_by_arrow(lines: pa.Array, reader: RecordReader) -> Block | None:
    """Return what `reader` would make of these lines, many times as fast, or None if in doubt.

    After None, Python parses them, and says what is wrong and where.
    """
    import pyarrow.json

    lines = pc.ascii_trim(lines.drop_null(), " \t\r")
    lines = lines.filter(pc.not_equal(lines, ""))
    if not reader.paths or not len(lines) or not _one_shallow_object_each(lines):
        return None
    text = concatenated(lines, "\n").as_buffer()
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=text.size + 1),
            pyarrow.json.ParseOptions(_arrow_schema(reader), unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)  # an escaped surrogate becomes bad UTF-8
    except pa.ArrowInvalid:
        return None
    block = tuple(
        (pc.struct_field(table[top], inner) if inner else table[top]).combine_chunks()
        for top, *inner in reader.paths
    )
    complete = len(table) == len(lines) and not any(column.null_count for column in block)
    return block if complete else None


def _one_shallow_object_each(lines: pa.Array) -> bool:
    """Tell whether each line looks like one object that does not nest deeply.

    Arrow would also take objects that span lines, and nesting that Python refuses.
    """
    if not pc.all(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))).as_py():
        return False
    long = lines.filter(pc.greater(pc.binary_length(lines), 2 * _SURELY_SHALLOW))
    brackets = pc.add(pc.count_substring(long, "["), pc.count_substring(long, "{"))
    return bool(pc.all(pc.less(brackets, _SURELY_SHALLOW), min_count=0).as_py())


def _arrow_schema(reader: RecordReader) -> pa.Schema:
    """Return the schema that makes Arrow parse only the chosen columns, as strings."""
    types: dict[str, Any] = {}
    for column, (top, *inner) in zip(reader.columns, reader.paths, strict=True):
        if inner:
            types.setdefault(top, {})[inner[0]] = pa.string()
            types.setdefault(column, pa.null())  # a flat column of this name would come first
        else:
            types[top] = pa.string()
    return pa.schema(
        {name: pa.struct(t) if isinstance(t, dict) else t for name, t in types.items()}
    )


def _array_items(data: Iterable[bytes], name: str) -> Iterator[tuple[int, Any]]:
    """Yield each item of a JSON array, after the line on which it starts."""
    text = _JsonCursor(data)
    text.take("[")
    more = not text.take("]")
    while more:
        line = text.line
        try:
            item = text.value()
        except (ValueError, RecursionError) as error:
            raise _not_an_array(name, text, _reason_of(error)) from None
        yield line, item
        more = text.take(",")
        if not more and not text.take("]"):
            raise _not_an_array(name, text, "Expecting ',' or ']'")
    if text.ahead():
        raise _not_an_array(name, text, "More text after the array")


def _not_an_array(name: str, text: "_JsonCursor", reason: str) -> MtvocabError:
    """Return the error for an array that is broken where the cursor stands."""
    return MtvocabError(
        f"{name}:{text.line}: not valid JSON ({reason}), at {quote(text.ahead())}. The file "
        f"must be one whole array of records, each of at most {MAX_LINE_BYTES >> 20} MiB."
    )


class _JsonCursor:
    """Moves through streamed JSON, and keeps enough text ahead of itself for any one record."""

    def __init__(self, data: Iterable[bytes]) -> None:
        # A bad byte becomes a surrogate, and so a fault of its record alone.
        self._parts = codecs.iterdecode(data, "utf-8-sig", errors="surrogateescape")
        self._decoder = json.JSONDecoder()
        self._text, self._at, self.line = "", 0, 1
        self._move_to(0)

    def take(self, mark: str) -> bool:
        """Move past the character `mark` if it comes next, and tell whether it did."""
        if found := self._text.startswith(mark, self._at):
            self._move_to(self._at + 1)
        return found

    def value(self) -> Any:
        """Parse the next value, and move past it."""
        value, end = self._decoder.raw_decode(self._text, self._at)
        self._move_to(end)
        return value

    def ahead(self) -> str:
        """Return the next few characters, which are none at the end of the file."""
        return self._text[self._at : self._at + _SHOWN_CHARACTERS]

    def _move_to(self, position: int) -> None:
        """Move to `position` and past the whitespace there, reading more text as needed."""
        while True:
            end = _SPACE.match(self._text, position).end()  # type: ignore[union-attr]
            self.line += self._text.count("\n", self._at, end)
            self._at = end
            if len(self._text) - end > MAX_LINE_BYTES or (part := next(self._parts, None)) is None:
                return
            self._text, self._at, position = self._text[end:] + part, 0, 0
