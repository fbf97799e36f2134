"""Encoding a lot of text: `tokenizers` sees each distinct word once, and Arrow gathers the IDs.

The IDs are always those of the plain call. A pipeline in which a word's IDs could depend on its
neighbours gets the plain call.
"""

import functools
import itertools
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import AddedToken, Tokenizer

from mtvocab._support.arrays import (
    SEPARATOR,
    Counts,
    containing,
    joined,
    lists,
    mapped_apart,
    regrouped,
    spans,
    split_words,
)
from mtvocab._support.threads import map_ahead
from mtvocab.codec.splitter import Splitter
from mtvocab.core.backend import steps_of, view
from mtvocab.core.pipeline import recognise
from mtvocab.errors import MtvocabError

MAX_REMEMBERED_BYTES = 32 << 20  # of words; later ones are encoded again in each block
_STRING_BYTES = 4 << 10
_CALL_BYTES = 512 << 10  # an `Encoding` takes about 100 bytes a token

_ID_LISTS = pa.list_(pa.int32())


class BulkEncoder:
    """Encodes Arrow arrays of lines to bare IDs. Threads can share one."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = view(backend)
        self.vocab_size: int = self._backend.get_vocab_size()
        self._words = _WordEncoder(self._backend) if words_are_independent(self._backend) else None
        self._known_words = pa.array([], pa.string())
        self._known_ids = pa.array([], _ID_LISTS)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return BulkEncoder, (self._backend,)

    def encode(self, lines: pa.Array | pa.ChunkedArray) -> pa.ListArray:
        lines = lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines
        if lines.null_count:
            row = pc.index(lines.is_null(), True).as_py() + 1
            raise MtvocabError(f"Row {row} is null, not a sentence. Filter it out, or fill it.")
        lines = lines.cast(pa.string())
        if self._words is None:
            return _encode_each(self._backend, lines)
        words = split_words(lines)
        coded = pc.dictionary_encode(words.flatten())
        return regrouped(words, self._recall(coded.dictionary, self._words).take(coded.indices))

    def encode_blocks(self, blocks: Iterable[pa.Array]) -> Iterator[pa.ListArray]:
        return map_ahead(self.encode, blocks)

    def _recall(self, words: pa.Array, encoder: "_WordEncoder") -> pa.ListArray:
        """The IDs of distinct words, encoding only those that no earlier block had."""
        with self._lock:
            # Hashing the block's words is cheaper than hashing all known ones.
            found = pc.index_in(self._known_words, value_set=words).fill_null(-1).to_numpy()
            rows = np.full(len(words), -1)
            rows[found[found >= 0]] = np.flatnonzero(found >= 0)
            new_words = words.filter(rows < 0)
            rows[rows < 0] = len(self._known_words) + np.arange(len(new_words))
            ids = pa.concat_arrays([self._known_ids, encoder.encode(new_words)])
            if self._known_words.nbytes < MAX_REMEMBERED_BYTES:
                self._known_words = pa.concat_arrays([self._known_words, new_words])
                self._known_ids = ids
        return ids.take(rows)


class _WordEncoder:
    """Encodes distinct words. With a pipeline of ours, the model sees each distinct piece once."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = backend
        settings, added = recognise(backend), _added(backend)
        self._added = [token.content for token in added]
        usable = settings and not any(token.normalized for token in added)
        self._splitter = Splitter(settings) if settings and usable else None

    def encode(self, words: pa.Array) -> pa.ListArray:
        if self._splitter is None:
            return _encode_each(self._backend, words)
        by_piece = functools.partial(self._by_piece, self._splitter)
        plain_call = functools.partial(_encode_each, self._backend)
        return mapped_apart(words, containing(words, self._added), by_piece, plain_call)

    def _by_piece(self, splitter: Splitter, words: pa.Array) -> pa.ListArray:
        pieces = splitter.split(words)
        coded = pc.dictionary_encode(pieces.flatten())
        return regrouped(pieces, encode_pieces(self._backend, coded.dictionary).take(coded.indices))


def encode_pieces(backend: Tokenizer, pieces: pa.Array) -> pa.ListArray:
    """Apply the model alone, to many pieces a call, with a token that marks where each ends."""
    model_only = Tokenizer(backend.model)
    model_only.add_tokens([AddedToken(SEPARATOR, normalized=False)])
    ids = _encode_texts(model_only, joined(pieces, _STRING_BYTES))[0]
    is_end = ids == model_only.token_to_id(SEPARATOR)
    return lists(ids[~is_end], np.diff(np.flatnonzero(is_end), prepend=-1) - 1)


def weighted_counts(ids: pa.ListArray, counts: Counts, vocab_size: int) -> Counts:
    """How often each ID occurs, given how often each list does."""
    weights = np.repeat(counts, ids.value_lengths().to_numpy())
    return np.bincount(ids.flatten().to_numpy(), weights, vocab_size).astype(np.int64)


def _encode_each(tokenizer: Tokenizer, texts: pa.Array) -> pa.ListArray:
    ids, lengths = _encode_texts(tokenizer, texts.to_pylist())
    return lists(ids, np.array(lengths))


def _encode_texts(tokenizer: Tokenizer, texts: list[str]) -> tuple[NDArray[np.int32], list[int]]:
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


def words_are_independent(backend: Tokenizer) -> bool:
    """Whether a line's IDs are sure to be those of its words, one after the other."""
    normalizers, splitters = steps_of(backend.normalizer), steps_of(backend.pre_tokenizer)
    return (
        all(step["type"] in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase") for step in normalizers)
        and bool(splitters)
        and splitters[0]["type"] in ("WhitespaceSplit", "Whitespace")
        and all(step.get("prepend_scheme") != "first" for step in splitters)
        and all(_stays_in_its_word(token, backend) for token in _added(backend))
    )


def _stays_in_its_word(token: AddedToken, backend: Tokenizer) -> bool:
    text = token.content
    if token.normalized and backend.normalizer:
        text = backend.normalizer.normalize_str(text)
    return text.split() == [text] and not (token.lstrip or token.rstrip)


def _added(backend: Tokenizer) -> list[AddedToken]:
    """The added tokens that text can match; special ones never are."""
    return [token for token in backend.get_added_tokens_decoder().values() if not token.special]
