"""Helps to choose a vocabulary size: it measures each, joint beside separate, from one training.

A smaller vocabulary is a prefix of the merges, and its segmentation is that of the largest with the
later merges undone. So no size is trained, or even encoded with, on its own. `sweep_counts` does
the work, and the tables of its result come last.
"""

import functools
import itertools
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mtvocab._support.arrays import Counts
from mtvocab.analysis.meter import (
    JUDGED_LINES,
    RARE_BELOW,
    encode_together,
    is_unspaced,
    percentile,
)
from mtvocab.analysis.tables import UNSPACED_NOTE, Table, Tabular
from mtvocab.analysis.vocabulary import frequent_tokens
from mtvocab.core.backend import merges_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary, undo_merges, without
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import UNNAMED, Corpus, Format, Reading
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError, UsageError, quote, suggest, warn, worded
from mtvocab.formats import stock_folder
from mtvocab.opening import of_ours
from mtvocab.settings import AUTO_TAGS, MAX_VOCAB_SIZE, PairOptions, Settings, tags_for
from mtvocab.training import merging
from mtvocab.training.counting import Balance, LanguageCounts
from mtvocab.training.train import TooSmall, count_for_training, train, warn_if_small, what_is_lost

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZES = (1000, 2000, 4000, 8000, 16000, 32000)
EMBEDDING_DIM = 512
_SMALLEST_SIZE = 10  # so that half of it holds more than the special tokens
_MERGES_PER_CUBE_ROOT = 120  # fitted to the BLEU curves of Gowda and May (2020)
_WORDS_PER_SENTENCE = 20  # assumed for a table of counts, which has no lines
_MAX_HELD_OUT = 100_000  # lines of each language
_SIDE_BY_SIDE = 2  # languages whose figures fit into one cell
_LEFT_OUT = "-"  # in a cell


@dataclass(frozen=True)
class Row:
    """Holds the figures of one size, by language. Separate vocabularies have half of it each."""

    size: int
    separate: bool
    vocab_size: int  # less than `size` once the text has no more pairs to merge
    tokens_per_word: dict[str, float]
    tokens_per_sentence: dict[str, float]
    length_95: dict[str, int]
    rare_share: float  # of the vocabulary, in the training text
    embedding_parameters: int
    frequent_tokens: int  # how many tokens are not rare
    unmerged: int  # the reserved tokens and the alphabet
    merges_wanted: int  # by the rule behind the recommendation


