"""Tables for a terminal, a notebook or a page. Whatever the cells hold stays text."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path


@dataclass(frozen=True)
class Table:
    """The first column holds labels, and the others values."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def text(self) -> str:
        """
        >>> print(Table(["", "de"], [["tokens", "1,024"]]).text())
                   de
        tokens  1,024
        """
        lines = [[visible(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

        def line(cells: list[str]) -> str:
            gaps = [" " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True)]
            values = [gap + cell for gap, cell in zip(gaps[1:], cells[1:], strict=True)]
            return "  ".join([cells[0] + gaps[0], *values]).rstrip()

        return "\n".join([*map(line, lines), *filter(None, [self.note])])

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            sides = ["left", *["right"] * (len(cells) - 1)]
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align:{side}"><bdi>{escape(visible(cell))}</bdi></{tag}>'
                    for cell, side in zip(cells, sides, strict=True)
                )
            )

        body = "".join(row(cells, "td") for cells in self.rows)
        note = f'<p style="white-space:pre-line">{escape(self.note)}</p>' if self.note else ""
        return f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>{note}"


class Tabular:
    """Data that prints, and displays in a notebook, as its tables."""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())


def visible(text: str) -> str:
    r"""Escape what would be invisible, or would steer a terminal.

    >>> print(visible("a\x1b[2J\u200b"))
    a\x1b[2J\u200b
    """
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _width(text: str) -> int:
    return sum(
        0
        if unicodedata.category(char) == "Mn"
        else (2 if unicodedata.east_asian_width(char) in "WF" else 1)
        for char in text
    )


def short_names(names: Sequence[str]) -> list[str]:
    """File names without their folders, if that still tells them apart."""
    short = [Path(name).name for name in names]
    return short if len(set(short)) == len(names) else list(names)
