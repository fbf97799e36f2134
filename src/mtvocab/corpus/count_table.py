"""Writes and reads word counts as Parquet, with the columns `word`, `count` and maybe `language`.

Tables that Spark or DuckDB wrote are read too.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtvocab._support.arrays import Counts, WordCounts, split_words
from mtvocab._support.output import replacing
from mtvocab.corpus.corpora import UNNAMED, Corpus
from mtvocab.corpus.records import column_values, parquet_batches, pick
from mtvocab.errors import MtvocabError, quote

# Training sums weighted counts in hundredths. These limits keep those sums within 64 bits.
MAX_COUNT = 10**13
MAX_CHARACTERS = 5 * 10**16

LANGUAGE = "language"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # Spark's name for the partition of nulls


def write_counts(languages: Mapping[str, Iterable[WordCounts]], path: Path) -> None:
    """Write one table. It has a `language` column, unless the only language has no name."""
    schema = pa.schema({"word": pa.string(), "count": pa.int64()})
    if named := list(languages) != [UNNAMED]:
        schema = schema.append(pa.field(LANGUAGE, pa.string()))
    with replacing(path) as scratch, pq.ParquetWriter(scratch, schema) as writer:
        for language, parts in languages.items():
            for words, counts in parts:
                label = [pa.repeat(language, len(words))] if named else []
                writer.write_table(pa.table([words, counts, *label], schema).sort_by("word"))


class CountTables:
    """Reads files or folders of counts, each given with its language.

    For the language `UNNAMED`, the table's own `language` column or partitions decide.
    """

    def __init__(self, tables: Sequence[tuple[str, Path]]) -> None:
        self._tables = [(language, path, _files_of(path)) for language, path in tables]
        # These have no lines. They give the tables' names and languages before any is counted.
        self.corpora = [
            Corpus(str(path), _languages_in(language, path, files), ())
            for language, path, files in self._tables
        ]

    def __iter__(self) -> Iterator[tuple[str, str, WordCounts]]:
        """Yield the counts in parts, each after its table's name and its language."""
        characters = 0.0
        for given, path, files in self._tables:
            for file in files:
                for language, part in _read_counts(file, _language_of_file(given, path, file)):
                    lengths = pc.utf8_length(part.words).to_numpy() + 1.0
                    if (characters := characters + lengths @ part.counts) > MAX_CHARACTERS:
                        raise MtvocabError(
                            f"{file}: the counts add up to over {MAX_CHARACTERS:.0e} characters of "
                            "text, which is too many to sum. Divide all counts by one number."
                        )
                    yield str(path), language, part


def _files_of(path: Path) -> list[Path]:
    """Return the files of a table, which can be a folder of parts, as Spark writes it."""
    if not path.is_dir():
        return [path]
    if (path / "_temporary").exists():
        raise MtvocabError(
            f"{path}: holds a folder _temporary, so the Spark job that wrote it did not finish. "
            "Run that job again."
        )
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(p[0] in "._" for p in file.relative_to(path).parts)
    ]
    if not files:
        raise MtvocabError(f"{path}: the folder has no Parquet files. Check the path.")
    return files


def _language_of_file(given: str, folder: Path, file: Path) -> str:
    """Return the given language, or else that of the file's partition, such as `language=de`."""
    if given != UNNAMED:
        return given
    names = (part.partition("=") for part in file.relative_to(folder).parts[:-1])
    language = next((value for key, _, value in names if key == LANGUAGE), UNNAMED)
    if language == _NULL_PARTITION:
        raise MtvocabError(
            f"{file.parent}: holds counts whose language is null or empty. Give every row a "
            "language, or leave those rows out."
        )
    return unquote(language)  # a folder's name has pt%2FBR for pt/BR


def _languages_in(given: str, path: Path, files: Sequence[Path]) -> tuple[str, ...]:
    """Return the languages that a table will yield, in order, reading only that column."""
    found: dict[str, None] = {}
    for file in files:
        language, done = _language_of_file(given, path, file), 0
        for batch in parquet_batches(file, columns=[LANGUAGE]):
            if language != UNNAMED or LANGUAGE not in batch.schema.names:
                found[language] = None
                break
            found |= dict.fromkeys(pick(batch, LANGUAGE, str(file), done).unique().to_pylist())
            done += len(batch)
    return tuple(found) or (given,)


def _read_counts(path: Path, language: str) -> Iterator[tuple[str, WordCounts]]:
    """Yield one file's counts by language. A row may repeat a word, hold several, or hold none."""
    done = 0
    for batch in parquet_batches(path):
        entries = split_words(pick(batch, "word", str(path), done))
        lengths, words = entries.value_lengths().to_numpy(), entries.flatten()
        part = WordCounts(words, np.repeat(_count_column(batch, path, done), lengths))
        keep = (part.counts > 0) & (pc.binary_length(words).to_numpy() > 0)
        if LANGUAGE not in batch.schema.names:
            yield language, part.where(keep)
        else:
            coded = pc.dictionary_encode(pick(batch, LANGUAGE, str(path), done))
            codes, names = np.repeat(coded.indices.to_numpy(), lengths), coded.dictionary
            for code, name in enumerate(names.to_pylist()):
                yield name if language == UNNAMED else language, part.where(keep & (codes == code))
        done += len(batch)


def _count_column(batch: pa.RecordBatch, path: Path, done: int) -> Counts:
    """Return the column `count` as integers, refusing whatever is no count."""
    column = column_values(batch, "count", str(path))
    # A SUM comes out of DuckDB as a double, and out of Spark as a decimal.
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if any(test(column.type) for test in numeric):
        values = column.cast(pa.float64(), safe=False).fill_null(-1).to_numpy()
    else:
        values = np.full(len(column), -1.0)
    valid = (values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values))
    if not valid.all():
        row = int(valid.argmin())
        raise MtvocabError(
            f"{path}, row {done + row + 1}: the count {quote(column[row].as_py())} is not a whole "
            f"number from 0 to {MAX_COUNT:,}. Write the column `count` as integers."
        )
    return values.astype(np.int64)
