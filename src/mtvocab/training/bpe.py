"""The call to `BpeTrainer`. Nothing else touches a trainer, since `tokenizers` 1.0 has none."""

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

MAX_PAIR_COUNT = 2**31 - 1  # the trainer's counter is an i32
_STRING_LENGTH = 2000
_PARALLELISM = "TOKENIZERS_PARALLELISM"
_ENVIRONMENT = threading.Lock()


class TrainerAlphabet(Protocol):
    """The characters that the trainer sees, each of which stands for a token."""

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
    """Up to `most` merges, from a stream in which each piece occurs as often as its count says."""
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
    over = threading.Event()
    merging = contextlib.ExitStack()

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
    return [(alphabet.spell(left), alphabet.spell(right)) for left, right in merges_of(learner)]


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Threads speed up the trainer's reading, but slow its merging, which is many tiny steps."""
    with _ENVIRONMENT:
        before = os.environ.get(_PARALLELISM)
        os.environ[_PARALLELISM] = "false"
        try:
            yield
        finally:
            del os.environ[_PARALLELISM]
            if before is not None:
                os.environ[_PARALLELISM] = before


def _repeat(words: Sequence[str], counts: Sequence[int]) -> Iterator[str]:
    """Each word, `count` times, in strings of a size that the trainer's threads read fastest.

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
    if pieces.counts.sum() * 256 <= MAX_PAIR_COUNT:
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
