"""Applies the BPE model alone, to pieces that are already normalised and split.

`tokenizers` spends about as long around each piece as on its merges. So where the model allows,
it gets many pieces as one long word, with a character between them that no merge takes in. That
saves a third to a half of the time of bulk encoding. Once there is enough text, gigatoken takes
over if it can: see `fast`.
"""

import itertools
import threading

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import AddedToken, Tokenizer

from mtvocab._support.arrays import (
    SEPARATOR,
    character_starts,
    code_points,
    concatenated,
    cut_at,
    joined,
    lists,
    map_two_ways,
    regrouped,
    spans,
)
from mtvocab._support.threads import map_ahead
from mtvocab.codec.fast import Merger, fast_merger
from mtvocab.specials import BYTE_LIKE, BYTE_TOKENS

FAST_AFTER_BYTES = 1 << 20  # of pieces; on fewer, gigatoken saves less than it takes to set up
_WORD_BYTES = 2048  # in a long word: more would slow the heap of merges; the model caches none
_STRING_BYTES = 4 << 10  # in a string of pieces that an added token separates
_CALL_BYTES = 256 << 10  # in a call, since an `Encoding` takes about 100 bytes a token
_WIDE_TEXT = 1.5  # bytes a character; above it, text is mostly in a script other than Latin

_PAIR_BITS = 22  # in the hash of a pair of characters
_PAIR_BASE = np.uint32(0x1F351)  # any odd number above the common code points
_GOLDEN = np.uint32(0x9E3779B1)  # 2**32 over the golden ratio: it carries every bit to the top


class PieceEncoder:
    r"""Gives the IDs of pieces. Safe to share between threads.

    >>> from tokenizers import models
    >>> vocab = {"<unk>": 0, "▁": 1, "a": 2, "b": 3, "▁a": 4}
    >>> encoder = PieceEncoder(Tokenizer(models.BPE(vocab, [("▁", "a")], unk_token="<unk>")))
    >>> encoder.encode(pa.array(["▁ab", "?", "▁a"])).to_pylist()
    [[4, 3], [0], [4]]

    The model saw one word, `▁ab\n?\n▁a\n`, and gave `▁a b <unk> <unk> <unk> ▁a <unk>`. Which of
    those are the separators? The tokens end after 2, 3, 4, 5, 6, 8 and 9 characters, and the
    separators after 4, 6 and 9. So they are the third, the fifth and the seventh.
    """

    def __init__(self, backend: Tokenizer) -> None:
        model, self._tokenizer = backend.model, Tokenizer(backend.model)
        tokens = model_tokens(backend)
        self._bytes = bool(model.byte_fallback)
        # What the model gives for a character that it lacks, such as the separator.
        fallbacks = [model.unk_token, *(BYTE_TOKENS if self._bytes else ())]
        self._as_one_word = (
            not (model.end_of_word_suffix or model.continuing_subword_prefix or model.fuse_unk)
            and model.token_to_id(SEPARATOR) is None
            and set(tokens).issuperset(fallbacks)
            and not _spells_a_fallback(tokens, fallbacks)
        )
        if not self._as_one_word:
            self._tokenizer.add_tokens([AddedToken(SEPARATOR, normalized=False)])
            return
        self._tokens = pa.array(tokens, pa.string())
        self._lengths = self._length_of(self._tokens).copy()  # by ID: how much text it covers
        self._lengths[list(map(model.token_to_id, fallbacks))] = 1
        self._joinable = np.zeros(1 << _PAIR_BITS, bool)  # by hash: whether a token has the pair
        self._joinable[_pair_hashes(code_points(SEPARATOR.join(tokens)))] = True
        self._fast: Merger | None = None
        self._bytes_seen, self._lock = 0, threading.Lock()

    def encode(self, pieces: pa.Array) -> pa.ListArray:
        """Return the IDs of each piece."""
        if not self._as_one_word:
            ids = encode_texts(self._tokenizer, joined(pieces, _STRING_BYTES))[0]
            return cut_at(ids, np.flatnonzero(ids == self._tokenizer.token_to_id(SEPARATOR)))
        if not self._tokenizer.model.ignore_merges:
            return self._merge(pieces)
        # This model looks a piece up whole before it merges, which a long word would prevent.
        is_token = np.asarray(pc.is_in(pieces, self._tokens))
        return map_two_ways(pieces, is_token, self._merge, self._look_up)

    def _look_up(self, tokens: pa.Array) -> pa.ListArray:
        return lists(pc.index_in(tokens, self._tokens), np.ones(len(tokens), np.int32))

    def _merge(self, pieces: pa.Array) -> pa.ListArray:
        """Apply the merges to each piece.

        In a script of many characters, few neighbours are ever joined. There it pays to cut the
        pieces between the others first, because the parts repeat far more often than the pieces:
        on real Chinese, that saves `tokenizers` a seventh of the time, and gigatoken nothing. With
        both, it pays for a huge piece, which they would hold whole, at up to 100 bytes a character.
        """
        sizes = pc.binary_length(pieces).to_numpy()
        fast = self._fast_after(int(sizes.sum()))
        merge = fast or self._as_long_words

        def in_parts(whole: pa.Array) -> pa.ListArray:
            parts = self._cut_where_no_merge_reaches(whole)
            coded = pc.dictionary_encode(parts.values)
            return regrouped(parts, merge(coded.dictionary).take(coded.indices))

        if not fast and sizes.sum() > _WIDE_TEXT * pc.utf8_length(pieces).to_numpy().sum():
            return in_parts(pieces)
        return map_two_ways(pieces, sizes > _WORD_BYTES, merge, in_parts)

    def _fast_after(self, size: int) -> Merger | None:
        """Count `size` more bytes of pieces, and return gigatoken once it pays, if it can serve."""
        with self._lock:
            if self._bytes_seen <= FAST_AFTER_BYTES < self._bytes_seen + size:
                model, tokens = self._tokenizer.model, self._tokens.to_pylist()
                self._fast = fast_merger(model, tokens, self._as_long_words)
            self._bytes_seen += size
            return self._fast

    def _cut_where_no_merge_reaches(self, pieces: pa.Array) -> pa.ListArray:
        """Cut between each two characters that no token has side by side."""
        text = concatenated(pieces)
        piece_ends = np.append(0, np.cumsum(pc.utf8_length(pieces).to_numpy()))
        is_cut = np.ones(piece_ends[-1] + 1, bool)
        is_cut[1:-1] = ~self._joinable[_pair_hashes(code_points(text.as_py()))]
        is_cut[piece_ends] = True
        cuts, data = np.flatnonzero(is_cut), text.as_buffer()
        starts = np.append(character_starts(data), len(data))
        offsets = pa.py_buffer(starts[cuts].astype(np.int32))
        parts = pa.StringArray.from_buffers(len(cuts) - 1, offsets, data)
        return lists(parts, np.diff(np.searchsorted(cuts, piece_ends)))

    def _as_long_words(self, pieces: pa.Array) -> pa.ListArray:
        """Encode the pieces joined into long words, and find the separators by their position."""
        ids = encode_texts(self._tokenizer, joined(pieces, _WORD_BYTES))[0]
        ends = np.cumsum(self._length_of(pieces) + 1)
        return cut_at(ids, np.searchsorted(np.cumsum(self._lengths[ids]), ends))

    def _length_of(self, strings: pa.Array) -> NDArray[np.int32]:
        """Measure strings in the unit that one fallback token covers: bytes, or characters."""
        return (pc.binary_length if self._bytes else pc.utf8_length)(strings).to_numpy()


