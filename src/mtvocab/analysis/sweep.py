"""Choosing a vocabulary size: each size measured, joint beside separate, from one count."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mtvocab.analysis.nested import NestedVocabularies
from mtvocab.analysis.text import RARE, percentile
from mtvocab.analysis.vocabulary import FREQUENT_SHARE
from mtvocab.core import folder
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.corpus.corpora import Corpus, all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.display.tables import Table, Tabular
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.settings import MAX_VOCAB_SIZE, Settings
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.train import TooSmall, count_for_training

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZES = (1000, 2000, 4000, 8000, 16000, 32000)
EMBEDDING_DIM = 512
MAX_HELD_OUT = 100_000  # lines a side


@dataclass(frozen=True)
class Row:
    """One size. For separate vocabularies it is the total: each side has half."""

    size: int
    separate: bool
    vocab_size: int  # less than `size` once the text has no more pairs to merge
    tokens_per_word: dict[str, float]
    tokens_per_sentence: dict[str, float]
    length_95: dict[str, int]
    rare_share: float  # of the vocabulary, in the training text
    embedding_parameters: int


@dataclass(frozen=True)
class SweepResult(Tabular):
    rows: list[Row]
    held_out: bool  # False if lengths were measured on training lines
    thinned: bool
    _nested: dict[bool, list[NestedVocabularies]] = field(repr=False, compare=False)

    def recommended(self, *, separate: bool = False) -> int | None:
        """The largest size at which 95% of the tokens occur 100 times; `None` if there is none."""
        fit = [
            r for r in self.rows if r.separate == separate and 1 - r.rare_share >= FREQUENT_SHARE
        ]
        return max(fit, key=lambda row: row.vocab_size).size if fit else None

    def save(
        self, path: str | os.PathLike[str], size: int | None = None, *, separate: bool = False
    ) -> None:
        """Save one size, by default the recommended one, without training again."""
        sizes = [row.size for row in self.rows if row.separate == separate]
        size = size or self.recommended(separate=separate)
        if size is None or size not in sizes:
            why = "no size is recommended" if size is None else f"{size} was not measured"
            raise MtvocabError(f"Nothing was saved: {why}. Name the size to save, from {sizes}.")
        nested = self._nested[separate]
        vocabularies = [family.vocabulary(size // len(nested)) for family in nested]
        data = (
            TokenizerData(vocabularies[0], vocabularies[1], "bare")
            if separate
            else TokenizerData(vocabularies[0])
        )
        folder.save(data, Path(path))

    def plot(self) -> "Figure":
        """Sentence length and the share of rare tokens, against size."""
        from mtvocab.display import plots

        lengths: dict[str, dict[int, dict[str, float]]] = {}
        rare: dict[str, dict[int, float]] = {}
        for row in self.rows:
            kind = "separate" if row.separate else "joint"
            lengths.setdefault(kind, {})[row.size] = row.tokens_per_sentence
            rare.setdefault(kind, {})[row.size] = row.rare_share
        return plots.sweep_curves(lengths, rare, RARE, 1 - FREQUENT_SHARE)

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": [asdict(row) for row in self.rows],
            "recommended": self.recommended(),
            "recommended_separate": self.recommended(separate=True),
            "held_out": self.held_out,
            "thinned": self.thinned,
        }

    def _tables(self) -> list[Table]:
        def each(values: Mapping[str, float], spec: str) -> str:
            return " / ".join(format(value, spec) for value in values.values())

        header = [
            *["", "Size", "Tokens a word", "Tokens a sentence"],
            *["95% within", "Rare tokens", "Embeddings"],
        ]
        rows = [
            [
                "separate" if row.separate else "joint",
                f"{row.size:,}"
                + (f" ({row.vocab_size:,})" if row.vocab_size < row.size - 1 else ""),
                each(row.tokens_per_word, ".2f"),
                each(row.tokens_per_sentence, ".1f"),
                each(row.length_95, "d"),
                f"{row.rare_share:.1%}",
                f"{row.embedding_parameters / 1e6:.1f}M",
            ]
            for row in self.rows
        ]
        text = "held-out text" if self.held_out else "training lines, which flatter large sizes"
        sides = " / ".join(self.rows[0].tokens_per_word)
        return [Table(header, rows, f"Lengths are {sides}, on {text}.\n{self._advice()}")]

    def _advice(self) -> str:
        rule = f"{FREQUENT_SHARE:.0%} of the tokens occur at least {RARE} times"
        picks = {"joint": self.recommended(), "separate": self.recommended(separate=True)}
        found = ", ".join(f"{size:,} {kind}" for kind, size in picks.items() if size)
        best = min(self.rows, key=lambda row: row.rare_share)
        verdict = (
            f"Recommended: {found}, the largest at which {rule}."
            if found
            else f"No size qualifies: at none do {rule}. The closest is {best.size:,} "
            f"{'separate' if best.separate else 'joint'}, with {1 - best.rare_share:.1%}."
        )
        return f"{verdict}\nThat is a rule of thumb (Gowda and May, 2020), not a BLEU prediction."


def sweep(
    src: Texts,
    tgt: Texts,
    sizes: Sequence[int] = SIZES,
    *,
    val_src: Texts | None = None,
    val_tgt: Texts | None = None,
    embedding_dim: int = EMBEDDING_DIM,
    weights: Mapping[str, float] | None = None,
    temperature: float = 1.0,
    verbose: bool = True,
    **settings: Any,
) -> SweepResult:
    """Measure each size, joint beside separate. `settings` are those of `JointBPETokenizer`."""
    parsed, sizes = Settings.parse(settings), check_sizes(sizes)
    balance = Balance.parse({"weights": weights or {}, "temperature": temperature})
    val = {side: text for side, text in (("src", val_src), ("tgt", val_tgt)) if text is not None}
    sides = count_for_training(as_corpora({"src": src, "tgt": tgt}), balance, progress=verbose)
    return sweep_counts(sides, as_corpora(val), sizes, parsed, balance, embedding_dim, verbose)


def check_sizes(sizes: Sequence[Any]) -> list[int]:
    if not len(sizes) or not all(
        str(s).isdecimal() and 9 < int(s) <= MAX_VOCAB_SIZE for s in sizes
    ):
        raise UsageError(
            f"sizes cannot be {quote(sizes)}. Give whole numbers from 10 to {MAX_VOCAB_SIZE}, "
            "such as 4000,8000,16000."
        )
    return sorted(set(map(int, sizes)))


def sweep_counts(
    sides: Mapping[str, LanguageCounts],
    held_out: Sequence[Corpus],
    sizes: Sequence[int],
    settings: Settings,
    balance: Balance,
    embedding_dim: int,
    progress: bool,
) -> SweepResult:
    lines = _lines_to_measure(sides, held_out)

    def family(names: Sequence[str], text: Mapping[str, pa.Array], size: int) -> NestedVocabularies:
        own = {name: sides[name] for name in names}
        return NestedVocabularies(own, text, settings.resolved(vocab_size=size), balance, progress)

    nested = {False: [family(list(sides), lines, max(sizes))]}
    if sides.keys() == {"src", "tgt"}:
        try:
            nested[True] = [
                family([side], {side: lines[side]} if side in lines else {}, max(sizes) // 2)
                for side in ("src", "tgt")
            ]
        except TooSmall as error:
            warn(f"Separate vocabularies are left out: {error}")

    rows = []
    for size in sizes:
        for separate, parts in nested.items():
            if size // len(parts) >= (needed := max(part.smallest for part in parts)):
                rows.append(_row(size, parts, embedding_dim))
            else:
                kind = "separate" if separate else "joint"
                warn(f"{size:,} {kind} is left out: an alphabet alone needs {needed:,} tokens.")
    thinned = any(part.learned.thinned for parts in nested.values() for part in parts)
    return SweepResult(rows, bool(held_out), thinned, nested)


def _lines_to_measure(
    sides: Mapping[str, LanguageCounts], held_out: Sequence[Corpus]
) -> dict[str, pa.Array]:
    lines = {} if held_out else {name: side.samples for name, side in sides.items() if side.samples}
    for source in held_out:
        kept = lines.setdefault(source.languages[0], [])
        for block in all_lines([source]):
            kept += block[: MAX_HELD_OUT - len(kept)].to_pylist()
    if not lines or not all(any(map(str.strip, text)) for text in lines.values()):
        raise MtvocabError("There are no sentences to measure. Give val_src and val_tgt.")
    if not held_out:
        warn("No held-out text was given (val_src, val_tgt), so lengths come from training lines.")
    return {side: pa.array(text, pa.string()) for side, text in lines.items()}


def _row(size: int, nested: Sequence[NestedVocabularies], embedding_dim: int) -> Row:
    share = size // len(nested)
    lengths = {side: pair for family in nested for side, pair in family.lengths(share).items()}
    vocab_size = sum(min(share, family.largest) for family in nested)
    return Row(
        size=size,
        separate=len(nested) > 1,
        vocab_size=vocab_size,
        tokens_per_word={s: float(np.mean(n[w > 0] / w[w > 0])) for s, (n, w) in lengths.items()},
        tokens_per_sentence={side: float(n.mean()) for side, (n, _) in lengths.items()},
        length_95={side: percentile(np.bincount(n), 95) for side, (n, _) in lengths.items()},
        rare_share=float(1 - np.concatenate([family.frequent(share) for family in nested]).mean()),
        embedding_parameters=vocab_size * embedding_dim,
    )
