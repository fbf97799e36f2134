"""Measures what an edit does to some text, and prints that as before-and-after tables.

Any edit looks good on the text that it was made from. So the tables show only other text: the
user's validation text, and the last lines of each given text under a trial edit that lacked them.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from mtvocab.analysis.meter import JUDGED_LINES, Encoded, is_unspaced, not_given_back
from mtvocab.analysis.tables import FEW, Table, by_row
from mtvocab.core.backend import byte_ids, cut_part_of_word, tokens_of
from mtvocab.core.vocabulary import Role, Vocabulary
from mtvocab.corpus.corpora import Block, Corpus, CountedPart
from mtvocab.errors import worded
from mtvocab.opening import Encoder, Opened
from mtvocab.specials import UNK_ID, WORD_START

_MEASURED_LINES = 10_000  # of each text
_MOST_HELD_OUT, _HELD_OUT_PART = 1000, 10  # at most so many lines, and one in so many
_AS_SIDE: dict[Role, str] = {"src": ", as source", "tgt": ", as target"}

HELD_OUT = "held out"  # in the name of a text that a trial edit lacked
HeldOut = Mapping[str, Sequence[Corpus]]  # by the name of the split, such as "validation"


@dataclass(frozen=True)
class Effect:
    """Holds the figures of one text. A pair is before and after the edit."""

    growth: float  # by which share the number of tokens grew
    tokens_per_word: tuple[float, ...] | None  # None where words cannot be counted
    unknown_rate: tuple[float, ...]
    lines_changed: float | None = None  # a share; None if there were no lines
    round_trip_rate: tuple[float, ...] | None = None
    lost: str = ""  # the characters that vanish afterwards, though no token is unknown
    bits_per_byte: tuple[float, ...] | None = None  # by the model, if that came along


class Unseen(NamedTuple):
    """Holds texts by name, with an edited tokenizer that was not made from them."""

    tokenizer: Opened
    texts: Mapping[str, pa.Array]


@dataclass(frozen=True)
class Edit:
    """Holds an edited tokenizer with what the edit did. It prints as sentences and two tables."""

    new: Opened
    sentences: Sequence[str]
    sizes: Mapping[str, tuple[float, float]]  # such as "Tokens", before and after
    effects: Mapping[str, Effect]  # by the name of the text
    unseen: Sequence[Unseen] = ()  # the text of those effects

    def __str__(self) -> str:
        def change(both: Sequence[float] | None, form: str) -> str:
            return " -> ".join(format(value, form) for value in both or ())

        rows = [[name, *(f"{round(n, 1):,}" for n in both)] for name, both in self.sizes.items()]
        sizes = Table(["", "Before", "After"], rows)
        effects = by_row(
            "Text",
            self.effects,
            {
                "Tokens per word": lambda e: change(e.tokens_per_word, ".2f"),
                "Length": lambda e: f"{e.growth:+.1%}",
                "Unknown": lambda e: change(e.unknown_rate, ".2%"),
                "Round trip": lambda e: change(e.round_trip_rate, ".1%"),
                "Lines changed": lambda e: (
                    "" if e.lines_changed is None else f"{e.lines_changed:.2%}"
                ),
                "Bits per byte": lambda e: change(e.bits_per_byte, ".2f"),
            },
        )
        parts = ["\n".join(self.sentences), sizes.text(), effects.text(), "\n".join(self._notes())]
        return "\n\n".join(filter(None, parts))

    def _notes(self) -> Iterator[str]:
        """Yield the sentences under the table: which text that is, and what it loses."""
        val = worded(command="--val-lang", python="val")
        if any(HELD_OUT in name for name in self.effects):
            yield "Held out: the last lines of each text, under the same edit made without them."
            yield f"Text of another domain can fare worse. To measure some, give {val}."
        elif not self.effects:
            yield f"There are too few lines to hold some out. To measure other text, give {val}."
        for name, effect in self.effects.items():
            if effect.lost:
                names = ", ".join(f"U+{ord(char):04X}" for char in effect.lost)
                yield f"{name} loses {names}: the tokenizer removes that before it looks tokens up."


def measure(
    old: Opened, new: Opened, side: Role | None, texts: Mapping[str, pa.Array]
) -> dict[str, Effect]:
    """Return the effect on each text. OPUS-MT cuts it with each of the models that were edited."""
    return {
        name + label: _effect_on(lines, old.of(role), new.of(role))
        for name, lines in texts.items()
        for role, label in _ways_to_cut(old, side).items()
    }


def changes_any(old: Opened, new: Opened, side: Role | None, texts: Mapping[str, pa.Array]) -> bool:
    """Say whether any line of the texts gets other tokens."""
    encoders = [(old.of(role), new.of(role)) for role in _ways_to_cut(old, side)]
    return any(
        _changed_lines(_encoded(lines, one), _encoded(lines, other), one, other)
        for lines in texts.values()
        for one, other in encoders
    )


def _ways_to_cut(old: Opened, side: Role | None) -> dict[Role, str]:
    """Return the roles whose encoders were edited, each with the end of its rows' names."""
    if old.separate_target and not old.data:
        return {role: label for role, label in _AS_SIDE.items() if side in (None, role)}
    return {side or "src": ""}


