"""`Dataset.map` with a `TranslationTokenizer`, done by the bulk encoder."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Any, Literal

import datasets
import numpy as np
import pyarrow as pa
from datasets.fingerprint import Hasher

from mtvocab._support.threads import map_ahead
from mtvocab.codec.batches import attention_mask, frame, truncate
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.corpus.records import fields_of, is_dataset, locate, pick
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.hf.translation import TranslationTokenizer

_BATCH_ROWS = 100_000
_STREAM_ROWS = 10_000
_TOO_LONG = "_mtvocab_too_long"
_FEATURES = {
    "input_ids": datasets.List(datasets.Value("int32")),
    "attention_mask": datasets.List(datasets.Value("int8")),
    "labels": datasets.List(datasets.Value("int64")),
}


def encode_dataset(
    dataset: Any,
    pair: TranslationTokenizer,
    *,
    src: str = "src",
    tgt: str = "tgt",
    max_length: int | None = None,
    too_long: Literal["truncate", "drop"] = "truncate",
) -> Any:
    """Add `input_ids`, `attention_mask` and `labels` to a dataset, or to each of its splits.

    `src` and `tgt` name flat columns, or languages in a `translation` column. A pair with a side
    over `max_length` tokens (by default `pair.model_max_length`) is truncated or dropped, and a
    warning says how many were.

    With `pair.with_dropout(p)`, rows are segmented afresh each time they are read. Of a dict of
    splits, only `train` is.
    """
    if not isinstance(pair, TranslationTokenizer):
        raise MtvocabError(f"Pass a TranslationTokenizer(tok), not a {type(pair).__name__}.")
    if too_long not in ("truncate", "drop"):
        raise MtvocabError(f"too_long is 'truncate' or 'drop', not {too_long!r}.")
    if max_length is None:
        max_length = pair._options().get("model_max_length")
    if max_length is not None and (not isinstance(max_length, int) or max_length < 2):
        raise MtvocabError(f"max_length is a number of tokens, 2 or more, not {quote(max_length)}.")

    encoder = _PairEncoder(pair, src, tgt, max_length, too_long == "drop")
    if not isinstance(dataset, dict):
        return _encode_split(dataset, encoder, "dataset", dropout=bool(pair._dropout))
    if pair._dropout and "train" not in dataset:
        raise MtvocabError(
            f"Dropout is for the split named 'train', but there are only {list(dataset)}. "
            "Encode the training split on its own."
        )
    return type(dataset)(
        {
            name: _encode_split(split, encoder, name, dropout=name == "train" and pair._dropout > 0)
            for name, split in dataset.items()
        }
    )


@dataclass
class _PairEncoder:
    pair: TranslationTokenizer
    src: str
    tgt: str
    max_length: int | None
    drop: bool

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @functools.cached_property
    def _encoders(self) -> tuple[BulkEncoder, BulkEncoder]:
        source = BulkEncoder(self.pair.source._backend)
        joint = self.pair.target is self.pair.source
        return source, source if joint else BulkEncoder(self.pair.target._backend)

    def key(self) -> str:
        """Everything that decides the result, for the cache."""
        pair = self.pair
        sides = [
            side._vocabulary().backend.to_str()
            for side in dict.fromkeys([pair.source, pair.target])
        ]
        rest = (
            self.src,
            self.tgt,
            self.max_length,
            self.drop,
            pair.source_eos,
            pair.truncation_side,
        )
        return hashlib.sha256(repr((sides, rest)).encode()).hexdigest()

    def encode(self, table: pa.Table, place: str, done: int) -> pa.Table:
        """Add the three columns, and one that marks the pairs that were too long."""

        def side(job: tuple[BulkEncoder, str, bool]) -> tuple[pa.ListArray, np.ndarray]:
            encoder, column, eos = job
            ids = encoder.encode(pick(table, column, place, done))
            room = (self.max_length or 2**31 - 1) - eos
            short = truncate(ids, room, from_left=self.pair.truncation_side == "left")
            return frame(short, eos=eos), ids.value_lengths().to_numpy() > room

        jobs = zip(self._encoders, (self.src, self.tgt), (self.pair.source_eos, True), strict=True)
        (source, long_source), (labels, long_target) = map_ahead(side, jobs)
        over = long_source | long_target
        columns = {
            "input_ids": source,
            "attention_mask": attention_mask(source),
            "labels": labels.cast(pa.list_(pa.int64())),
            _TOO_LONG: pa.array(over),
        }
        kept = {name: table[name] for name in table.column_names if name not in columns}
        encoded = pa.table(kept | columns)
        return encoded.filter(~over) if self.drop and over.any() else encoded

    def resample(self, sources: list[str], targets: list[str]) -> dict[str, list[list[int]]]:
        """Segment with dropout. A pair that this makes too long is segmented without it."""
        batch = dict(self.pair(sources, text_target=targets, verbose=False))
        for row, sides in enumerate(zip(batch["input_ids"], batch["labels"], strict=True)):
            if self.max_length and max(map(len, sides)) > self.max_length:
                plain = self._plain(
                    sources[row],
                    text_target=targets[row],
                    truncation=True,
                    max_length=self.max_length,
                )
                for name in _FEATURES:
                    batch[name][row] = plain[name]
        return {name: batch[name] for name in _FEATURES}

    @functools.cached_property
    def _plain(self) -> TranslationTokenizer:
        return self.pair.with_dropout(0)

    def report(self, place: str, count: int, total: int, when: str = "") -> None:
        verb = "dropped" if self.drop else "truncated"
        warn(
            f"{place}: {verb} {count:,} of {total:,} pairs{when}, "
            f"for a side of over {self.max_length} tokens."
        )


def _encode_split(dataset: Any, encoder: _PairEncoder, place: str, *, dropout: bool) -> Any:
    if not is_dataset(dataset):
        raise MtvocabError(
            f"Expected a Dataset, an IterableDataset or a dict of them, not {quote(dataset)}. "
            "load_parallel(src, tgt) makes one from two text files."
        )
    if dataset.features:
        for column in (encoder.src, encoder.tgt):
            locate(column, fields_of(dataset.features.arrow_schema), place)
    if isinstance(dataset, datasets.IterableDataset):
        return _encode_stream(dataset, encoder, place, dropout)
    if not len(dataset):
        raise MtvocabError(f"{place}: there are no rows to encode. Leave this split out.")

    encoded = dataset.with_format("arrow").map(
        lambda table, rows: encoder.encode(table, place, rows[0]),
        batched=True,
        with_indices=True,
        batch_size=_BATCH_ROWS,
        writer_batch_size=_BATCH_ROWS,
        new_fingerprint=Hasher.hash([dataset._fingerprint, encoder.key()]),
        desc="Encoding",
    )
    # Counted from the result, so that a run that hits the cache reports it too.
    if count := _count_too_long(len(dataset), encoded.data):
        encoder.report(place, count, len(dataset))
    encoded = encoded.remove_columns(_TOO_LONG)
    if dropout:
        return _resampled(encoded, encoder, place)
    view = dataset.format
    if view["columns"] is not None:
        view["columns"] = list(dict.fromkeys([*view["columns"], *_FEATURES]))
    return encoded.with_format(
        view["type"], view["columns"], view["output_all_columns"], **view["format_kwargs"]
    )


def _resampled(dataset: datasets.Dataset, encoder: _PairEncoder, place: str) -> datasets.Dataset:
    """Keep the text under the model's column names, which a Trainer does not remove."""

    def texts(table: pa.Table) -> pa.Table:
        columns = {"input_ids": encoder.src, "labels": encoder.tgt}
        return pa.table({name: pick(table, column, place) for name, column in columns.items()})

    dataset = dataset.with_format("arrow").map(
        texts,
        batched=True,
        batch_size=_BATCH_ROWS,
        remove_columns=dataset.column_names,
        new_fingerprint=Hasher.hash([dataset._fingerprint, "texts"]),
        desc="Preparing dropout",
    )
    return dataset.with_transform(functools.partial(_transform, encoder))


