"""Calls `BpeTrainer`. Nothing else touches a trainer, since `tokenizers` 1.0 has none."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from mtvocab._support.arrays import WordCounts
from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import in_new_thread
from mtvocab.core.backend import Merge, merges_of
from mtvocab.errors import MtvocabError
from mtvocab.training.alphabet import characters_of
from mtvocab.training.piece_counts import MAX_PIECE_LENGTH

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