def _encoded(lines: pa.Array, encoder: Encoder) -> Encoded:
    return Encoded.of(lines, encoder.encode(lines), encoder.unknown_ids)


def _effect_on(lines: pa.Array, old: Encoder, new: Encoder) -> Effect:
    """Cut `lines` with both encoders, and compare the results."""
    before, after = both = [_encoded(lines, old), _encoded(lines, new)]
    tokens = [max(int(each.tokens.sum()), 1) for each in both]
    has_words = before.words > 0
    per_word = None
    if has_words.any() and not is_unspaced(lines[:JUDGED_LINES].to_pylist()):
        per_word = tuple(float(np.mean(e.tokens[has_words] / e.words[has_words])) for e in both)
    unknown = tuple(int(e.unknowns.sum()) / n for e, n in zip(both, tokens, strict=True))
    changed = _changed_lines(before, after, old, new) / max(len(lines), 1)
    decoded = old.decode(before.ids), new.decode(after.ids)
    round_trip = tuple(1 - float(not_given_back(lines, each).mean()) for each in decoded)
    known = after.unknowns == 0
    lost = _lost_characters(lines.filter(known), decoded[1].filter(known))
    return Effect(tokens[1] / tokens[0] - 1, per_word, unknown, changed, round_trip, lost)


def _lost_characters(lines: pa.Array, decoded: pa.Array) -> str:
    """Return the commonest letters and marks that `decoded` lacks, in any case or Unicode form.

    >>> _lost_characters(pa.array(["Smørrebrød", "ﬁ"]), pa.array(["smrrebrd", "fi"]))
    'ø'
    """
    before, after = (
        Counter(unicodedata.normalize("NFKD", "".join(each.to_pylist()).casefold()))
        for each in (lines, decoded)
    )
    lost = (char for char, _ in (before - after).most_common())
    return "".join(char for char in lost if unicodedata.category(char)[0] in "LM")[:FEW]


def _changed_lines(before: Encoded, after: Encoded, old: Encoder, new: Encoder) -> int:
    """Count the lines that get other tokens."""
    new_ids = np.array([new.ids.get(token, -1) for token in old.tokens])
    same_length = before.tokens == after.tokens
    one, other = (each.ids.filter(same_length).flatten().to_numpy() for each in (before, after))
    rows = np.repeat(np.flatnonzero(same_length), before.tokens[same_length])
    return int(np.count_nonzero(~same_length)) + len(np.unique(rows[new_ids[one] != other]))