def _transform(encoder: _PairEncoder, rows: dict[str, list[str]]) -> dict[str, list[list[int]]]:
    # Reading one column, as a sampler that groups by length does, passes only that one.
    sources = rows.get("input_ids") or rows.get("labels", [])
    return encoder.resample(sources, rows.get("labels", sources))


@dataclass
class _StreamEncoder:
    """A class, not a closure, so that spawned DataLoader workers can unpickle it."""

    encoder: _PairEncoder
    place: str
    dropout: bool
    too_long: int = 0

    def __call__(self, table: pa.Table, rows: list[int]) -> pa.Table:
        encoder, before = self.encoder, self.too_long if rows[0] else 0
        encoded = encoder.encode(table, self.place, rows[0])
        self.too_long = before + _count_too_long(len(table), encoded)
        # A stream does not say when it ends, so report whenever the number has doubled.
        if self.too_long.bit_length() > before.bit_length():
            encoder.report(self.place, self.too_long, rows[-1] + 1, " so far")
        encoded = encoded.drop_columns(_TOO_LONG)
        if self.dropout and len(encoded):
            texts = (pick(encoded, c, self.place).to_pylist() for c in (encoder.src, encoder.tgt))
            for name, values in encoder.resample(*texts).items():
                index = encoded.schema.get_field_index(name)
                encoded = encoded.set_column(index, name, pa.array(values, encoded[name].type))
        return encoded


def _encode_stream(dataset: Any, encoder: _PairEncoder, place: str, dropout: bool) -> Any:
    encoded = dataset.with_format("arrow").map(
        _StreamEncoder(encoder, place, dropout),
        batched=True,
        with_indices=True,
        batch_size=_STREAM_ROWS,
        features=dataset.features and datasets.Features({**dataset.features, **_FEATURES}),
    )
    return encoded.with_format(dataset._formatting and dataset._formatting.format_type)


def _count_too_long(rows_before: int, encoded: Any) -> int:
    """Dropped pairs are missing from the table, and truncated ones are marked."""
    return rows_before - len(encoded) + int(np.count_nonzero(encoded[_TOO_LONG].to_numpy()))
