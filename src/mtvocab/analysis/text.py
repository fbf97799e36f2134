"""Measures what a vocabulary does to one text, in one pass and without `<bos>` or `<eos>`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from mtvocab._support.arrays import Counts
from mtvocab._support.threads import map_ahead
from mtvocab.analysis.encoded import Encoded, MeasuringEncoder
from mtvocab.analysis.scripts import JUDGED_LINES, is_unspaced
from mtvocab.core.vocabulary import AnyTokenizer, data_of
from mtvocab.corpus.corpora import all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError
from mtvocab.specials import SPECIAL_TOKENS

RARE_BELOW = 100  # occurrences; Gowda and May (2020)
RENYI_ALPHA = 2.5
MAX_LENGTH = 128  # tokens
_UNKNOWN_LINES = 10_000  # at most are searched for unknown characters, which takes the slow call
_SAMPLES = 3  # sentences, for the report
_PERCENTILES = (50, 90, 95, 99, 100)


@dataclass(frozen=True)
class TextStats:
    """Holds the figures of one text. None counts `<bos>` or `<eos>`; shares are from 0 to 1.

    - `total_sentences`, `total_tokens`, `avg_tokens_per_sentence`: empty lines count as sentences.
    - `avg_tokens_per_word`: the mean of each sentence's ratio. It says little if `unspaced`.
    - `unknown_rate`: the share of the tokens that are `<unk>` or, with byte fallback, the bytes of
      a character that the vocabulary lacks.
    - `characters_per_token`: spaces included.
    - `length_percentiles`: tokens per sentence, under the keys "50", "90", "95", "99" and "100".
    - `over_max_length`: the share of the sentences that have over `max_length` tokens.
    - `unknown_characters`: the ten commonest that the vocabulary lacks, with their counts.
    - `unused_vocabulary`, `rare_vocabulary`: the shares that occur never, and 1 to 99 times.
    - `renyi_efficiency`: 1 if all tokens of the vocabulary occur equally often, and else less.
    - `token_counts`, `length_counts`: occurrences by ID, and sentences by their length.
    - `samples`: the first sentences, and the first with an unknown token.
    - `round_trip_rate`: the share of the lines that `decode(encode(line))` gives back unchanged,
      but for runs of ASCII whitespace.
    - `unspaced`: whether the text is in a script without spaces, such as Chinese or Thai.
    """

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
    round_trip_rate: float
    unspaced: bool

    def figures(self) -> dict[str, Any]:
        """Return everything but the raw counts and samples, ready for JSON."""
        return {
            name: getattr(self, name) for name, f in self.__dataclass_fields__.items() if f.repr
        }


class Totals:
    """Keeps the running sums of one text, whichever tokenizer encoded it."""

    def __init__(self) -> None:
        self.sentences = self.tokens = self.unknowns = self.characters = 0
        self.length_counts: Counts = np.zeros(1, np.int64)
        self._ratio_sum, self._with_words = 0.0, 0
        self.first_lines: list[str] = []  # of those that are not blank

    def add(self, block: Encoded) -> None:
        """Add a block of lines to the sums."""
        self.sentences += len(block.lines)
        self.tokens += int(block.tokens.sum())
        self.unknowns += int(block.unknowns.sum())
        self.characters += pc.sum(pc.utf8_length(block.lines), min_count=0).as_py()
        longer = np.bincount(block.tokens, minlength=len(self.length_counts))
        longer[: len(self.length_counts)] += self.length_counts
        self.length_counts = longer
        has_words = block.words > 0
        self._ratio_sum += float((block.tokens[has_words] / block.words[has_words]).sum())
        self._with_words += int(has_words.sum())
        self.first_lines += block.first_lines(block.words, JUDGED_LINES - len(self.first_lines))

    def basic_figures(self, name: str) -> dict[str, Any]:
        """Return the figures that every result has. `name` is the text's, for an error."""
        if not self.tokens:
            raise MtvocabError(f"{name}: there are no sentences to measure, or only blank ones.")
        return {
            "total_sentences": self.sentences,
            "total_tokens": self.tokens,
            "avg_tokens_per_sentence": self.tokens / self.sentences,
            "avg_tokens_per_word": self._ratio_sum / max(self._with_words, 1),
            "unknown_rate": self.unknowns / self.tokens,
        }

    def length_percentiles(self) -> dict[str, int]:
        """Return the tokens per sentence at each of `_PERCENTILES`."""
        return {str(p): percentile(self.length_counts, p) for p in _PERCENTILES}


