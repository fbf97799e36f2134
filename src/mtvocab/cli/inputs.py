"""Defines the options that name a command's text, and opens that text as corpora.

`TextFiles` is for measuring. `Counting` adds what counting words needs, and `HeldOut` adds
validation and test text; a command can take either or both. `Input` is all of it, for training.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from mtvocab._support.files import STDIN
from mtvocab.cli.command import ByLanguage, Files
from mtvocab.corpus.columns import Columns, as_columns
from mtvocab.corpus.corpora import UNNAMED, Corpus, Format, Reading, text_file
from mtvocab.corpus.count_table import CountTables
from mtvocab.corpus.inputs import file_corpus, named_dataset, needing_text, table_file
from mtvocab.errors import MtvocabError, UsageError, warn
from mtvocab.settings import Options
from mtvocab.training.counting import Balance, LanguageCounts, count_words

# Of each held-out file, which is kept in memory.
_HELD_OUT_LINES = 5_000_000
_HELD_OUT_BYTES = 512 << 20


class TextFiles(Options):
    """Names text files by language, and tables that have a column for each language."""

    src: Files = Field((), description="source text, a sentence a line; - is stdin")
    tgt: Files = Field((), description="target text")
    lang: ByLanguage = Field({}, description="text by language, as in de=train.de fr=a.fr fr=b.fr")
    pairs: Files = Field((), description="tables that need no header, such as source<TAB>target")
    dataset: Files = Field(
        (), description="CSV, TSV, JSON, TMX or Parquet files, a dataset folder, or a Hub name"
    )
    src_column: str = Field(
        "src", description="a table's source column: a name, or a number from 1"
    )
    tgt_column: str = Field("tgt", description="a table's target column")
    columns: tuple[str, ...] = Field(
        (), description="a table's columns as languages, as in de en fr, or de=2 en=English"
    )
    format: Format | None = Field(
        None, description="the tables' format, if their names do not say; text accepts any text"
    )
    header: bool | None = Field(None, description="whether a table has a header row")
    dataset_config: str | None = Field(None, description="the Hub dataset's config, such as de-en")
    dataset_split: str = Field("train", description="the Hub dataset's split")

    @field_validator("columns", mode="before")
    @classmethod
    def _mapping_as_words(cls, given: Any) -> Any:
        """Turn a config's mapping into the `language=column` words of the command line."""
        return [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _one_choice_of_columns(self) -> Self:
        if self.columns and {"src_column", "tgt_column"} & self.model_fields_set:
            raise ValueError("Give --columns, or --src-column and --tgt-column, but not both.")
        if len(self._chosen_columns()) < len(self.columns):
            raise ValueError("--columns has a language twice. Give each column a name of its own.")
        if self.header is not None and not (self._has_tables() or self._chosen_columns()):
            raise ValueError("--header is for tables: give --pairs, --dataset or --columns.")
        return self

    def corpora(self, files: Sequence[Path] = (), language: str = UNNAMED) -> list[Corpus]:
        """Return all the text, unread: first `files`, which are in `language`, and the tables last.

        The options for tables are for --pairs and --dataset; without those, for the other files.
        """
        given = files, self.src, self.tgt, *self.lang.values(), self.pairs, self.dataset
        if sum(paths.count(STDIN) for paths in given) > 1:
            raise UsageError("stdin (-) can be read only once. For both sides, use --pairs -.")
        reading, columns = self._reading(), self._columns_of_text_files()
        if self.format not in (None, "text") and not (columns or self._has_tables()):
            columns = self._table_columns()
        own = self.text_reading()
        corpora = [file_corpus(path, language, columns, own) for path in files]
        corpora += self._by_language({"src": self.src, "tgt": self.tgt}, self.lang, own)
        corpora += self._pair_files(self.pairs, reading)
        corpora += [self._dataset(path, reading) for path in self.dataset]
        if self.columns and corpora and not self._has_tables():
            read = {language for corpus in corpora for language in corpus.languages}
            if unused := [name for name in self._chosen_columns() if name not in read]:
                raise UsageError(
                    f"--columns names {unused[0]!r}, but there is no table to take it from. "
                    "Give the table as --pairs or --dataset."
                )
        return needing_text(corpora)

    def text_reading(self) -> Reading:
        """Return how to read what is not given as a table. Beside one, --format is the table's."""
        reading = self._reading()
        if not self._has_tables():
            return reading
        return replace(reading, format="text" if self.format == "text" else None, header=None)

    def _reading(self) -> Reading:
        return Reading(self.format, self.header)

    def _has_tables(self) -> bool:
        return bool(self.pairs or self.dataset)

    def _chosen_columns(self) -> Columns:
        """Return the columns that the user named, which may be none."""
        if any("=" in word for word in self.columns):
            return {word.partition("=")[0]: word.split("=", 1)[-1] for word in self.columns}
        by_role = {"src": self.src_column, "tgt": self.tgt_column}
        given = {k: v for k, v in by_role.items() if f"{k}_column" in self.model_fields_set}
        return as_columns(self.columns) or given

    def _table_columns(self) -> Columns:
        """Return the columns to read from a table, with the defaults for what was not named."""
        by_role = {"src": self.src_column, "tgt": self.tgt_column}
        return self._chosen_columns() if self.columns else by_role

    def _columns_of_text_files(self) -> Columns:
        """Return the columns to read from files given as text: none, if a table takes them."""
        return {} if self._has_tables() else self._chosen_columns()

    def _by_language(
        self,
        roles: Mapping[str, Sequence[Path]],
        languages: Mapping[str, Sequence[Path]],
        reading: Reading,
    ) -> list[Corpus]:
        """Return a corpus for each file that is given by its side or by its language."""
        columns = self._columns_of_text_files()
        corpora = []
        for language, paths in [*roles.items(), *languages.items()]:
            own = {language: columns[language]} if language in columns else None
            # `--lang de=a.tmx` names a column, but `--src a.tmx` does not.
            may_be_table = own or reading.format or language not in roles
            corpora += [
                file_corpus(path, language, own, reading)
                if may_be_table
                else text_file(path, language, reading)
                for path in paths
            ]
        return corpora

    def _pair_files(self, paths: Sequence[Path], reading: Reading) -> list[Corpus]:
        return [table_file(p, self._table_columns(), replace(reading, pairs=True)) for p in paths]

    def _dataset(self, path: Path, reading: Reading) -> Corpus:
        """Return the corpus of one --dataset: a file, or else a folder or a name on the Hub."""
        columns = self._table_columns()
        if not path.is_dir() and (path == STDIN or path.exists() or Reading().table_format(path)):
            return table_file(path, columns, reading)
        config, split = self.dataset_config, self.dataset_split
        return named_dataset(path.as_posix(), columns, reading, config=config, split=split)


class Counting(TextFiles):
    """Names text whose words are only counted, so that bad lines can be left out."""

    skip_bad_lines: bool = Field(False, description="leave out lines that cannot be read")

    def _reading(self) -> Reading:
        return replace(super()._reading(), skip_bad_lines=self.skip_bad_lines)

    def count_text(
        self, corpora: Sequence[Corpus], apart: Iterable[str] = ()
    ) -> dict[str, LanguageCounts]:
        """Count each language's words. The corpora named in `apart` are also counted alone."""
        return count_words(corpora, apart=set(apart), progress=True)


class HeldOut(TextFiles):
    """Names validation and test text, which is only measured."""

    val_src: Files = Field((), description="source validation text, only measured")
    val_tgt: Files = Field((), description="target validation text")
    val_lang: ByLanguage = Field({}, description="validation text by language")
    val_pairs: Files = Field((), description="validation tables, with the training columns")
    test_src: Files = Field((), description="source test text, only measured")
    test_tgt: Files = Field((), description="target test text")
    test_lang: ByLanguage = Field({}, description="test text by language")
    test_pairs: Files = Field((), description="test tables")

    def _has_tables(self) -> bool:
        return super()._has_tables() or bool(self.val_pairs or self.test_pairs)

    def splits(self) -> dict[str, list[Corpus]]:
        """Read the held-out text into memory, by split, so that a fault shows before training."""
        reading, own = self._reading().for_held_out(), self.text_reading().for_held_out()
        given = {
            "validation": (self.val_src, self.val_tgt, self.val_lang, self.val_pairs),
            "test": (self.test_src, self.test_tgt, self.test_lang, self.test_pairs),
        }
        splits = {}
        for split, (src, tgt, languages, pairs) in given.items():
            corpora = self._by_language({"src": src, "tgt": tgt}, languages, own)
            if corpora := corpora + self._pair_files(pairs, reading):
                splits[split] = list(map(_in_memory, corpora))
        return splits

    def held_out(self) -> list[Corpus]:
        """Read the validation and the test text into memory, as one list."""
        return [corpus for corpora in self.splits().values() for corpus in corpora]


class Input(HeldOut, Counting):
    """Names the training text, tables of word counts, and held-out text."""

    counts: Files = Field((), description="tables from `mtvocab count`, or folders of them")
    src_counts: Files = Field((), description="tables of the source side")
    tgt_counts: Files = Field((), description="tables of the target side")
    lang_counts: ByLanguage = Field({}, description="tables by language, as in de=de.parquet")

    def count_tables(self) -> CountTables:
        """Return the tables of word counts, unread."""
        roles = {"src": self.src_counts, "tgt": self.tgt_counts}
        named = [*roles.items(), *self.lang_counts.items(), (UNNAMED, self.counts)]
        return CountTables([(language, path) for language, paths in named for path in paths])

    def count(self, corpora: Sequence[Corpus], balance: Balance) -> dict[str, LanguageCounts]:
        """Count `corpora`, and add the tables of counts."""
        tables = self.count_tables()
        if not corpora and not tables.corpora:
            raise UsageError(
                "No training text. Give --src and --tgt, --lang, --pairs, --dataset or --counts."
            )
        apart = balance.inputs_apart([*corpora, *tables.corpora])
        languages = self.count_text(corpora, apart)
        if not self.skip_bad_lines:
            _warn_if_uneven(languages)
        for name, language, part in tables:
            counts = languages.setdefault(language, LanguageCounts())
            counts.sentences = None
            counts.add(part, name if name in apart else None)
        return languages


def _in_memory(corpus: Corpus) -> Corpus:
    """Read a held-out corpus so that it can be read again, and refuse one that is all blank."""
    blocks, lines, size = [], 0, 0
    for block in needing_text([corpus])[0].blocks:
        blocks.append(block)
        lines, size = lines + len(block[0]), size + sum(column.nbytes for column in block)
        if lines > _HELD_OUT_LINES or size > _HELD_OUT_BYTES:
            raise MtvocabError(
                f"{corpus.name}: is past the limit for held-out text, of {_HELD_OUT_LINES:,} lines "
                f"and {_HELD_OUT_BYTES >> 20} MiB. Give a part of it, or use `mtvocab stats`."
            )
    return replace(corpus, blocks=blocks)


def _warn_if_uneven(languages: Mapping[str, LanguageCounts]) -> None:
    """Warn if the source and the target have different numbers of lines."""
    if languages.keys() == {"src", "tgt"}:
        source, target = languages["src"].sentences, languages["tgt"].sentences
        if source != target:
            warn(
                f"The source has {source:,} lines and the target has {target:,}. "
                "A vocabulary needs no alignment, but a model will."
            )
