"""Draws tables for a terminal, a notebook or a page. Whatever the cells hold stays text."""

import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TypeVar

FEW = 6  # texts or languages that can each have a colour, or a message of their own
SHOWN_UNKNOWN = 5  # unknown characters in a cell or a message

ROUND_TRIP_NOTE = (
    "Round trip is the share of lines that decoding gives back, but for ASCII whitespace."
)
UNSPACED_NOTE = "Tokens per word is left out for a script without spaces."

_NOTE_WIDTH = 100
_T = TypeVar("_T")


@dataclass(frozen=True)
class Table:
    """Holds a grid of text with a note below it. With no rows, it is its note alone."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1  # so many columns are aligned left, and the others right

    def text(self) -> str:
        """Return the table for a terminal.

        >>> print(Table(["", "de"], [["tokens", "1,024"]]).text())
                   de
        tokens  1,024
        """
        note = [
            textwrap.fill(line, _NOTE_WIDTH, break_long_words=False, break_on_hyphens=False)
            for line in self._note_lines()
        ]
        return "\n".join([self._grid_text(), *note] if self.rows else note)

    def _grid_text(self) -> str:
        from tabulate import tabulate

        return tabulate(
            # As a row among the others, the header gets no padding of its own.
            [[visible(cell) for cell in row] for row in (self.header, *self.rows)],
            tablefmt="plain",
            colalign=[self._alignment(column) for column in range(len(self.header))],
            disable_numparse=True,
            preserve_whitespace=True,
        )

    def html(self) -> str:
        """Return the table for a notebook."""
        return self.grid_html() + self.note_html()

    def grid_html(self) -> str:
        """Return the grid alone as HTML."""

        def row(cells: Sequence[str], tag: str) -> str:
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align:{self._alignment(column)}">'
                    f"<bdi>{escape(visible(cell))}</bdi></{tag}>"
                    for column, cell in enumerate(cells)
                )
            )

        body = "".join(row(cells, "td") for cells in self.rows)
        grid = f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
        return grid if self.rows else ""

    def note_html(self) -> str:
        """Return the note alone as HTML."""
        return f"<p>{'<br>'.join(map(escape, self._note_lines()))}</p>" if self.note else ""

    def _alignment(self, column: int) -> str:
        return "left" if column < self.labels else "right"

    def _note_lines(self) -> list[str]:
        return [visible(line) for line in self.note.split("\n") if line]


def by_row(
    title: str, items: Mapping[str, _T], cells: Mapping[str, Callable[[_T], str]], note: str = ""
) -> Table:
    """Return a table with a row for each item, and each column of `cells` that an item fills."""
    columns = {label: [cell(item) for item in items.values()] for label, cell in cells.items()}
    filled = {label: column for label, column in columns.items() if any(column)}
    return Table([title, *filled], list(zip(items, *filled.values(), strict=True)), note)


class Tabular:
    """Makes a result print, and display in a notebook, as its tables."""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def visible(text: str) -> str:
    r"""Escape what would be invisible, or would steer a terminal.

    >>> print(visible("a\x1b[2J\u200b"))
    a\x1b[2J\u200b
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def by_short_name(items: Mapping[str, _T]) -> dict[str, _T]:
    """Return the same items, with only as much of each name's folders as tells the names apart.

    >>> by_short_name({"data/a.de": 1, "b.de": 2}), by_short_name({"x/de/val": 1, "x/en/val": 2})
    ({'a.de': 1, 'b.de': 2}, {'de/val': 1, 'en/val': 2})
    """
    short = {Path(name).name: item for name, item in items.items()}
    if len(short) == len(items):
        return short
    shared_folder = os.path.commonprefix(list(items)).rfind(os.sep) + 1  # noqa: RUF071
    return {name[shared_folder:]: item for name, item in items.items()}
