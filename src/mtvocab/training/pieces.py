"""Turns counted words into counted pieces, and chooses the alphabet that merging starts from.

A piece is a stretch of text within which BPE may merge. The alphabet goes by full counts, never by
hash order. With the suffix marker, the `d</w>` that ends a word is another token than `d`.
BpeTrainer would number those in hash order, and IDs break ties between merges. So it never sees a
suffix: a spare character stands in for each word-final one.
"""

import functools
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import (
    Counts,
    WordCounts,
    byte_spans,
    code_points,
    concatenated,
    containing,
)
from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import map_ahead
from mtvocab.codec.bulk import BulkEncoder, weighted_counts
from mtvocab.codec.piece_encoder import PieceEncoder
from mtvocab.codec.splitter import AnySplitter, Splitter
from mtvocab.codec.word_cache import WordCache
from mtvocab.core.backend import any_of
from mtvocab.errors import MtvocabError
from mtvocab.settings import Settings, TextSettings
from mtvocab.specials import BYTE_LIKE, SPECIAL_TOKENS, UNICODE_WHITESPACE, WORD_END, WORD_START
from mtvocab.training.counting import Tally, in_slices

MAX_PIECE_LENGTH = 256  # characters; the trainer's time is quadratic in it
END = "\n"  # follows the last character of a word, with the suffix marker

_SHORT_RUNS = re.compile(f".{{1,{MAX_PIECE_LENGTH}}}{END}?")

_Encode = Callable[[pa.Array], pa.ListArray]


class PieceCounts:
    """Holds the pieces of some counted words: first to train on, and then to count tokens in.

    Words that hold a language tag are kept whole and apart, since the splitter knows no tags.
    """

    def __init__(
        self, words: Tally, settings: TextSettings, splitter: AnySplitter | None = None
    ) -> None:
        self._settings, self._splitter = settings, splitter or Splitter(settings)
        self.pieces, self.tagged_words = Tally(), Tally()
        for pieces in map_ahead(self._split, map(self._set_tagged_aside, words)):
            self.pieces.add(pieces)

    def _set_tagged_aside(self, part: WordCounts) -> WordCounts:
        """Store the words that hold a language tag, and return the others."""
        if not self._settings.language_tags:
            return part
        tagged = containing(part.words, self._settings.language_tags)
        self.tagged_words.add(part.where(tagged))
        return part.where(~tagged)

    def _split(self, part: WordCounts) -> WordCounts:
        pieces = self._splitter.split(part.words)
        counts = np.repeat(part.counts, pieces.value_lengths().to_numpy())
        return WordCounts(pieces.flatten(), counts)

    def for_training(self) -> Iterator[WordCounts]:
        """Yield the pieces without tags and symbols, cut where no merge may reach. Some repeat."""
        tags = self._settings.language_tags
        untagged = (self._split(_without_tags(part, tags)) for part in self.tagged_words)
        reserved = [*map(re.escape, (*SPECIAL_TOKENS, WORD_END, *tags)), BYTE_LIKE.pattern]
        starts_reserved = re.compile(f"(?={'|'.join(reserved)})")

        for pieces, counts in itertools.chain(self.pieces, untagged):
            if self._settings.symbols:
                is_symbol = pc.is_in(pieces, pa.array(self._settings.symbols))
                pieces, counts = WordCounts(pieces, counts).where(~np.asarray(is_symbol))
            # Only a piece that is too long, or may hold a reserved string, is cut one by one.
            risky = containing(pieces, ["<", *tags])
            risky |= pc.binary_length(pieces).to_numpy() > MAX_PIECE_LENGTH
            if self._settings.word_marker == "suffix":
                pieces = pc.binary_join_element_wise(pieces, END, "")
            yield WordCounts(pieces, counts).where(~risky)
            runs = [_cut(piece, starts_reserved) for piece in pieces.filter(risky).to_pylist()]
            flat = pa.array(itertools.chain.from_iterable(runs), pa.string())
            yield WordCounts(flat, np.repeat(counts[risky], list(map(len, runs))))


def count_tokens(
    languages: Mapping[str, PieceCounts], backend: Tokenizer, *, progress: bool = False
) -> dict[str, Counts]:
    """Return the frequency of each token in each language, which neither weights nor thinning skew.

    Threads share out slices and not languages, so that the largest one does not finish alone.
    """
    size = backend.get_vocab_size()
    by_piece: _Encode = PieceEncoder(backend).encode
    if len(languages) > 2:  # many languages share many pieces
        by_piece = WordCache(by_piece).encode
    by_word = functools.cache(lambda: BulkEncoder(backend).encode)

    def slices() -> Iterator[tuple[str, _Encode, WordCounts]]:
        for name, counts in languages.items():
            yield from ((name, by_piece, part) for part in in_slices(counts.pieces))
            yield from ((name, by_word(), part) for part in in_slices(counts.tagged_words))
            bar.update()

    def count(job: tuple[str, _Encode, WordCounts]) -> tuple[str, Counts]:
        name, encode, part = job
        return name, weighted_counts(encode(part.words), part.counts, size)

    totals = {name: np.zeros(size, np.int64) for name in languages}
    with progress_bar("Frequencies", total=len(languages), unit=" languages", show=progress) as bar:
        for name, counts in map_ahead(count, slices()):
            totals[name] += counts
    return totals


def _without_tags(part: WordCounts, tags: tuple[str, ...]) -> WordCounts:
    """Put a space for each tag that no letter or digit touches, as the backend would find it."""
    tag = re.compile(rf"(?<!\w){any_of(tags)}(?!\w)")
    words = [tag.sub(" ", word) for word in part.words.to_pylist()]
    return WordCounts(pa.array(words, pa.string()), part.counts)


def _cut(piece: str, starts_reserved: re.Pattern[str]) -> list[str]:
    """Cut long runs, and cut inside reserved strings so that no merge can spell one.

    >>> _cut("x<eos>", re.compile("(?=<eos>)"))
    ['x<', 'eos>']
    """
    cuts = [0, *(match.start() + 1 for match in starts_reserved.finditer(piece)), len(piece)]
    runs = (_SHORT_RUNS.findall(piece, start, stop) for start, stop in itertools.pairwise(cuts))
    return list(itertools.chain.from_iterable(runs))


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
