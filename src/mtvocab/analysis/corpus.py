"""Measures texts with any tokenizer, and prints the statistics.

`measure` is the one pass over the text, for `stats`, `report`, `compare` and the held-out text of
`train`. Its result is defined first. After it come the public functions, and then the tables.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mtvocab._support.progress import progress_bar
from mtvocab._support.threads import map_ahead
from mtvocab.analysis.meter import (
    MAX_LENGTH,
    RARE_BELOW,
    Encoded,
    Meter,
    TextStats,
    encode_together,
)
from mtvocab.analysis.pairs import (
    MAX_RATIO,
    Column,
    PairCheck,
    PairStats,
    Step,
    aligned_groups,
    counterparts,
    faults_table,
    grouped_by,
    in_step,
    streams_of,
)
from mtvocab.analysis.tables import (
    FEW,
    ROUND_TRIP_NOTE,
    SHOWN_UNKNOWN,
    UNSPACED_NOTE,
    Table,
    Tabular,
    by_row,
    by_short_name,
)
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import UNNAMED, Corpus, Format, Reading, all_lines, text_bytes
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError, UsageError, option, quote
from mtvocab.opening import Opened, open_tokenizer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASIC_FIGURES = (
    "total_sentences",
    "total_tokens",
    "avg_tokens_per_sentence",
    "avg_tokens_per_word",
    "unknown_rate",
)
_BATCH_BYTES = 4 << 20
_WARNING_SHARE = 0.01  # of unknown tokens, or of sentences that are too long
_NAMED_TEXTS = 3  # beside the worst, in one warning about many
_UNKNOWN_WIDTH = 20  # characters of a cell: in a word vocabulary, whole words are unknown
_VOCABULARIES = {"src": "source", "tgt": "target", None: ""}


@dataclass(frozen=True)
class Comparison:
    """Compares one text with the same split in the other language."""

    other: str
    shared_tokens: int  # distinct tokens that both use
    own_tokens: int  # distinct tokens that only this one uses
    length_ratio: float  # tokens per sentence here, over tokens per sentence there


@dataclass(frozen=True, repr=False)
class CorpusStats(Tabular):
    """Holds statistics by the name of each text. It prints, and displays, as tables.

    - `texts`: the figures of each text.
    - `comparisons`: how a text shares the vocabulary with its counterpart in the other language.
    - `pairs`: under the name of a target, what is wrong with its aligned pairs.
    """

    texts: dict[str, TextStats]
    comparisons: dict[str, Comparison]
    pairs: dict[str, list[PairStats]]

    @property
    def sides(self) -> dict[str, Role]:
        """With separate vocabularies, the one that measured each text: "src" or "tgt"."""
        return {name: text.side for name, text in self.texts.items() if text.side}

    def _all_pairs(self) -> list[PairStats]:
        return [pair for pairs in self.pairs.values() for pair in pairs]

    def warnings(self) -> list[str]:
        """Return warnings of many unknown tokens, many long sentences, and unaligned sides."""
        unknown = {
            name: f"{text.unknown_rate:.1%} of the tokens are unknown, most often "
            + ", ".join(map(repr, list(text.unknown_characters)[:SHOWN_UNKNOWN]))
            for name, text in self._over_limit(lambda text: text.unknown_rate)
        }
        too_long = {
            name: f"{text.over_max_length:.1%} of the sentences have over {text.max_length} tokens"
            for name, text in self._over_limit(lambda text: text.over_max_length)
        }
        for_length = (
            "If the language is a small part of the training text, give it more tokens: name each "
            f"language, and train with {option('temperature', 5)}. Else raise your length limit."
        )
        return [
            *_messages(unknown, "Train on text like this, or extend the vocabulary with it."),
            *_messages(too_long, for_length),
            *(
                f"{pair.source} has {pair.source_lines:,} lines and {pair.target} has "
                f"{pair.target_lines:,}, so they are not aligned. Find the line that is missing."
                for pair in self._all_pairs()
                if pair.has_roles and pair.source_lines != pair.target_lines
            ),
        ]

    def _over_limit(self, share: Callable[[TextStats], float]) -> list[tuple[str, TextStats]]:
        """Return the texts in which a share deserves a warning, the worst first."""
        over = [(name, text) for name, text in self.texts.items() if share(text) > _WARNING_SHARE]
        return sorted(over, key=lambda item: share(item[1]), reverse=True)

    def as_dict(self) -> dict[str, dict[str, Any]]:
        """Return the figures by text, as `mtvocab stats --json` prints them."""
        figures = {name: stats.figures() for name, stats in self.texts.items()}
        for name, role in self.sides.items():
            figures[name]["side"] = role
        for name, comparison in self.comparisons.items():
            figures[name]["comparison"] = asdict(comparison)
        for name, pairs in self.pairs.items():
            figures[name]["pairs"] = [asdict(each) for each in pairs]
        return figures

    def _tables(self) -> list[Table]:
        first = self.brief()
        note = "\n".join([ROUND_TRIP_NOTE, first.note, _spread(self.texts)])
        tables = [replace(first, note=note), _lengths_table(self.texts), _usage_table(self)]
        return [*tables, faults_table(self._all_pairs())] if self.pairs else tables

    def brief(self) -> Table:
        """Return the first table alone: a row for each text, with its main figures."""
        return _overview_table(self.texts)

    def plot_lengths(self) -> "Figure":
        """Plot each text's sentence lengths: as a histogram, or for many texts as percentiles."""
        from mtvocab.analysis import plots

        percentiles = {name: text.length_percentiles for name, text in self.texts.items()}
        if len(self.texts) > FEW:
            return plots.length_ranges(percentiles)
        # One freak sentence must not squeeze all the others into a corner.
        end = max(min(length["100"], 2 * length["99"]) for length in percentiles.values())
        return plots.lengths({name: t.length_counts for name, t in self.texts.items()}, end)

    def plot_frequencies(self) -> "Figure":
        """Plot each token's frequency against its rank."""
        from mtvocab.analysis import plots

        return plots.frequencies({name: t.token_counts for name, t in self.texts.items()})

    def plot_overlap(self) -> "Figure":
        """Plot how many tokens both languages use, and how many each uses alone."""
        from mtvocab.analysis import plots

        if not self.comparisons:
            raise MtvocabError("Overlap needs texts in two languages, such as val.de and val.en.")
        sizes: dict[tuple[str, str], tuple[int, int, int]] = {}
        for name, here in self.comparisons.items():
            if (here.other, name) not in sizes:
                there = self.comparisons[here.other]
                sizes[name, here.other] = here.own_tokens, here.shared_tokens, there.own_tokens
        return plots.overlap(sizes)


