"""Defines the commands that measure: `stats`, `report`, `compare` and `sweep`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mtvocab._support.output import write_file
from mtvocab._support.progress import announce
from mtvocab._support.protection import protect
from mtvocab.analysis.comparison import compare_corpora
from mtvocab.analysis.corpus import CorpusStats, measure
from mtvocab.analysis.meter import MAX_LENGTH
from mtvocab.analysis.pairs import MAX_RATIO
from mtvocab.analysis.report import report_page
from mtvocab.analysis.sweep import EMBEDDING_DIM, SIZES, can_be_separate, check_sizes, sweep_counts
from mtvocab.analysis.vocabulary import vocabulary_table
from mtvocab.cli.command import POSITIONAL, Command, File, Files, Folder, Writing
from mtvocab.cli.inputs import Input, TextFiles
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.corpora import Corpus
from mtvocab.errors import UsageError, warn
from mtvocab.opening import Opened, open_tokenizer
from mtvocab.settings import PairOptions, Settings
from mtvocab.training.counting import Balance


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


class Compare(Command, TextFiles):
    """Measure any tokenizers on the same text, each with its own library."""

    tokenizers: Annotated[tuple[str, ...], POSITIONAL] = Field(
        description="saved folders, checkpoints, Hub names, SentencePiece models or tokenizer.json"
    )
    text: Files = Field((), description="text files, or - for stdin")
    as_json: bool = Field(
        False, alias="json", description="print an object keyed by tokenizer, then by text"
    )

    def run(self) -> None:
        corpora = self.corpora(list(dict.fromkeys(self.text)))
        if not corpora:
            raise UsageError("There is no text to measure. Give --text FILE, or --lang de=FILE.")
        result = compare_corpora(self.tokenizers, corpora, progress=True)
        print(
            json.dumps(result.as_dict(), indent=2, ensure_ascii=False) if self.as_json else result
        )


class Sweep(Writing, Input, Settings, Balance, PairOptions):
    """Compare vocabulary sizes, joint beside separate, from one training."""

    sizes: tuple[str, ...] = Field(tuple(map(str, SIZES)), description="total sizes to compare")
    embedding_dim: int = Field(EMBEDDING_DIM, gt=0, description="for the count of parameters")
    as_json: bool = Field(False, alias="json", description="print JSON")
    out: File | None = Field(None, description="save --vocab-size, or else the recommended size")
    separate: bool = Field(False, description="save separate vocabularies, of half that size each")

    def run(self) -> None:
        chosen = self.vocab_size if "vocab_size" in self.model_fields_set else None
        for_saving = self.model_fields_set & {"vocab_size", *PairOptions.model_fields}
        if (for_saving or self.separate) and not self.out:
            raise UsageError(
                "--vocab-size, --separate, --source-eos and --model-max-length choose what to "
                "save, so they need --out."
            )
        sizes = [size.strip() for size in ",".join(self.sizes).split(",")]
        checked = check_sizes([*sizes, *filter(None, [chosen])])
        settings, corpora = Settings.for_training(dict(Settings.part_of(self))), self.corpora()
        if self.out:
            self._check_output(self.out, [*corpora, *self.count_tables().corpora])
        held_out = self.held_out()
        balance = Balance.part_of(self)
        languages = self.count(corpora, balance)
        result = sweep_counts(
            languages, held_out, checked, settings, balance, self.embedding_dim, progress=True
        )
        print(json.dumps(result.as_dict(), indent=2) if self.as_json else result)
        if self.out:
            result.save(self.out, chosen, separate=self.separate, **dict(PairOptions.part_of(self)))
            announce(f"Saved to {self.out}")

    def _check_output(self, out: Path, corpora: Sequence[Corpus]) -> None:
        """Refuse before the work what could not be saved after it."""
        is_folder = out.suffix.lower() != ".json"
        languages = {language for corpus in corpora for language in corpus.languages}
        if self.separate and not can_be_separate(languages):
            raise UsageError(
                f"--separate needs exactly two languages, but got {sorted(languages)}. "
                "Give --src and --tgt, or save the joint vocabulary."
            )
        if self.separate and not is_folder:
            raise UsageError("--separate writes two vocabularies, so --out must be a folder.")
        self.claim(out, folder=is_folder)
