"""Measures what one tokenizer, ours or anybody's, does to one text.

A `Meter` is given the text as `Encoded` blocks of lines, and keeps only running sums, so the text
can be of any size. Its result is a `TextStats`. No figure counts tokens that frame a sentence.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import Counts, split_words
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import MtvocabError
from mtvocab.opening import Encoder, Opened

MAX_LENGTH = 128  # tokens
RARE_BELOW = 100  # occurrences; Gowda and May (2020)
RENYI_ALPHA = 2.5
_PERCENTILES = (50, 90, 95, 99, 100)
_SAMPLES = 3  # sentences, for the report
_SEARCHED_LINES = 10_000  # at most are searched for unknown characters, which is slow
_COMMONEST_UNKNOWN = 10  # how many unknown characters a result lists

# For telling whether a text is in a script without spaces.
JUDGED_LINES = 200  # at the start of the text
_JUDGED_LENGTH = 200  # characters of each
_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_UNSPACED = "|".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS)

# For telling which of two vocabularies fits a text.
_SAMPLE_LINES = (5, 30)  # the larger sample is tried only if the smaller leaves it unclear
_SAMPLE_LENGTH = 1000  # characters of each line
_CLEAR_RATIO = 1.25  # of the two costs
_UNKNOWN_COST = 3  # an unknown token costs this many tokens more than another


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
    - `round_trip_rate`: the share of the lines that `decode(encode(line))` gives back unchanged,
      but for runs of ASCII whitespace.
    - `unspaced`: whether the text is in a script without spaces, such as Chinese or Thai.
    - `library`, `vocab_size`: the library that ran the tokenizer, and its number of tokens.
    - `side`: "src" or "tgt" if the tokenizer cuts the two in different ways, and else `None`.
    - `token_counts`, `length_counts`: occurrences by ID, and sentences by their length.
    - `samples`: the first sentences, and the first with an unknown token.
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
    round_trip_rate: float
    unspaced: bool
    library: str = field(repr=False)
    vocab_size: int = field(repr=False)
    side: Role | None = field(repr=False)
    token_counts: Counts = field(repr=False, compare=False)
    length_counts: Counts = field(repr=False, compare=False)
    samples: tuple[str, ...] = field(repr=False, compare=False)

    @property
    def missing_characters(self) -> str:
        """The unknown characters as one string, the commonest first."""
        return "".join(dict.fromkeys("".join(self.unknown_characters)))[:_COMMONEST_UNKNOWN]

    def figures(self) -> dict[str, Any]:
        """Return the figures from `total_sentences` to `unspaced`, ready for JSON."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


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
        return cls(lines, ids, tokens, _words_per_line(lines), unknowns)

    def first_lines(self, wanted: NDArray[Any], most: int) -> list[str]:
        """Return the first lines, `most` at most, for which `wanted` is not zero."""
        return self.lines.take(np.flatnonzero(wanted)[:most]).to_pylist()

    def __getitem__(self, rows: slice) -> "Encoded":
        return Encoded(*(getattr(self, each.name)[rows] for each in fields(self)))


def encode_together(encoder: Encoder, blocks: Sequence[pa.Array]) -> Iterator[Encoded]:
    """Encode several blocks in one call, since a call costs as much as thousands of lines."""
    lines = pa.concat_arrays(blocks)
    whole = Encoded.of(lines, encoder.encode(lines), encoder.unknown_ids)
    ends = np.cumsum([len(block) for block in blocks]).tolist()
    return (whole[end - len(block) : end] for block, end in zip(blocks, ends, strict=True))