def _messages(problems: Mapping[str, str], remedy: str) -> list[str]:
    """Return a warning for each text's problem, or one for all if there are many."""
    if len(problems) <= FEW:
        return [f"{name}: {problem}. {remedy}" for name, problem in problems.items()]
    worst, *others = problems
    return [
        f"{worst}: {problems[worst]}. {len(others)} more texts are over {_WARNING_SHARE:.0%} too, "
        f"the worst of them {', '.join(others[:_NAMED_TEXTS])}. {remedy}"
    ]


def measure(
    tokenizers: Sequence[Opened],
    corpora: Sequence[Corpus],
    *,
    side: Role | None = None,
    max_length: int = MAX_LENGTH,
    max_ratio: float = MAX_RATIO,
    progress: bool = False,
) -> list[CorpusStats]:
    """Read the corpora once, and return their statistics under each tokenizer.

    Each language that has a name is one text, and so is each other file or column. `side` says
    which of two vocabularies cuts the texts that were not given as a source or a target.
    """
    streams = streams_of(corpora)
    groups = aligned_groups(streams)
    texts = {column.text: column for stream in streams for column in stream.columns}
    # Each tokenizer has a meter for each text, and one check for all the pairs.
    all_meters = [{name: Meter(tokenizer) for name in texts} for tokenizer in tokenizers]
    checks = [PairCheck(groups, max_ratio) for _ in tokenizers]

    def read() -> Iterator[Step]:
        for step in (step for group in groups for step in in_step(group)):
            for column, lines in step.items():
                for meters in all_meters:
                    meters[column.text].choose_side(column.language, lines, side)
            yield step

    def encode(batch: list[Step]) -> list[list[dict[Column, Encoded]]]:
        return [_encode_batch(batch, meters) for meters in all_meters]

    # Other libraries' tokenizers change their own state in a call, so threads cannot share one.
    all_ours = all(tokenizer.data for tokenizer in tokenizers)
    batches = map_ahead(encode, _batches(read())) if all_ours else map(encode, _batches(read()))
    sizes = [corpus.size for corpus in corpora]
    total = None if None in sizes else sum(filter(None, sizes))
    with progress_bar("Measuring", total=total, show=progress) as bar:
        for by_tokenizer in batches:
            for steps, meters, check in zip(by_tokenizer, all_meters, checks, strict=True):
                for step in steps:
                    check.add(step)
                    for column, block in step.items():
                        meters[column.text].add(block)
            blocks = (block for step in by_tokenizer[0] for block in step.values())
            bar.update(sum(text_bytes(block.lines) for block in blocks))

    results = []
    for tokenizer, meters, check in zip(tokenizers, all_meters, checks, strict=True):
        stats = {name: meter.result(name, max_length) for name, meter in meters.items()}
        results.append(CorpusStats(stats, _comparisons(tokenizer, texts, stats), check.result()))
    return results


