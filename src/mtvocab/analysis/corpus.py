"""Several texts side by side: each language and split, and how two languages share a vocabulary."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mtvocab._support.files import format_of
from mtvocab._support.progress import progress_bar
from mtvocab.analysis.text import MAX_LENGTH, RARE, UNKNOWN_RATE_LIMIT, TextStats, measure
from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import ROLES, AnyTokenizer, Role, TokenizerData, data_of
from mtvocab.corpus.corpora import Corpus, all_lines, text_bytes
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.display.tables import Table, Tabular, short_names
from mtvocab.errors import MtvocabError
from mtvocab.specials import SPECIAL_TOKENS, UNK_ID

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANY_SIDE = "text"


@dataclass(frozen=True)
class Comparison:
    """One text against the same split in the other language."""

    other: str
    shared_tokens: int  # distinct tokens that both use
    own_tokens: int  # distinct tokens that only this one uses
    length_ratio: float  # tokens a sentence here, over tokens a sentence there


@dataclass(frozen=True)
class CorpusStats(Tabular):
    """Statistics by the name of each text."""

    texts: dict[str, TextStats]
    comparisons: dict[str, Comparison]
    sides: dict[str, Role]  # with separate vocabularies, which one each text was measured with

    def warnings(self) -> list[str]:
        found = []
        for name, stats in self.texts.items():
            if stats.unknown_rate > UNKNOWN_RATE_LIMIT:
                found.append(
                    f"{name}: {stats.unknown_rate:.1%} of the tokens are unknown, most often "
                    f"{', '.join(map(repr, list(stats.unknown_characters)[:5]))}. "
                    "Train on text like this, or turn on byte_fallback."
                )
            if stats.over_max_length > 0.01:
                found.append(
                    f"{name}: {stats.over_max_length:.1%} of the sentences have over "
                    f"{stats.max_length} tokens. Allow longer ones, or use a larger vocabulary."
                )
        return found

    def as_dict(self) -> dict[str, dict[str, Any]]:
        figures = {name: stats.figures() for name, stats in self.texts.items()}
        for name, side in self.sides.items():
            figures[name]["side"] = side
        for name, comparison in self.comparisons.items():
            figures[name]["comparison"] = asdict(comparison)
        return figures

    def _tables(self, rows: int | None = None) -> list[Table]:
        first = next(iter(self.texts.values()))
        figures: dict[str, Callable[[TextStats], str]] = {
            "Sentences": lambda s: f"{s.total_sentences:,}",
            "Tokens": lambda s: f"{s.total_tokens:,}",
            "Tokens a sentence": lambda s: f"{s.avg_tokens_per_sentence:.2f}",
            "Tokens a word": lambda s: f"{s.avg_tokens_per_word:.2f}",
            "Unknown tokens": lambda s: f"{s.unknown_rate:.2%}",
            "Commonest unknown": lambda s: " ".join(list(s.unknown_characters)[:5])[:30],
            "Characters a token": lambda s: f"{s.characters_per_token:.2f}",
            "Length: 50%, 95%, 99%, longest": lambda s: ", ".join(
                str(s.length_percentiles[p]) for p in ("50", "95", "99", "100")
            ),
            f"Sentences over {first.max_length} tokens": lambda s: f"{s.over_max_length:.2%}",
            "Vocabulary unused": lambda s: f"{s.unused_vocabulary:.1%}",
            f"Vocabulary used under {RARE} times": lambda s: f"{s.rare_vocabulary:.1%}",
            "Rényi efficiency": lambda s: f"{s.renyi_efficiency:.3f}",
        }
        compared: dict[str, Callable[[Comparison], str]] = {
            "Tokens in both languages": lambda c: f"{c.shared_tokens:,}",
            "Tokens in this one alone": lambda c: f"{c.own_tokens:,}",
            "Length against the other": lambda c: f"{c.length_ratio:.2f}",
        }
        pairs = [self.comparisons.get(name) for name in self.texts]
        cells = [
            ["Vocabulary", *(self.sides.get(name, "") for name in self.texts)],
            *([label, *map(cell, self.texts.values())] for label, cell in figures.items()),
            *([label, *(cell(c) if c else "" for c in pairs)] for label, cell in compared.items()),
        ]
        header = ["", *short_names(list(self.texts))]
        return [Table(header, [row for row in cells[:rows] if any(row[1:])])]

    def brief(self) -> Table:
        return self._tables(rows=7)[0]

    def plot_lengths(self) -> "Figure":
        """A histogram of sentence lengths for each text."""
        from mtvocab.display import plots

        # One freak sentence must not squeeze all the others into a corner.
        percentiles = [text.length_percentiles for text in self.texts.values()]
        end = max(min(length["100"], 2 * length["99"]) for length in percentiles)
        return plots.lengths({name: t.length_counts for name, t in self.texts.items()}, end)

    def plot_frequencies(self) -> "Figure":
        """Each token's frequency against its rank."""
        from mtvocab.display import plots

        return plots.frequencies({name: t.token_counts for name, t in self.texts.items()})

    def plot_overlap(self) -> "Figure":
        """The tokens that both languages use, and each alone."""
        from mtvocab.display import plots

        if not self.comparisons:
            raise MtvocabError("Overlap needs texts in two languages, such as val.de and val.en.")
        own = {name: c.own_tokens for name, c in self.comparisons.items()}
        pairs = [(name, c.other, c.shared_tokens) for name, c in self.comparisons.items()][::2]
        return plots.overlap({(a, b): (own[a], both, own[b]) for a, b, both in pairs})


