"""Decides which tokens a BPE or unigram vocabulary can do without.

A model has only seen words cut its own way, so every dropped token that real text needs costs
quality. Tokens therefore go in this order, as far as the user asks:

1. Those with letters of a script that the text is not in. No text in its scripts is cut otherwise.
2. Those that the text does not use, the least likely in its languages first. It is cut as before.
3. Those that it uses, rarest first. Their occurrences then count for their parts: the two tokens
   of a merge, or the characters of a unigram piece.

Only a token that builds no other can go.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import Field
from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts, split_words
from mtvocab._support.threads import map_ahead
from mtvocab.codec.bulk import weighted_counts
from mtvocab.core.backend import cut_part_of_word, merged_tokens, tokens_of, with_tokens
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.subwords import NEVER, WHOLE, is_unigram, scores_of
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import MtvocabError
from mtvocab.settings import Options
from mtvocab.specials import BYTE_LIKE, WORD_START
from mtvocab.training.scripts import (
    is_byte_level,
    letters_by_script,
    likeness,
    scripts_of,
    texts_of,
)

Parts = dict[str, Sequence[str]]  # for each token that is built of others, those others

# A script counts as one of a text's if it has this share of the letters, and this many. In a text
# too short for that many, a tenth of the letters will do.
_LEAST_SHARE_OF_A_SCRIPT, _LEAST_LETTERS_OF_A_SCRIPT = 0.001, 30
_WEIGHT_OF_LIKENESS = 2.0  # against the logarithm of a token's probability


class Shrinking(Options):
    """Says how far a vocabulary shrinks."""

    vocab_size: int | None = Field(
        None, gt=4, description="tokens to keep (default: all those of the text's scripts)"
    )
    only_used: bool = Field(
        False, description="keep only what the text uses, although other text will suffer"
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
    whole_scripts: Sequence[str] = ()  # the text's scripts, if every token of them stays


def count_ids(corpora: Sequence[Corpus], inventory: Inventory) -> dict[str, Counts]:
    """Count how often each language has each ID."""
    encode, size = inventory.encode, len(inventory.tokens) + len(inventory.unlisted)

    def count(item: tuple[str, pa.Array]) -> tuple[str, Counts]:
        return item[0], ids_in(item[1], inventory)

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


def ids_in(lines: pa.Array, inventory: Inventory) -> Counts:
    """Count how often some lines have each ID."""
    size = len(inventory.tokens) + len(inventory.unlisted)
    return np.bincount(inventory.encode(lines).flatten().to_numpy(), minlength=size)


def tokens_to_drop(
    inventory: Inventory,
    by_language: Mapping[str, Counts],
    lines: Mapping[str, pa.Array],
    wanted: Shrinking,
) -> Dropped:
    """Choose the tokens that go, given each language's count of each ID, and some of its lines."""
    tokens, unlisted = inventory.tokens, inventory.unlisted
    counts, unlisted_counts = np.split(np.sum([*by_language.values()], axis=0), [len(tokens)])
    if not counts.any():
        raise MtvocabError("There is no text to shrink to: the input is empty or blank.")
    ids, parts = {token: id_ for id_, token in enumerate(tokens)}, _parts_of(inventory.backends)
    protected = inventory.needed.union(
        *(_protected_tokens(backend, wanted.keep_alphabet) for backend in inventory.backends),
        _with_their_parts(itertools.compress(unlisted, unlisted_counts), parts),
    )
    texts = texts_of([*tokens, *unlisted], inventory.backends[0])
    words = _words(texts, by_language, lines)
    scripts = _scripts_in(words)
    in_scripts = np.array([scripts_of(text) <= scripts for text in texts])
    of_scripts = set(itertools.compress([*tokens, *unlisted], in_scripts))
    worth = np.zeros(len(tokens))
    if wanted.vocab_size is None and not wanted.only_used:
        protected |= of_scripts
    elif not wanted.only_used:
        worth = _worth(inventory, texts, in_scripts, words)

    def ids_of(pieces: Iterable[str]) -> list[int]:
        """Return the ID of each piece, and for one that has none, the IDs of its parts."""
        return [i for p in pieces for i in ([ids[p]] if p in ids else ids_of(parts.get(p, ())))]

    by_id = {ids[token]: ids_of(parts[token]) for token in parts if token in ids}
    order = _drop_order(
        counts.tolist(), worth.tolist(), by_id, [ids[t] for t in protected if t in ids]
    )
    unused = sum(1 for _ in itertools.takewhile(lambda dropped: not dropped[1], order))
    excess = unused if wanted.vocab_size is None else max(len(ids) - wanted.vocab_size, 0)
    if excess > len(order):
        way = ", or drop unused characters (keep_alphabet=False)" if wanted.keep_alphabet else ""
        raise MtvocabError(
            f"vocab_size {wanted.vocab_size} is too small: the reserved tokens and the alphabet "
            f"need {len(ids) - len(order)}. Ask for at least that{way}."
        )
    gone = {tokens[id_] for id_, _ in order[:excess]}
    if unlisted:  # these cost no row, and stay if the text could use them or a kept token does
        protected |= set() if wanted.only_used else of_scripts
        gone |= set(unlisted) - protected - _with_their_parts(ids.keys() - gone, parts)
    return Dropped(gone, excess <= unused, sorted(scripts) if gone.isdisjoint(of_scripts) else ())