def _batches(steps: Iterable[Step]) -> Iterator[list[Step]]:
    """Gather small steps into batches, so that 200 small files cost little more than one."""
    batch: list[Step] = []
    size = 0
    for step in steps:
        batch.append(step)
        size += sum(lines.nbytes for lines in step.values())
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _encode_batch(batch: list[Step], meters: Mapping[str, Meter]) -> list[dict[Column, Encoded]]:
    """Encode each column of each step for its meter, with one call for each vocabulary."""
    encoded: list[dict[Column, Encoded]] = [{} for _ in batch]
    places = [(index, column) for index, step in enumerate(batch) for column in step]
    for same_side in grouped_by(lambda place: meters[place[1].text].side, places):
        _, first = same_side[0]
        lines = [batch[index][column] for index, column in same_side]
        blocks = encode_together(meters[first.text].encoder, lines)
        for (index, column), block in zip(same_side, blocks, strict=True):
            encoded[index][column] = block
    return encoded


def _comparisons(
    tokenizer: Opened, columns: Mapping[str, Column], texts: Mapping[str, TextStats]
) -> dict[str, Comparison]:
    """Compare the tokens that each text uses with those of its counterpart, if it has one."""

    def used(text: TextStats) -> set[str]:
        encoder = tokenizer.of(text.side or "src")
        ids = set(np.flatnonzero(text.token_counts).tolist()).difference(encoder.special_ids)
        return {encoder.tokens[id_] for id_ in ids}

    if tokenizer.separate_target and len({each.likely_language for each in columns.values()}) <= 2:
        pairs = counterparts({name: text.side for name, text in texts.items()})
    else:
        pairs = counterparts({name: column.language for name, column in columns.items()})
    comparisons = {}
    for pair in pairs:
        in_use = {name: used(texts[name]) for name in pair}
        shared = len(set.intersection(*in_use.values()))
        for this, other in (pair, pair[::-1]):
            ratio = texts[this].avg_tokens_per_sentence / texts[other].avg_tokens_per_sentence
            comparisons[this] = Comparison(other, shared, len(in_use[this]) - shared, ratio)
    return comparisons


