"""Does what our normaliser and pre-tokenizer do, to many words at once.

A piece is a stretch of text within which BPE may merge. The pre-tokenizer cuts wherever the kind of
character changes, but takes microseconds a word to say so. Here it is asked once for the kind of
each character, and NumPy finds the changes. That makes bulk encoding about twice as fast.
"""

import functools
import re
import sys
import unicodedata
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from mtvocab._support.arrays import (
    SEPARATOR,
    byte_spans,
    character_starts,
    code_points,
    joined,
    lists,
    map_two_ways,
    terminated,
)
from mtvocab._support.threads import map_ahead
from mtvocab.core.pipeline import build_normalizer, build_pre_tokenizer, split_at_ascii_whitespace
from mtvocab.settings import TextSettings
from mtvocab.specials import ASCII_WHITESPACE, WORD_START

# The kinds of character. Those up to `_SPACE` are in no piece, and those after `_MARKER` form runs.
_UNASKED, _SEPARATOR, _SPACE, _MARKER, _LETTER, _DIGIT, _OTHER = range(7)
_EXAMPLES = {_LETTER: "a", _DIGIT: "1", _OTHER: "."}
_PIECE_LISTS = pa.list_(pa.string())
_CHUNK_BYTES = 256 << 10  # so that the arrays of a chunk stay in the CPU's cache
_CHUNKS_WITHOUT_THREADS = 8  # so few are one of many blocks, which keep the threads busy already
_NORMALIZED_BYTES = 8 << 10  # at once: one character to change sends them all to the normaliser
_END_OF_DIGITS = 0x20000  # Unicode's later planes hold ideographs and private characters


