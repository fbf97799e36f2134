"""Defines `mtvocab stats` and `mtvocab report`."""

import json
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from mtvocab._support.atomic import write_file
from mtvocab._support.protection import protect
from mtvocab.analysis.corpus import CorpusStats, measure
from mtvocab.analysis.meter import MAX_LENGTH
from mtvocab.analysis.pairs import MAX_RATIO
from mtvocab.analysis.report import report_page
from mtvocab.analysis.vocabulary import vocabulary_table
from mtvocab.cli.command import POSITIONAL, Command, File, Files, Folder, Writing
from mtvocab.cli.inputs import TextFiles
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import UsageError, warn
from mtvocab.opening import Opened, open_tokenizer


class Measuring(Command, TextFiles):
    """Holds the options and does the work that `stats` and `report` share."""

    dir: Folder
    files: Annotated[Files, POSITIONAL] = Field((), description="text files, or - for stdin")
    side: Role | None = Field(
        None, description="which of two separate vocabularies to use (default: the better fit)"
    )
    max_length: int = Field(MAX_LENGTH, gt=0, description="count the sentences that are longer")
    max_ratio: float = Field(
        MAX_RATIO, ge=1, description="count the pairs with a greater ratio of lengths"
    )

    def texts(self) -> list[Corpus]:
        """Return the text to measure, unread."""
        corpora = self.corpora(list(dict.fromkeys(self.files)))
        if not corpora:
            raise UsageError("Name at least one text file to measure, or - for stdin.")
        return corpora

    def measure(self, corpora: Sequence[Corpus]) -> tuple[Opened, CorpusStats]:
        """Open the tokenizer and measure the text, with a warning for each problem found."""
        tokenizer = open_tokenizer(self.dir)
        (stats,) = measure(
            [tokenizer],
            corpora,
            side=self.side,
            max_length=self.max_length,
            max_ratio=self.max_ratio,
            progress=True,
        )
        for warning in stats.warnings():
            warn(warning)
        return tokenizer, stats


class Stats(Measuring):
    """Show what a tokenizer does to text files."""

    as_json: bool = Field(
        False, alias="json", description="print an object keyed by file or language"
    )

    def run(self) -> None:
        tokenizer, stats = self.measure(self.texts())
        if self.as_json:
            print(json.dumps(stats.as_dict(), indent=2, ensure_ascii=False))
        else:
            print(vocabulary_table(tokenizer).text(), stats, sep="\n\n")


class Report(Writing, Measuring):
    """Write the statistics, plots and sample sentences as one HTML page."""

    out: File = Field(description="the page to write")

    def run(self) -> None:
        corpora = self.texts()
        self.claim(self.out, folder=False)
        tokenizer, stats = self.measure(corpora)
        if not tokenizer.data and tokenizer.path and tokenizer.path.is_dir():
            # `transformers` opens these itself. A page among them is an earlier report.
            protect(*(file for file in tokenizer.path.iterdir() if file.suffix != ".html"))
        write_file(self.out, report_page(self.dir.name, tokenizer, stats).encode(errors="replace"))
        print(f"Wrote {self.out}")
