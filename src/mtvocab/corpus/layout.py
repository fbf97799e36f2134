"""Where the text is in a file of rows: under which header, if any, and in which fields."""

import itertools
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtvocab.corpus.columns import PAIR, index_of, is_number
from mtvocab.corpus.corpora import LANGUAGE_CODE
from mtvocab.errors import MtvocabError, quote, warn

_HEADER_WITHIN = 20  # rows

_LABEL = re.compile(
    rf"(?![A-Z][a-z])(?i:{LANGUAGE_CODE})"
    r"|(?i:(src|tgt|trg|source|target|text|sentence|original|translation|reference)"
    r"([ _-]?(text|sentence|[a-z]{2}|\d))?)"
)
_WORD = re.compile(r"[A-Za-z][\w-]*( \(.*\))?")


class Row(NamedTuple):
    line: int
    fields: list[str]  # stripped, and not all empty

    @property
    def filled(self) -> int:
        """How many fields there are, not counting empty ones at the end."""
        return max(number for number, field in enumerate(self.fields, 1) if field)


@dataclass(frozen=True)
class Layout:
    indices: list[int]  # of the chosen fields
    width: int  # a row has this many fields,
    least: int  # or this many and any number of empty ones
    header: Row | None = None  # the text starts below it
    by_number: bool = False


def find_header(rows: Sequence[Row], columns: Sequence[str]) -> Row | None:
    """The row that names the columns. A title can stand above it."""
    names = [column for column in columns if not is_number(column)]
    if names:
        found = (row for row in rows[:_HEADER_WITHIN] if all(_places(n, row) for n in names))
        return next(found, None)
    # Numbers are names in a header such as the `0,1` that pandas writes.
    for row in rows[:1]:
        if set(columns) <= set(row.fields) and all(re.fullmatch(r"\w*", f) for f in row.fields):
            return row
    return None


def find_layout(
    rows: Sequence[Row], columns: Sequence[str], name: str, *, header: bool | None, pairs: bool
) -> Layout:
    """Decide from the first `rows`. `header` is whether there is one, if the user said so.

    A file of `pairs` needs no header: its fields are then the columns, in order.
    """
    if header is not False and (names := find_header(rows, columns)):
        return _by_name(rows, names, columns, name)
    if all(map(is_number, columns)):
        usual = statistics.mode(len(row.fields) for row in rows)
        example = next(row for row in rows if len(row.fields) == usual)
        indices = [index_of(column, example.fields, f"{name}:{example.line}") for column in columns]
        least = max(statistics.mode(row.filled for row in rows), max(indices) + 1)
        top = _unnamed_header(rows, indices, name, header)
        return Layout(indices, usual, least, top, by_number=True)

    unsaid = list(columns) == list(PAIR.values())
    in_order = statistics.mode(row.filled for row in rows) <= len(columns) and not any(
        is_number(column) or _places(column, rows[0]) for column in columns
    )
    if not (pairs and (unsaid or in_order)):
        raise _no_header(rows, columns, name)
    if not unsaid:
        warn(
            f"{name}: no header names {quote(list(columns))}, so they are taken to be its columns "
            "in that order. Give their numbers to say so."
        )
    indices = list(range(len(columns)))
    return Layout(indices, len(indices), len(indices), _unnamed_header(rows, indices, name, header))


def _places(column: str, row: Row) -> list[int]:
    exact = [index for index, field in enumerate(row.fields) if field == column]
    return exact or [i for i, field in enumerate(row.fields) if field.lower() == column.lower()]


def _by_name(rows: Sequence[Row], header: Row, columns: Sequence[str], name: str) -> Layout:
    place, indices = f"{name}:{header.line}", []
    for column in columns:
        places = _places(column, header) or [index_of(column, header.fields, place)]
        if len(places) > 1:
            raise MtvocabError(
                f"{place}: the header {quote(header.fields, 200)} must name the column {column!r} "
                "once. Rename the others, or choose columns by number."
            )
        indices += places
    above = rows[: rows.index(header)]
    if any(row.filled > 1 for row in above):
        warn(f"{place}: is the header, so the rows above are left out: {quote(above[0].fields)}.")
    return Layout(indices, len(header.fields), max(header.filled, max(indices) + 1), header)


def _no_header(rows: Sequence[Row], columns: Sequence[str], name: str) -> MtvocabError:
    row = max(rows[:_HEADER_WITHIN], key=lambda row: sum(bool(_places(c, row)) for c in columns))
    missing = [c for c in columns if not is_number(c) and not _places(c, row)] or columns
    return MtvocabError(
        f"{name}:{row.line}: the header {quote(row.fields, 200)} must name the column "
        f"{missing[0]!r} once. Choose columns by their names in the header, or by number from 1."
    )


def _unnamed_header(
    rows: Sequence[Row], indices: Sequence[int], name: str, header: bool | None
) -> Row | None:
    """The header of a file whose columns are chosen by position. A guess is never silent."""
    if header is False:
        return None
    body = list(itertools.dropwhile(lambda row: row.filled <= max(indices), rows))
    if header or not body:
        return (body or rows)[0] if header else None

    def chosen(row: Row) -> list[str]:
        return [row.fields[index] for index in indices if index < len(row.fields)]

    def words(row: Row) -> bool:
        return all(_WORD.fullmatch(field) for field in chosen(row))

    first, below = body[0], body[1:6]
    stands_out = (
        below and not any(map(words, below)) and len(set(chosen(first))) == len(set(indices))
    )
    if stands_out and all(_LABEL.fullmatch(field) for field in chosen(first)):
        warn(
            f"{name}:{first.line}: {quote(first.fields)} looks like a header, so the text is read "
            "from the next line on. Choose columns by name, or pass --header or --no-header."
        )
        return first
    if first is not rows[0] or (stands_out and words(first)):
        warn(
            f"{name}:{rows[0].line}: {quote(rows[0].fields)} may be a title or a header, but is "
            "read as text. Choose columns by name, or remove it; --no-header says that it is text."
        )
    return None