class Splitter:
    """Normalises words, and cuts them into pieces. Safe to share between threads.

    >>> Splitter(TextSettings(lowercase=True)).split(pa.array(["Hund", "", "läuft!"])).to_pylist()
    [['▁hund'], [], ['▁läuft', '!']]

    It does not look for language tags. `pre_tokenizer` is a backend's own, if there is one.
    """

    def __init__(self, settings: TextSettings, pre_tokenizer: Any = None) -> None:
        self._lowercase = settings.lowercase
        self._form: Literal["NFC", "NFKC"] = "NFKC" if settings.unicode_form == "nfkc" else "NFC"
        self._prefix = settings.word_marker == "prefix"
        self._normalizer = build_normalizer(settings)
        # A cut at a symbol, inside a tag or between digits is no change of kind. So the words that
        # match one of these patterns go to the real pre-tokenizer.
        whole = [*settings.symbols, *settings.language_tags] if settings.symbols else []
        self._rare = list(map(re.escape, whole))
        self._rare += [f"[{_digits()}]"] if settings.split_digits else []
        self._pre_tokenizer = pre_tokenizer or build_pre_tokenizer(settings)
        if settings.keep_unicode_spaces:  # then it is the line's normaliser that parts at a tab
            steps = [split_at_ascii_whitespace(), self._pre_tokenizer]
            self._pre_tokenizer = pre_tokenizers.Sequence(steps)
        by_kind = TextSettings.part_of(settings, symbols=(), split_digits=False)
        self._cut_by_kind = build_pre_tokenizer(by_kind).pre_tokenize_str
        self._kinds = np.zeros(sys.maxunicode + 1, np.uint8)
        self._kinds[list(map(ord, ASCII_WHITESPACE))] = _SPACE
        self._kinds[ord(SEPARATOR)] = _SEPARATOR
        if self._prefix:
            self._kinds[ord(WORD_START)] = _MARKER

    def split(self, words: pa.Array) -> pa.ListArray:
        """Return the pieces of each word."""
        chunks = [words[start:stop] for start, stop in byte_spans(words, _CHUNK_BYTES)]
        mapped = map_ahead if len(chunks) > _CHUNKS_WITHOUT_THREADS else map
        return pa.concat_arrays([pa.array([], _PIECE_LISTS), *mapped(self._split_chunk, chunks)])

    def _split_chunk(self, words: pa.Array) -> pa.ListArray:
        words = self._normalized(words)
        if not self._rare:
            return self._split_by_kind(words)
        rare = np.asarray(pc.match_substring_regex(words, "|".join(self._rare)))
        plainly = functools.partial(_pre_tokenized, self._pre_tokenizer)
        return map_two_ways(words, rare, self._split_by_kind, plainly)

    def _split_by_kind(self, words: pa.Array) -> pa.ListArray:
        """Cut normalised words wherever the kind of character changes, and mark their starts."""
        if not len(words):
            return pa.array([], _PIECE_LISTS)
        data = terminated(words)
        text = str(data, "utf-8")
        kinds = self._kinds_of(code_points(text))
        before = np.roll(kinds, 1)  # before the first character comes the last separator
        # A word marker that is typed in the text starts a piece, as one that we add does.
        joins_marker = (before == _MARKER) & (kinds > _MARKER)
        starts = np.flatnonzero(((kinds != before) & ~joins_marker) | (kinds <= _MARKER))
        kinds, before = kinds[starts], before[starts]  # from here on, one for each run

        if len(data) > len(text):  # from characters to bytes
            starts = character_starts(data)[starts]
        offsets = pa.py_buffer(np.append(starts, len(data)).astype(np.int32))
        is_piece = kinds > _SPACE
        runs = pa.StringArray.from_buffers(len(starts), offsets, data)
        pieces = runs.filter(is_piece)
        if self._prefix:
            unmarked = ((before <= _SPACE) & (kinds != _MARKER))[is_piece]
            marked = pc.binary_replace_slice(pieces.filter(unmarked), 0, 0, WORD_START)
            pieces = pc.replace_with_mask(pieces, unmarked, marked)
        return lists(pieces, np.diff(np.cumsum(is_piece)[kinds == _SEPARATOR], prepend=0))

    def _normalized(self, words: pa.Array) -> pa.Array:
        """Normalise the words. Arrow does those in ASCII, which only lowercasing can change.

        With `lowercase`, that saves a sixth of the time of bulk encoding. Without, it saves little.
        """
        if self._normalizer is None:
            return words
        beyond_ascii = pc.invert(pc.string_is_ascii(words))
        strings = joined(words.filter(beyond_ascii), _NORMALIZED_BYTES)
        results = list(map(self._normalize_string, strings))
        words = pc.ascii_lower(words) if self._lowercase else words
        if results == strings:
            return words
        normalized = pc.split_pattern(pa.array(["".join(results)]), SEPARATOR).flatten()[:-1]
        return pc.replace_with_mask(words, beyond_ascii, normalized)

    def _normalize_string(self, text: str) -> str:
        """Normalise text, unless Python finds it normal, which saves up to a fifth on Chinese.

        Python's Unicode tables are the newer ones, and what is normal by those is so by older ones.
        """
        if self._lowercase or WORD_START in text or not unicodedata.is_normalized(self._form, text):
            return self._normalizer.normalize_str(text)
        return text

    def _kinds_of(self, points: NDArray[np.uint32]) -> NDArray[np.uint8]:
        """Return the kind of each character, and ask for those that are new."""
        kinds = self._kinds.take(points)
        if kinds.all():
            return kinds
        for point in np.unique(points[kinds == _UNASKED]):
            self._kinds[point] = self._ask_kind(chr(point))
        return self._kinds.take(points)

    def _ask_kind(self, char: str) -> int:
        """Return the kind of the example from which the pre-tokenizer does not part `char`."""
        for kind, example in _EXAMPLES.items():
            if len(self._cut_by_kind(example + char + example)) == 1:
                return kind
        return _SPACE


@functools.cache
def _digits() -> str:
    """Return the characters that `tokenizers` takes for digits. Arrow's Unicode tables differ."""
    points = np.arange(_END_OF_DIGITS, dtype="<u4")
    characters = points.tobytes().decode("utf-32-le", errors="ignore")  # without the surrogates
    return str(normalizers.Replace(Regex(r"\P{N}+"), "").normalize_str(characters))


class ForeignSplitter:
    """Cuts words with a pipeline that is not ours: one at a time, each as if after a space."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = backend

    def split(self, words: pa.Array) -> pa.ListArray:
        """Return the pieces of each word."""
        normalizer = self._backend.normalizer
        spaced = [" " + word for word in words.to_pylist()]
        normalized = list(map(normalizer.normalize_str, spaced)) if normalizer else spaced
        return _pre_tokenized(self._backend.pre_tokenizer, pa.array(normalized, pa.string()))


AnySplitter = Splitter | ForeignSplitter


def _pre_tokenized(pre_tokenizer: Any, words: pa.Array) -> pa.ListArray:
    """Have the real pre-tokenizer cut each word into pieces."""
    cut = pre_tokenizer.pre_tokenize_str
    return pa.array([[piece for piece, _ in cut(word)] for word in words.to_pylist()], _PIECE_LISTS)
