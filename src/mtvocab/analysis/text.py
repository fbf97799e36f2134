"""What a vocabulary does to one text, in one streaming pass, without `<bos>` or `<eos>`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts
from mtvocab._support.threads import map_ahead
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.core.backend import view
from mtvocab.core.vocabulary import AnyTokenizer, data_of
from mtvocab.corpus.corpora import all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError
from mtvocab.specials import SPECIAL_TOKENS, UNK_ID

RARE = 100  # occurrences; Gowda and May (2020)
RENYI_ALPHA = 2.5
MAX_LENGTH = 128
UNKNOWN_RATE_LIMIT = 0.01
_UNKNOWN_LINES = 10_000  # finding which characters were unknown takes the slow path


@dataclass(frozen=True)
class TextStats:
    """Rates and shares are fractions. `docs/choosing.md` defines each figure."""

    total_sentences: int
    total_tokens: int
    avg_tokens_per_sentence: float
    avg_tokens_per_word: float
    unknown_rate: float
    characters_per_token: float
    length_percentiles: dict[str, int]
    max_length: int
    over_max_length: float
    unknown_characters: dict[str, int]
    unused_vocabulary: float
    rare_vocabulary: float
    renyi_efficiency: float
    token_counts: Counts = field(repr=False, compare=False)  # by ID
    length_counts: Counts = field(repr=False, compare=False)  # sentences, by length
    samples: tuple[str, ...] = field(repr=False, compare=False)

    def figures(self) -> dict[str, Any]:
        """Everything but the raw counts and samples, ready for JSON."""
        return {
            name: getattr(self, name) for name, f in self.__dataclass_fields__.items() if f.repr
        }


def analyze_tokenization_quality(tok: AnyTokenizer, sentences: Texts) -> dict[str, Any]:
    """The five basic figures. `avg_tokens_per_word` is the mean of each sentence's ratio."""
    backend = data_of(tok).source.backend
    stats = measure(backend, all_lines(as_corpora(sentences)), "sentences")
    averages = ("avg_tokens_per_sentence", "avg_tokens_per_word", "unknown_rate")
    return {name: getattr(stats, name) for name in ("total_sentences", "total_tokens", *averages)}


def measure(
    backend: Tokenizer, blocks: Iterable[pa.Array], name: str, *, max_length: int = MAX_LENGTH
) -> TextStats:
    encoder = BulkEncoder(backend)
    token_counts, length_counts = np.zeros(encoder.vocab_size, np.int64), np.zeros(1, np.int64)
    characters, ratio_sum, with_words = 0, 0.0, 0
    samples: list[str] = []
    with_unknowns: list[str] = []

    for lines, ids, words in map_ahead(lambda b: (b, encoder.encode(b), words_per_line(b)), blocks):
        flat, lengths = ids.flatten().to_numpy(), ids.value_lengths().to_numpy()
        token_counts += np.bincount(flat, minlength=len(token_counts))
        longer = np.bincount(lengths, minlength=len(length_counts))
        length_counts = longer + np.pad(length_counts, (0, len(longer) - len(length_counts)))
        characters += pc.sum(pc.utf8_length(lines), min_count=0).as_py()
        ratio_sum += (lengths[words > 0] / words[words > 0]).sum()
        with_words += int(np.count_nonzero(words))
        samples = samples or lines.take(np.flatnonzero(words)[:3]).to_pylist()
        rows = np.searchsorted(np.cumsum(lengths), np.flatnonzero(flat == UNK_ID), side="right")
        with_unknowns += lines.take(np.unique(rows)[: _UNKNOWN_LINES - len(with_unknowns)]).tolist()

    sentences, tokens = int(length_counts.sum()), int(token_counts.sum())
    if not tokens:
        raise MtvocabError(f"{name}: there are no sentences to measure, or only blank ones.")
    ordinary = token_counts[len(SPECIAL_TOKENS) :]
    return TextStats(
        total_sentences=sentences,
        total_tokens=tokens,
        avg_tokens_per_sentence=tokens / sentences,
        avg_tokens_per_word=float(ratio_sum / max(with_words, 1)),
        unknown_rate=int(token_counts[UNK_ID]) / tokens,
        characters_per_token=characters / tokens,
        length_percentiles={str(p): percentile(length_counts, p) for p in (50, 90, 95, 99, 100)},
        max_length=max_length,
        over_max_length=int(length_counts[max_length + 1 :].sum()) / sentences,
        unknown_characters=_unknown_characters(backend, with_unknowns),
        unused_vocabulary=float(np.mean(ordinary == 0)),
        rare_vocabulary=float(np.mean((ordinary > 0) & (ordinary < RARE))),
        renyi_efficiency=renyi_efficiency(token_counts),
        token_counts=token_counts,
        length_counts=length_counts,
        samples=(*samples, *[line for line in with_unknowns[:1] if line not in samples]),
    )


def words_per_line(lines: pa.Array) -> NDArray[np.int32]:
    """`len(line.split())` for each line.

    >>> words_per_line(pa.array([" a  b ", "", "c"])).tolist()
    [2, 0, 1]
    """
    trimmed = pc.utf8_trim_whitespace(lines)
    words: NDArray[np.int32] = pc.utf8_split_whitespace(trimmed).value_lengths().to_numpy()
    return np.where(pc.binary_length(trimmed).to_numpy() > 0, words, 0)


def percentile(length_counts: Counts, percent: int) -> int:
    """The smallest length that at least `percent` of the sentences do not exceed."""
    return int(np.searchsorted(100 * np.cumsum(length_counts), percent * length_counts.sum()))


def renyi_efficiency(token_counts: Counts, alpha: float = RENYI_ALPHA) -> float:
    """Rényi entropy over its maximum for the whole vocabulary, unused tokens included.

    >>> round(renyi_efficiency(np.array([5, 5, 0, 0])), 6)
    0.5
    """
    shares = token_counts / token_counts.sum()
    return float(np.log(np.sum(shares**alpha)) / ((1 - alpha) * np.log(len(token_counts))))


def _unknown_characters(backend: Tokenizer, lines: list[str]) -> dict[str, int]:
    found: Counter[str] = Counter()
    backend = view(backend, "bare") if lines else backend
    for line in lines:
        encoding = backend.encode(line)
        spans = zip(encoding.ids, encoding.offsets, strict=True)
        found.update(line[start:stop] for id_, (start, stop) in spans if id_ == UNK_ID)
    return dict(found.most_common(10))
