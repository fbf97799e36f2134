"""Lays the statistics of texts out as tables, with a row for each text however many there are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mtvocab.display.tables import (
    FEW,
    SHOWN_UNKNOWN,
    UNSPACED_NOTE,
    Table,
    by_row,
    short_names,
    tokens_per_word,
)

Figures = Mapping[str, Mapping[str, Any]]  # by text, under the keys of `stats --json`

_UNKNOWN_WIDTH = 20  # characters: in a word vocabulary, whole words are unknown
_NAMED_PAIRS = 3  # in a note
_VOCABULARIES = {"src": "source", "tgt": "target", None: ""}
_FAULTS = {
    "empty": "an empty side",
    "copies": "a copy of the source",
    "extreme_ratio": "a length ratio over {max_ratio:g}",
    "mostly_unknown": "a mostly unknown side",
}


def all_tables(texts: Figures, rare: int) -> list[Table]:
    """Return every table of `stats`. A token is rare if it occurs under `rare` times."""
    note = "Round trip is the share of lines that decoding gives back, but for ASCII whitespace."
    first = overview(texts)
    tables = [
        replace(first, note="\n".join([note, first.note, _spread(texts)])),
        _lengths(texts),
        _vocabulary_use(texts, rare),
    ]
    if pairs := _pairs_of(texts):
        tables.append(_faults_table(pairs))
    return tables


def overview(texts: Figures) -> Table:
    """Return the table of each text's main figures."""
    return by_row(
        "Text",
        _labelled(texts),
        {
            "Vocabulary": lambda t: _VOCABULARIES[t.get("side")],
            "Sentences": lambda t: f"{t['total_sentences']:,}",
            "Tokens per sentence": lambda t: f"{t['avg_tokens_per_sentence']:.2f}",
            "Tokens per word": tokens_per_word,
            "Unknown": lambda t: f"{t['unknown_rate']:.2%}",
            "Round trip": lambda t: f"{t['round_trip_rate']:.2%}",
            "Commonest unknown": _commonest_unknown,
        },
        UNSPACED_NOTE if any(text["unspaced"] for text in texts.values()) else "",
    )


def _commonest_unknown(text: Mapping[str, Any]) -> str:
    return " ".join(list(text["unknown_characters"])[:SHOWN_UNKNOWN])[:_UNKNOWN_WIDTH]


def _spread(texts: Figures) -> str:
    """Return a sentence that names the shortest and the longest of many texts."""
    if len(texts) <= FEW:
        return ""
    means = {name: text["avg_tokens_per_sentence"] for name, text in _labelled(texts).items()}
    least, most = min(means, key=means.__getitem__), max(means, key=means.__getitem__)
    return (
        f"Tokens per sentence run from {means[least]:.1f} ({least}) to {means[most]:.1f} ({most})."
    )


def _lengths(texts: Figures) -> Table:
    """Return the table of sentence lengths."""
    limit = next(iter(texts.values()))["max_length"]
    return by_row(
        "Length",
        _labelled(texts),
        {
            "Median": lambda t: f"{t['length_percentiles']['50']:,}",
            "95%": lambda t: f"{t['length_percentiles']['95']:,}",
            "99%": lambda t: f"{t['length_percentiles']['99']:,}",
            "Longest": lambda t: f"{t['length_percentiles']['100']:,}",
            f"Over {limit}": lambda t: f"{t['over_max_length']:.2%}",
            "All tokens": lambda t: f"{t['total_tokens']:,}",
            "Characters per token": lambda t: f"{t['characters_per_token']:.2f}",
        },
        "In tokens. 95% and 99% of the sentences are at most that long.",
    )


def _vocabulary_use(texts: Figures, rare: int) -> Table:
    """Return the table of how much of the vocabulary each text uses, and shares."""

    def compared(text: Mapping[str, Any], key: str, spec: str) -> str:
        return format(text["comparison"][key], spec) if "comparison" in text else ""

    note = (
        f"The shares of the vocabulary that a text uses never, and under {rare} times. "
        "Rényi efficiency is 1 if it uses all tokens equally often."
    )
    if any("comparison" in text for text in texts.values()):
        note += (
            " Against the other language: the tokens that both use, those of this text alone, "
            "and the ratio of their tokens per sentence."
        )
    return by_row(
        "Tokens in use",
        _labelled(texts),
        {
            "Unused": lambda t: f"{t['unused_vocabulary']:.1%}",
            "Rare": lambda t: f"{t['rare_vocabulary']:.1%}",
            "Rényi efficiency": lambda t: f"{t['renyi_efficiency']:.3f}",
            "Shared": lambda t: compared(t, "shared_tokens", ","),
            "Own": lambda t: compared(t, "own_tokens", ","),
            "Length ratio": lambda t: compared(t, "length_ratio", ".2f"),
        },
        note,
    )


def _pairs_of(texts: Figures) -> list[Mapping[str, Any]]:
    return [pair for text in texts.values() for pair in text.get("pairs", ())]


def pair_warnings(texts: Figures) -> list[str]:
    """Return a sentence for each kind of fault that was found in aligned texts."""
    totals: Counter[str] = Counter()
    for pair in _pairs_of(texts):
        for kind, fault in pair["faults"].items():
            totals[_FAULTS[kind].format_map(pair)] += fault["count"]
    return [
        f"In {count:,} of the pairs there is {problem}. “Aligned texts” gives the first lines."
        for problem, count in totals.items()
        if count
    ]


def _faults_table(pairs: Sequence[Mapping[str, Any]]) -> Table:
    """Return a table with a row for each fault found, and notes on the texts that have none."""
    places = list(dict.fromkeys(pair[role] for pair in pairs for role in ("source", "target")))
    short = dict(zip(places, short_names(places), strict=True))
    rows, sound, uneven = [], [], []
    for pair in pairs:
        source, target = short[pair["source"]], short[pair["target"]]
        found = {kind: fault for kind, fault in pair["faults"].items() if fault["count"]}
        for kind, fault in found.items():
            problem, share = _FAULTS[kind].format_map(pair), fault["count"] / pair["source_lines"]
            first = ", ".join(map(str, fault["first_lines"]))
            rows.append(
                [f"{source} → {target}", problem, f"{fault['count']:,}", f"{share:.2%}", first]
            )
        if not pair["faults"]:
            uneven.append(
                f"{source} has {pair['source_lines']:,} and {target} {pair['target_lines']:,}"
            )
        elif not found:
            sound.append(f"{source} → {target}")
    notes = []
    if sound:
        notes.append(
            f"No empty sides, copies of the source, length ratios over {pairs[0]['max_ratio']:g} "
            f"or mostly unknown lines in {_some(sound)}."
        )
    if uneven:
        notes.append(f"Not checked as pairs, because the numbers of lines differ: {_some(uneven)}.")
    header = ["Aligned texts", "Problem", "Pairs", "Share", "First lines"]
    return Table(header, rows, "\n".join(notes), labels=2)


def _some(items: Sequence[str]) -> str:
    """Join the first few items, and count the rest.

    >>> _some("abcde")
    'a; b; c and 2 more'
    """
    named, rest = items[:_NAMED_PAIRS], items[_NAMED_PAIRS:]
    return "; ".join(named) + (f" and {len(rest)} more" if rest else "")


def _labelled(texts: Figures) -> Figures:
    """Return the same figures under the short names of their texts."""
    return dict(zip(short_names(list(texts)), texts.values(), strict=True))
