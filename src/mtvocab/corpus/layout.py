"""Finds where the text is in a file of rows: under which header, if any, and in which fields."""

import itertools
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtvocab.corpus.columns import PAIR, are_positions, index_of, is_number, numbered_fields
from mtvocab.corpus.corpora import LANGUAGE_CODE
from mtvocab.errors import MtvocabError, quote, warn

_HEADER_WITHIN = 20  # rows
_ROWS_BELOW = 5  # that a possible header is compared with

# A field that is almost surely a header. In title case, two letters are more likely a word: "Ja".
_LABEL = re.compile(
    rf"(?![A-Z][a-z])(?i:{LANGUAGE_CODE})"
    r"|(?i:(src|tgt|trg|source|target|text|sentence|original|translation|reference)"
    r"([ _-]?(text|sentence|[a-z]{2}|\d))?)"
)
# Fields that may be a header: one word, or up to three without a sentence's punctuation.
_WORD = re.compile(r"[A-Za-z][\w-]*( \(.*\))?")
_FEW_WORDS = re.compile(r"(?!\d)[\w-]{1,20}( [\w-]{1,20}){0,2}( \(.*\))?")


class Row(NamedTuple):
    """Holds one of the first rows of a file that are not blank."""

    line: int
    fields: list[str]  # stripped, and not all empty

    @property
    def filled(self) -> int:
        """Count the fields, without the empty ones at the end."""
        return max(number for number, field in enumerate(self.fields, 1) if field)


@dataclass(frozen=True)
class Layout:
    """Says what a row of text looks like, and which of its fields to take."""

    indices: list[int]  # of the chosen fields
    width: int  # a row has this many fields,
    min_width: int  # or this many and any number of empty ones
    header: Row | None = None  # the text starts below it
    by_number: bool = False  # whether the user gave the fields' numbers


def find_header(rows: Sequence[Row], columns: Sequence[str]) -> Row | None:
    """Return the row that names the columns, if one does. A title can stand above it."""
    if names := [column for column in columns if not is_number(column)]:
        found = (row for row in rows[:_HEADER_WITHIN] if all(_indices_of(n, row) for n in names))
        return next(found, None)
    # Numbers that cannot be positions are names, as 0 and 1 are under the `0,1` that pandas writes.
    for row in rows[:1]:
        if set(columns) <= set(row.fields) and not are_positions(columns, len(row.fields)):
            return row
    return None


def find_layout(
    rows: Sequence[Row], columns: Sequence[str], name: str, *, header: bool | None, pairs: bool
) -> Layout:
    """Decide the layout from the first `rows`. `header` is whether there is one, if the user said.

    A file of `pairs` needs no header: its fields are then the columns, in order.
    """
    if header is not False and (names := find_header(rows, columns)):
        return _layout_by_name(rows, names, columns, name)
    if all(map(is_number, columns)):
        usual = statistics.mode(len(row.fields) for row in rows)
        example = next(row for row in rows if len(row.fields) == usual)
        indices = [index_of(column, example.fields, f"{name}:{example.line}") for column in columns]
        min_width = max(statistics.mode(row.filled for row in rows), max(indices) + 1)
        top = _header_over_positions(rows, indices, name, header)
        return Layout(indices, usual, min_width, top, by_number=True)

    is_default = list(columns) == list(PAIR.values())
    could_be_in_order = statistics.mode(row.filled for row in rows) <= len(columns) and not any(
        is_number(column) or _indices_of(column, rows[0]) for column in columns
    )
    if not (pairs and (is_default or could_be_in_order)):
        raise _no_header(rows, columns, name)
    if not is_default:
        warn(
            f"{name}: no header names {quote(list(columns))}, so they are taken to be its columns "
            "in that order. Give their numbers to say so."
        )
    indices = list(range(len(columns)))
    top = _header_over_positions(rows, indices, name, header)
    return Layout(indices, len(indices), len(indices), top)


def _indices_of(column: str, row: Row) -> list[int]:
    """Return the indices of the fields that are `column`: exactly, or else in any case."""
    exact = [index for index, field in enumerate(row.fields) if field == column]
    return exact or [i for i, field in enumerate(row.fields) if field.lower() == column.lower()]


