"""Chooses which of the learned tokens an extension keeps, so that old text is cut as before.

New tokens also apply to old text, which the model then reads in a way that it has never seen. So
more merges are learned than are needed, and `harmless_for` tells those that the old languages would
not use. `choose_merges` then picks among them for BPE, and `choose_pieces` turns them into the
scored pieces of a unigram model.
"""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts, WordCounts, lists
from mtvocab.codec.bulk import weighted_counts
from mtvocab.codec.piece_encoder import PieceEncoder, encode_texts
from mtvocab.codec.splitter import AnySplitter
from mtvocab.core.backend import Merge, merges_of, tokens_of, with_tokens
from mtvocab.core.pipeline import recognise
from mtvocab.core.subwords import appended, lowest_score, scores_of
from mtvocab.specials import ESCAPE, WORD_START
from mtvocab.training.counting import count_block, summed
from mtvocab.training.pieces import END
from mtvocab.training.scripts import PART_OF_A_CHARACTER, letters_by_script, scripts_of, texts_of

_WINNING_MARGIN = 1.0  # by which a new unigram piece scores above the old pieces that it replaces
_TIE_BREAK = 0.5  # the most that a frequent piece scores above a rare one
_MOST_OLD_LINES_CHANGED = 0.01
_LEAST_ADVANTAGE = 100  # how many times as frequent in the new text as in the old a piece must be
_LEAST_SHARE_OF_A_TEXT = 0.2  # of its letters, for a script to be more than that of some names
_LEAST_SHARE_OF_A_VOCABULARY = 0.05  # of its letters, for a script to be one that the model knows
JUDGED_WORDS = 20_000  # of each language, and tokens of the vocabulary, to tell their scripts


def cut_pieces(backend: Tokenizer, pieces: pa.Array) -> pa.ListArray:
    """Cut pieces, as training holds them, with the model."""
    if getattr(backend.model, "end_of_word_suffix", None):
        # This is `cut_part_of_word` for many pieces: those that go on get the dummy ending.
        with_dummy = pc.binary_join_element_wise(pieces, ESCAPE, "")
        pieces = pc.replace_substring(with_dummy, END + ESCAPE, "")
    if recognise(backend):
        return PieceEncoder(backend).encode(pieces)
    ids, lengths = encode_texts(Tokenizer(backend.model), pieces.to_pylist())
    return lists(ids, np.array(lengths))


# What the old languages use


class OldText(NamedTuple):
    """Holds a sample of the languages that the model already has."""

    pieces: WordCounts
    lines: int


def old_text_of(lines: pa.Array | None, splitter: AnySplitter) -> OldText | None:
    """Count the pieces of some lines of the old languages, if there are any."""
    if lines is None:
        return None
    words, counts = count_block(lines)
    pieces = splitter.split(words)
    counts = np.repeat(counts, pieces.value_lengths().to_numpy())
    return OldText(WordCounts(pieces.flatten(), counts), len(lines))