class TextMeter:
    """Gathers the `TextStats` of one text, block by block."""

    def __init__(self, encoder: MeasuringEncoder) -> None:
        self._encoder, self._totals, self._round_trips = encoder, Totals(), 0
        self._token_counts = np.zeros(encoder.vocab_size, np.int64)
        self._with_unknowns: list[str] = []

    def add(self, block: Encoded) -> None:
        """Measure a block of lines, which this meter's encoder has encoded."""
        self._totals.add(block)
        ids = block.ids.flatten().to_numpy()
        self._token_counts += np.bincount(ids, minlength=len(self._token_counts))
        self._round_trips += self._encoder.count_round_trips(block)
        wanted = _UNKNOWN_LINES - len(self._with_unknowns)
        self._with_unknowns += block.first_lines(block.unknowns, wanted)

    def result(self, name: str, max_length: int) -> TextStats:
        """Return the figures of all the lines. `name` is the text's, for an error."""
        totals, ordinary = self._totals, self._token_counts[len(SPECIAL_TOKENS) :]
        return TextStats(
            **totals.basic_figures(name),
            characters_per_token=totals.characters / totals.tokens,
            length_percentiles=totals.length_percentiles(),
            max_length=max_length,
            over_max_length=int(totals.length_counts[max_length + 1 :].sum()) / totals.sentences,
            unknown_characters=self._encoder.unknown_characters(self._with_unknowns),
            unused_vocabulary=float(np.mean(ordinary == 0)),
            rare_vocabulary=float(np.mean((ordinary > 0) & (ordinary < RARE_BELOW))),
            renyi_efficiency=renyi_efficiency(self._token_counts),
            token_counts=self._token_counts,
            length_counts=totals.length_counts,
            samples=tuple(dict.fromkeys(totals.first_lines[:_SAMPLES] + self._with_unknowns[:1])),
            round_trip_rate=self._round_trips / totals.sentences,
            unspaced=is_unspaced(totals.first_lines),
        )


def analyze_tokenization_quality(tok: AnyTokenizer, sentences: Texts) -> dict[str, Any]:
    """Measure how a tokenizer cuts some sentences, and return five figures as a dict.

    `tok` is one of our two classes; of two vocabularies, the source's is used. `sentences` are
    strings, or a `Path` or a list of them. The keys are `total_sentences`, `total_tokens`,
    `avg_tokens_per_sentence`, `avg_tokens_per_word` (the mean of each sentence's ratio) and
    `unknown_rate` (a share of the tokens). `analyze_corpus` gives more.

    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=14)
    >>> tok.train(["low lower", "low lowest"], verbose=False)
    >>> figures = analyze_tokenization_quality(tok, ["low", "low low"])
    >>> figures["total_sentences"], figures["unknown_rate"]
    (2, 0.0)
    """
    encoder, totals = MeasuringEncoder(data_of(tok).source.backend), Totals()
    for block in map_ahead(encoder.encode, all_lines(as_corpora(sentences))):
        totals.add(block)
    return totals.basic_figures("sentences")


def percentile(length_counts: Counts, percent: int) -> int:
    """Return the smallest length that at least `percent` of the sentences do not exceed."""
    return int(np.searchsorted(100 * np.cumsum(length_counts), percent * length_counts.sum()))


def renyi_efficiency(token_counts: Counts, alpha: float = RENYI_ALPHA) -> float:
    """Return the Rényi entropy over its maximum for the whole vocabulary, unused tokens included.

    >>> round(renyi_efficiency(np.array([5, 5, 0, 0])), 6)
    0.5
    """
    shares = token_counts[token_counts > 0] / token_counts.sum()
    return float(np.log(np.sum(shares**alpha)) / ((1 - alpha) * np.log(len(token_counts))))
