"""`datasets` objects, and datasets named by their folder or their place on the Hub."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mtvocab.corpus.bad_lines import BadLines
from mtvocab.corpus.columns import Columns
from mtvocab.corpus.corpora import Block, Corpus, Reading, looked_at
from mtvocab.corpus.records import NESTED, RecordReader, fields_of, record_fields, table_blocks
from mtvocab.errors import MtvocabError

_BATCH_ROWS = 4096


def dataset_corpus(
    dataset: Any, columns: Columns | None, reading: Reading, name: str = "dataset"
) -> Corpus:
    """A `Dataset` or `IterableDataset`. Without `columns`: its languages, or its only column."""
    # Asking for Arrow would undo `with_transform`, whose text is what `Dataset.map` sees.
    transformed = getattr(dataset, "format", {}).get("type") == "custom"
    batches = iter((dataset if transformed else dataset.with_format("arrow")).iter(_BATCH_ROWS))
    items = (row for batch in batches for row in _rows(batch)) if transformed else batches
    head: list[Any] = list(itertools.islice(items, 1))
    if columns is None:
        fields: dict[str, Any] = {"text": []}
        if head:
            fields = record_fields(head[0]) if transformed else fields_of(head[0].schema)
        names = list(fields.get(NESTED) or fields)
        if len(names) > 1 and not fields.get(NESTED):
            raise MtvocabError(f"{name}: say which of {names} hold the text, with columns=[...].")
        columns = {column: column for column in names}
    wanted = list(columns.values())

    def blocks() -> Iterator[Block]:
        bad, everything = BadLines(skip=reading.skip_bad_lines), itertools.chain(head, items)
        if transformed:
            records = ((row, None, record) for row, record in enumerate(everything, 1))
            yield from RecordReader(name, wanted, bad).blocks(records)
        else:
            yield from table_blocks(everything, wanted, name, bad)
        bad.report(name)

    return Corpus(name, tuple(columns), looked_at(blocks(), name, wanted))


def _rows(batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True))


def named_dataset(
    name: str, columns: Columns, reading: Reading, *, config: str | None, split: str
) -> Corpus:
    """A dataset on the Hub or in a local folder, streamed."""
    import datasets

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
