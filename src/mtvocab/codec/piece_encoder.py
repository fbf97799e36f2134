"""Apply the model alone, to pieces that are already normalised and split.

`tokenizers` spends about as long around each piece as on its merges. So where the model allows,
it gets many pieces as one long word, with a character between them that no merge takes in.
"""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import AddedToken, Tokenizer

from mtvocab._support.arrays import (
    SEPARATOR,
    code_points,
    concatenated,
    joined,
    lists,
    map_two_ways,
    regrouped,
    spans,
)
from mtvocab._support.threads import map_ahead
from mtvocab.core.backend import tokens_of
from mtvocab.specials import BYTE_TOKENS, UNK_ID, UNK_TOKEN

_WORD_BYTES = 512  # a longer word fills the heap of merges; the model's cache skips these
_STRING_BYTES = 4 << 10
_CALL_BYTES = 256 << 10  # an `Encoding` takes about 100 bytes a token
_PAIR_BITS = 22


class PieceEncoder:
    """Threads can share one."""

    def __init__(self, backend: Tokenizer) -> None:
        model, self._tokenizer = backend.model, Tokenizer(backend.model)
        tokens = tokens_of(self._tokenizer)
        self._bytes = bool(model.byte_fallback)
        self._as_one_word = (
            not (model.end_of_word_suffix or model.continuing_subword_prefix or model.fuse_unk)
            and model.unk_token == UNK_TOKEN
            and model.token_to_id(SEPARATOR) is None
            and (not self._bytes or set(tokens).issuperset(BYTE_TOKENS))
        )
        if not self._as_one_word:
            self._tokenizer.add_tokens([AddedToken(SEPARATOR, normalized=False)])
            return
        self._tokens = pa.array(tokens, pa.string())
        self._lengths = self._length_of(self._tokens).copy()
        self._lengths[[UNK_ID, *map(model.token_to_id, BYTE_TOKENS if self._bytes else ())]] = 1
        self._joinable = np.zeros(1 << _PAIR_BITS, bool)
        self._joinable[_pair_hashes(code_points(SEPARATOR.join(tokens)))] = True

    def encode(self, pieces: pa.Array) -> pa.ListArray:
        if not self._as_one_word:
            ids = encode_texts(self._tokenizer, joined(pieces, _STRING_BYTES))[0]
            return _cut_at(ids, np.flatnonzero(ids == self._tokenizer.token_to_id(SEPARATOR)))
        if not self._tokenizer.model.ignore_merges:
            return self._merge(pieces)
        is_token = np.asarray(pc.is_in(pieces, self._tokens))
        return map_two_ways(pieces, is_token, self._merge, self._look_up)

    def _look_up(self, tokens: pa.Array) -> pa.ListArray:
        return lists(pc.index_in(tokens, self._tokens), np.ones(len(tokens), np.int32))

    def _merge(self, pieces: pa.Array) -> pa.ListArray:
        """In scripts of many characters, few neighbours are ever joined, and the parts repeat."""
        text = concatenated(pieces)
        if len(text.as_buffer()) <= 1.5 * pc.utf8_length(text).as_py():
            return self._as_long_words(pieces)
        parts = self._cut(pieces, text)
        coded = pc.dictionary_encode(parts.values)
        return regrouped(parts, self._as_long_words(coded.dictionary).take(coded.indices))

    def _cut(self, pieces: pa.Array, text: pa.StringScalar) -> pa.ListArray:
        """Between each two characters that stand side by side in no token."""
        piece_ends = np.append(0, np.cumsum(pc.utf8_length(pieces).to_numpy()))
        is_cut = np.ones(piece_ends[-1] + 1, bool)
        is_cut[1:-1] = ~self._joinable[_pair_hashes(code_points(text.as_py()))]
        is_cut[piece_ends] = True
        cuts, data = np.flatnonzero(is_cut), text.as_buffer()
        starts = np.append(np.flatnonzero(np.frombuffer(data, np.uint8) >> 6 != 0b10), len(data))
        offsets = pa.py_buffer(starts[cuts].astype(np.int32))
        parts = pa.StringArray.from_buffers(len(cuts) - 1, offsets, data)
        return lists(parts, np.diff(np.searchsorted(cuts, piece_ends)))

    def _as_long_words(self, pieces: pa.Array) -> pa.ListArray:
        """The separator becomes `<unk>` or a byte, so the lengths of the tokens say where it is."""
        ids = encode_texts(self._tokenizer, joined(pieces, _WORD_BYTES))[0]
        ends = np.cumsum(self._length_of(pieces) + 1)
        return _cut_at(ids, np.searchsorted(np.cumsum(self._lengths[ids]), ends))

    def _length_of(self, strings: pa.Array) -> NDArray[np.int32]:
        return (pc.binary_length if self._bytes else pc.utf8_length)(strings).to_numpy()


def _pair_hashes(points: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Of each two neighbours. A collision only costs a cut."""
    mixed = (points[:-1] * np.uint32(0x1F351) + points[1:]) * np.uint32(0x9E3779B1)
    return mixed >> np.uint32(32 - _PAIR_BITS)


def _cut_at(ids: NDArray[np.int32], separators: NDArray[np.intp]) -> pa.ListArray:
    return lists(np.delete(ids, separators), np.diff(separators, prepend=-1) - 1)


def encode_texts(tokenizer: Tokenizer, texts: list[str]) -> tuple[NDArray[np.int32], list[int]]:
    """The IDs of all texts end to end, and how many each has."""

    def encode(span: tuple[int, int]) -> tuple[NDArray[np.int32], list[int]]:
        encodings = tokenizer.encode_batch_fast(texts[slice(*span)], add_special_tokens=False)
        lengths = [len(encoding) for encoding in encodings]
        ids = itertools.chain.from_iterable(encoding.ids for encoding in encodings)
        return np.fromiter(ids, np.int32, sum(lengths)), lengths

    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    calls = list(map_ahead(encode, list(spans(sizes, _CALL_BYTES))))
    ids = np.concatenate([np.empty(0, np.int32), *(ids for ids, _ in calls)])
    return ids, [length for _, lengths in calls for length in lengths]
