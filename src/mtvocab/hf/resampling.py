"""Makes a `Dataset` whose rows are cut with dropout each time they are read.

It stores the plain IDs, and a transform cuts those afresh. So whatever goes round the transform,
such as `to_pandas`, still gives IDs that the model can read.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import datasets
import pyarrow as pa
from datasets.fingerprint import Hasher
from datasets.formatting import TableFormatter, get_formatter

from mtvocab.errors import MtvocabError
from mtvocab.hf.pairs import Columns, PairEncoder

_NOT_ALIKE = (
    "These datasets differ in their tokenizer, dropout, max_length or format, so joined into one "
    "they would lose their dropout. Encode and format them all alike."
)


def resampled(encoded: datasets.Dataset, encoder: PairEncoder) -> datasets.Dataset:
    """Return the model's columns of `encoded`, with the dropout of `encoder`."""
    ids = encoded.with_format(None).select_columns(encoder.outputs)
    return _ResampledDataset.of(ids.with_transform(Resample(encoder)))


@dataclass(frozen=True, eq=False)
class Resample:
    """Applies dropout to the rows that are read, as the transform of a dataset."""

    encoder: PairEncoder
    then: Callable[[Any], Any] | None = None  # the user's format or transform
    columns: tuple[str, ...] | None = None  # those that the user asked for

    def __call__(self, rows: Columns) -> Any:
        batch = self.encoder.resample(rows)
        batch = {name: batch[name] for name in self.columns or batch}
        return self.then(batch) if self.then else batch

    def __eq__(self, other: object) -> bool:
        """Say whether both do the same to a row, whichever columns and tags it was made from.

        `concatenate_datasets` and `interleave_datasets` keep a transform only if all are equal.
        They do not say when they drop it, so the refusal has to come from here.
        """
        if not isinstance(other, Resample):
            return NotImplemented
        if self._effect() == other._effect():
            return True
        raise MtvocabError(_NOT_ALIKE)

    def _effect(self) -> tuple[Any, ...]:
        encoder = self.encoder
        backends = encoder.source.to_str(), encoder.target.to_str()
        return backends, encoder.dropout, encoder.max_length, self.columns, Hasher.hash(self.then)


@dataclass(frozen=True)
class _Format:
    """Applies a format of `datasets`, such as "torch", to a batch of Python lists."""

    formatter: Any

    def __call__(self, batch: Columns) -> Any:
        return self.formatter.format_batch(pa.table(batch))


class _FormatToKeep(dict[str, Any]):
    """Refuses to differ from another dataset's format, which a join would answer by dropping it."""

    def __ne__(self, other: object) -> bool:
        if super().__ne__(other):
            raise MtvocabError(_NOT_ALIKE)
        return False


class _ResampledDataset(datasets.Dataset):  # type: ignore[misc]
    """Keeps its dropout transform when `set_format` is called. The format is applied afterwards."""

    _resample: Resample

    @classmethod
    def of(cls, dataset: datasets.Dataset, resample: Resample | None = None) -> datasets.Dataset:
        """Turn `dataset` into one of this class, in place. By default its transform is kept."""
        dataset._resample = resample or dataset.format["format_kwargs"]["transform"]
        dataset.__class__ = cls
        return dataset

    @property
    def format(self) -> dict[str, Any]:
        return _FormatToKeep(super().format)

    def set_format(
        self,
        type: str | None = None,
        columns: Any = None,
        output_all_columns: bool = False,
        **format_kwargs: Any,
    ) -> None:
        format_kwargs |= format_kwargs.pop("format_kwargs", {})
        formatter, transform = get_formatter(type, **format_kwargs), format_kwargs.get("transform")
        # A format such as "arrow" is how `datasets` itself reads the stored rows.
        if isinstance(transform, Resample) or isinstance(formatter, TableFormatter):
            super().set_format(type, columns, output_all_columns, **format_kwargs)
            return
        wanted = (columns,) if isinstance(columns, str) else columns and tuple(columns)
        then = transform or (_Format(formatter) if type else None)
        super().set_format("custom", transform=replace(self._resample, then=then, columns=wanted))

    def to_iterable_dataset(self, num_shards: int | None = 1) -> datasets.IterableDataset:
        """Return a stream with the same dropout. The stock method refuses any transform."""
        stream = datasets.Dataset.to_iterable_dataset(self.with_format("arrow"), num_shards)
        return stream.with_format(None).map(self._resample, batched=True, features=self.features)

    # These two make a plain `Dataset`. Shuffling, sorting, sharding and splitting all end in the
    # first, and `flatten_indices` and `cast` in the second.

    def select(self, *args: Any, **kwargs: Any) -> datasets.Dataset:
        return self.of(super().select(*args, **kwargs), self._resample)

    def map(self, *args: Any, **kwargs: Any) -> datasets.Dataset:
        return self.of(super().map(*args, **kwargs), self._resample)
