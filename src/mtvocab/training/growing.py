"""Learns new tokens from text, for any BPE or unigram model. Every old token keeps its ID.

The method is continued training (Purason, Chizhov, Yamshchikov and Fishel, 2025): the new text is
cut with the old model, `BpeTrainer` takes each token for a character, and its merges follow the
old ones. So every new token can be produced, which appending a second vocabulary cannot promise.
For a unigram model, `unigram.py` turns those merges into scored pieces.
"""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer, pre_tokenizers

from mtvocab._support.arrays import Counts, WordCounts, lists
from mtvocab.codec.piece_encoder import PieceEncoder, encode_texts
from mtvocab.codec.splitter import AnySplitter, ForeignSplitter, Splitter
from mtvocab.core.backend import Merge, shallow_copy, tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.subwords import appended, is_unigram, unknown_id
from mtvocab.errors import MtvocabError, warn
from mtvocab.settings import Settings
from mtvocab.specials import BYTE_LIKE, ESCAPE, WORD_START
from mtvocab.training import thinning
from mtvocab.training.alphabet import Alphabet, count_characters
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts, count_block
from mtvocab.training.merging import merge_pieces, weighted_pieces
from mtvocab.training.piece_counts import END, PieceCounts
from mtvocab.training.unigram import OldText, choose_pieces

_FIRST_STAND_IN = 0xE000  # past the surrogates
_MOST_STAND_INS = 0x110000 - _FIRST_STAND_IN
# A unigram model cannot use every merge. So more are learned, and more again if too few were good.
_CANDIDATES_PER_PIECE = (3, 12, 48)


@dataclass(frozen=True)
class NewText:
    """Holds the counted text of an extension, and old lines whose tokens should not change."""

    languages: Mapping[str, LanguageCounts]
    balance: Balance
    old_lines: pa.Array | None = None
    progress: bool = False


class GrownBackend(NamedTuple):
    """Holds an extended backend, with the counted pieces from which it learned."""

    backend: Tokenizer
    thinned: bool
    pieces: dict[str, PieceCounts]  # of each language


def grow(
    backend: Tokenizer,
    text: NewText,
    settings: Settings,
    add: int | None,
    *,
    free: Collection[str] = (),
    only_free: bool = False,
) -> GrownBackend:
    """Add the characters that `backend` lacks, and then learned tokens, up to `add` in all.

    The last two arguments are for a model that shares its vocabulary with another. Tokens in
    `free` have an ID already, so they do not count. With `only_free`, no other piece is added.
    """
    splitter = _splitter(backend)
    by_language, pieces = weighted_pieces(
        text.languages, settings, splitter, text.balance, progress=text.progress
    )
    counts = count_characters(pieces)
    characters = _new_characters(backend, splitter, counts, settings, bool(text.languages))
    counted = sum(character not in free for character in characters)
    if add and counted > add:
        raise MtvocabError(
            f"add {add} is too small: the text has {counted:,} new characters. Add at "
            "least that many, or lower character_coverage (0.9995 suits Chinese and Japanese)."
        )
    backend = appended(backend, characters)
    if (room := (add or 0) - counted) <= 0:
        return GrownBackend(backend, False, by_language)

    size, total = backend.get_vocab_size(), int(counts.sum())

    def learn(most: int) -> tuple[list[Merge], bool]:
        return merge_pieces(
            pieces,
            _TokensAsCharacters(backend),
            settings.resolved(vocab_size=size + room),
            characters=total,
            room=most,
            known=backend.get_vocab(),
            progress=text.progress,
        )

    if is_unigram(backend):
        sample = thinning.thin(pieces, thinning.choose_step(pieces, total, size))
        old_text, wanted = _old_text(text.old_lines, splitter), 0 if only_free else room
        for times in _CANDIDATES_PER_PIECE:
            merges, thinned = learn(room * times)
            tokens = ["".join(merge) for merge in merges]
            scores = choose_pieces(backend, tokens, sample, old_text, wanted, free)
            if sum(token not in free for token in scores) == wanted or len(merges) < room * times:
                break
        backend = appended(backend, scores, scores=scores)
    else:
        merges, thinned = learn(room)
        backend = appended(backend, map("".join, merges), merges)
    if (learned := backend.get_vocab_size() - size) < 0.9 * room and not only_free:
        warn(
            f"The text gave only {learned:,} of the {room:,} merges asked for: no other pair "
            f"occurs min_frequency ({settings.min_frequency}) times. Add text, or ask for fewer."
        )
    return GrownBackend(backend, thinned, by_language)