def _words(
    texts: Sequence[str], by_language: Mapping[str, Counts], lines: Mapping[str, pa.Array]
) -> dict[str, Counter[str]]:
    """Count each language's words in its lines. Where it has none, its tokens stand for them."""
    words = {}
    for name, counts in by_language.items():
        if name in lines:
            counted = pc.value_counts(split_words(lines[name]).flatten()).flatten()
            words[name] = Counter(dict(zip(*(each.to_pylist() for each in counted), strict=True)))
        else:
            words[name] = Counter()
            for id_ in np.flatnonzero(counts).tolist():
                words[name][texts[id_].strip()] += int(counts[id_])
    return words


def _scripts_in(words: Mapping[str, Counter[str]]) -> set[str]:
    """Return the scripts that the languages are written in. A few stray letters do not count.

    >>> _scripts_in({"en": Counter({"pi": 50, "π": 2})})
    {'Latn'}
    """
    scripts = set()
    for counted in words.values():
        letters = letters_by_script(counted.items())
        total = letters.total()
        least = max(_LEAST_SHARE_OF_A_SCRIPT * total, min(_LEAST_LETTERS_OF_A_SCRIPT, total / 10))
        scripts |= {script for script, count in letters.items() if count >= least}
    return scripts


def _worth(
    inventory: Inventory,
    texts: Sequence[str],
    in_scripts: NDArray[np.bool_],
    words: Mapping[str, Counter[str]],
) -> NDArray[np.float64]:
    """Estimate the logarithm of how often the languages have each token, whatever the text has.

    The vocabulary knows how common a token is in all its languages, and `likeness` says how much of
    that belongs to these. Names travel between languages, so with a capital it counts half.
    """
    tokens = inventory.tokens
    common = -np.log(np.arange(len(tokens)) + 1)  # by Zipf's law, where BPE has only a rank
    if all(map(is_unigram, inventory.backends)):
        scores = [scores_of(backend) for backend in inventory.backends]
        common = np.max([[each.get(token, NEVER) for token in tokens] for each in scores], axis=0)
    rivals = np.flatnonzero(in_scripts[: len(tokens)])
    texts = [texts[id_] for id_ in rivals.tolist()]
    weights = [bool(scripts_of(t)) / (2 if t.lstrip()[:1].isupper() else 1) for t in texts]
    worth = np.full(len(tokens), -np.inf)
    worth[rivals] = common[rivals] + _WEIGHT_OF_LIKENESS * likeness(texts, words) * weights
    return worth


def _protected_tokens(backend: Tokenizer, keep_alphabet: bool) -> set[str]:
    """Return the tokens that stay whatever the text: added tokens, symbols, bytes and markers."""
    suffix = getattr(backend.model, "end_of_word_suffix", None) or ""
    always = {WORD_START, suffix, *symbols_of(backend)}
    always |= {token.content for token in backend.get_added_tokens_decoder().values()}
    if is_byte_level(backend):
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
    counts: list[int],
    worth: Sequence[float],
    parts: Mapping[int, Sequence[int]],
    protected: Iterable[int],
) -> list[tuple[int, int]]:
    """List every token that can go, in turn, with its count at that time.

    Of equally rare ones, that of less `worth` goes first, and else the later.

    Here 4 is unused. Then 3 goes, and its five occurrences count for 2, which goes last.

    >>> _drop_order([0, 0, 1, 5, 0], [0] * 5, {2: (0, 1), 3: (2, 1), 4: (1, 1)}, protected=[0, 1])
    [(4, 0), (3, 5), (2, 6)]
    """
    holds = Counter(itertools.chain(protected, *parts.values()))  # what keeps each from going
    free = [(count, worth[id_], -id_) for id_, count in enumerate(counts) if not holds[id_]]
    heapq.heapify(free)
    order = []
    while free:
        count, _, negated = heapq.heappop(free)
        if count and -negated not in parts:  # the text would gain an <unk>
            continue
        order.append((-negated, count))
        for part in parts.get(-negated, ()):
            counts[part] += count
            holds[part] -= 1
            if not holds[part]:
                heapq.heappush(free, (counts[part], worth[part], -part))
    return order
