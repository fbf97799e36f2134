"""Lays a sweep out as tables: a row for each size and, beyond two languages, for each language."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mtvocab.display.tables import UNSPACED_NOTE, Table

Row = Mapping[str, Any]  # under the keys of `sweep --json`

_SIDE_BY_SIDE = 2  # languages whose figures fit into one cell
_LEFT_OUT = "-"


def sweep_tables(result: Mapping[str, Any], rare: int) -> list[Table]:
    """Return the tables of a result, as `sweep --json` has it, with the recommendation."""
    rows = [_without_per_word(row, result["unspaced"]) for row in result["rows"]]
    languages = list(rows[0]["tokens_per_sentence"])
    few = len(languages) <= _SIDE_BY_SIDE

    def cell(by_language: Mapping[str, float], spec: str) -> str:
        """Format a figure of each language that has it, or the range of many."""
        if few:
            return " / ".join(_figure(by_language, name, spec) for name in languages)
        values = by_language.values()
        return f"{min(values):{spec}} to {max(values):{spec}}" if values else _LEFT_OUT

    header = ["", "Size", "Tokens per word", "Tokens per sentence", "95% within"]
    header += ["Rare tokens", "Embeddings"]
    cells = [
        [
            _kind(row),
            _size(row),
            cell(row["tokens_per_word"], ".2f"),
            cell(row["tokens_per_sentence"], ".1f"),
            cell(row["length_95"], "d"),
            f"{row['rare_share']:.1%}",
            f"{row['embedding_parameters'] / 1e6:.1f}M",
        ]
        for row in rows
    ]
    whose = f"are {' / '.join(languages)}" if few else f"range over {len(languages)} languages"
    text = "held-out text" if result["held_out"] else "training lines, which flatter large sizes"
    notes = [
        f"Lengths {whose}, on {text}.",
        UNSPACED_NOTE if result["unspaced"] else "",
        f"Rare tokens occur under {rare} times in training. Embeddings: parameters of one matrix.",
        _advice(result),
    ]
    if any(row["separate"] for row in rows):
        notes.insert(
            0, "Joint is one vocabulary for both languages; separate is two of half the size."
        )
    by_size = Table(header, cells, "\n".join(notes))
    return [by_size] if few else [_by_language(rows, languages), by_size]


def _without_per_word(row: Row, languages: Collection[str]) -> Row:
    """Return a row without the tokens per word of `languages`."""
    kept = {name: value for name, value in row["tokens_per_word"].items() if name not in languages}
    return {**row, "tokens_per_word": kept}


def _figure(by_language: Mapping[str, float], language: str, spec: str) -> str:
    return format(by_language[language], spec) if language in by_language else _LEFT_OUT


def _by_language(rows: Sequence[Row], languages: Sequence[str]) -> Table:
    """Return a table with a row for each language, and a column for each size."""

    def cell(row: Row, name: str) -> str:
        per_word = _figure(row["tokens_per_word"], name, ".2f")
        return f"{per_word} / {row['tokens_per_sentence'][name]:5.1f}"

    cells = [[name, *(cell(row, name) for row in rows)] for name in languages]
    note = "Tokens per word / tokens per sentence, at each size."
    return Table(["Language", *(f"{row['size']:,}" for row in rows)], cells, note)


def _kind(row: Row) -> str:
    return "separate" if row["separate"] else "joint"


def _size(row: Row) -> str:
    """Format a size, with the actual one in brackets if the text ran out of pairs."""
    ran_out = row["vocab_size"] < row["size"] - 1  # two halves of an odd size are one short
    return f"{row['size']:,} ({row['vocab_size']:,})" if ran_out else f"{row['size']:,}"


def _advice(result: Mapping[str, Any]) -> str:
    """Return a sentence for each recommended size, with its reason."""
    picks = {"joint": result["recommended"], "separate": result["recommended_separate"]}
    lines = [
        f"Recommended: {row['size']:,} {_kind(row)}, the nearest to the "
        f"{row['merges_wanted'] + row['unmerged']:,} tokens that this much text calls for."
        for row in result["rows"]
        if row["size"] == picks[_kind(row)]
    ]
    caution = "That is a rule of thumb (fitted to Gowda and May, 2020), not a BLEU prediction."
    return "\n".join([*lines, caution])
