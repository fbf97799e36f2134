"""Distinct words on their way into `tokenizers`, for training and bulk encoding alike."""

import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab.pipeline import build_normalizer
from mtvocab.settings import Settings

SEPARATOR = "\n"  # no word holds it, and no normaliser makes or removes it


def split_words(lines: pa.Array) -> pa.ListArray:
    """Split at ASCII whitespace. The pipeline finds other spaces, once for each distinct word.

    A line that starts or ends with whitespace gives an empty word there.
    """
    return pc.ascii_split_whitespace(lines)


def plain_pattern(settings: Settings) -> str:
    """A regex for words that the pipeline would only mark, so that they can skip it.

    Latin, Greek and Cyrillic letters never compose with each other and are never split apart.
    """
    normalizer = build_normalizer(settings)
    letters = [
        letter
        for letter in map(chr, range(0x530))
        if letter.isalpha() and (normalizer is None or normalizer.normalize_str(letter) == letter)
    ]
    return f"^[{''.join(letters)}]+$"


def spans(sizes: NDArray[np.integer], limit: int) -> Iterator[tuple[int, int]]:
    """Cut a sequence into ranges whose `sizes` add up to about `limit`.

    >>> list(spans(np.array([2, 2, 2, 9, 1]), 4))
    [(0, 2), (2, 4), (4, 5)]
    """
    bins = (np.cumsum(sizes) - sizes) // limit
    return itertools.pairwise([*np.flatnonzero(np.diff(bins, prepend=-1)).tolist(), len(sizes)])


def joined(words: pa.Array, size: int) -> list[str]:
    """Join words with `SEPARATOR` into strings of about `size` bytes: each call has its price."""
    starts = [start for start, _ in spans(pc.binary_length(words).to_numpy() + 1, size)]
    groups = pa.ListArray.from_arrays(pa.array([*starts, len(words)], pa.int32()), words)
    return pc.binary_join(groups, SEPARATOR).to_pylist()