def _splitter(backend: Tokenizer) -> AnySplitter:
    if ours := recognise(backend):
        return Splitter(ours)
    if backend.pre_tokenizer is None:
        # Llama's and Gemma's normalisers mark each word, and nothing splits the line.
        backend = shallow_copy(backend)
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(WORD_START, "removed"),
                pre_tokenizers.WhitespaceSplit(),
                pre_tokenizers.Metaspace(WORD_START),
            ]
        )
    return ForeignSplitter(backend)


def _new_characters(
    backend: Tokenizer, splitter: AnySplitter, counts: Counts, settings: Settings, has_text: bool
) -> list[str]:
    """Return the characters to add. They come first: no merge could reach across an `<unk>`."""
    if isinstance(splitter, ForeignSplitter):  # which may respell them, as bytes for instance
        pieces = splitter.split(pa.array(settings.required_characters, pa.string()))
        settings = settings.resolved(required_characters=pieces.flatten().to_pylist())
    alphabet = Alphabet(counts, settings, needs_text=has_text)
    unused = {ESCAPE} if counts[ord(WORD_START)] else {ESCAPE, WORD_START}
    spelled = (alphabet.spell(char) for char in alphabet.characters if char not in unused)
    return [token for token in spelled if backend.token_to_id(token) is None]


def _old_text(lines: pa.Array | None, splitter: AnySplitter) -> OldText | None:
    if lines is None:
        return None
    words, counts = count_block(lines)
    pieces = splitter.split(words)
    counts = np.repeat(counts, pieces.value_lengths().to_numpy())
    return OldText(WordCounts(pieces.flatten(), counts), len(lines))


class _TokensAsCharacters:
    """Gives the trainer an alphabet in which one character stands in for each old token."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend, self._tokens = backend, tokens_of(backend)
        if len(self._tokens) > _MOST_STAND_INS:
            raise MtvocabError(f"A vocabulary of over {_MOST_STAND_INS:,} tokens cannot grow.")
        points: Counts = np.arange(len(self._tokens)) + _FIRST_STAND_IN
        # A byte or an <unk> is no text. It becomes a space, so that no merge reaches across it.
        points[[bool(BYTE_LIKE.fullmatch(token)) for token in self._tokens]] = ord(" ")
        if (unknown := unknown_id(backend)) is not None:
            points[unknown] = ord(" ")
        self._code_points = points.astype(np.uint32)
        self.characters = [chr(point) for point in points.tolist() if point != ord(" ")]

    def for_trainer(self, pieces: pa.Array) -> list[str]:
        ids = self._encode(pieces)
        text = self._code_points[ids.values.to_numpy()].tobytes().decode("utf-32-le")
        return [text[start:stop] for start, stop in itertools.pairwise(ids.offsets.to_pylist())]

    def spell(self, token: str) -> str:
        return "".join(self._tokens[ord(char) - _FIRST_STAND_IN] for char in token)

    def _encode(self, pieces: pa.Array) -> pa.ListArray:
        if getattr(self._backend.model, "end_of_word_suffix", None):
            # This is `cut_part_of_word` for many pieces: those that go on get the dummy ending.
            with_dummy = pc.binary_join_element_wise(pieces, ESCAPE, "")
            pieces = pc.replace_substring(with_dummy, END + ESCAPE, "")
        if recognise(self._backend):
            return PieceEncoder(self._backend).encode(pieces)
        ids, lengths = encode_texts(Tokenizer(self._backend.model), pieces.to_pylist())
        return lists(ids, np.array(lengths))
