"""Turns learned merges into pieces of a unigram model: it scores them, and chooses among them.

A unigram model cuts a word so that the scores of its pieces have the highest sum. So a new piece
is used only if it scores above the old pieces that it replaces, and then it also re-cuts the words
of the old languages that contain it. A few short pieces do most of that harm: given to T5, `▁a`
re-cuts half of all English lines.

With text of the old languages, each piece gets a winning score, and those that the old text would
use are left out. Without it, each gets the model's lowest score, and those that then lose go.
"""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts, WordCounts, lists
from mtvocab.codec.bulk import weighted_counts
from mtvocab.codec.piece_encoder import encode_texts
from mtvocab.core.subwords import appended, lowest_score, scores_of
from mtvocab.specials import WORD_START

_WINNING_MARGIN = 1.0
_TIE_BREAK = 0.5  # the most that a frequent piece scores above a rare one
_MOST_OLD_LINES_CHANGED = 0.01
_LEAST_ADVANTAGE = 100  # how many times as frequent in the new text as in the old a piece must be
_MOST_ASCII_IN_ANOTHER_SCRIPT = 0.1  # as a share of the words


class OldText(NamedTuple):
    """Holds a sample of the languages that the model already has."""

    pieces: WordCounts
    lines: int


def choose_pieces(
    backend: Tokenizer,
    candidates: Sequence[str],
    text: WordCounts,
    old_text: OldText | None,
    room: int,
    free: Collection[str] = (),
) -> dict[str, float]:
    """Return `room` of `candidates` with their scores, or fewer if no more are any good.

    `candidates` come most frequent first. Those in `free` take up no room.
    """
    candidates = [token for token in candidates if _is_of_one_kind(token)]
    if old_text is None and _is_in_another_script(text):
        # Then what is ASCII in it are names and numbers, which the old languages have too.
        candidates = [token for token in candidates if not token.lstrip(WORD_START).isascii()]
    scores = _producible(backend, _scored(backend, candidates, cautious=old_text is None))
    if old_text:
        scores = _sparing_old_text(backend, scores, text, old_text)
    # Many a merge was only a step to a longer one, and a unigram model needs no steps.
    uses = dict(zip(scores, _uses(backend, scores, text).tolist(), strict=True))
    by_use = sorted(scores, key=lambda token: -uses[token])
    chosen = set([token for token in by_use if token not in free][:room])
    return {t: score for t, score in scores.items() if t in chosen or (t in free and uses[t])}


def _is_of_one_kind(token: str) -> bool:
    """Say whether a token keeps letters, digits and the rest apart, as SentencePiece's do.

    >>> [_is_of_one_kind(token) for token in ("▁да", "▁да,", "»,", "है", "a1")]
    [True, False, True, True, False]
    """
    kinds = {"L": "letter", "M": "letter", "N": "digit"}
    return len({kinds.get(unicodedata.category(c)[0]) for c in token.lstrip(WORD_START)}) == 1


def _is_in_another_script(text: WordCounts) -> bool:
    has_ascii_letter = np.asarray(pc.match_substring_regex(text.words, "[A-Za-z]"))
    return text.counts[has_ascii_letter].sum() < _MOST_ASCII_IN_ANOTHER_SCRIPT * text.counts.sum()


def _scored(backend: Tokenizer, tokens: Sequence[str], *, cautious: bool) -> dict[str, float]:
    old, model = list(scores_of(backend).values()), backend.model
    lowest, scores = lowest_score(old), {}
    for rank, token in enumerate(tokens):
        scores[token] = lowest + _TIE_BREAK * (1 - rank / len(tokens))
        if not cautious:
            old_way = sum(old[piece.id] for piece in model.tokenize(token))
            scores[token] = max(scores[token], old_way + _WINNING_MARGIN)
    return scores


def _producible(backend: Tokenizer, scores: Mapping[str, float]) -> dict[str, float]:
    """Keep the pieces that beat every other way to cut their own text."""
    model = appended(backend, scores, scores=scores).model
    return {token: score for token, score in scores.items() if len(model.tokenize(token)) == 1}


def _sparing_old_text(
    backend: Tokenizer, scores: Mapping[str, float], text: WordCounts, old_text: OldText
) -> dict[str, float]:
    """Leave out the pieces that re-cut the old text, but for those that the new one needs most.

    Where one is left out, another can take its place in an old word. So this goes in rounds.
    """
    scale = old_text.pieces.counts.sum() / text.counts.sum()
    while True:
        old_uses = _uses(backend, scores, old_text.pieces)
        advantage = _uses(backend, scores, text) * scale / np.maximum(old_uses, 1)
        best_first = np.argsort(-advantage, kind="stable")
        changed_lines = np.empty_like(old_uses)  # at most, by this piece and all better ones
        changed_lines[best_first] = np.cumsum(old_uses[best_first])
        affordable = changed_lines <= _MOST_OLD_LINES_CHANGED * old_text.lines
        stays = (old_uses == 0) | (affordable & (advantage >= _LEAST_ADVANTAGE))
        if stays.all():
            return dict(scores)
        scores = {token: scores[token] for token, ok in zip(scores, stays, strict=True) if ok}


def _uses(backend: Tokenizer, scores: Mapping[str, float], text: WordCounts) -> Counts:
    """Count how often `text` would use each of the new pieces in `scores`."""
    model = Tokenizer(appended(backend, scores, scores=scores).model)
    ids, lengths = encode_texts(model, text.words.to_pylist())
    counts = weighted_counts(lists(ids, np.array(lengths)), text.counts, model.get_vocab_size())
    return counts[len(counts) - len(scores) :]
