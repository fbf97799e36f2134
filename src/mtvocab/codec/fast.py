"""Has gigatoken apply the merges, if the extra `fast` is installed.

It merges about four times as fast as `tokenizers`. But it is young, so it is trusted with little:
it gets only pieces that are already normalised and split, only in the version that was tested, and
only after it has cut a probe of the vocabulary as `tokenizers` does.
"""

import importlib.metadata
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers import AddedToken, Tokenizer

from mtvocab._support.arrays import SEPARATOR, byte_spans, cut_at, terminated
from mtvocab._support.threads import map_ahead
from mtvocab.errors import warn
from mtvocab.specials import WORD_START

VERSION = "0.10.0"  # as `pyproject.toml` pins it

Merger = Callable[[pa.Array], pa.ListArray]  # gives the IDs of each piece

_CALL_BYTES = 1 << 20
# gigatoken remembers words, unless a token could span two of them, as this one could. The pieces
# that come here are distinct, so to remember them would only double the time. No text matches the
# token, since no piece is empty.
_NO_CACHE = f"{SEPARATOR}{SEPARATOR}{WORD_START} "
_LONG_PIECES = 300  # in the probe


def fast_merger(model: Any, tokens: list[str], plain: Merger) -> Merger | None:
    """Return a function that gives what `plain` gives, or `None` if gigatoken cannot be one.

    `model` is a BPE model that marks no end of a word, and `tokens` are its tokens in ID order.
    Only the bytes among them may look like a byte, since gigatoken takes any such token for one.
    It also knows neither `<unk>` nor dropout.
    """
    if not model.byte_fallback or model.dropout or not _is_installed():
        return None
    expected = plain(probe := _probe(tokens))
    try:
        fast = _Gigatoken(model).merge
        if fast(probe).equals(expected):
            return fast
        problem = "gives other IDs than `tokenizers`"
    except Exception as error:  # whatever is wrong with it, the work can be done without it
        problem = f"fails ({error})"
    warn(f"With this vocabulary, gigatoken {problem}. It is left out, so encoding is slower.")
    return None


def _is_installed() -> bool:
    """Say whether gigatoken is there in the tested version. Another one is left alone."""
    try:
        return importlib.metadata.version("gigatoken") == VERSION
    except importlib.metadata.PackageNotFoundError:
        return False


def _probe(tokens: list[str]) -> pa.Array:
    """Return pieces that try every merge, the order of the merges, and the bytes.

    They are each token, random runs of up to 30 tokens, and characters with every byte of UTF-8.
    """
    draw = random.Random(0)
    runs = ["".join(draw.choices(tokens, k=draw.randint(2, 30))) for _ in range(_LONG_PIECES)]
    characters = map(chr, (*range(0x801), *range(0x1000, sys.maxunicode, 0x1000)))
    return pa.array(piece for piece in (*tokens, *runs, *characters) if SEPARATOR not in piece)


class _Gigatoken:
    """Applies a BPE model to pieces. Safe to share between threads, and to use after a fork.

    A list of texts would come back as an Awkward Array, whose import takes a third of a second.
    So the pieces go in as one text, with an added token between them, and come back in NumPy.
    """

    def __init__(self, model: Any) -> None:
        import gigatoken

        tokenizer, added = Tokenizer(model), (SEPARATOR, _NO_CACHE)
        tokenizer.add_tokens([AddedToken(text, normalized=False) for text in added])
        self._separator = tokenizer.token_to_id(SEPARATOR)
        self._engine = gigatoken.Tokenizer.from_json(tokenizer.to_str())
        self._source = gigatoken.BytesSource

    def merge(self, pieces: pa.Array) -> pa.ListArray:
        """Return the IDs of each piece."""
        calls = [pieces[start:stop] for start, stop in byte_spans(pieces, _CALL_BYTES)]
        ids = np.concatenate([np.empty(0, np.int32), *map_ahead(self._call, calls)])
        return cut_at(ids, np.flatnonzero(ids == self._separator))

    def _call(self, pieces: pa.Array) -> NDArray[np.int32]:
        """Return the IDs of the pieces end to end, with the separator's after each piece."""
        text = self._source(terminated(pieces).to_pybytes())
        # Its own threads would hang in a forked process, as in `datasets.map`.
        (ids,), _ = self._engine.encode_batch_padded(text, pad_id=0, parallel=False)
        return ids.view(np.int32)