class Meter:
    """Gathers the `TextStats` of one tokenizer on one text, block by block."""

    def __init__(self, tokenizer: Opened) -> None:
        self._tokenizer = tokenizer
        self.side: Role | None = None  # stays None if both sides are cut in the same way
        self._characters = self._unknowns = self._round_trips = 0
        self._ratio_sum, self._lines_with_words = 0.0, 0
        self._token_counts: Counts = np.zeros(0, np.int64)
        self._length_counts: Counts = np.zeros(0, np.int64)
        self._first_lines: list[str] = []  # of those that are not blank
        self._lossy_lines: list[str] = []  # the first in which something is unknown

    @property
    def encoder(self) -> Encoder:
        return self._tokenizer.of(self.side or "src")

    def choose_side(self, language: str, lines: pa.Array, wanted: Role | None) -> None:
        """Decide from the text's first lines whether to cut it as a source or as a target.

        A text that was given as one of them gets that side. Any other gets the `wanted` side, or
        else the one that was made for its language, or else the one that fits it better.
        """
        if self.side or not self._tokenizer.separate_target:
            return
        given_as = [role for role in ROLES if role == language]
        made_for = [role for role in ROLES if self._tokenizer.of(role).language == language]
        named = next(filter(None, [*given_as, wanted, *made_for]), None)
        self.side = named or _better_side(self._tokenizer, lines)

    def add(self, block: Encoded) -> None:
        """Add a block of lines, which `encoder` has encoded, to the sums."""
        ids, size = block.ids.flatten().to_numpy(), len(self.encoder.tokens)
        self._token_counts = _counted_in(self._token_counts, ids, size)
        self._length_counts = _counted_in(self._length_counts, block.tokens)
        self._characters += pc.sum(pc.utf8_length(block.lines), min_count=0).as_py()
        self._unknowns += int(block.unknowns.sum())
        has_words = block.words > 0
        self._ratio_sum += float((block.tokens[has_words] / block.words[has_words]).sum())
        self._lines_with_words += int(has_words.sum())
        changed = not_given_back(block.lines, self.encoder.decode(block.ids))
        self._round_trips += int(np.count_nonzero(~changed))
        # A tokenizer without an unknown token drops what it cannot encode.
        lossy = changed if self.encoder.unknown_id is None else block.unknowns
        self._lossy_lines += block.first_lines(lossy, _SEARCHED_LINES - len(self._lossy_lines))
        self._first_lines += block.first_lines(block.words, JUDGED_LINES - len(self._first_lines))

    def result(self, name: str, max_length: int) -> TextStats:
        """Return the figures of all the lines. `name` is the text's, for an error."""
        encoder, lengths = self.encoder, self._length_counts
        sentences, tokens = int(lengths.sum()), int(self._token_counts.sum())
        if not tokens:
            raise MtvocabError(f"{name}: there are no sentences to measure, or only blank ones.")
        ordinary = len(encoder.ids) - len(encoder.special_ids)
        counts = np.delete(self._token_counts, list(encoder.special_ids))
        used = counts[counts > 0]
        return TextStats(
            total_sentences=sentences,
            total_tokens=tokens,
            avg_tokens_per_sentence=tokens / sentences,
            avg_tokens_per_word=self._ratio_sum / max(self._lines_with_words, 1),
            unknown_rate=self._unknowns / tokens,
            characters_per_token=self._characters / tokens,
            length_percentiles={str(p): percentile(lengths, p) for p in _PERCENTILES},
            max_length=max_length,
            over_max_length=int(lengths[max_length + 1 :].sum()) / sentences,
            unknown_characters=_unknown_characters(encoder, self._lossy_lines),
            unused_vocabulary=(ordinary - len(used)) / max(ordinary, 1),
            rare_vocabulary=len(used[used < RARE_BELOW]) / max(ordinary, 1),
            renyi_efficiency=renyi_efficiency(self._token_counts, len(encoder.ids)),
            round_trip_rate=self._round_trips / sentences,
            unspaced=is_unspaced(self._first_lines),
            library=encoder.library,
            vocab_size=len(encoder.ids),
            side=self.side,
            token_counts=self._token_counts,
            length_counts=lengths,
            samples=tuple(dict.fromkeys(self._first_lines[:_SAMPLES] + self._lossy_lines[:1])),
        )


def _better_side(tokenizer: Opened, lines: pa.Array) -> Role:
    """Return the side that cuts a sample of `lines` into fewer tokens, and fewer unknown ones."""

    def cost(encoder: Encoder, sample: pa.Array) -> int:
        if backend := _our_backend(encoder):  # for a few lines it is quicker than the bulk encoder
            rows = [each.ids for each in backend.encode_batch_fast(sample.to_pylist())]
        else:
            rows = encoder.encode(sample).to_pylist()
        unknown = set(encoder.unknown_ids)
        return sum(1 + _UNKNOWN_COST * (id_ in unknown) for ids in rows for id_ in ids)

    for size in _SAMPLE_LINES:
        spread = np.unique(np.linspace(0, len(lines) - 1, size).astype(np.int64))
        sample = pc.utf8_slice_codeunits(lines.take(spread), 0, _SAMPLE_LENGTH)
        costs = {role: cost(tokenizer.of(role), sample) for role in ROLES}
        if max(costs.values()) > _CLEAR_RATIO * min(costs.values()):
            break
    return min(ROLES, key=costs.__getitem__)


def _our_backend(encoder: Encoder) -> Tokenizer | None:
    return encoder.backend if encoder.library == "mtvocab" else None