def analyze_corpus(
    tokenizer: Any,
    texts: Texts,
    *,
    columns: GivenColumns | None = None,
    format: Format | None = None,
    header: bool | None = None,
    max_length: int = MAX_LENGTH,
    max_ratio: float = MAX_RATIO,
) -> CorpusStats:
    """Measure what a tokenizer does to some texts: lengths, unknown tokens and round trips.

    The result holds `TextStats` by the name of each text, and prints as tables.

    - `tokenizer`: a saved folder, a checkpoint's folder or name on the Hub, a SentencePiece model,
      a `tokenizer.json`, or an object of this package, `transformers`, `tokenizers` or
      `sentencepiece`. Somebody else's is run by its own library, under its own IDs.
    - `texts`: a mapping from a name to sentences, a `Path` or a list of them, as in
      `{"de": german, "en": english}`. Two texts are also compared with each other, and so are
      texts whose names have two endings, such as `val.de`, `test.de`, `val.en` and `test.en`.
    - `columns`: if `texts` is a dataset or a table's file, the columns to measure: names, numbers
      from 1, or a mapping from language to either. Each is a text.
    - `format`, `header`: how to read files, as for `JointBPETokenizer.train`.
    - `max_length`: sentences of more tokens are counted. The default is 128.
    - `max_ratio`: aligned pairs are counted in which one side has over so many times the tokens of
      the other. The default is 3.

    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=14)
    >>> tok.train(["low lower", "low lowest"], verbose=False)
    >>> english = analyze_corpus(tok, {"en": ["low", "below"]}).texts["en"]
    >>> english.unknown_characters, english.round_trip_rate
    ({'b': 1}, 0.5)
    """
    if not max_ratio >= 1:
        raise UsageError(f"max_ratio cannot be {quote(max_ratio)}. Give a number of 1 or more.")
    corpora = named_corpora(texts, columns, Reading(format, header))
    opened = open_tokenizer(tokenizer)
    return measure([opened], corpora, max_length=max_length, max_ratio=max_ratio)[0]


def analyze_tokenization_quality(tok: Any, sentences: Texts) -> dict[str, Any]:
    """Measure how a tokenizer cuts some sentences, and return five figures as a dict.

    `tok` is any tokenizer that `analyze_corpus` takes; of two vocabularies, the source's is used.
    `sentences` are strings, or a `Path` or a list of them. The keys are `total_sentences`,
    `total_tokens`, `avg_tokens_per_sentence`, `avg_tokens_per_word` (the mean of each sentence's
    ratio) and `unknown_rate` (a share of the tokens). `analyze_corpus` gives more.

    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=14)
    >>> tok.train(["low lower", "low lowest"], verbose=False)
    >>> figures = analyze_tokenization_quality(tok, ["low", "low low"])
    >>> figures["total_sentences"], figures["unknown_rate"]
    (2, 0.0)
    """
    source = _as_one("sentences", "src", as_corpora(sentences))
    (text,) = measure([open_tokenizer(tok)], [source])[0].texts.values()
    return {key: getattr(text, key) for key in BASIC_FIGURES}


def named_corpora(texts: Texts, columns: GivenColumns | None, reading: Reading) -> list[Corpus]:
    """Return a corpus for each key of a mapping. A key is a language, or else a file's name."""
    if columns:
        return as_corpora(texts, columns, reading)
    corpora = []
    for key, text in texts.items() if isinstance(texts, Mapping) else [(UNNAMED, texts)]:
        language = UNNAMED if "." in str(key) else str(key)
        # A table gives the column of its language, as in training.
        named = {language: text} if isinstance(text, os.PathLike | Sequence) else text
        corpora.append(_as_one(str(key), language, as_corpora(named, None, reading)))
    if not corpora:
        raise UsageError("There are no texts to measure. Give some, as in {'de': german}.")
    return corpora


