"""`mtvocab train` and `mtvocab count`."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from mtvocab.analysis.corpus import measure_corpus
from mtvocab.cli.command import POSITIONAL, File, Files, Writing
from mtvocab.cli.inputs import Input
from mtvocab.core import folder
from mtvocab.core.backend import merges_of
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.corpus.corpora import text_file
from mtvocab.corpus.count_table import write_counts
from mtvocab.display.tables import Table, visible
from mtvocab.errors import UsageError, warn
from mtvocab.settings import MAX_VOCAB_SIZE, Settings
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts, count_words
from mtvocab.training.train import train, warn_if_small


class Train(Writing, Input, Settings, Balance):
    """Train a tokenizer on parallel text."""

    out: File = Field(description="the folder to write")
    separate: bool = Field(False, description="a vocabulary for each side, not a joint one")
    src_vocab_size: int | None = Field(
        None, gt=4, le=MAX_VOCAB_SIZE, description="with --separate: the source's size"
    )
    tgt_vocab_size: int | None = Field(
        None, gt=4, le=MAX_VOCAB_SIZE, description="with --separate: the target's size"
    )

    def run(self) -> None:
        sources, held_out = self.sources(), self.held_out()
        self._check_separate({side for source in sources for side in source.languages})
        self.claim(self.out)
        settings, balance = Settings.part_of(self), Balance.part_of(self)
        sides = self.count(sources, balance)
        if self.separate:
            source, target = (
                train(
                    {role: sides[role]}, settings.resolved(vocab_size=size), balance, progress=True
                )
                for role, size in (
                    ("src", self.src_vocab_size or self.vocab_size),
                    ("tgt", self.tgt_vocab_size or self.vocab_size),
                )
            )
            data = TokenizerData(source, target, "bare")
        else:
            data = TokenizerData(train(sides, settings, balance, progress=True))
        folder.save(data, self.out)

        print(_summary(data, sides), f"Saved to {self.out}", sep="\n\n")
        for vocabulary in data.vocabularies().values():
            warn_if_small(vocabulary)
        if held_out:
            stats = measure_corpus(data, held_out, progress=True)
            print("", stats.brief().text(), sep="\n")
            for warning in stats.warnings():
                warn(warning)

    def _check_separate(self, sides: set[str]) -> None:
        if not self.separate:
            if self.src_vocab_size or self.tgt_vocab_size:
                raise UsageError("A size for one side needs --separate.")
        elif self.counts:
            raise UsageError("--separate needs the side of each table: --src-counts, --tgt-counts.")
        elif not (("src" in sides or self.src_counts) and ("tgt" in sides or self.tgt_counts)):
            raise UsageError("--separate needs text for both sides: give --src and --tgt.")
        elif self.out.suffix.lower() == ".json":
            raise UsageError("--separate writes two vocabularies, so --out must be a folder.")


def _summary(data: TokenizerData, sides: Mapping[str, LanguageCounts]) -> str:
    trained_on = {name: each for each in data.vocabularies().values() for name in each.corpus}
    sizes = [trained_on[name].corpus[name] for name in sides]
    labels = {
        "sentences": "Sentences",
        "words": "Words",
        "distinct_words": "Distinct words",
        "weight": "Weight",
    }
    rows = [
        [label, *("" if size.get(key) is None else f"{size[key]:,}" for size in sizes)]
        for key, label in labels.items()
    ]
    vocabularies = [
        f"{name.capitalize()} vocabulary: {each.backend.get_vocab_size():,} tokens, "
        f"{len(merges_of(each.backend)):,} merges, from "
        + ("thinned counts (--exact uses them in full)" if each.thinned else "the full counts")
        for name, each in data.vocabularies().items()
    ]
    samples = [
        "  " + visible(" ".join(trained_on[name].backend.encode(sample[:200]).tokens[1:-1]))
        for name, side in sides.items()
        for sample in list(filter(str.strip, side.samples))[:2]
    ]
    table = Table(["", *sides], [row for row in rows if any(row[1:])]).text()
    return "\n\n".join(filter(None, [table, "\n".join(vocabularies), "\n".join(samples)]))


class Count(Writing):
    """Count the words of text files into a Parquet table, for `train --counts`."""

    files: Annotated[Files, POSITIONAL] = Field(description="text files, or - for stdin")
    out: File = Field(description="the table to write")

    def run(self) -> None:
        sources = [text_file(path, "text") for path in self.files]
        self.claim(self.out)
        counts = count_words(sources, progress=True)["text"]
        write_counts(counts.words, self.out)
        sizes = counts.sizes()
        print(f"{sizes['words']:,} words, {sizes['distinct_words']:,} distinct: {self.out}")


COMMANDS = (Train, Count)