@dataclass(frozen=True, repr=False)
class SweepResult(Tabular):
    """Holds the sizes that were measured. It prints, and displays in a notebook, as tables."""

    rows: list[Row]
    held_out: bool  # False if lengths were measured on training lines
    thinned: bool
    _vocabularies: dict[tuple[int, bool], list["NestedVocabularies"]] = field(
        repr=False, compare=False
    )
    unspaced: tuple[str, ...]  # the languages whose script has no spaces

    def recommended(self, *, separate: bool = False) -> int | None:
        """Return the measured size whose number of merges is nearest to what the text calls for.

        That is 120 times the cube root of the sentences, for each side; see `merges_wanted`. The
        alphabet comes on top. It is the size of a joint vocabulary or, with `separate`, the total
        of two. The result is `None` only if that kind was not measured.
        """

        def distance(row: Row) -> float:
            return abs(math.log(max(row.vocab_size - row.unmerged, 1) / row.merges_wanted))

        rows = [row for row in self.rows if row.separate == separate]
        return min(rows, key=distance).size if rows else None

    def save(
        self,
        path: str | os.PathLike[str],
        size: int | None = None,
        *,
        separate: bool = False,
        source_eos: bool = True,
        model_max_length: int | None = None,
    ) -> None:
        """Save one of the measured sizes to the folder `path`, without training again.

        `size` is by default the recommended one. With `separate`, it is shared between a source
        and a target vocabulary. The last two arguments are those of `TranslationTokenizer`.
        """
        options = PairOptions.parse(
            {"source_eos": source_eos, "model_max_length": model_max_length}
        )
        if not (sizes := [row.size for row in self.rows if row.separate == separate]):
            raise MtvocabError(
                "Nothing was saved: separate vocabularies were not measured. They need exactly two "
                "languages, and room for each alphabet."
            )
        size = size or self.recommended(separate=separate)
        if size is None or size not in sizes:
            raise MtvocabError(f"Nothing was saved: {size} was not measured. Choose from {sizes}.")
        parts = self._vocabularies[size, separate]
        vocabularies = [part.vocabulary(size // len(parts)) for part in parts]
        stock_folder.save(TokenizerData.trained(vocabularies, options), Path(path))
        for vocabulary in vocabularies:
            warn_if_small(vocabulary)
        if lost := what_is_lost(vocabularies):
            warn(lost)

    def plot(self) -> "Figure":
        """Plot sentence length and the share of rare tokens against size."""
        from mtvocab.analysis import plots

        lengths: dict[str, dict[int, dict[str, float]]] = {}
        rare: dict[str, dict[int, float]] = {}
        for row in self.rows:
            lengths.setdefault(_kind(row), {})[row.size] = row.tokens_per_sentence
            rare.setdefault(_kind(row), {})[row.size] = row.rare_share
        return plots.sweep_curves(lengths, rare, RARE_BELOW, self.recommended())

    def as_dict(self) -> dict[str, Any]:
        """Return the rows and the recommendations, as `mtvocab sweep --json` prints them."""
        return {
            "rows": [asdict(row) for row in self.rows],
            "recommended": self.recommended(),
            "recommended_separate": self.recommended(separate=True),
            "held_out": self.held_out,
            "thinned": self.thinned,
            "unspaced": list(self.unspaced),
        }

    def _tables(self) -> list[Table]:
        languages = list(self.rows[0].tokens_per_sentence)
        by_size = _sizes_table(self, languages)
        few = len(languages) <= _SIDE_BY_SIDE
        return [by_size] if few else [_languages_table(self, languages), by_size]


def sweep(
    src: Texts,
    tgt: Texts | Sequence[int] | None = None,
    sizes: Sequence[int] = SIZES,
    *,
    val: Texts | None = None,
    val_src: Texts | None = None,
    val_tgt: Texts | None = None,
    columns: GivenColumns | None = None,
    format: Format | None = None,
    header: bool | None = None,
    skip_bad_lines: bool = False,
    embedding_dim: int = EMBEDDING_DIM,
    weights: Mapping[str, float] | None = None,
    temperature: float = 1.0,
    verbose: bool = True,
    **settings: Any,
) -> SweepResult:
    """Measure several vocabulary sizes from one training, to help choose one.

    The result has a `Row` for each size, prints as a table, and can save any of the sizes. Two
    languages also get rows for separate vocabularies, with the first as the source.

    - `src`, `tgt`: the training text of each side, as sentences, a `Path` or a list of them. Or
      call `sweep(texts, sizes)` with what `train` takes, such as `{"de": ..., "fr": ...}`.
    - `sizes`: total numbers of tokens. The default doubles from 1,000 to 32,000.
    - `val`, or `val_src` and `val_tgt`: the held-out text on which lengths are measured, given as
      the training text is. Without it, the first training lines serve, with a warning.
    - `columns`, `format`, `header`, `skip_bad_lines`: how to read the text, as for `train`.
    - `embedding_dim`: the model's width, for the count of parameters. The default is 512.
    - `weights`, `temperature`: balance the languages, as for `train`. By default nothing does.
    - `verbose`: show progress bars, as it does by default.
    - `settings`: those of `JointBPETokenizer`, such as `lowercase=True`.

    >>> result = sweep({"en": ["low lower", "low lowest"]}, [12, 15], val={"en": ["low"]})
    >>> [(row.size, row.tokens_per_word["en"]) for row in result.rows]
    [(12, 4.0), (15, 1.0)]
    """
    texts: Any = src
    if _are_sizes(tgt):
        if sizes is not SIZES:
            raise UsageError(f"The sizes are given twice: {quote(tgt)} and {quote(sizes)}.")
        sizes = tgt
    elif tgt is not None:
        if isinstance(src, Mapping):
            raise UsageError(f"A mapping of languages is followed by sizes, not by {quote(tgt)}.")
        texts = {"src": src, "tgt": tgt}
    parsed, sizes = Settings.for_training(settings), check_sizes(sizes)
    balance = Balance.parse({"weights": weights or {}, "temperature": temperature})
    by_role = {
        role: text for role, text in (("src", val_src), ("tgt", val_tgt)) if text is not None
    }
    reading = Reading(format, header, skip_bad_lines)
    held_out = as_corpora(by_role, None, Reading("text" if format == "text" else None))
    held_out += [] if val is None else as_corpora(val, columns, reading.for_held_out())
    languages = count_for_training(as_corpora(texts, columns, reading), balance, progress=verbose)
    return sweep_counts(languages, held_out, sizes, parsed, balance, embedding_dim, verbose)


def _are_sizes(value: Any) -> TypeGuard[Sequence[int]]:
    """Say whether the second argument of `sweep` is a list of sizes, and not target text."""
    is_list = isinstance(value, Sequence | np.ndarray)
    return is_list and isinstance(next(iter(value), None), Real)


def check_sizes(sizes: Sequence[Any]) -> list[int]:
    """Return the distinct sizes in order, as integers, or raise if one cannot be a size."""
    usable = [str(s).isdecimal() and _SMALLEST_SIZE <= int(s) <= MAX_VOCAB_SIZE for s in sizes]
    if not usable or not all(usable):
        raise UsageError(
            f"sizes cannot be {quote(sizes)}. Give whole numbers from {_SMALLEST_SIZE} to "
            f"{MAX_VOCAB_SIZE}, such as 4000,8000,16000."
        )
    return sorted(set(map(int, sizes)))


def sweep_counts(
    languages: Mapping[str, LanguageCounts],
    held_out: Sequence[Corpus],
    sizes: Sequence[int],
    settings: Settings,
    balance: Balance,
    embedding_dim: int,
    progress: bool,
) -> SweepResult:
    """Measure each size on words that are already counted."""
    lines = _lines_to_measure(held_out, languages)
    if settings.language_tags == AUTO_TAGS:  # a separate source needs the tags of both languages
        settings = Settings.part_of(settings, language_tags=tags_for(languages))
    # For each kind, by whether it is separate: the languages that each vocabulary learns from.
    kinds = {False: [list(languages)]}
    if can_be_separate(languages) and lines.keys() <= languages.keys():
        kinds[True] = [[name] for name in sorted(languages, key=lambda name: name == "tgt")]

    @functools.cache
    def trained(separate: bool, largest: int) -> list[NestedVocabularies]:
        return [
            NestedVocabularies(
                {name: languages[name] for name in names},
                {name: lines[name] for name in lines if name in names or not separate},
                settings.resolved(vocab_size=largest),
                balance,
                progress,
            )
            for names in kinds[separate]
        ]

    def has_bytes(size: int) -> bool | None:
        return settings.resolved(vocab_size=size).byte_fallback

    rows, vocabularies, errors = [], {}, []
    for size, (separate, sides) in itertools.product(sizes, kinds.items()):
        # One training serves all sizes, unless the default gives only the larger ones bytes.
        share, shares = size // len(sides), (each // len(sides) for each in sizes)
        try:
            parts = trained(separate, max(s for s in shares if has_bytes(s) == has_bytes(share)))
            for part in parts:
                part.require_room(share)
        except TooSmall as error:
            errors.append(error)
            warn(f"{size:,} {'separate' if separate else 'joint'} is left out: {error}")
            continue
        wanted = sum(merges_wanted([languages[name] for name in names]) for names in sides)
        rows.append(_row(size, parts, list(lines), embedding_dim, wanted))
        vocabularies[size, separate] = parts
    if all(row.separate for row in rows):
        raise errors[-1]
    thinned = any(part.whole.thinned for parts in vocabularies.values() for part in parts)
    unspaced = (name for name in lines if is_unspaced(lines[name][:JUDGED_LINES].to_pylist()))
    return SweepResult(rows, bool(held_out), thinned, vocabularies, tuple(unspaced))


def _lines_to_measure(
    held_out: Sequence[Corpus], trained: Mapping[str, LanguageCounts]
) -> dict[str, pa.Array]:
    """Return the first held-out lines of each language, or else its first training lines."""
    lines = {} if held_out else {name: c.samples for name, c in trained.items() if c.samples}
    for corpus in held_out:
        kept = [lines.setdefault(language, []) for language in corpus.languages]
        for block in corpus.blocks:
            for text, more in zip(kept, block, strict=True):
                text += more[: _MAX_HELD_OUT - len(text)].to_pylist()
    if UNNAMED not in trained:
        for language in sorted(lines.keys() - trained.keys()):
            warn(
                f"There is held-out text for {language!r}, but no training text. "
                + suggest(language, trained)
            )
    options = worded(command="--val-lang, or --val-src and --val-tgt", python="val=")
    blank = [language for language, text in lines.items() if not any(map(str.strip, text))]
    if blank or not lines:
        where = f" in {', '.join(blank)}" if blank else ""
        raise MtvocabError(f"There are no sentences to measure{where}. Give some ({options}).")
    if not held_out:
        warn(f"No held-out text was given ({options}), so lengths come from training lines.")
    return {language: pa.array(text, pa.string()) for language, text in lines.items()}


def merges_wanted(languages: Sequence[LanguageCounts]) -> int:
    """Return how many merges suit a vocabulary of these languages.

    Each language calls for 120 times the cube root of its sentences. Beyond two, languages share
    more and more tokens, so the sum grows only with the square root of their number.

    >>> [merges_wanted([LanguageCounts(sentences=8000)] * n) for n in (1, 2, 8)]
    [2400, 4800, 9600]
    """
    sentences = (
        each.sentences or (each.sizes()["words"] or 0) / _WORDS_PER_SENTENCE for each in languages
    )
    total = _MERGES_PER_CUBE_ROOT * sum(map(math.cbrt, sentences))
    return max(round(total * math.sqrt(min(2 / len(languages), 1))), 1)


def can_be_separate(languages: Collection[str]) -> bool:
    """Say whether these languages can be a source and a target."""
    return len(languages) == 2 and UNNAMED not in languages


class NestedVocabularies:
    """Trains the largest vocabulary for some languages, and measures each of its prefixes."""

    def __init__(
        self,
        languages: Mapping[str, LanguageCounts],
        held_out: Mapping[str, pa.Array],
        settings: Settings,
        balance: Balance,
        progress: bool,
    ) -> None:
        self.whole, self._characters = train(languages, settings, balance, progress=progress)
        self._settings = settings  # whose defaults the sweep has decided
        encoder, merges = of_ours(TokenizerData(self.whole)).source, merges_of(self.whole.backend)
        ids = encoder.ids
        self.smallest, self.largest = len(ids) - len(merges), len(ids)
        self._parts = [(ids[left], ids[right]) for left, right in merges]
        self._reserved = [ids[token] for token in settings.reserved_tokens]
        self._counts = np.sum(list(self.whole.token_counts.values()), axis=0)
        blocks = encode_together(encoder, list(held_out.values())) if held_out else ()
        self.held_out = dict(zip(held_out, blocks, strict=True))

    def require_room(self, size: int) -> None:
        """Refuse a size that cannot hold the reserved tokens and the alphabet."""
        if size < self.smallest:
            reserved = self._settings.reserved_tokens
            raise TooSmall(size, reserved, self.smallest - len(reserved))

    def frequent(self, size: int) -> NDArray[np.bool_]:
        """Return `frequent_tokens` for the vocabulary of `size` tokens."""
        undone = [(id_, *parts) for id_, parts in enumerate(self._parts, self.smallest)]
        counts = undo_merges({"all": self._counts}, undone[size - self.smallest :])["all"]
        parts = [part for pair in self._parts[: size - self.smallest] for part in pair]
        return frequent_tokens(counts[:size], self._reserved, parts)

    def lengths(self, size: int) -> dict[str, Counts]:
        """Return how many tokens each held-out line has at `size` tokens, by language."""
        # For each token of the largest vocabulary, the number of tokens that it falls into.
        pieces = [1] * min(size, self.largest)
        for left, right in self._parts[size - self.smallest :]:
            pieces.append(pieces[left] + pieces[right])
        by_id, result = np.array(pieces), {}
        for language, text in self.held_out.items():
            running = np.append(0, np.cumsum(by_id[text.ids.flatten().to_numpy()]))
            result[language] = np.diff(running[np.cumsum(text.tokens)], prepend=0)
        return result

    def vocabulary(self, size: int) -> Vocabulary:
        """Return the vocabulary of `size` tokens, with the settings that would train it."""
        whole, largest = self.whole, self._settings.vocab_size
        # `train` thins sooner for a smaller size; `exact` is then what gives these merges.
        exact = not whole.thinned and self._characters > merging.budget(size)
        settings = self._settings.resolved(vocab_size=size, exact=self._settings.exact or exact)
        note = None
        if whole.thinned and size != largest:
            note = (
                f"Cut from a thinned sweep at {largest:,} tokens; "
                "training at this size may give other merges."
            )
        smaller = without(whole, range(size, self.largest))
        return replace(smaller, settings=settings, note=note, original_ids=None)


def _row(
    size: int,
    parts: Sequence[NestedVocabularies],
    languages: Sequence[str],
    embedding_dim: int,
    wanted: int,
) -> Row:
    """Measure one size, which is shared equally among `parts`: one vocabulary, or two."""
    share = size // len(parts)
    found = {language: each for part in parts for language, each in part.lengths(share).items()}
    lengths = {language: found[language] for language in languages}
    words = {language: text.words for part in parts for language, text in part.held_out.items()}

    def per_word(language: str) -> float:
        has_words = words[language] > 0
        return float(np.mean(lengths[language][has_words] / words[language][has_words]))

    vocab_size = sum(min(share, part.largest) for part in parts)
    frequent = np.concatenate([part.frequent(share) for part in parts])
    return Row(
        size=size,
        separate=len(parts) > 1,
        vocab_size=vocab_size,
        tokens_per_word={name: per_word(name) for name in lengths},
        tokens_per_sentence={name: float(each.mean()) for name, each in lengths.items()},
        length_95={name: percentile(np.bincount(each), 95) for name, each in lengths.items()},
        rare_share=float(1 - frequent.mean()),
        embedding_parameters=vocab_size * embedding_dim,
        frequent_tokens=int(frequent.sum()),
        unmerged=sum(part.smallest for part in parts),
        merges_wanted=wanted,
    )


def _sizes_table(result: SweepResult, languages: Sequence[str]) -> Table:
    """Return a table with a row for each size, and the recommendation below it."""
    few = len(languages) <= _SIDE_BY_SIDE

    def cell(figures: Mapping[str, float], spec: str, without: Collection[str] = ()) -> str:
        """Format a figure of each language, or the range of many."""
        shown = {name: figures[name] for name in languages if name not in without}
        if few:
            return " / ".join(format(shown[n], spec) if n in shown else _LEFT_OUT for n in figures)
        values = shown.values()
        return f"{min(values):{spec}} to {max(values):{spec}}" if values else _LEFT_OUT

    header = ["", "Size", "Tokens per word", "Tokens per sentence", "95% within"]
    header += ["Rare tokens", "Embeddings"]
    cells = [
        [
            _kind(row),
            _size(row),
            cell(row.tokens_per_word, ".2f", without=result.unspaced),
            cell(row.tokens_per_sentence, ".1f"),
            cell(row.length_95, "d"),
            f"{row.rare_share:.1%}",
            f"{row.embedding_parameters / 1e6:.1f}M",
        ]
        for row in result.rows
    ]
    kinds = "Joint is one vocabulary for both languages; separate is two of half the size."
    whose = f"are {' / '.join(languages)}" if few else f"range over {len(languages)} languages"
    text = "held-out text" if result.held_out else "training lines, which flatter large sizes"
    notes = [
        kinds if any(row.separate for row in result.rows) else "",
        f"Lengths {whose}, on {text}.",
        UNSPACED_NOTE if result.unspaced else "",
        f"Rare tokens occur under {RARE_BELOW} times in training. "
        "Embeddings: parameters of one matrix.",
        *(
            f"Recommended: {row.size:,} {_kind(row)}, the nearest to the "
            f"{row.merges_wanted + row.unmerged:,} tokens that this much text calls for."
            for row in result.rows
            if row.size == result.recommended(separate=row.separate)
        ),
        "That is a rule of thumb (fitted to Gowda and May, 2020), not a BLEU prediction.",
    ]
    return Table(header, cells, "\n".join(notes))


def _languages_table(result: SweepResult, languages: Sequence[str]) -> Table:
    """Return a table with a row for each language, and a column for each size."""

    def cell(row: Row, name: str) -> str:
        per_word = _LEFT_OUT if name in result.unspaced else f"{row.tokens_per_word[name]:.2f}"
        return f"{per_word} / {row.tokens_per_sentence[name]:5.1f}"

    cells = [[name, *(cell(row, name) for row in result.rows)] for name in languages]
    note = "Tokens per word / tokens per sentence, at each size."
    return Table(["Language", *(f"{row.size:,}" for row in result.rows)], cells, note)


def _kind(row: Row) -> str:
    return "separate" if row.separate else "joint"


def _size(row: Row) -> str:
    """Format a size, with the actual one in brackets if the text ran out of pairs."""
    ran_out = row.vocab_size < row.size - 1  # two halves of an odd size are one short
    return f"{row.size:,} ({row.vocab_size:,})" if ran_out else f"{row.size:,}"
