"""Word counts as Parquet, whoever wrote it: the columns `word`, `count` and maybe `language`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mtvocab._support.arrays import Counts, WordCounts, split_words
from mtvocab._support.atomic import replacing
from mtvocab.corpus.corpora import UNNAMED, Corpus
from mtvocab.corpus.records import locate, parquet_batches, pick
from mtvocab.errors import MtvocabError, quote

# So that sums stay within 64 bits, when they are in hundredths.
MAX_COUNT = 10**13
MAX_CHARACTERS = 5 * 10**16

LANGUAGE = "language"


def write_counts(languages: Mapping[str, Iterable[WordCounts]], path: Path) -> None:
    """The table has a `language` column, unless the only language has no name."""
    schema = pa.schema({"word": pa.string(), "count": pa.int64()})
    if named := list(languages) != [UNNAMED]:
        schema = schema.append(pa.field(LANGUAGE, pa.string()))
    with replacing(path) as scratch, pq.ParquetWriter(scratch, schema) as writer:
        for language, parts in languages.items():
            for words, counts in parts:
                label = [pa.repeat(language, len(words))] if named else []
                writer.write_table(pa.table([words, counts, *label], schema).sort_by("word"))


class CountTables:
    """Files or folders of counts, each with its language. `UNNAMED` leaves that to the table."""

    def __init__(self, tables: Sequence[tuple[str, Path]]) -> None:
        self._tables = [(language, path, _parts(path)) for language, path in tables]
        # Their names and languages. They have no lines.
        self.corpora = [
            Corpus(str(path), _languages(language, path, files), ())
            for language, path, files in self._tables
        ]

    def __iter__(self) -> Iterator[tuple[str, str, WordCounts]]:
        """Stream each table's name, a language and some of its counts."""
        characters = 0.0
        for given, path, files in self._tables:
            for file in files:
                for language, part in _read(file, _partition(given, path, file)):
                    lengths = pc.utf8_length(part.words).to_numpy() + 1.0
                    if (characters := characters + lengths @ part.counts) > MAX_CHARACTERS:
                        raise MtvocabError(
                            f"{file}: the counts add up to over {MAX_CHARACTERS:.0e} characters of "
                            "text, which is too many to sum. Divide all counts by one number."
                        )
                    yield str(path), language, part


def _parts(path: Path) -> list[Path]:
    """A folder is one table in many files, as Spark writes it."""
    if not path.is_dir():
        return [path]
    if (path / "_temporary").exists():
        raise MtvocabError(f"{path}: holds _temporary, so its job did not finish. Run that again.")
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(p[0] in "._" for p in file.relative_to(path).parts)
    ]
    if not files:
        raise MtvocabError(f"{path}: the folder has no Parquet files. Check the path.")
    return files


def _partition(given: str, folder: Path, file: Path) -> str:
    """`partitionBy` moves the column into a folder's name, such as `language=de`."""
    names = (part.partition("=") for part in file.relative_to(folder).parts[:-1])
    found = (value for key, _, value in names if key == LANGUAGE)
    return next(found, UNNAMED) if given == UNNAMED else given


def _languages(given: str, path: Path, files: Sequence[Path]) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for file in files:
        language, done = _partition(given, path, file), 0
        for batch in parquet_batches(file, columns=[LANGUAGE]):
            if language != UNNAMED or LANGUAGE not in batch.schema.names:
                found[language] = None
                break
            found |= dict.fromkeys(pick(batch, LANGUAGE, str(file), done).unique().to_pylist())
            done += len(batch)
    return tuple(found) or (given,)


def _read(path: Path, language: str) -> Iterator[tuple[str, WordCounts]]:
    """Rows may repeat a word, hold several, or be empty: each word is counted."""
    done = 0
    for batch in parquet_batches(path):
        entries = split_words(pick(batch, "word", str(path), done))
        lengths, words = entries.value_lengths().to_numpy(), entries.flatten()
        part = WordCounts(words, np.repeat(_counts(batch, path, done), lengths))
        keep = (part.counts > 0) & (pc.binary_length(words).to_numpy() > 0)
        if LANGUAGE not in batch.schema.names:
            yield language, part.where(keep)
        else:
            coded = pc.dictionary_encode(pick(batch, LANGUAGE, str(path), done))
            codes, names = np.repeat(coded.indices.to_numpy(), lengths), coded.dictionary
            for code, name in enumerate(names.to_pylist()):
                yield name if language == UNNAMED else language, part.where(keep & (codes == code))
        done += len(batch)


def _counts(batch: pa.RecordBatch, path: Path, done: int) -> Counts:
    locate("count", dict.fromkeys(batch.schema.names, ()), str(path))
    column = batch["count"]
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