def _unknown_characters(encoder: Encoder, lines: list[str]) -> dict[str, int]:
    """Return the commonest characters of `lines` that the vocabulary lacks, with their counts.

    Our backend says which stretch of a word an unknown token stands for. Other libraries cannot,
    or make one token of a whole run, so there each character is encoded on its own.
    """
    if not lines:
        return {}
    found: Counter[str] = Counter()
    if backend := _our_backend(encoder):
        unknown = set(encoder.unknown_ids)
        words = split_words(pa.array(lines, pa.string())).flatten().to_pylist()
        for word, count in Counter(words).items():
            encoding = backend.encode(word)
            if not unknown.isdisjoint(encoding.ids):
                spans = zip(encoding.ids, encoding.offsets, strict=True)
                # The bytes of one character all have the same span.
                for start, stop in dict.fromkeys(span for id_, span in spans if id_ in unknown):
                    found[word[start:stop]] += count
    else:
        counts = Counter("".join(lines))
        (alone,) = encode_together(encoder, [pa.array(list(counts), pa.string())])
        is_lost = alone.unknowns
        if encoder.unknown_id is None:
            is_lost = alone.words * (_words_per_line(encoder.decode(alone.ids)) == 0)
        found.update({char: counts[char] for char in alone.first_lines(is_lost, len(counts))})
    return dict(found.most_common(_COMMONEST_UNKNOWN))


def not_given_back(lines: pa.Array, decoded: pa.Array) -> NDArray[np.bool_]:
    r"""Say which lines differ from their decoding in more than runs of ASCII whitespace.

    >>> not_given_back(pa.array([" a \t b ", "a\xa0b"]), pa.array(["a b", "a b"])).tolist()
    [False, True]
    """

    def single_spaced(text: pa.Array) -> pa.Array:
        return pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text)), " ")

    # Most lines come back exactly, and only the others are worth splitting.
    differs = pc.not_equal(lines, decoded).to_numpy(zero_copy_only=False, writable=True)
    before, after = single_spaced(lines.filter(differs)), single_spaced(decoded.filter(differs))
    differs[differs] = pc.not_equal(before, after).to_numpy(zero_copy_only=False)
    return differs


def _counted_in(counts: Counts, values: NDArray[np.int32], least_size: int = 0) -> Counts:
    """Return `counts`, which says how often each number occurred, with `values` added.

    >>> _counted_in(np.array([5, 1]), np.array([1, 3])).tolist()
    [5, 2, 0, 1]
    """
    total = np.bincount(values, minlength=max(len(counts), least_size))
    total[: len(counts)] += counts
    return total


def _words_per_line(lines: pa.Array) -> NDArray[np.int32]:
    """Return `len(line.split())` for each line.

    A no-break space parts words here under any setting, so that the tokens per word of two
    tokenizers can be compared.

    >>> _words_per_line(pa.array([" a  b ", "", "c"])).tolist()
    [2, 0, 1]
    """
    trimmed = pc.utf8_trim_whitespace(lines)
    words: NDArray[np.int32] = pc.utf8_split_whitespace(trimmed).value_lengths().to_numpy()
    return np.where(pc.binary_length(trimmed).to_numpy() > 0, words, 0)


def is_unspaced(lines: Sequence[str]) -> bool:
    """Say whether most letters of the first lines are of a script without spaces.

    A "word" of such a text is a whole clause, so tables leave its tokens per word out.

    >>> is_unspaced(["BBC 报道了这件事。"]), is_unspaced(["Der Berg heißt 山."])
    (True, False)
    """
    sample = pa.scalar("".join(line[:_JUDGED_LENGTH] for line in lines[:JUDGED_LINES]))
    unspaced = pc.count_substring_regex(sample, _UNSPACED).as_py()
    return bool(2 * unspaced > pc.count_substring_regex(sample, r"\pL").as_py())


def percentile(length_counts: Counts, percent: int) -> int:
    """Return the smallest length that at least `percent` of the sentences do not exceed."""
    return int(np.searchsorted(100 * np.cumsum(length_counts), percent * length_counts.sum()))


def renyi_efficiency(token_counts: Counts, vocab_size: int, alpha: float = RENYI_ALPHA) -> float:
    """Return the Rényi entropy over its maximum for the whole vocabulary, unused tokens included.

    >>> round(renyi_efficiency(np.array([5, 5]), vocab_size=4), 6)
    0.5
    """
    shares = token_counts[token_counts > 0] / token_counts.sum()
    return float(np.log(np.sum(shares**alpha)) / ((1 - alpha) * np.log(vocab_size)))