def effects_by_frequency(old: Vocabulary, new: Tokenizer) -> dict[str, Effect]:
    """Estimate the effect of a shrinking on each language whose frequencies `old` has.

    Each occurrence of a dropped token counts as the tokens into which its own text now falls.
    """
    tokens, kept = tokens_of(old.backend), new.get_vocab()
    suffix = getattr(new.model, "end_of_word_suffix", None) or ""

    def now(token: str) -> list[int]:
        if token in kept:
            return [kept[token]]
        text, ends_word = token.removesuffix(suffix), token.endswith(suffix)
        return [piece.id for piece in cut_part_of_word(new.model, text, ends_word=ends_word)]

    cuts = list(map(now, tokens)) if old.token_counts else []
    was_unknown, is_unknown = [UNK_ID, *byte_ids(old.backend)], {UNK_ID, *byte_ids(new)}
    lengths, unknowns = list(map(len, cuts)), [sum(i in is_unknown for i in ids) for ids in cuts]
    marks_a_word = [t.endswith(suffix) if suffix else t.startswith(WORD_START) for t in tokens]
    effects = {}
    for language, counts in old.token_counts.items():
        if before := int(counts.sum()):
            after, words = int(counts @ lengths), int(counts @ marks_a_word)
            unknown = (
                int(counts[was_unknown].sum()) / before,
                int(counts @ unknowns) / max(after, 1),
            )
            commonest = [tokens[id_] for id_ in np.argsort(-counts)[:JUDGED_LINES] if counts[id_]]
            spaced = words and not is_unspaced([token.removesuffix(suffix) for token in commonest])
            per_word = (before / words, after / words) if spaced else None
            effects[language] = Effect(after / before - 1, per_word, unknown)
    return effects


# The lines to measure


class Sample:
    """Keeps every line, then every second, then every fourth, so that it has `most` at most.

    >>> sample = Sample(most=3)
    >>> sample.add(pa.array(list("abcdefg")))
    >>> sample.add(pa.array(list("hij")))
    >>> sample.lines.to_pylist()
    ['a', 'e', 'i']
    """

    def __init__(self, most: int) -> None:
        self.lines = pa.array([], pa.string())
        self._most, self._step, self._seen = most, 1, 0

    def add(self, lines: pa.Array) -> None:
        first = -self._seen % self._step
        self.lines = pa.concat_arrays([self.lines, lines[first :: self._step]])
        self._seen += len(lines)
        while len(self.lines) > self._most:
            self.lines, self._step = self.lines[::2], self._step * 2


class Samples:
    """Holds a `Sample` of each language of `corpora`, which fills as `self.corpora` are read.

    A corpus can be read only once, so the lines to measure are kept while it is being counted.
    """

    def __init__(self, corpora: Sequence[Corpus], most: int = _MEASURED_LINES) -> None:
        self._samples = {name: Sample(most) for corpus in corpora for name in corpus.languages}
        self.corpora = [self._tapped(corpus) for corpus in corpora]

    def read(self) -> dict[str, pa.Array]:
        """Read text that nothing else will, and return its samples."""
        for corpus in self.corpora:
            for _ in corpus.blocks:
                pass
        return self.lines()

    def lines(self) -> dict[str, pa.Array]:
        """Return the sample of each language that had any lines."""
        return {name: each.lines for name, each in self._samples.items() if len(each.lines)}

    def _tapped(self, corpus: Corpus) -> Corpus:
        samples = [self._samples[name] for name in corpus.languages]

        def blocks() -> Iterator[Block]:
            for block in corpus.blocks:
                for sample, lines in zip(samples, block, strict=True):
                    sample.add(lines)
                yield block

        def parts(counted: Iterable[CountedPart]) -> Iterator[CountedPart]:
            for part in counted:
                samples[part.column].add(pa.array(part.samples, pa.string()))
                yield part

        return replace(corpus, blocks=blocks(), counted=corpus.counted and parts(corpus.counted))


def held_out_lines(held_out: HeldOut) -> dict[str, pa.Array]:
    """Read the held-out text, and return a sample of each language of each split."""
    return {
        f"{name} ({split})": lines
        for split, corpora in held_out.items()
        for name, lines in Samples(corpora).read().items()
    }


def last_lines(texts: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """Return the lines to hold out of each text. A text of a few lines has none to spare."""
    sizes = {name: len(lines) // _HELD_OUT_PART for name, lines in texts.items()}
    return {name: texts[name][-min(size, _MOST_HELD_OUT) :] for name, size in sizes.items() if size}


def before_those(texts: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """Return each text without its `last_lines`."""
    held = last_lines(texts)
    return {name: lines[: len(lines) - len(held.get(name, ()))] for name, lines in texts.items()}
