"""Decides which tokens a BPE or unigram vocabulary can do without, rarest first.

Only a token that builds no other can go, and its occurrences then count for its parts: the two
tokens of its merge, or the characters of a unigram piece. As long as only unused tokens go, the
text is cut exactly as before.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field
from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts
from mtvocab._support.threads import map_ahead
from mtvocab.codec.bulk import weighted_counts
from mtvocab.core.backend import cut_part_of_word, merged_tokens, steps_of, tokens_of, with_tokens
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.subwords import WHOLE, is_unigram, scores_of
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError
from mtvocab.settings import Options
from mtvocab.specials import BYTE_LIKE, WORD_START

Parts = dict[str, Sequence[str]]  # for each token that is built of others, those others


class Shrinking(Options):
    """Says how far a vocabulary shrinks."""

    vocab_size: int | None = Field(
        None, gt=4, description="tokens to keep (default: all that the text needs)"
    )
    keep_alphabet: bool = Field(
        True, description="--no-keep-alphabet also drops the characters that the text lacks"
    )


class Inventory(NamedTuple):
    """Describes the vocabulary that is to shrink, whatever kind of file holds it."""

    tokens: Sequence[str]  # in ID order
    backends: list[Tokenizer]  # one for each model that is edited: OPUS-MT has two
    needed: set[str]  # tokens that must stay, for reasons that the backends do not show
    encode: Callable[[pa.Array], pa.ListArray]
    by_word: bool = False  # whether a word is cut the same in any line, so counted words can serve
    unlisted: Sequence[str] = ()  # pieces without an ID, which `encode` numbers after the tokens


class Dropped(NamedTuple):
    """Holds the tokens and the unlisted pieces that a shrinking removes."""

    tokens: set[str]
    lossless: bool  # whether the text used none of them


def count_ids(corpora: Sequence[Corpus], inventory: Inventory) -> dict[str, Counts]:
    """Count how often each language has each ID."""
    encode, size = inventory.encode, len(inventory.tokens) + len(inventory.unlisted)

    def count(item: tuple[str, pa.Array]) -> tuple[str, Counts]:
        return item[0], np.bincount(encode(item[1]).flatten().to_numpy(), minlength=size)

    totals = {name: np.zeros(size, np.int64) for c in corpora for name in c.languages}
    for corpus in corpora:
        if inventory.by_word and corpus.counted is not None:
            for column, (words, counts), *_ in corpus.counted:
                totals[corpus.languages[column]] += weighted_counts(encode(words), counts, size)
            continue
        blocks = (item for b in corpus.blocks for item in zip(corpus.languages, b, strict=True))
        for language, counts in map_ahead(count, blocks):
            totals[language] += counts
    return totals


def tokens_to_drop(inventory: Inventory, counts: Counts, wanted: Shrinking) -> Dropped:
    """Choose the tokens that go, given how often the text has each ID."""
    tokens, unlisted = inventory.tokens, inventory.unlisted
    counts, unlisted_counts = np.split(counts, [len(tokens)])
    if not counts.any():
        raise MtvocabError("There is no text to shrink to: the input is empty or blank.")
    ids, parts = {token: id_ for id_, token in enumerate(tokens)}, _parts_of(inventory.backends)
    protected = inventory.needed.union(
        *(_protected_tokens(backend, wanted.keep_alphabet) for backend in inventory.backends),
        _with_their_parts(itertools.compress(unlisted, unlisted_counts), parts),
    )

    def ids_of(pieces: Iterable[str]) -> list[int]:
        """Return the ID of each piece, and for one that has none, the IDs of its parts."""
        return [i for p in pieces for i in ([ids[p]] if p in ids else ids_of(parts.get(p, ())))]

    by_id = {ids[token]: ids_of(parts[token]) for token in parts if token in ids}
    order = _drop_order(counts.tolist(), by_id, [ids[t] for t in protected if t in ids])
    unused = sum(1 for _ in itertools.takewhile(lambda dropped: not dropped[1], order))
    excess = unused if wanted.vocab_size is None else max(len(ids) - wanted.vocab_size, 0)
    if excess > len(order):
        way = ", or drop unused characters (keep_alphabet=False)" if wanted.keep_alphabet else ""
        raise MtvocabError(
            f"vocab_size {wanted.vocab_size} is too small: the reserved tokens and the alphabet "
            f"need {len(ids) - len(order)}. Ask for at least that{way}."
        )
    gone = {tokens[id_] for id_, _ in order[:excess]}
    if unlisted:  # these cost no row, and stay if the text uses them or a kept token does
        gone |= set(unlisted) - protected - _with_their_parts(ids.keys() - gone, parts)
    return Dropped(gone, excess <= unused)


def _protected_tokens(backend: Tokenizer, keep_alphabet: bool) -> set[str]:
    """Return the tokens that stay whatever the text: added tokens, symbols, bytes and markers."""
    suffix = getattr(backend.model, "end_of_word_suffix", None) or ""
    always = {WORD_START, suffix, *symbols_of(backend)}
    always |= {token.content for token in backend.get_added_tokens_decoder().values()}
    if any(step["type"] == "ByteLevel" for step in steps_of(backend.pre_tokenizer)):
        always.update(pre_tokenizers.ByteLevel.alphabet())
    if is_unigram(backend):
        always |= {token for token, score in scores_of(backend).items() if score == WHOLE}

    def stays(text: str) -> bool:
        is_byte = BYTE_LIKE.fullmatch(text) is not None
        return text in always or is_byte or (keep_alphabet and len(text) == 1)

    return {token for token in backend.get_vocab() if stays(token.removesuffix(suffix))}


def _parts_of(backends: Sequence[Tokenizer]) -> Parts:
    """Return what each token falls apart into when it is dropped, in all the backends together."""
    parts, *others = (_characters(b) if is_unigram(b) else _last_merges(b) for b in backends)
    for other in others:
        parts |= {token: [*parts.get(token, ()), *other[token]] for token in other}
    return parts


def _characters(backend: Tokenizer) -> Parts:
    """Return the characters of each piece of a unigram model, if the model has them all."""
    tokens = backend.get_vocab().keys()
    characters = {token for token in tokens if len(token) == 1}
    return {token: token for token in tokens if len(token) > 1 and characters.issuperset(token)}


def _last_merges(backend: Tokenizer) -> Parts:
    """Return the merge that makes each token.

    An imported model lists every split of a token, but only ever meets one: that at which the
    merges of shorter tokens leave it.
    """
    made, suffix = merged_tokens(backend), backend.model.end_of_word_suffix or ""
    last: Parts = {token: merge for merge, token in made.items()}
    times, tokens = Counter(made.values()), tokens_of(backend)
    unsure = sorted((token for token in last if times[token] > 1), key=len)
    for length, group in itertools.groupby(unsure, key=len):
        model = with_tokens(backend, tokens, [m for m, t in made.items() if len(t) < length]).model
        model.ignore_merges = False
        for token in group:
            text, ends_word = token.removesuffix(suffix), token.endswith(suffix)
            split = tuple(
                piece.value for piece in cut_part_of_word(model, text, ends_word=ends_word)
            )
            if split in made:
                last[token] = split
    return last


def _with_their_parts(pieces: Iterable[str], parts: Parts) -> set[str]:
    """Return `pieces`, their parts, the parts of those, and so on.

    >>> sorted(_with_their_parts(["abc"], {"abc": ["ab", "c"], "ab": "ab", "bc": "bc"}))
    ['a', 'ab', 'abc', 'b', 'c']
    """
    found, waiting = set[str](), set(pieces)
    while waiting:
        found |= waiting
        waiting = {part for piece in waiting for part in parts.get(piece, ())} - found
    return found


def _drop_order(
    counts: list[int], parts: Mapping[int, Sequence[int]], protected: Iterable[int]
) -> list[tuple[int, int]]:
    """List every token that can go, in turn, with its count at that time. Of equals, the later.

    Here 4 is unused. Then 3 goes, and its five occurrences count for 2, which goes last.

    >>> _drop_order([0, 0, 1, 5, 0], {2: (0, 1), 3: (2, 1), 4: (1, 1)}, protected=[0, 1])
    [(4, 0), (3, 5), (2, 6)]
    """
    holds = Counter(itertools.chain(protected, *parts.values()))  # what keeps each from going
    free = [(count, -id_) for id_, count in enumerate(counts) if not holds[id_]]
    heapq.heapify(free)
    order = []
    while free:
        count, negated = heapq.heappop(free)
        if count and -negated not in parts:  # the text would gain an <unk>
            continue
        order.append((-negated, count))
        for part in parts.get(-negated, ()):
            counts[part] += count
            holds[part] -= 1
            if not holds[part]:
                heapq.heappush(free, (counts[part], -part))
    return order
