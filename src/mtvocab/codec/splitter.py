"""Our normaliser and pre-tokenizer, run on many words at once.

A piece is a stretch of text within which BPE may merge. The pre-tokenizer cuts wherever the kind of
character changes, but takes microseconds a word to say so. Here it is asked once for the kind of
each character, and NumPy finds the changes.
"""

import sys
import unicodedata
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab._support.arrays import SEPARATOR, byte_spans, code_points, concatenated, joined, lists
from mtvocab._support.threads import map_ahead
from mtvocab.core.pipeline import build_normalizer, build_pre_tokenizer
from mtvocab.settings import TextSettings
from mtvocab.specials import WORD_START

_UNASKED, _SEPARATOR, _SPACE, _MARKER, _LETTER, _DIGIT, _OTHER = range(7)
_EXAMPLES = {_LETTER: "a", _DIGIT: "1", _OTHER: "."}
_CHUNK_BYTES = 256 << 10  # so that the arrays of a chunk stay in the CPU's cache


class Splitter:
    """Knows nothing of language tags. Threads can share one.

    >>> Splitter(TextSettings(lowercase=True)).split(pa.array(["Hund", "", "läuft!"])).to_pylist()
    [['▁hund'], [], ['▁läuft', '!']]
    """

    def __init__(self, settings: TextSettings) -> None:
        self._lowercase = settings.lowercase
        self._form: Literal["NFC", "NFKC"] = "NFKC" if settings.unicode_form == "nfkc" else "NFC"
        self._prefix = settings.word_marker == "prefix"
        self._normalizer = build_normalizer(settings)
        self._pre_tokenizer = build_pre_tokenizer(settings)
        self._kinds = np.zeros(sys.maxunicode + 1, np.uint8)
        self._kinds[ord(SEPARATOR)] = _SEPARATOR
        if self._prefix:
            self._kinds[ord(WORD_START)] = _MARKER

    def split(self, words: pa.Array) -> pa.ListArray:
        chunks = (words[start:stop] for start, stop in byte_spans(words, _CHUNK_BYTES))
        none = pa.array([], pa.list_(pa.string()))
        return pa.concat_arrays([none, *map_ahead(self._split_chunk, chunks)])

    def _split_chunk(self, words: pa.Array) -> pa.ListArray:
        text = concatenated(self._normalized(words), SEPARATOR).as_py() + SEPARATOR
        kinds = self._kinds_of(code_points(text))
        before = np.roll(kinds, 1)  # before the first character comes the last separator
        joins_marker = (before == _MARKER) & (kinds > _MARKER)
        starts = np.flatnonzero(((kinds != before) & ~joins_marker) | (kinds <= _MARKER))
        kinds, before = kinds[starts], before[starts]

        data = text.encode()
        if len(data) > len(text):  # from characters to bytes
            starts = np.flatnonzero(np.frombuffer(data, np.uint8) >> 6 != 0b10)[starts]
        offsets = pa.py_buffer(np.append(starts, len(data)).astype(np.int32))
        is_piece = kinds > _SPACE
        pieces = pa.StringArray.from_buffers(len(starts), offsets, pa.py_buffer(data)).filter(
            is_piece
        )
        if self._prefix:
            unmarked = ((before <= _SPACE) & (kinds != _MARKER))[is_piece]
            pieces = pc.binary_join_element_wise(pc.if_else(unmarked, WORD_START, ""), pieces, "")
        return lists(pieces, np.diff(np.cumsum(is_piece)[kinds == _SEPARATOR], prepend=0))

    def _normalized(self, words: pa.Array) -> pa.Array:
        if self._normalizer is None:
            return words
        beyond_ascii = pc.invert(pc.string_is_ascii(words))
        text = "".join(map(self._normalize, joined(words.filter(beyond_ascii), 8192)))
        normalized = pc.split_pattern(pa.array([text]), SEPARATOR).flatten()[:-1]
        words = pc.ascii_lower(words) if self._lowercase else words
        return pc.replace_with_mask(words, beyond_ascii, normalized)

    def _normalize(self, text: str) -> str:
        # Python checks many times faster. Its Unicode tables are the newer ones, and text that is
        # normal by those is normal by older ones.
        if not self._lowercase and unicodedata.is_normalized(self._form, text):
            return text
        return self._normalizer.normalize_str(text)

    def _kinds_of(self, points: NDArray[np.uint32]) -> NDArray[np.uint8]:
        kinds = self._kinds.take(points)
        if kinds.all():
            return kinds
        for point in np.unique(points[kinds == _UNASKED]):
            self._kinds[point] = self._ask(chr(point))
        return self._kinds.take(points)

    def _ask(self, char: str) -> int:
        cut = self._pre_tokenizer.pre_tokenize_str
        return next(
            (k for k, like in _EXAMPLES.items() if len(cut(like + char + like)) == 1), _SPACE
        )
