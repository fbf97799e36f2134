"""Turns counted pieces into merges, for a new vocabulary and for one that grows.

`BpeTrainer` learns them. It takes only text, so it is fed a stream that is made from the counts,
and large counts are first thinned: scaled down in proportion, to fit a budget. Nothing else touches
a trainer, since `tokenizers` 1.0 has none.
"""

import contextlib
import math
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from mtvocab._support.arrays import WordCounts
from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import in_new_thread, map_ahead
from mtvocab.codec.splitter import AnySplitter
from mtvocab.core.backend import Merge, merges_of
from mtvocab.errors import MtvocabError
from mtvocab.settings import Settings
from mtvocab.specials import WORD_END, WORD_START
from mtvocab.training.counting import UNIT, Balance, LanguageCounts, Tally, end_to_end
from mtvocab.training.pieces import MAX_PIECE_LENGTH, PieceCounts, characters_of

CHARACTERS_PER_TOKEN = 200
MIN_BUDGET = 5_000_000


def budget(vocab_size: int) -> int:
    """Return how many characters the trainer may get."""
    return max(MIN_BUDGET, CHARACTERS_PER_TOKEN * vocab_size)


def choose_step(parts: Iterable[WordCounts], characters: int, vocab_size: int) -> int:
    """Return the number by which to divide the weighted counts, so that they fit the budget.

    `characters` is their size, in hundredths. If they fit as they are, the step is `UNIT`.

    The trainer's time and memory follow the distinct pieces. In text without spaces nearly all are
    distinct, so those get half the budget.
    """
    limit = budget(vocab_size)
    step = -(-characters // limit)  # rounded up
    if step <= UNIT:
        return UNIT
    distinct = sum(int(pc.utf8_length(w).to_numpy() @ np.minimum(n, step)) for w, n in parts)
    return max(step, 2 * distinct // limit)


def thin(parts: Iterable[WordCounts], step: int, *, keep: int = 0) -> WordCounts:
    """Keep every `step`th occurrence along the sorted pieces; the rarest pieces drop out.

    Sorting makes similar pieces share their remainders. Up to `keep` occurrences of each piece
    stay whatever the step.

    >>> import pyarrow as pa
    >>> words, counts = thin([WordCounts(pa.array(["b", "a", "c"]), np.array([25, 4, 4]))], step=10)
    >>> words.to_pylist(), counts.tolist()
    (['b', 'c'], [2, 1])
    """
    kept, carry = [], 0
    for words, counts in map_ahead(WordCounts.sorted, parts):
        running = np.cumsum(np.append(carry, counts))
        thinned = np.maximum(np.diff(running // step), np.minimum(counts // UNIT, keep))
        carry = running[-1] % step
        kept.append(WordCounts(words, thinned).where(thinned > 0))
    return end_to_end(kept)


MAX_PAIR_COUNT = 2**31 - 1  # the trainer's counter is an i32
_STRING_LENGTH = 2000  # characters in each string of the stream
_PARALLELISM = "TOKENIZERS_PARALLELISM"
_PARALLELISM_LOCK = threading.Lock()  # so that one training never restores what another has set


class TrainerAlphabet(Protocol):
    """Gives the trainer its characters, each of which stands for a token, and reads them back."""

    characters: list[str]

    def for_trainer(self, pieces: pa.Array) -> list[str]: ...

    def spell(self, token: str) -> str: ...


def learn_merges(
    pieces: WordCounts,
    alphabet: TrainerAlphabet,
    most: int,
    min_frequency: int,
    longest: int | None,
    progress: bool,
) -> list[Merge]:
    """Learn up to `most` merges, of tokens with up to `longest` characters.

    The trainer takes only text, so it gets a stream with each piece as often as its count says.
    """
    _refuse_overflow(pieces)
    words = alphabet.for_trainer(pieces.words)
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(" ")
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet.characters) + most,
        min_frequency=min_frequency,
        initial_alphabet=alphabet.characters,
        show_progress=False,
        max_token_length=longest and longest + 1,  # its limit is exclusive
    )
    over = threading.Event()  # set when the caller stops waiting, as after Ctrl-C
    merging = contextlib.ExitStack()  # entered when the stream ends, which is when merging starts

    def stream() -> Iterator[str]:
        for text in _repeat(words, pieces.counts.tolist()):
            if over.is_set():
                return
            bar.update(text.count(" "))
            yield text
        bar.set_description("Merging", refresh=False)
        merging.enter_context(_one_thread())

    def train() -> None:
        with merging:
            learner.train_from_iterator(stream(), trainer)

    total = int(pieces.counts.sum())
    with progress_bar("Feeding the trainer", total=total, unit=" words", show=progress) as bar:
        try:
            in_new_thread(train, tick=lambda: bar.update(0))
        finally:
            over.set()
            merging.close()  # native code cannot be stopped, and may go on for minutes
    return [(alphabet.spell(left), alphabet.spell(right)) for left, right in merges_of(learner)]


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Turn off the threads of `tokenizers` for a while, by the only switch that it has.

    They speed up the trainer's reading, but slow its merging, which is many tiny steps.
    """
    with _PARALLELISM_LOCK:
        before = os.environ.get(_PARALLELISM)
        os.environ[_PARALLELISM] = "false"
        try:
            yield
        finally:
            if before is None:
                os.environ.pop(_PARALLELISM, None)
            else:
                os.environ[_PARALLELISM] = before


def _repeat(words: Sequence[str], counts: Sequence[int]) -> Iterator[str]:
    """Yield each word `count` times, in strings of a size that the trainer's threads read fastest.

    >>> list(_repeat(["a", "bc"], [2, 1]))
    ['a a bc ']
    """
    pending = ""
    for word, count in zip(words, counts, strict=True):
        word += " "
        if count > (fits := _STRING_LENGTH // len(word)):
            full, count = divmod(count, fits)
            yield from (word * fits for _ in range(full))
        pending += word * count
        if len(pending) >= _STRING_LENGTH:
            yield pending
            pending = ""
    yield pending


def _refuse_overflow(pieces: WordCounts) -> None:
    """Refuse counts in which a pair of characters is too frequent for the trainer's counter."""
    # Two cheap upper bounds come first, and spare nearly every training the count of its pairs.
    if pieces.counts.sum() * MAX_PIECE_LENGTH <= MAX_PAIR_COUNT:
        return
    points, lengths = characters_of(pieces.words)
    weights = np.repeat(pieces.counts, lengths)
    if weights.sum() <= MAX_PAIR_COUNT:
        return
    weights[np.cumsum(lengths) - 1] = 0  # a piece's last character starts no pair
    _, pair = np.unique(points.astype(np.int64) << 32 | np.roll(points, -1), return_inverse=True)
    if (most := int(np.bincount(pair, weights).max())) > MAX_PAIR_COUNT:
        raise MtvocabError(
            f"A pair of characters occurs {most:,} times, and the trainer can count only to "
            f"{MAX_PAIR_COUNT:,}. Turn off `exact`, so that the counts are scaled down."
        )


MAX_WEIGHTED_BYTES = 2**62 // UNIT  # so that no sum overflows


def weighted_pieces(
    languages: Mapping[str, LanguageCounts],
    settings: Settings,
    splitter: AnySplitter,
    balance: Balance,
    *,
    progress: bool,
) -> tuple[dict[str, PieceCounts], Tally]:
    """Return the pieces of each language, and their balanced sum, counted in hundredths."""
    by_language, weighted, size = {}, Tally(), 0.0
    with progress_bar("Splitting", total=len(languages), unit=" languages", show=progress) as bar:
        words = [counts.words for counts in languages.values()]
        # A large language keeps the threads busy alone, and two at once would double the memory.
        mapped = map if any(each.on_disk for each in words) else map_ahead
        split = mapped(lambda each: PieceCounts(each, settings, splitter), words)
        for name, pieces in zip(languages, split, strict=True):
            by_language[name] = pieces
            bar.update()
        for name, corpus, multiplier in balance.multipliers(languages):
            pieces = by_language[name]
            if corpus:
                pieces = PieceCounts(languages[name].corpora[corpus], settings, splitter)
            for words, times in pieces.for_training():
                lengths = pc.binary_length(words).to_numpy()
                size += float((lengths * times.astype(float)).sum()) * max(multiplier, 0) / UNIT
                weighted.add(WordCounts(words, times * multiplier))
    if size > MAX_WEIGHTED_BYTES:
        raise MtvocabError(
            f"The counts, with their weights, stand for {size:.1e} bytes of text, and the limit is "
            f"{MAX_WEIGHTED_BYTES:.1e}. Divide them all by one number: only their ratios matter."
        )
    return by_language, weighted


def merge_pieces(
    pieces: Tally,
    alphabet: TrainerAlphabet,
    settings: Settings,
    *,
    characters: int,
    room: int,
    known: Collection[str] = (),
    progress: bool,
) -> tuple[list[Merge], bool]:
    """Return up to `room` merges that make no `known` token, and whether counts were thinned.

    `characters` is the size of `pieces`, in hundredths.
    """

    def merge(step: int, min_frequency: int, keep: int = 0) -> list[Merge]:
        stream = thin(pieces, step, keep=keep)
        pa.default_memory_pool().release_unused()
        # The trainer's limit counts the prefix marker, so it lets through some that are too long.
        limit = settings.max_token_length
        longest = limit + 1 if limit and settings.word_marker == "prefix" else limit
        asked = 2 * room if limit else room
        while True:
            merges = learn_merges(stream, alphabet, asked, min_frequency, longest, progress)
            usable = _usable(merges, limit, known) if limit or known else merges
            if len(usable) >= room or len(merges) < asked:
                return usable[:room]
            asked *= 2

    wanted = settings.min_frequency
    step = UNIT if settings.exact else choose_step(pieces, characters, settings.vocab_size)
    if step == UNIT:
        return merge(step, wanted), False

    # A thinned count is an estimate, so trust it only well clear of the user's threshold.
    merges = merge(step, max(2, min(wanted, math.ceil(2 * wanted * UNIT / step))))
    if len(merges) < room:
        # The threshold decides the size. A pair reaches it in this stream if, and only if, it
        # does in the text.
        step = max(UNIT, step // 4)
        merges = merge(step, wanted, keep=max(wanted, 1))
    return merges, step > UNIT


def _usable(merges: list[Merge], longest: int | None, known: Collection[str]) -> list[Merge]:
    """Leave out the merges whose token is too long or exists, and those that build on them.

    >>> _usable([("▁", "a"), ("▁a", "b"), ("b", "c"), ("bc", "d"), ("c", "d")], 2, known={"cd"})
    [('▁', 'a'), ('▁a', 'b'), ('b', 'c')]
    """
    usable, made, refused = [], set(known), set[str]()
    for merge in merges:
        token = "".join(merge)
        length = len(token.removeprefix(WORD_START).removesuffix(WORD_END))
        if token in made or (longest and length > longest) or not refused.isdisjoint(merge):
            refused.add(token)
        else:
            made.add(token)
            usable.append(merge)
    return usable
