"""Chooses the characters that merging starts from: by their full counts, never by hash order.

With the suffix marker, the `d</w>` that ends a word is another token than `d`. BpeTrainer would
number those in hash order, and IDs break ties between merges. So it never sees a suffix: a spare
character stands in for each word-final one.
"""

import sys
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mtvocab._support.arrays import Counts, WordCounts, byte_spans, code_points, concatenated
from mtvocab.errors import MtvocabError
from mtvocab.settings import Settings
from mtvocab.specials import UNICODE_WHITESPACE, WORD_END, WORD_START
from mtvocab.training.piece_counts import END

_FINAL = sys.maxunicode + 1  # added to the code point of a word's last character
_CHUNK_BYTES = 256 << 10  # so that the arrays of a chunk stay in the CPU's cache


def characters_of(pieces: pa.Array) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
    """Return the code points of all pieces end to end, and how many each piece has."""
    text = concatenated(pieces).as_py()
    points = code_points(text)
    lengths = pc.utf8_length(pieces).to_numpy()
    if END in text:
        is_end = points == ord(END)
        points = (points + np.roll(is_end, -1) * np.uint32(_FINAL))[~is_end]
        lengths = lengths - is_end[np.cumsum(lengths) - 1]
    return points, lengths


def count_characters(parts: Iterable[WordCounts]) -> Counts:
    """Return how often each character occurs, by code point."""
    totals = np.zeros(2 * _FINAL, np.int64)
    for pieces, counts in parts:
        for start, stop in byte_spans(pieces, _CHUNK_BYTES):
            points, lengths = characters_of(pieces[start:stop])
            np.add.at(totals, points, np.repeat(counts[start:stop], lengths))
    return totals


class Alphabet:
    """Holds the commonest characters that reach `character_coverage`, and the required ones.

    Ties go by code point.
    """

    def __init__(self, counts: Counts, settings: Settings, *, needs_text: bool = True) -> None:
        seen = np.flatnonzero(counts)
        if needs_text and all(chr(p % _FINAL) in WORD_START + UNICODE_WHITESPACE for p in seen):
            raise MtvocabError("There is no text to train on: the input is empty or blank.")
        if len(seen) and settings.character_coverage < 1:
            ranked = seen[np.argsort(-counts[seen], kind="stable")]
            covered = np.cumsum(counts[ranked])
            needed = np.searchsorted(covered, settings.character_coverage * covered[-1]) + 1
            marker = [ord(WORD_START)] if settings.word_marker == "prefix" else []
            seen = np.union1d(ranked[:needed], marker).astype(np.int64)
        required = set("".join(map(settings.normalized, settings.required_characters)))
        points = list(map(ord, required - {*settings.symbols, *settings.word_separators}))
        places = (0, _FINAL) if settings.word_marker == "suffix" else (0,)
        seen = np.union1d(seen, np.add.outer(points, places)).astype(np.int64)

        inner, final = seen[seen < _FINAL], seen[seen >= _FINAL]
        # The stand-ins are the last code points of Unicode that the text itself does not use.
        spare = np.setdiff1d(np.arange(_FINAL - len(seen), _FINAL), inner)[: len(final)]
        self.characters = [chr(point) for point in (*inner, *spare)]
        self._spellings = {
            int(stand_in): chr(point - _FINAL) + WORD_END
            for stand_in, point in zip(spare, final, strict=True)
        }
        # A character outside the alphabet becomes a space, so that no merge reaches across it.
        self._code_points = np.full(2 * _FINAL, ord(" "), np.uint32)
        self._code_points[inner], self._code_points[final] = inner, spare

    def for_trainer(self, pieces: pa.Array) -> list[str]:
        """Return the pieces as the trainer is to see them, spelled in `characters`."""
        points, lengths = characters_of(pieces)
        text = self._code_points[points].tobytes().decode("utf-32-le")
        ends = np.cumsum(lengths).tolist()
        return [text[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]

    def spell(self, token: str) -> str:
        """Return a token of the trainer's as the vocabulary spells it."""
        return token.translate(self._spellings) if self._spellings else token
