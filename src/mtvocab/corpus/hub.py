"""Reads `datasets` objects, and datasets that are named by their folder or on the Hub."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mtvocab._support.protection import protect
from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import Columns
from mtvocab.corpus.corpora import Block, Corpus, Reading, table_corpus
from mtvocab.corpus.records import (
    RecordReader,
    default_columns,
    fields_of,
    record_fields,
    table_blocks,
)
from mtvocab.errors import MtvocabError

_BATCH_ROWS = 4096


def dataset_corpus(
    dataset: Any, columns: Columns | None, reading: Reading, name: str = "dataset"
) -> Corpus:
    """Return the corpus of a `Dataset` or an `IterableDataset`."""
    # Asking for Arrow would undo `with_transform`, whose text is what `Dataset.map` sees.
    transformed = getattr(dataset, "format", {}).get("type") == "custom"
    batches = iter((dataset if transformed else dataset.with_format("arrow")).iter(_BATCH_ROWS))
    items = (row for batch in batches for row in _as_records(batch)) if transformed else batches
    head: list[Any] = list(itertools.islice(items, 1))
    if columns is None:
        fields: dict[str, Any] = {"text": []}
        if head:
            fields = record_fields(head[0]) if transformed else fields_of(head[0].schema)
        columns = default_columns(fields, name)
    wanted = list(columns.values())

    def blocks() -> Iterator[Block]:
        bad, everything = BadLines(skip=reading.skip_bad_lines), itertools.chain(head, items)
        if transformed:
            records = ((row, None, record) for row, record in enumerate(everything, 1))
            yield from RecordReader(name, wanted, bad, reading.header).blocks(records)
        else:
            yield from table_blocks(everything, wanted, name, bad, reading.header)
        bad.report(name)

    return table_corpus(name, columns, blocks(), reading)


def _as_records(batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True))


def named_dataset(
    name: str, columns: Columns, reading: Reading, *, config: str | None, split: str
) -> Corpus:
    """Return the corpus of a dataset on the Hub or in a local folder, which is streamed."""
    import datasets

    protect(*filter(Path.is_file, Path(name).rglob("*")))  # `datasets` opens these itself

    def blocks() -> Iterator[Block]:
        try:
            if any(Path(name, mark).is_file() for mark in ("state.json", "dataset_dict.json")):
                dataset = datasets.load_from_disk(name)
                dataset = dataset[split] if isinstance(dataset, dict) else dataset
            else:
                dataset = datasets.load_dataset(name, config, split=split, streaming=True)
            yield from dataset_corpus(dataset, columns, reading, name).blocks
        except MtvocabError:
            raise
        except Exception as error:  # the Hub client and the builders share no base class
            raise MtvocabError(
                f"{name}: cannot be read as a dataset ({type(error).__name__}: {error}). Check the "
                "name, its config and its split, or give a file."
            ) from error

    return Corpus(name, tuple(columns), blocks())
