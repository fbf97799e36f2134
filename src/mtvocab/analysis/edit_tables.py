"""Draws the before-and-after tables of an edit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mtvocab.analysis.tables import Table, by_row

if TYPE_CHECKING:
    from mtvocab.analysis.edits import Effect


def sizes_table(sizes: Mapping[str, tuple[float, float]]) -> Table:
    """Return a row for each size, such as the number of tokens."""
    rows = [[name, *(f"{round(size, 1):,}" for size in both)] for name, both in sizes.items()]
    return Table(["", "Before", "After"], rows)


def effects_table(effects: Mapping[str, "Effect"]) -> Table:
    """Return a row for each text."""

    def change(both: Sequence[float] | None, form: str) -> str:
        return " -> ".join(format(value, form) for value in both or ())

    return by_row(
        "Text",
        effects,
        {
            "Tokens per word": lambda effect: change(effect.tokens_per_word, ".2f"),
            "Length": lambda effect: f"{effect.growth:+.1%}",
            "Unknown": lambda effect: change(effect.unknown_rate, ".2%"),
            "Lines changed": lambda e: "" if e.lines_changed is None else f"{e.lines_changed:.2%}",
        },
    )
