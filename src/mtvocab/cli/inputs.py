"""The options that name training text, shared by `train` and `sweep`."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from mtvocab._support.files import STDIN, format_of, require_file
from mtvocab.cli.command import Files
from mtvocab.corpus.corpora import Corpus, pair_file, text_file
from mtvocab.corpus.count_table import read_counts
from mtvocab.corpus.records import RECORD_FORMATS, named_dataset, record_file
from mtvocab.errors import UsageError, warn
from mtvocab.settings import Options
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts, count_words


class Input(Options):
    src: Files = Field((), description="source text, a sentence a line; .gz, .bz2, .xz or - too")
    tgt: Files = Field((), description="target text")
    pairs: Files = Field((), description="files of source<TAB>target lines")
    dataset: Files = Field(
        (), description="JSON Lines, CSV or Parquet files, a dataset folder, or a Hub name"
    )
    src_column: str = Field("src", description="the dataset's source column, or language")
    tgt_column: str = Field("tgt", description="the dataset's target column, or language")
    dataset_config: str | None = Field(None, description="the Hub dataset's config, such as de-en")
    dataset_split: str = Field("train", description="the Hub dataset's split")
    counts: Files = Field((), description="tables from `mtvocab count`, of either side")
    src_counts: Files = Field((), description="tables of the source side")
    tgt_counts: Files = Field((), description="tables of the target side")
    val_src: Files = Field((), description="source validation text, only measured")
    val_tgt: Files = Field((), description="target validation text")
    test_src: Files = Field((), description="source test text, only measured")
    test_tgt: Files = Field((), description="target test text")

    def sources(self) -> list[Corpus]:
        if [*self.src, *self.tgt, *self.pairs, *self.dataset].count(STDIN) > 1:
            raise UsageError("stdin (-) can be read only once. For both sides, use --pairs -.")
        columns = {"src": self.src_column, "tgt": self.tgt_column}
        datasets = [
            record_file(path, columns)
            if format_of(path) in RECORD_FORMATS or path.is_file() or path == STDIN
            else named_dataset(
                path.as_posix(), columns, config=self.dataset_config, split=self.dataset_split
            )
            for path in self.dataset
        ]
        return [*by_side(self.src, self.tgt), *map(pair_file, self.pairs), *datasets]

    def held_out(self) -> list[Corpus]:
        return [*by_side(self.val_src, self.val_tgt), *by_side(self.test_src, self.test_tgt)]

    def count(self, sources: Sequence[Corpus], balance: Balance) -> dict[str, LanguageCounts]:
        """Count `sources`, and add the tables of counts."""
        by_name = {"src": self.src_counts, "tgt": self.tgt_counts, "text": self.counts}
        tables = [(side, path) for side, paths in by_name.items() for path in paths]
        if not sources and not tables:
            raise UsageError(
                "No training text. Give --src and --tgt, --pairs, --dataset or --counts."
            )
        for _, path in tables:
            require_file(path)
        apart = balance.corpora(
            [
                *(side for source in sources for side in source.languages),
                *(side for side, _ in tables),
            ],
            [*(source.name for source in sources), *(str(path) for _, path in tables)],
        )
        sides = count_words(sources, apart=apart, progress=True)
        _warn_if_uneven(sides)
        for side, path in tables:
            counts = sides.setdefault(side, LanguageCounts())
            counts.sentences = None
            for part in read_counts(path):
                counts.add(part, str(path) if str(path) in apart else None)
        return sides


def by_side(src: Sequence[Path], tgt: Sequence[Path]) -> list[Corpus]:
    for path in (*src, *tgt):
        if format_of(path) in RECORD_FORMATS:
            warn(f"{path}: is read as plain text. To read its columns, use --dataset or --pairs.")
    return [*(text_file(path, "src") for path in src), *(text_file(path, "tgt") for path in tgt)]


def _warn_if_uneven(sides: dict[str, LanguageCounts]) -> None:
    if len(sides) == 2 and sides["src"].sentences != sides["tgt"].sentences:
        warn(
            f"The source has {sides['src'].sentences:,} lines and the target has "
            f"{sides['tgt'].sentences:,}. A vocabulary needs no alignment, but a model will."
        )
