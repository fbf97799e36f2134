"""The call to `BpeTrainer`. Nothing else touches a trainer, since `tokenizers` 1.0 has none."""

import os
import threading
from collections.abc import Iterator, Sequence

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from mtvocab.errors import MtvocabError
from mtvocab.pipeline import Merge, merges_of
from mtvocab.progress import progress_bar
from mtvocab.threads import in_new_thread
from mtvocab.training.alphabet import Alphabet, symbols_of
from mtvocab.training.tally import Part

MAX_PAIR_COUNT = 2**31 - 1  # the trainer's counter is an i32
_STRING_LENGTH = 2000
_PARALLELISM = "TOKENIZERS_PARALLELISM"


def learn_merges(
    pieces: Part, alphabet: Alphabet, *, most: int, min_frequency: int, progress: bool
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
    )
    over = threading.Event()
    parallelism = os.environ.get(_PARALLELISM)

    def stream() -> Iterator[str]:
        for text in _repeat(words, pieces.counts.tolist()):
            if over.is_set():
                return
            bar.update(text.count(" "))
            yield text
        bar.set_description("Merging", refresh=False)
        # Threads speed up the reading, but slow down the merging, which is many tiny steps.
        os.environ[_PARALLELISM] = "false"

    total = int(pieces.counts.sum())
    with progress_bar("Feeding the trainer", total=total, unit=" words", show=progress) as bar:
        try:
            in_new_thread(
                lambda: learner.train_from_iterator(stream(), trainer), tick=lambda: bar.update(0)
            )
        finally:
            over.set()
            os.environ.pop(_PARALLELISM, None)
            if parallelism is not None:
                os.environ[_PARALLELISM] = parallelism
    return [(alphabet.spell(left), alphabet.spell(right)) for left, right in merges_of(learner)]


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


def _refuse_overflow(pieces: Part) -> None:
    if pieces.counts.sum() * 256 <= MAX_PAIR_COUNT:
        return
    symbols, lengths = symbols_of(pieces.words)
    weights = np.repeat(pieces.counts, lengths)
    if weights.sum() <= MAX_PAIR_COUNT:
        return
    weights[np.cumsum(lengths) - 1] = 0  # a piece's last symbol starts no pair
    _, pair = np.unique(symbols.astype(np.int64) << 32 | np.roll(symbols, -1), return_inverse=True)
    if (most := int(np.bincount(pair, weights).max())) > MAX_PAIR_COUNT:
        raise MtvocabError(
            f"A pair of characters occurs {most:,} times, and the trainer can count only to "
            f"{MAX_PAIR_COUNT:,}. Turn off `exact`, so that the counts are scaled down."
        )
