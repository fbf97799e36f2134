"""A comparison as tables: the tokenizers, and then each text with all of them under each other."""

from collections.abc import Mapping
from typing import Any

from mtvocab.display.tables import Table, by_row, short_names

Figures = Mapping[str, Mapping[str, Any]]  # by text, under the keys of `compare --json`


def comparison_tables(result: Mapping[str, Figures]) -> list[Table]:
    tokenizers = dict(zip(short_names(list(result)), result.values(), strict=True))
    about = by_row("Tokenizer", tokenizers, {"Size": _size, "Library": _library})
    texts = list(next(iter(result.values())))
    rows = [
        [label, name, *_cells(by_text[text])]
        for text, label in zip(texts, short_names(texts), strict=True)
        for name, by_text in tokenizers.items()
    ]
    header = ["Text", "Tokenizer", "Tokens per word", "Tokens per sentence", "50%", "95%", "99%"]
    note = (
        "50%, 95% and 99% of the sentences have at most that many tokens.\n"
        "Round trip is the share of lines that decoding gives back exactly."
    )
    return [about, Table([*header, "Unknown", "Round trip"], rows, note, labels=2)]


def _size(by_text: Figures) -> str:
    sizes = {text["side"]: f"{text['vocab_size']:,}" for text in by_text.values()}
    return ", ".join(f"{size} {role}" if role else size for role, size in sorted(sizes.items()))


def _library(by_text: Figures) -> str:
    return next(iter(by_text.values()))["library"]


def _cells(text: Mapping[str, Any]) -> list[str]:
    return [
        f"{text['avg_tokens_per_word']:.2f}",
        f"{text['avg_tokens_per_sentence']:.2f}",
        *(f"{text['length_percentiles'][percent]:,}" for percent in ("50", "95", "99")),
        f"{text['unknown_rate']:.2%}",
        f"{text['round_trip_rate']:.2%}",
    ]