def _layout_by_name(rows: Sequence[Row], header: Row, columns: Sequence[str], name: str) -> Layout:
    """Return the layout under a header that names the columns, of which some may be numbers."""
    place, indices = f"{name}:{header.line}", []
    by_position = are_positions(columns, len(header.fields))
    for column in columns:
        found = [] if by_position and is_number(column) else _indices_of(column, header)
        if len(found) > 1:
            raise MtvocabError(
                f"{place}: the header {quote(header.fields, 200)} must name the column {column!r} "
                "once. Rename the others, or choose columns by number."
            )
        indices += found or [index_of(column, header.fields, place)]
    above = rows[: rows.index(header)]
    if any(row.filled > 1 for row in above):
        warn(f"{place}: is the header, so the rows above are left out: {quote(above[0].fields)}.")
    return Layout(indices, len(header.fields), max(header.filled, max(indices) + 1), header)


def _no_header(rows: Sequence[Row], columns: Sequence[str], name: str) -> MtvocabError:
    """Return the error for a header that is not found. It shows the row that comes nearest."""
    row = max(rows[:_HEADER_WITHIN], key=lambda r: sum(bool(_indices_of(c, r)) for c in columns))
    missing = [c for c in columns if not is_number(c) and not _indices_of(c, row)] or columns
    remedy = "Choose columns by their names in the header, or by number from 1."
    if len(row.fields) == 1:
        remedy += " If commas or semicolons part them, use the ending .csv or --format csv."
    return MtvocabError(
        f"{name}:{row.line}: the header {quote(row.fields, 200)} has no column {missing[0]!r}. "
        + remedy
    )


def _header_over_positions(
    rows: Sequence[Row], indices: Sequence[int], name: str, header: bool | None
) -> Row | None:
    """Return the header of a file whose columns are chosen by position, if it has one.

    Unless the user said whether there is one, this is a guess, and a guess is never silent.
    """
    if header is False:
        return None
    body = list(itertools.dropwhile(lambda row: row.filled <= max(indices), rows))  # no titles
    if header or not body:
        return (body or rows)[0] if header else None

    def chosen(row: Row) -> list[str]:
        return [row.fields[index] for index in indices if index < len(row.fields)]

    def are_all(pattern: re.Pattern[str], row: Row) -> bool:
        return all(map(pattern.fullmatch, chosen(row)))

    first, below = body[0], body[1 : 1 + _ROWS_BELOW]
    are_distinct = len(set(chosen(first))) == len(set(indices))
    stands_out = are_distinct and below and not any(are_all(_WORD, row) for row in below)
    if _is_header_of_numbers(first, indices):
        warn(
            f"{name}:{first.line}: {quote(first.fields)} looks like a header, so the text is read "
            "from the next line on. Columns count from 1, whatever the header calls them: "
            f"{numbered_fields(first.fields)}. Pass --header or --no-header."
        )
        return first
    if stands_out and are_all(_LABEL, first):
        warn(
            f"{name}:{first.line}: {quote(first.fields)} looks like a header, so the text is read "
            "from the next line on. Choose columns by name, or pass --header or --no-header."
        )
        return first
    is_shorter = are_all(_FEW_WORDS, first) and not all(are_all(_FEW_WORDS, row) for row in below)
    may_be_header = (stands_out and are_all(_WORD, first)) or (are_distinct and is_shorter)
    if may_be_header or first is not rows[0]:
        warn(
            f"{name}:{rows[0].line}: {quote(rows[0].fields)} may be a title or a header, but is "
            "read as text. Choose columns by name, or pass --header or --no-header."
        )
    return None


def _is_header_of_numbers(row: Row, indices: Sequence[int]) -> bool:
    """Tell whether a row counts from 0, as pandas' header does, or holds the chosen numbers.

    >>> rows = ["", "0", "1"], ["id", "1", "2"], ["1", "Hund.", "2"], ["7", "8"]
    >>> [_is_header_of_numbers(Row(1, fields), [0, 1]) for fields in rows]
    [True, True, False, False]
    """
    names = [field for field in row.fields if field]
    if names == [str(number) for number in range(len(names))]:
        return True
    return all(str(i + 1) in names for i in indices) and all(re.fullmatch(r"\w+", n) for n in names)
