"""Finds where the text is in a file of rows: under which header, if any, and in which fields."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtvocab.corpus.columns import (
    PAIR,
    are_positions,
    index_of,
    is_label,
    is_number,
    matching,
    refuse_two_readings,
)
from mtvocab.errors import MtvocabError, option, quote

_HEADER_WITHIN = 20  # rows
_ROWS_BELOW = 5  # that a possible header is compared with
_WORD = re.compile(r"[A-Za-zÀ-ÿ][\w-]{0,30}")


class Row(NamedTuple):
    """Holds one of the first rows of a file that are not blank."""

    line: int
    fields: list[str]  # stripped, and not all empty

    @property
    def filled(self) -> int:
        """Count the fields, without the empty ones at the end."""
        return max(number for number, field in enumerate(self.fields, 1) if field)

    def at(self, indices: Sequence[int]) -> list[str]:
        """Return the fields at `indices`, with an empty one where the row is too short."""
        return [self.fields[index] if index < len(self.fields) else "" for index in indices]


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
        return next((row for row in rows[:_HEADER_WITHIN] if not _missing(names, row)), None)
    # Numbers that cannot be positions are names, as 0 and 1 are under the `0,1` that pandas writes.
    for row in rows[:1]:
        if set(columns) <= set(row.fields) and not are_positions(columns, len(row.fields)):
            return row
    return None


def find_layout(
    rows: Sequence[Row], columns: Sequence[str], name: str, *, header: bool | None, pairs: bool
) -> Layout:
    """Decide the layout from the first `rows`. `header` is whether there is one, if the user said.

    A file of `pairs` needs no header: its two fields are then the source and the target.
    """
    if header is not False and (names := find_header(rows, columns)):
        layout = _layout_by_name(names, columns, name)
    elif all(map(is_number, columns)):
        usual = min(statistics.multimode(len(row.fields) for row in rows))
        if not are_positions(columns, usual):  # a title is no example of a row
            usual = max(statistics.multimode(len(row.fields) for row in rows))
        example = next(row for row in rows if len(row.fields) == usual)
        indices = [index_of(column, example.fields, f"{name}:{example.line}") for column in columns]
        min_width = max(min(statistics.multimode(row.filled for row in rows)), max(indices) + 1)
        layout = Layout(indices, usual, min_width, _unasked(rows, indices, name, header), True)
    elif pairs and list(columns) == list(PAIR.values()):
        layout = Layout([0, 1], len(PAIR), len(PAIR), _unasked(rows, [0, 1], name, header))
    else:
        raise _no_header(rows, columns, name)

    if (top := layout.header) and not header:
        refuse_two_readings(columns, top.fields, f"{name}:{top.line}")
        for row in rows[: rows.index(top)]:
            if all(row.at(layout.indices)) and row.filled >= min(top.filled, 2):
                raise MtvocabError(
                    f"{name}:{row.line}: {quote(row.fields)} stands above the header "
                    f"{quote(top.fields)} of line {top.line}. Pass {option('header')} to leave out "
                    f"what is above it, or {option('header', False)} to read every row by position."
                )
    return layout


def _missing(columns: Sequence[str], row: Row) -> list[str]:
    """Return the names among `columns` that the row does not have."""
    return [c for c in columns if not is_number(c) and not matching(c, row.fields, columns)]


def _layout_by_name(header: Row, columns: Sequence[str], name: str) -> Layout:
    """Return the layout under a header that names the columns, of which some may be numbers."""
    place, indices = f"{name}:{header.line}", []
    by_position = are_positions(columns, len(header.fields))
    for column in columns:
        found = (
            [] if by_position and is_number(column) else matching(column, header.fields, columns)
        )
        if len(found) > 1:
            raise MtvocabError(
                f"{place}: the header must name the column {column!r} once, but has "
                f"{quote(found)}. Give the whole name, or choose columns by number."
            )
        indices += [
            header.fields.index(found[0]) if found else index_of(column, header.fields, place)
        ]
    return Layout(indices, len(header.fields), max(header.filled, max(indices) + 1), header)


def _no_header(rows: Sequence[Row], columns: Sequence[str], name: str) -> MtvocabError:
    """Return the error for a header that is not found. It shows the row that comes nearest."""
    row = min(rows[:_HEADER_WITHIN], key=lambda row: len(_missing(columns, row)))
    numbers = option("columns", {column: number for number, column in enumerate(columns, 1)})
    remedy = f"Choose columns by their names in the header, or by number from 1, as in {numbers}."
    if len(row.fields) == 1:
        remedy += f" If commas or semicolons part them, pass {option('format', 'csv')}."
    missing = (_missing(columns, row) or columns)[0]
    return MtvocabError(
        f"{name}:{row.line}: the header {quote(row.fields, 200)} has no column {missing!r}. "
        + remedy
    )


def _unasked(rows: Sequence[Row], indices: list[int], name: str, header: bool | None) -> Row | None:
    """Return the header of a file whose columns are chosen by position, if it has one.

    A row of labels, such as `eng` and `deu`, is one. So is a first row that counts from 0 or 1.
    Other single words above sentences can be a header or text, and the user must say which.
    """
    if header is False:
        return None

    def are_labels(row: Row) -> bool:
        return len(set(row.at(indices))) == len(set(indices)) and all(
            map(is_label, row.at(indices))
        )

    def are_words(row: Row) -> bool:
        return all(_WORD.fullmatch(field) for field in row.fields if field)

    first = next((row for row in rows if row.filled > max(indices)), rows[0])  # below any title
    labelled = next(filter(are_labels, rows[:_HEADER_WITHIN]), None)
    if header or _are_numbered_names(first.fields):
        return labelled if labelled and header else first
    candidate = labelled or first
    others = [r for r in rows[rows.index(first) :] if r is not candidate and not are_labels(r)]
    among_words = any(map(are_words, others[:_ROWS_BELOW]))
    if labelled and not among_words:
        return labelled
    if labelled is first:  # above a list of words, it is a header unless they look like it too
        sizes = set(map(len, first.at(indices)))
        if not any(len(f) in sizes and is_label(f) for row in others for f in row.at(indices)):
            return first
    if labelled is first or (are_words(first) and others and not among_words):
        raise MtvocabError(
            f"{name}:{first.line}: {quote(first.fields)} can be a header, or text. Pass "
            f"{option('header')} to leave it out, or {option('header', False)} to read it."
        )
    top = rows[0]
    if top is not first and len(top.fields) > max(indices) and "".join(top.fields)[-1].isalnum():
        raise MtvocabError(
            f"{name}:{top.line}: {quote(top.fields)} can be a title, or half of a pair. Remove "
            f"it, or pass {option('header', False)} to read it."
        )
    return None


def _are_numbered_names(fields: Sequence[str]) -> bool:
    """Tell whether a row names its columns by counting them, as pandas' header does.

    >>> [_are_numbered_names(row) for row in (["", "0", "1"], ["id", "1", "2"], ["1", "Hund", "2"])]
    [True, True, False]
    """
    names = [field for field in fields if field]
    counted = names[1:] if names[0].isalpha() else names
    return len(counted) > 1 and any(
        counted == [str(start + n) for n in range(len(counted))] for start in (0, 1)
    )
