"""Measures what an edit of a vocabulary does to a text."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab.analysis.meter import JUDGED_LINES, Encoded, is_unspaced
from mtvocab.core.backend import byte_ids, cut_part_of_word, tokens_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.opening import Encoder
from mtvocab.specials import UNK_ID, WORD_START


@dataclass(frozen=True)
class Effect:
    """Holds the figures of one text. A pair is before and after the edit."""

    growth: float  # by which share the number of tokens grew
    tokens_per_word: tuple[float, ...] | None  # None where words cannot be counted
    unknown_rate: tuple[float, ...]
    lines_changed: float | None = None  # a share; None if there were no lines


def effect_on(lines: pa.Array, old: Encoder, new: Encoder, new_ids: Counts) -> Effect:
    """Cut `lines` both ways. `new_ids` has the new ID of each old token, or -1 if it is gone."""
    both = [Encoded.of(lines, each.encode(lines), each.unknown_ids) for each in (old, new)]
    tokens = [max(int(each.tokens.sum()), 1) for each in both]
    has_words = both[0].words > 0
    per_word = None
    if has_words.any() and not is_unspaced(lines[:JUDGED_LINES].to_pylist()):
        per_word = tuple(float(np.mean(e.tokens[has_words] / e.words[has_words])) for e in both)
    unknown = tuple(int(e.unknowns.sum()) / n for e, n in zip(both, tokens, strict=True))
    changed = _changed_lines(both[0], both[1], new_ids) / max(len(lines), 1)
    return Effect(tokens[1] / tokens[0] - 1, per_word, unknown, changed)


def _changed_lines(before: Encoded, after: Encoded, new_ids: Counts) -> int:
    """Count the lines that get other tokens."""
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
