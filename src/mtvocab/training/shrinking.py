"""Decides which tokens a BPE or unigram vocabulary can do without, rarest first.

Only a token that builds no other can go, and its occurrences then count for its parts: the two
tokens of its merge, or the characters of a unigram piece. As long as only unused tokens go, the
text is cut exactly as before.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field
from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts
from mtvocab._support.threads import map_ahead
from mtvocab.codec.bulk import BulkEncoder, weighted_counts, words_are_independent
from mtvocab.core.backend import cut_part_of_word, merged_tokens, steps_of, tokens_of, with_tokens
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.renumbering import without
from mtvocab.core.subwords import WHOLE, is_unigram, require_editable, scores_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError, UsageError
from mtvocab.settings import Options
from mtvocab.specials import BYTE_LIKE, WORD_START

Parts = Mapping[str, Sequence[str]]  # for each token that is built of others, those others


class Shrinking(Options):
    """Says how far a vocabulary shrinks."""

    vocab_size: int | None = Field(
        None, gt=4, description="tokens to keep (default: all that the text needs)"
    )
    keep_alphabet: bool = Field(
        True, description="--no-keep-alphabet also drops the characters that the text lacks"
    )


class Dropped(NamedTuple):
    """Lists the tokens that a shrinking removes."""

    ids: list[int]
    lossless: bool  # whether the text used none of them


def shrink(old: Vocabulary, corpora: Sequence[Corpus], wanted: Shrinking) -> Vocabulary:
    """Shrink one of our own vocabularies to `corpora`, or else by its saved frequencies."""
    require_editable(backend := old.backend)
    if corpora:
        encoder, by_word = BulkEncoder(backend), words_are_independent(backend)
        counts = _count_ids(corpora, encoder.encode, encoder.vocab_size, by_word=by_word)
        old = replace(old, token_counts=counts)
    elif not old.token_counts:
        raise UsageError("This vocabulary has no saved frequencies. Give the text to shrink it to.")
    protected = protected_tokens(backend, wanted.keep_alphabet)
    if settings := old.settings:
        required = settings.normalized("".join(settings.required_characters))
        suffix = backend.model.end_of_word_suffix or ""
        protected |= {*required, *(character + suffix for character in required)}
    total = np.sum(list(old.token_counts.values()), axis=0)
    dropped = tokens_to_drop(tokens_of(backend), total, parts_of(backend), protected, wanted)
    new = without(old, dropped.ids)
    # Where a token in use is gone, its parts can join their neighbours: the counts are estimates.
    return replace(
        new,
        token_counts=new.token_counts if dropped.lossless else {},
        settings=settings and settings.resolved(vocab_size=new.backend.get_vocab_size()),
    )


def tokens_to_drop(
    tokens: Sequence[str],
    counts: Counts,
    parts: Parts,
    protected: Collection[str],
    wanted: Shrinking,
) -> Dropped:
    """Choose among `tokens`, which are in ID order and occur `counts` times in the text."""
    if not counts.any():
        raise MtvocabError("There is no text to shrink to: the input is empty or blank.")
    ids = {token: id_ for id_, token in enumerate(tokens)}
    by_id = {ids[t]: [ids[part] for part in parts[t] if part in ids] for t in parts if t in ids}
    order = _drop_order(counts.tolist(), by_id, [ids[t] for t in protected if t in ids])
    unused = sum(1 for _ in itertools.takewhile(lambda dropped: not dropped[1], order))
    excess = unused if wanted.vocab_size is None else max(len(ids) - wanted.vocab_size, 0)
    if excess > len(order):
        way = ", or drop unused characters (keep_alphabet=False)" if wanted.keep_alphabet else ""
        raise MtvocabError(
            f"vocab_size {wanted.vocab_size} is too small: the reserved tokens and the alphabet "
            f"need {len(ids) - len(order)}. Ask for at least that{way}."
        )
    return Dropped([id_ for id_, _ in order[:excess]], excess <= unused)


def count_all_ids(
    corpora: Sequence[Corpus], encode: Callable[[pa.Array], pa.ListArray], size: int
) -> Counts:
    """Count how often all the text has each ID, for a tokenizer that has no saved frequencies."""
    if not corpora:
        raise UsageError("This tokenizer has no saved frequencies. Give the text to shrink it to.")
    return np.sum(list(_count_ids(corpora, encode, size).values()), axis=0)


def _count_ids(
    corpora: Sequence[Corpus],
    encode: Callable[[pa.Array], pa.ListArray],
    size: int,
    *,
    by_word: bool = False,
) -> dict[str, Counts]:
    """Count how often each language has each ID.

    `by_word` says that a word is cut the same in any line, so that counted words can serve.
    """

    def count(item: tuple[str, pa.Array]) -> tuple[str, Counts]:
        return item[0], np.bincount(encode(item[1]).flatten().to_numpy(), minlength=size)

    totals = {name: np.zeros(size, np.int64) for c in corpora for name in c.languages}
    for corpus in corpora:
        if by_word and corpus.counted is not None:
            for column, (words, counts), *_ in corpus.counted:
                totals[corpus.languages[column]] += weighted_counts(encode(words), counts, size)
            continue
        blocks = (item for b in corpus.blocks for item in zip(corpus.languages, b, strict=True))
        for language, counts in map_ahead(count, blocks):
            totals[language] += counts
    return totals


def protected_tokens(backend: Tokenizer, keep_alphabet: bool) -> set[str]:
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


def parts_of(backend: Tokenizer) -> Parts:
    """Return what each token falls apart into when it is dropped."""
    if not is_unigram(backend):
        return _last_merges(backend)
    tokens = backend.get_vocab().keys()
    characters = {token for token in tokens if len(token) == 1}
    return {token: token for token in tokens if len(token) > 1 and characters.issuperset(token)}


def _last_merges(backend: Tokenizer) -> Parts:
    """Return the merge that makes each token.

    An imported model lists every split of a token, but only ever meets one: that at which the
    merges of shorter tokens leave it.
    """
    made, suffix = merged_tokens(backend), backend.model.end_of_word_suffix or ""
    last: dict[str, Sequence[str]] = {token: merge for merge, token in made.items()}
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