def _as_one(name: str, language: str, parts: Sequence[Corpus]) -> Corpus:
    return Corpus(name, (language,), ((lines,) for lines in all_lines(parts)))


def _overview_table(texts: Mapping[str, TextStats]) -> Table:
    """Return the table of each text's main figures."""

    def commonest_unknown(text: TextStats) -> str:
        return " ".join(list(text.unknown_characters)[:SHOWN_UNKNOWN])[:_UNKNOWN_WIDTH]

    return by_row(
        "Text",
        by_short_name(texts),
        {
            "Vocabulary": lambda text: _VOCABULARIES[text.side],
            "Sentences": lambda text: f"{text.total_sentences:,}",
            "Tokens per sentence": lambda text: f"{text.avg_tokens_per_sentence:.2f}",
            "Tokens per word": tokens_per_word,
            "Unknown": lambda text: f"{text.unknown_rate:.2%}",
            "Round trip": lambda text: f"{text.round_trip_rate:.2%}",
            "Commonest unknown": commonest_unknown,
        },
        UNSPACED_NOTE if any(text.unspaced for text in texts.values()) else "",
    )


def tokens_per_word(text: TextStats) -> str:
    """Format a text's tokens per word. For a script without spaces, the cell stays empty."""
    return "" if text.unspaced else f"{text.avg_tokens_per_word:.2f}"


def _spread(texts: Mapping[str, TextStats]) -> str:
    """Return a sentence that names the shortest and the longest of many texts."""
    if len(texts) <= FEW:
        return ""
    means = {name: text.avg_tokens_per_sentence for name, text in by_short_name(texts).items()}
    least, most = min(means, key=means.__getitem__), max(means, key=means.__getitem__)
    return (
        f"Tokens per sentence run from {means[least]:.1f} ({least}) to {means[most]:.1f} ({most})."
    )


def _lengths_table(texts: Mapping[str, TextStats]) -> Table:
    """Return the table of sentence lengths."""
    limit = next(iter(texts.values())).max_length
    return by_row(
        "Length",
        by_short_name(texts),
        {
            "Median": lambda text: f"{text.length_percentiles['50']:,}",
            "95%": lambda text: f"{text.length_percentiles['95']:,}",
            "99%": lambda text: f"{text.length_percentiles['99']:,}",
            "Longest": lambda text: f"{text.length_percentiles['100']:,}",
            f"Over {limit}": lambda text: f"{text.over_max_length:.2%}",
            "All tokens": lambda text: f"{text.total_tokens:,}",
            "Characters per token": lambda text: f"{text.characters_per_token:.2f}",
        },
        "In tokens. 95% and 99% of the sentences are at most that long.",
    )


def _usage_table(stats: CorpusStats) -> Table:
    """Return the table of how much of the vocabulary each text uses, and shares."""
    texts, against = stats.texts, stats.comparisons
    note = (
        f"The shares of the vocabulary that a text uses never, and under {RARE_BELOW} times. "
        "Rényi efficiency is 1 if it uses all tokens equally often."
    )
    if against:
        note += (
            " Against the other language: the tokens that both use, those of this text alone, "
            "and the ratio of their tokens per sentence."
        )
    return by_row(
        "Tokens in use",
        by_short_name({name: name for name in texts}),
        {
            "Unused": lambda name: f"{texts[name].unused_vocabulary:.1%}",
            "Rare": lambda name: f"{texts[name].rare_vocabulary:.1%}",
            "Rényi efficiency": lambda name: f"{texts[name].renyi_efficiency:.3f}",
            "Shared": lambda name: f"{against[name].shared_tokens:,}" if name in against else "",
            "Own": lambda name: f"{against[name].own_tokens:,}" if name in against else "",
            "Length ratio": lambda name: (
                f"{against[name].length_ratio:.2f}" if name in against else ""
            ),
        },
        note,
    )