def harmless_for(
    backend: Tokenizer, words: Mapping[str, WordCounts]
) -> Callable[[Sequence[str]], list[str]]:
    """Return a filter of the tokens that leave old text alone, as far as one can tell without any.

    Numbers are the same in every language, so where the vocabulary has only single digits, they
    stay single. And in a text of another script, what is in the vocabulary's own scripts or has no
    letters is names and punctuation, which the old languages have too.
    """
    added = {token.content for token in backend.get_added_tokens_decoder().values()}
    old = texts_of((token for token in tokens_of(backend) if token not in added), backend)
    single_digits = "1" in old and not any(map(re.compile("[0-9]{2}").search, old))

    known = letters_by_script((text, 1) for text in old[:: len(old) // JUDGED_WORDS + 1])
    given = set[str]()
    for sample, counts in words.values():
        letters = letters_by_script(zip(sample.to_pylist(), counts.tolist(), strict=True))
        given |= {s for s, n in letters.items() if n >= _LEAST_SHARE_OF_A_TEXT * letters.total()}
    is_another_script = given and known and known.most_common(1)[0][0] not in given
    spared = {s for s, n in known.items() if n >= _LEAST_SHARE_OF_A_VOCABULARY * known.total()}

    def is_harmless(text: str) -> bool:
        if single_digits and any(map(str.isdecimal, text)) and len(text) > 1:
            return False
        is_new = PART_OF_A_CHARACTER in text or not scripts_of(text) <= spared - given
        return is_new or not is_another_script

    return lambda new: list(itertools.compress(new, map(is_harmless, texts_of(new, backend))))


def _affordable(
    uses: Counts, old_uses: Counts, text: WordCounts, old_text: OldText
) -> NDArray[np.bool_]:
    """Say which tokens can stay: those that the old text does not use, and a few that it does.

    The few are those that the new text needs most, as long as they change 1% of the old lines.
    """
    scale = old_text.pieces.counts.sum() / text.counts.sum()
    advantage = uses * scale / np.maximum(old_uses, 1)
    best_first = np.argsort(-advantage, kind="stable")
    changed_lines = np.empty_like(old_uses)  # at most, by this token and all better ones
    changed_lines[best_first] = np.cumsum(old_uses[best_first])
    within_budget = changed_lines <= _MOST_OLD_LINES_CHANGED * old_text.lines
    return (old_uses == 0) | (within_budget & (advantage >= _LEAST_ADVANTAGE))


# The merges of a BPE model


def choose_merges(
    backend: Tokenizer,
    candidates: Sequence[Merge],
    harmless: Collection[str],
    text: WordCounts,
    old_text: OldText | None,
) -> list[Merge]:
    """Return those of `candidates` that make a harmless token, and that the old text can afford.

    New merges come after all the old ones. So old text changes only where two of its tokens stand
    side by side that together spell a new one.
    """
    known = backend.get_vocab()
    merges = _buildable([merge for merge in candidates if "".join(merge) in harmless], known)
    if old_text is None or not merges:
        return merges
    neighbours = _neighbours(backend, old_text.pieces)
    old_uses = np.array([neighbours["".join(merge)] for merge in merges])

    grown = appended(backend, map("".join, merges), merges)
    ids, rows = grown.get_vocab(), cut_pieces(grown, text.words)
    uses = weighted_counts(rows, text.counts, len(ids))
    for left, right in reversed(merges):  # a token is also used on the way to longer ones
        np.add.at(uses, [ids[left], ids[right]], uses[ids[left + right]])
    stays = _affordable(uses[-len(merges) :], old_uses, text, old_text)
    return _buildable(list(itertools.compress(merges, stays)), known)


def _buildable(merges: Sequence[Merge], known: Collection[str]) -> list[Merge]:
    """Keep the merges whose parts are `known`, or are made by an earlier merge that is kept.

    >>> _buildable([("a", "b"), ("bc", "a"), ("ab", "c")], known={"a", "b", "c"})
    [('a', 'b'), ('ab', 'c')]
    """
    made, kept = set(known), []
    for merge in merges:
        if made.issuperset(merge):
            made.add("".join(merge))
            kept.append(merge)
    return kept


def _neighbours(backend: Tokenizer, pieces: WordCounts) -> Counter[str]:
    """Count what each two tokens spell that stand side by side in one of the pieces."""
    words, counts = summed([pieces])
    if getattr(backend.model, "end_of_word_suffix", None):
        words = pc.binary_join_element_wise(words, END, "")
    tokens, found = tokens_of(backend), Counter[str]()
    rows = cut_pieces(backend, words).to_pylist()
    for ids, count in zip(rows, counts.tolist(), strict=True):
        for left, right in itertools.pairwise(ids):
            found[tokens[left] + tokens[right]] += count
    return found


def with_merges(backend: Tokenizer, merges: Sequence[Merge]) -> Tokenizer:
    """Return a copy with the tokens of `merges`, and with merges of the kind that it has.

    A model that was converted from SentencePiece or tiktoken lists every split of each token, since
    those libraries join any two tokens that spell a third. With the new splits too, it goes on
    agreeing with them.
    """
    grown = appended(backend, map("".join, merges), merges)
    made = list(map("".join, merges_of(grown)))
    if recognise(backend) or backend.model.end_of_word_suffix or len(set(made)) == len(made):
        return grown
    ids, old = grown.get_vocab(), backend.get_vocab()
    splits = ((token[:cut], token[cut:]) for token in set(made) for cut in range(1, len(token)))
    new = [(a, b) for a, b in splits if a in ids and b in ids and not old.keys() >= {a, b, a + b}]
    rank = {token: rank for rank, token in reversed(list(enumerate(made)))}
    ranked = {merge: rank[merge[0] + merge[1]] for merge in sorted(new)}
    ranked |= {merge: rank for rank, merge in enumerate(merges_of(grown))}
    return with_tokens(grown, tokens_of(grown), sorted(ranked, key=ranked.__getitem__))


# The pieces of a unigram model


def choose_pieces(
    backend: Tokenizer,
    candidates: Sequence[str],
    text: WordCounts,
    old_text: OldText | None,
    room: int,
    free: Collection[str],
) -> dict[str, float]:
    """Return `room` of `candidates` with their scores, or fewer if no more are any good.

    `candidates` come most frequent first. Those in `free` take up no room.

    A unigram model cuts a word so that the scores of its pieces have the highest sum. So a new
    piece is used only if it scores above the old pieces that it replaces, and then it also re-cuts
    the words of the old languages that contain it. A few short pieces do most of that harm: given
    to T5, `▁a` re-cuts half of all English lines.

    With text of the old languages, each piece gets a winning score, and those that the old text
    would use are left out. Without it, each gets the model's lowest score, and those that then lose
    go.

    Here `a` and `b` together score above any piece that is added cautiously, so `ab` goes.

    >>> from tokenizers.models import Unigram
    >>> old = Tokenizer(Unigram([("<unk>", 0), ("a", -1), ("b", -1), ("c", -9)], 0))
    >>> text = WordCounts(pa.array(["ab", "cc"]), np.array([5, 5]))
    >>> list(choose_pieces(old, ["ab", "cc"], text, None, room=2, free=()))
    ['cc']
    """
    candidates = [token for token in candidates if _is_of_one_kind(token)]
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
    while True:
        uses, old_uses = (_uses(backend, scores, each) for each in (text, old_text.pieces))
        stays = _affordable(uses, old_uses, text, old_text)
        if stays.all():
            return dict(scores)
        scores = {token: scores[token] for token, ok in zip(scores, stays, strict=True) if ok}


def _uses(backend: Tokenizer, scores: Mapping[str, float], text: WordCounts) -> Counts:
    """Count how often `text` would use each of the new pieces in `scores`."""
    model = Tokenizer(appended(backend, scores, scores=scores).model)
    ids, lengths = encode_texts(model, text.words.to_pylist())
    counts = weighted_counts(lists(ids, np.array(lengths)), text.counts, model.get_vocab_size())
    return counts[len(counts) - len(scores) :]
