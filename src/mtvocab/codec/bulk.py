"""Encodes a lot of text: `tokenizers` sees each distinct word once, and Arrow gathers the IDs.

The IDs are always those of the plain call. A pipeline in which a word's IDs could depend on its
neighbours gets the plain call.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import AddedToken, Tokenizer

from mtvocab._support.arrays import (
    SEPARATOR,
    Counts,
    by_line,
    containing,
    cut_after_spaces,
    lists,
    map_two_ways,
    regrouped,
)
from mtvocab._support.threads import map_ahead
from mtvocab.codec.piece_encoder import PieceEncoder, encode_texts, model_tokens
from mtvocab.codec.splitter import Splitter
from mtvocab.codec.word_cache import WordCache
from mtvocab.core.backend import describe, shallow_copy, steps_of
from mtvocab.core.pipeline import escape_marker, keeps_unicode_spaces, recognise, word_normalizers
from mtvocab.errors import MtvocabError

# Normalisers that do the same to a word wherever it stands.
_WORDWISE_NORMALIZERS = ("NFC", "NFD", "NFKC", "NFKD", "Lowercase")


class BulkEncoder:
    """Encodes Arrow arrays of lines with any backend. Safe to share between threads.

    It adds no special tokens, and one that is typed in a line stays text.
    """

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = shallow_copy(backend)
        self._backend.encode_special_tokens = True  # despite the name: they stay text
        self.vocab_size: int = self._backend.get_vocab_size()
        by_word = words_are_independent(self._backend)
        self._words = WordCache(_WordEncoder(self._backend).encode) if by_word else None

    def __reduce__(self) -> tuple[Any, ...]:
        return BulkEncoder, (self._backend,)

    def encode(self, lines: pa.Array | pa.ChunkedArray) -> pa.ListArray:
        """Return the IDs of each line.

        To take each distinct word once saves up to a third of the time, on text with spaces.
        """
        lines = lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines
        if lines.null_count:
            row = pc.index(lines.is_null(), True).as_py() + 1
            raise MtvocabError(f"Row {row} is null, not a sentence. Filter it out, or fill it.")
        lines = lines.cast(pa.string())
        if self._words is None:
            return _encode_each(self._backend, lines)
        stretches = cut_after_spaces(lines)
        coded = pc.dictionary_encode(stretches)
        words = pc.ascii_rtrim_whitespace(coded.dictionary)
        return regrouped(by_line(stretches, lines), self._words.encode(words).take(coded.indices))

    def encode_blocks(self, blocks: Iterable[pa.Array]) -> Iterator[pa.ListArray]:
        """Encode blocks of lines in threads, and yield their IDs in order."""
        return map_ahead(self.encode, blocks)


class _WordEncoder:
    """Encodes distinct words. With a pipeline of ours, the model sees each distinct piece once."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = backend
        settings, added = recognise(backend), _matchable_tokens(backend)
        # A word that holds one of these gets the plain call.
        self._unusual = [SEPARATOR, *(token.content for token in added)]
        self._splitter = None
        has_no_gaps = all(model_tokens(backend))
        # A token that is matched after normalisation could not be seen in the raw word.
        if settings and has_no_gaps and not any(token.normalized for token in added):
            self._splitter = Splitter(settings, backend.pre_tokenizer)
            self._piece_encoder = PieceEncoder(backend)

    def encode(self, words: pa.Array) -> pa.ListArray:
        plain_call = functools.partial(_encode_each, self._backend)
        if self._splitter is None:
            return plain_call(words)
        by_piece = functools.partial(self._encode_by_piece, self._splitter)
        return map_two_ways(words, containing(words, self._unusual), by_piece, plain_call)

    def _encode_by_piece(self, splitter: Splitter, words: pa.Array) -> pa.ListArray:
        """Split the words, and encode each distinct piece once.

        In real text, `Hund`, `Hund,` and `(Hund)` share theirs, which saves a quarter of the time.
        """
        pieces = splitter.split(words)
        coded = pc.dictionary_encode(pieces.flatten())
        return regrouped(pieces, self._piece_encoder.encode(coded.dictionary).take(coded.indices))


def weighted_counts(ids: pa.ListArray, counts: Counts, vocab_size: int) -> Counts:
    """Return how often each ID occurs, given how often each list of `ids` does."""
    weights = np.repeat(counts, ids.value_lengths().to_numpy())
    return np.bincount(ids.flatten().to_numpy(), weights, vocab_size).astype(np.int64)


def _encode_each(tokenizer: Tokenizer, texts: pa.Array) -> pa.ListArray:
    """Make the plain call for each text."""
    ids, lengths = encode_texts(tokenizer, texts.to_pylist())
    return lists(ids, np.array(lengths))


def words_are_independent(backend: Tokenizer) -> bool:
    """Say whether a line's IDs are sure to be those of its words, one after the other."""
    normalizers, splitters = word_normalizers(backend), steps_of(backend.pre_tokenizer)
    escape = describe(escape_marker())
    return (
        all(step["type"] in _WORDWISE_NORMALIZERS or step == escape for step in normalizers)
        and bool(splitters)
        and (
            splitters[0]["type"] in ("WhitespaceSplit", "Whitespace")
            or keeps_unicode_spaces(backend)
        )
        and all(step.get("prepend_scheme") != "first" for step in splitters)
        and all(_stays_in_its_word(token, backend) for token in _matchable_tokens(backend))
    )


def _stays_in_its_word(token: AddedToken, backend: Tokenizer) -> bool:
    """Say whether an added token neither holds whitespace, nor swallows any, nor depends on it."""
    text = token.content
    if token.normalized and backend.normalizer:
        # Such a token is found after the normaliser has parted the words, so a space before it is
        # left over, and becomes a token.
        if word_normalizers(backend) != steps_of(backend.normalizer):
            return False
        text = backend.normalizer.normalize_str(text)
    return text.split() == [text] and not (token.lstrip or token.rstrip)


def _matchable_tokens(backend: Tokenizer) -> list[AddedToken]:
    """Return the added tokens that text can match, which are those that are not special."""
    return [token for token in backend.get_added_tokens_decoder().values() if not token.special]
