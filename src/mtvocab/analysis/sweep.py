"""Helps to choose a vocabulary size: it measures each, joint beside separate, from one count."""

import functools
import itertools
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from mtvocab.analysis.held_out import held_out_lines, training_lines
from mtvocab.analysis.nested import NestedVocabularies
from mtvocab.analysis.scripts import JUDGED_LINES, is_unspaced
from mtvocab.analysis.text import RARE_BELOW
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import UNNAMED, Corpus, Format, Reading
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.display.sweep_tables import sweep_tables
from mtvocab.display.tables import Table, Tabular
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats import stock_folder
from mtvocab.settings import AUTO_TAGS, MAX_VOCAB_SIZE, PairOptions, Settings, tags_for
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.train import TooSmall, count_for_training, warn_if_small, what_is_lost

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZES = (1000, 2000, 4000, 8000, 16000, 32000)
EMBEDDING_DIM = 512
_SMALLEST_SIZE = 10  # so that half of it holds more than the special tokens
_MERGES_PER_CUBE_ROOT = 120  # fitted to the BLEU curves of Gowda and May (2020)
_WORDS_PER_SENTENCE = 20  # assumed for a table of counts, which has no lines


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
    _vocabularies: dict[tuple[int, bool], list[NestedVocabularies]] = field(
        repr=False, compare=False
    )
    unspaced: tuple[str, ...] = ()  # the languages whose script has no spaces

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
        from mtvocab.display import plots

        lengths: dict[str, dict[int, dict[str, float]]] = {}
        rare: dict[str, dict[int, float]] = {}
        for row in self.rows:
            kind = "separate" if row.separate else "joint"
            lengths.setdefault(kind, {})[row.size] = row.tokens_per_sentence
            rare.setdefault(kind, {})[row.size] = row.rare_share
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
        return sweep_tables(self.as_dict(), RARE_BELOW)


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
    lines = held_out_lines(held_out, languages) if held_out else training_lines(languages)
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
    thinned = any(part.learned.thinned for parts in vocabularies.values() for part in parts)
    unspaced = (name for name in lines if is_unspaced(lines[name][:JUDGED_LINES].to_pylist()))
    return SweepResult(rows, bool(held_out), thinned, vocabularies, tuple(unspaced))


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
    vocab_size = sum(min(share, part.largest) for part in parts)
    frequent = np.concatenate([part.frequent(share) for part in parts])
    return Row(
        size=size,
        separate=len(parts) > 1,
        vocab_size=vocab_size,
        tokens_per_word={name: each.per_word for name, each in lengths.items()},
        tokens_per_sentence={name: each.per_sentence for name, each in lengths.items()},
        length_95={name: each.percentile_95 for name, each in lengths.items()},
        rare_share=float(1 - frequent.mean()),
        embedding_parameters=vocab_size * embedding_dim,
        frequent_tokens=int(frequent.sum()),
        unmerged=sum(part.smallest for part in parts),
        merges_wanted=wanted,
    )