def analyze_corpus(
    tokenizer: AnyTokenizer, texts: Mapping[str, Texts], *, max_length: int = MAX_LENGTH
) -> CorpusStats:
    """Measure named texts, such as `{"val.de": german, "val.en": english}`.

    Texts are compared across languages if there are two, or if their names have two endings.
    """
    named = texts if isinstance(texts, Mapping) else {ANY_SIDE: texts}
    sources = [
        Corpus(str(name), (ANY_SIDE,), ((lines,) for lines in all_lines(as_corpora(text))))
        for name, text in named.items()
    ]
    return measure_corpus(data_of(tokenizer), sources, max_length=max_length)


def measure_corpus(
    data: TokenizerData,
    sources: Sequence[Corpus],
    *,
    max_length: int = MAX_LENGTH,
    progress: bool = False,
) -> CorpusStats:
    """Measure one-sided sources. One on `ANY_SIDE` gets the vocabulary that fits it best."""
    texts, sides, languages = {}, {}, {}
    for source in sources:
        (language,), blocks = source.languages, all_lines([source])
        side: Role = "tgt" if language == "tgt" else "src"
        if language not in ROLES and data.separate_target:
            head = list(itertools.islice(blocks, 1))
            side, blocks = _best_side(data, head), itertools.chain(head, blocks)
        backend = data.of(side).backend
        watched = _with_progress(blocks, source, progress)
        texts[source.name] = measure(backend, watched, source.name, max_length=max_length)
        sides[source.name] = side
        languages[source.name] = side if data.separate_target else language

    def used(name: str) -> set[str]:
        tokens = tokens_of(data.of(sides[name]).backend)
        return set(itertools.compress(tokens, texts[name].token_counts)) - set(SPECIAL_TOKENS)

    comparisons = {}
    for pair in _language_pairs(languages):
        for this, other in (pair, pair[::-1]):
            here, there = used(this), used(other)
            ratio = texts[this].avg_tokens_per_sentence / texts[other].avg_tokens_per_sentence
            comparisons[this] = Comparison(other, len(here & there), len(here - there), ratio)
    return CorpusStats(texts, comparisons, sides if data.separate_target else {})


def _with_progress(blocks: Iterator[pa.Array], source: Corpus, show: bool) -> Iterator[pa.Array]:
    with progress_bar(source.name, total=source.size, show=show) as bar:
        for lines in blocks:
            yield lines
            bar.update(text_bytes(lines))


def _best_side(data: TokenizerData, head: list[pa.Array]) -> Role:
    sample = [line[:1000] for lines in head for line in lines[:500].to_pylist()]

    def cost(side: Role) -> int:
        encodings = data.of(side).backend.encode_batch_fast(sample)
        return sum(len(encoding) + 3 * encoding.ids.count(UNK_ID) for encoding in encodings)

    return min(ROLES, key=cost)


def _language_pairs(sides: Mapping[str, str]) -> list[tuple[str, str]]:
    """Pair the nth text of one language with the nth of the other, if there are two languages."""
    guesses: list[Callable[[str], str]] = [sides.__getitem__, lambda n: format_of(Path(n)), str]
    for language_of in guesses:
        groups: dict[str, list[str]] = {}
        for name in sides:
            groups.setdefault(language_of(name), []).append(name)
        if len(groups) == 2:
            return list(zip(*groups.values(), strict=False))
    return []