def model_tokens(backend: Tokenizer) -> list[str]:
    """Return the model's tokens by ID. An empty one is a gap, which `PieceEncoder` cannot take."""
    find = backend.model.id_to_token
    return [find(id_) or "" for id_ in range(backend.get_vocab_size(with_added_tokens=False))]


def _spells_a_fallback(tokens: list[str], fallbacks: list[str]) -> bool:
    """Say whether a token other than the `fallbacks`, `<unk>` and any bytes, holds such a spelling.

    A merge could then take in a separator, or reach across characters that no token has.
    """
    unknown, *bytes_ = fallbacks
    text = SEPARATOR.join(tokens)
    return text.count(unknown) > 1 or (bool(bytes_) and len(BYTE_LIKE.findall(text)) > len(bytes_))


def _pair_hashes(points: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Hash each pair of adjacent characters.

    A collision makes a pair look mergeable, so a cut is skipped: slower, never wrong.
    """
    mixed = (points[:-1] * _PAIR_BASE + points[1:]) * _GOLDEN
    return mixed >> np.uint32(32 - _PAIR_BITS)


def encode_texts(tokenizer: Tokenizer, texts: list[str]) -> tuple[NDArray[np.int32], list[int]]:
    """Make the plain call. Return the IDs of all texts end to end, and how many each text has."""

    def encode(span: tuple[int, int]) -> tuple[NDArray[np.int32], list[int]]:
        encodings = tokenizer.encode_batch_fast(texts[slice(*span)], add_special_tokens=False)
        lengths = [len(encoding) for encoding in encodings]
        ids = itertools.chain.from_iterable(encoding.ids for encoding in encodings)
        return np.fromiter(ids, np.int32, sum(lengths)), lengths

    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    calls = list(map_ahead(encode, list(spans(sizes, _CALL_BYTES))))
    ids = np.concatenate([np.empty(0, np.int32), *(ids for ids, _ in calls)])
    return ids, [length for _, lengths in calls for length in lengths]
