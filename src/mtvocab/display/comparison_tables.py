"""Lays a comparison out as tables: the tokenizers, and then their figures on each text."""

from collections.abc import Mapping
from typing import Any

from mtvocab.display.tables import (
    SHOWN_UNKNOWN,
    UNSPACED_NOTE,
    Table,
    by_row,
    short_names,
    tokens_per_word,
)

Figures = Mapping[str, Mapping[str, Any]]  # by text, under the keys of `compare --json`


def comparison_tables(result: Mapping[str, Figures]) -> list[Table]:
    """Return the two tables of a result, as `compare --json` has it."""
    tokenizers = dict(zip(short_names(list(result)), result.values(), strict=True))
    about = by_row("Tokenizer", tokenizers, {"Size": _size, "Library": _library})
    texts = next(iter(result.values()))
    rows = [
        [label, _with_side(name, by_text[text]), *_cells(by_text[text])]
        for text, label in zip(texts, short_names(list(texts)), strict=True)
        for name, by_text in tokenizers.items()
    ]
    header = ["Text", "Tokenizer", "Tokens per word", "Tokens per sentence", "50%", "95%", "99%"]
    header += ["Unknown", "Round trip"]
    note = (
        "50%, 95% and 99% of the sentences have at most that many tokens.\n"
        "Round trip is the share of lines that decoding gives back exactly."
    )
    if any(text["unspaced"] for text in texts.values()):
        note += f"\n{UNSPACED_NOTE}"
    if any(row[-1] for row in rows):
        header.append("Missing")
        note += (
            "\nMissing are the commonest characters that become unknown, or are dropped. A run of "
            "them can be one token, so they make lines look short."
        )
    return [about, Table(header, [row[: len(header)] for row in rows], note, labels=2)]


def _with_side(name: str, text: Mapping[str, Any]) -> str:
    return f"{name} ({text['side']})" if text["side"] else name


def _size(by_text: Figures) -> str:
    """Return a tokenizer's size, or the size of each side that was used if they differ."""
    sizes = {text["side"]: f"{text['vocab_size']:,}" for text in by_text.values()}
    if len(set(sizes.values())) == 1:
        return next(iter(sizes.values()))
    return ", ".join(f"{size} {role}" for role, size in sorted(sizes.items()))


def _library(by_text: Figures) -> str:
    return next(iter(by_text.values()))["library"]


def _cells(text: Mapping[str, Any]) -> list[str]:
    """Format one tokenizer's figures on one text."""
    return [
        tokens_per_word(text),
        f"{text['avg_tokens_per_sentence']:.2f}",
        *(f"{text['length_percentiles'][percent]:,}" for percent in ("50", "95", "99")),
        f"{text['unknown_rate']:.2%}",
        f"{text['round_trip_rate']:.2%}",
        " ".join(text["missing_characters"][:SHOWN_UNKNOWN]),
    ]
