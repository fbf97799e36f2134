"""Measures several texts side by side, and how two languages share a vocabulary."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mtvocab._support.files import format_of
from mtvocab.analysis.alignment import grouped_by
from mtvocab.analysis.measurement import Measurement
from mtvocab.analysis.pairs import MAX_RATIO, PairStats
from mtvocab.analysis.text import MAX_LENGTH, RARE_BELOW, TextStats
from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import ROLES, AnyTokenizer, Role, TokenizerData, data_of
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import UNNAMED, Corpus, Format, Reading, all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.display import corpus_tables
from mtvocab.display.tables import FEW, SHOWN_UNKNOWN, Table, Tabular
from mtvocab.errors import MtvocabError, UsageError, option, quote
from mtvocab.specials import SPECIAL_TOKENS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WARNING_SHARE = 0.01  # of unknown tokens, or of sentences that are too long
_NAMED_TEXTS = 3  # beside the worst, in one warning about many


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
    - `sides`: with separate vocabularies, the one that measured a text, "src" or "tgt".
    - `pairs`: under the name of a target, what is wrong with its aligned pairs.
    """

    texts: dict[str, TextStats]
    comparisons: dict[str, Comparison]
    sides: dict[str, Role]
    pairs: dict[str, list[PairStats]] = field(default_factory=dict)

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
                for pair in itertools.chain.from_iterable(self.pairs.values())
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
        return corpus_tables.all_tables(self.as_dict(), RARE_BELOW)

    def brief(self) -> Table:
        """Return the first table alone: a row for each text, with its main figures."""
        return corpus_tables.overview(self.as_dict())

    def plot_lengths(self) -> "Figure":
        """Plot each text's sentence lengths: as a histogram, or for many texts as percentiles."""
        from mtvocab.display import plots

        percentiles = {name: text.length_percentiles for name, text in self.texts.items()}
        if len(self.texts) > FEW:
            return plots.length_ranges(percentiles)
        # One freak sentence must not squeeze all the others into a corner.
        end = max(min(length["100"], 2 * length["99"]) for length in percentiles.values())
        return plots.lengths({name: t.length_counts for name, t in self.texts.items()}, end)

    def plot_frequencies(self) -> "Figure":
        """Plot each token's frequency against its rank."""
        from mtvocab.display import plots

        return plots.frequencies({name: t.token_counts for name, t in self.texts.items()})

    def plot_overlap(self) -> "Figure":
        """Plot how many tokens both languages use, and how many each uses alone."""
        from mtvocab.display import plots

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


def analyze_corpus(
    tokenizer: AnyTokenizer,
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

    - `tokenizer`: one of our two classes. For anybody else's, use `compare`.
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
    return measure_corpus(data_of(tokenizer), corpora, max_length=max_length, max_ratio=max_ratio)


def named_corpora(texts: Texts, columns: GivenColumns | None, reading: Reading) -> list[Corpus]:
    """Return a corpus for each key of a mapping. A key is a language, or else a file's name."""
    if columns:
        return as_corpora(texts, columns, reading)
    corpora = []
    for key, text in texts.items() if isinstance(texts, Mapping) else [(UNNAMED, texts)]:
        language = UNNAMED if "." in str(key) else str(key)
        # A table gives the column of its language, as in training.
        named = {language: text} if isinstance(text, os.PathLike | Sequence) else text
        parts = as_corpora(named, None, reading)
        blocks = ((lines,) for lines in all_lines(parts))
        corpora.append(Corpus(str(key), (language,), blocks))
    if not corpora:
        raise UsageError("There are no texts to measure. Give some, as in {'de': german}.")
    return corpora


def measure_corpus(
    data: TokenizerData,
    corpora: Sequence[Corpus],
    *,
    role: Role | None = None,
    max_length: int = MAX_LENGTH,
    max_ratio: float = MAX_RATIO,
    progress: bool = False,
) -> CorpusStats:
    """Measure each language that has a name, and each other file or column on its own.

    Of two vocabularies, a text without a role gets that of `role`, or else the one that fits best.
    """
    measurement = Measurement(data, corpora, role, max_ratio)
    measurement.read(progress=progress)
    columns = measurement.texts
    texts = {name: measurement.meter(name).result(name, max_length) for name in columns}
    roles = {name: measurement.roles[name] for name in columns}
    languages: Mapping[str, str] = {name: column.language for name, column in columns.items()}
    if data.separate_target and len({column.likely_language for column in columns.values()}) <= 2:
        languages = roles
    pairs = _language_pairs(languages)
    comparisons = _comparisons(data, texts, roles, pairs) if pairs else {}
    return CorpusStats(
        texts, comparisons, roles if data.separate_target else {}, measurement.pairs()
    )


def _comparisons(
    data: TokenizerData,
    texts: Mapping[str, TextStats],
    roles: Mapping[str, Role],
    pairs: Sequence[tuple[str, str]],
) -> dict[str, Comparison]:
    """Compare the tokens that the two texts of each pair use, from the side of each."""
    tokens = {role: tokens_of(data.of(role).backend) for role in ROLES if role in roles.values()}

    def used(name: str) -> set[str]:
        ids = np.flatnonzero(texts[name].token_counts).tolist()
        return set(map(tokens[roles[name]].__getitem__, ids)) - set(SPECIAL_TOKENS)

    comparisons = {}
    for pair in pairs:
        in_use = {name: used(name) for name in pair}
        shared = len(set.intersection(*in_use.values()))
        for this, other in (pair, pair[::-1]):
            ratio = texts[this].avg_tokens_per_sentence / texts[other].avg_tokens_per_sentence
            comparisons[this] = Comparison(other, shared, len(in_use[this]) - shared, ratio)
    return comparisons


def _language_pairs(languages: Mapping[str, str]) -> list[tuple[str, str]]:
    """Pair the nth text of one language with the nth of the other, if there are two languages.

    A text's language is the one it was given, or else the ending of its name, or else that name.
    """
    guesses: list[Callable[[str], str]] = [languages.__getitem__, lambda n: format_of(Path(n)), str]
    for language_of in guesses:
        if len(groups := grouped_by(language_of, languages)) == 2:
            return list(zip(*groups, strict=False))
    return []
