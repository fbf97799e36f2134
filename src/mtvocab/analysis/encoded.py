"""Encodes lines for measuring, and counts the tokens, words and unknown tokens of each."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts, split_words
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.codec.decoding import Decoder
from mtvocab.core.backend import byte_ids
from mtvocab.core.standard import standard_copy
from mtvocab.specials import UNK_ID

COMMONEST_UNKNOWN = 10  # how many unknown characters a result lists
_REMEMBERED_WORDS = 1 << 16  # in the search for those


@dataclass(frozen=True)
class Encoded:
    """Holds lines with their IDs, and how many tokens, words and unknown tokens each line has."""

    lines: pa.Array
    ids: pa.ListArray
    tokens: NDArray[np.int32]
    words: NDArray[np.int32]
    unknowns: Counts

    @classmethod
    def of(cls, lines: pa.Array, ids: pa.ListArray, unknown_ids: Sequence[int]) -> "Encoded":
        """Count the tokens, words and unknown tokens of lines that were encoded as `ids`.

        `unknown_ids` stand for what the vocabulary lacks: `<unk>`, and the bytes of byte fallback.
        """
        tokens = ids.value_lengths().to_numpy()
        unknown = np.array(unknown_ids, np.int32)
        places = np.flatnonzero(np.isin(ids.flatten().to_numpy(), unknown, kind="table"))
        rows = np.searchsorted(np.cumsum(tokens), places, side="right")
        unknowns = np.bincount(rows, minlength=len(lines))
        return cls(lines, ids, tokens, words_per_line(lines), unknowns)

    def first_lines(self, wanted: NDArray[Any], most: int) -> list[str]:
        """Return the first lines, `most` at most, for which `wanted` is not zero."""
        return self.lines.take(np.flatnonzero(wanted)[:most]).to_pylist()

    def __getitem__(self, rows: slice) -> "Encoded":
        return Encoded(
            self.lines[rows],
            self.ids[rows],
            self.tokens[rows],
            self.words[rows],
            self.unknowns[rows],
        )


class MeasuringEncoder:
    """Encodes lines with one vocabulary, and counts what statistics need of them.

    It is set up once for all texts, and is safe to share between threads.
    """

    def __init__(self, backend: Tokenizer) -> None:
        self._encoder, self._backend = BulkEncoder(backend), standard_copy(backend, "bare")
        self.vocab_size = self._encoder.vocab_size
        self._unknown_ids = [UNK_ID, *byte_ids(backend)]
        self._cached_unknown_in = functools.lru_cache(_REMEMBERED_WORDS)(self._unknown_in)

    def encode(self, lines: pa.Array) -> Encoded:
        """Encode lines with the bulk encoder."""
        return Encoded.of(lines, self._encoder.encode(lines), self._unknown_ids)

    def encode_sample(self, lines: pa.Array) -> Encoded:
        """Encode lines with the plain call, which is quicker for a few lines."""
        rows = [each.ids for each in self._backend.encode_batch_fast(lines.to_pylist())]
        return Encoded.of(lines, pa.array(rows, pa.list_(pa.int32())), self._unknown_ids)

    def encode_together(self, blocks: Sequence[pa.Array]) -> Iterator[Encoded]:
        """Encode several blocks in one call, since a call costs as much as thousands of lines."""
        whole = self.encode(pa.concat_arrays(blocks))
        ends = np.cumsum([len(lines) for lines in blocks]).tolist()
        return (whole[end - len(lines) : end] for lines, end in zip(blocks, ends, strict=True))

    def count_round_trips(self, block: Encoded) -> int:
        """Count the lines that `decode` gives back unchanged, but for runs of ASCII whitespace."""
        decoded = self._decoder.decode_lists(block.ids)
        differs = pc.not_equal(block.lines, decoded)
        before, after = (_single_spaced(text.filter(differs)) for text in (block.lines, decoded))
        return len(block.lines) - pc.not_equal(before, after).true_count

    @functools.cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._backend)

    def unknown_characters(self, lines: list[str]) -> dict[str, int]:
        """Return the commonest stretches of `lines` that the vocabulary lacks, with counts."""
        found: Counter[str] = Counter()
        words = split_words(pa.array(lines, pa.string())).flatten().to_pylist()
        for word, count in Counter(words).items():
            for text in self._cached_unknown_in(word):
                found[text] += count
        return dict(found.most_common(COMMONEST_UNKNOWN))

    def _unknown_in(self, word: str) -> list[str]:
        """Return each stretch of `word` that becomes `<unk>` or bytes, once each."""
        encoding, unknown = self._backend.encode(word), set(self._unknown_ids)
        pairs = zip(encoding.ids, encoding.offsets, strict=True)
        spans = dict.fromkeys(span for id_, span in pairs if id_ in unknown)
        return [word[start:stop] for start, stop in spans]


def _single_spaced(lines: pa.Array) -> pa.Array:
    r"""Make each run of ASCII whitespace one space, and drop those at the ends.

    >>> _single_spaced(pa.array([" a \t b\xa0 "])).to_pylist()
    ['a b\xa0']
    """
    return pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), " ")


def words_per_line(lines: pa.Array) -> NDArray[np.int32]:
    """Return `len(line.split())` for each line.

    A no-break space parts words here under any setting, so that the tokens per word of two
    tokenizers can be compared.

    >>> words_per_line(pa.array([" a  b ", "", "c"])).tolist()
    [2, 0, 1]
    """
    trimmed = pc.utf8_trim_whitespace(lines)
    words: NDArray[np.int32] = pc.utf8_split_whitespace(trimmed).value_lengths().to_numpy()
    return np.where(pc.binary_length(trimmed).to_numpy() > 0, words, 0)
