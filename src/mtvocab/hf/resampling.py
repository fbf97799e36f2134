"""A `Dataset` whose rows are segmented with dropout each time they are read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import datasets
import pyarrow as pa
from datasets.formatting import TableFormatter, get_formatter

from mtvocab.hf.pairs import TEXTS, PairEncoder


def resampled(encoded: datasets.Dataset, encoder: PairEncoder) -> datasets.Dataset:
    """Keep the text under the model's column names, which a Trainer does not remove."""
    names = dict(zip(TEXTS, ("input_ids", "labels"), strict=True))
    texts = encoded.with_format(None).select_columns(list(TEXTS)).rename_columns(names)
    return _ResampledDataset.of(texts.with_transform(Resample(encoder)))


@dataclass(frozen=True)
class Resample:
    encoder: PairEncoder
    then: Callable[[Any], Any] | None = None  # the user's format or transform
    columns: tuple[str, ...] | None = None

    def __call__(self, rows: dict[str, list[str]]) -> Any:
        # Reading one column, as a sampler that groups by length does, passes only that one.
        sources = rows.get("input_ids") or rows.get("labels", [])
        batch = self.encoder.resample(sources, rows.get("labels", sources))
        batch = {name: batch[name] for name in self.columns or batch}
        return self.then(batch) if self.then else batch


@dataclass(frozen=True)
class _Format:
    formatter: Any

    def __call__(self, batch: dict[str, Any]) -> Any:
        return self.formatter.format_batch(pa.table(batch))


class _ResampledDataset(datasets.Dataset):  # type: ignore[misc]
    """A format would replace the transform and show the text, so it follows the transform."""

    _resample: Resample

    @classmethod
    def of(cls, dataset: datasets.Dataset, resample: Resample | None = None) -> datasets.Dataset:
        dataset._resample = resample or dataset.format["format_kwargs"]["transform"]
        dataset.__class__ = cls
        return dataset

    def set_format(
        self,
        type: str | None = None,
        columns: Any = None,
        output_all_columns: bool = False,
        **format_kwargs: Any,
    ) -> None:
        format_kwargs |= format_kwargs.pop("format_kwargs", {})
        formatter, transform = get_formatter(type, **format_kwargs), format_kwargs.get("transform")
        # `datasets` itself reads whole tables.
        if isinstance(transform, Resample) or isinstance(formatter, TableFormatter):
            super().set_format(type, columns, output_all_columns, **format_kwargs)
            return
        wanted = (columns,) if isinstance(columns, str) else columns and tuple(columns)
        then = transform or (_Format(formatter) if type else None)
        super().set_format("custom", transform=replace(self._resample, then=then, columns=wanted))

    def select(self, *args: Any, **kwargs: Any) -> datasets.Dataset:
        """Shuffling, sorting, sharding and splitting all end here."""
        return self.of(super().select(*args, **kwargs), self._resample)
