"""Encodes Arrow tables of sentence pairs into the training format. It needs no `transformers`."""

import functools
import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import IntFlag
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import lists, take_rows
from mtvocab._support.threads import map_ahead
from mtvocab.codec.batches import constant_like, frame, prepend, truncate
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.codec.dropout import DropoutSampler
from mtvocab.core.backend import tags_of
from mtvocab.core.standard import AROUND, Framing
from mtvocab.corpus.records import pick
from mtvocab.specials import EOS_ID, PAD_ID

FLAWS = "_mtvocab_flaws"  # a column of `Flaw`s, for the caller to count and remove

_MASKS = {"token_type_ids": 0, "attention_mask": 1}  # each has this value for every source token
_NO_LIMIT = 2**31 - 1  # the most that an Arrow list can hold

Columns = dict[str, list[Any]]  # a batch of rows, as `datasets` passes it
_Rows = list[list[int]]


class Flaw(IntFlag):
    """Says why a pair is truncated or dropped."""

    TOO_LONG = 1
    EMPTY = 2
    UNEVEN = 4


class Direction(NamedTuple):
    """Names the columns of a source and its target, and the ID of the tag that starts it."""

    src: str
    tgt: str
    tag: int | None = None
    typed_tag_wins: bool = False  # whether a source that starts with a tag keeps that one instead


@dataclass
class PairEncoder:
    """Encodes, truncates and frames pairs. It pickles, for DataLoader workers and for Spark."""

    source: Tokenizer
    target: Tokenizer
    directions: Sequence[Direction]  # all with tags, or none
    expands: bool = False  # whether each direction of a row becomes a row
    framing: Framing = field(default_factory=Framing)
    max_length: int | None = None
    from_left: bool = False
    drop_long: bool = False
    drop_empty: bool = False
    max_ratio: float | None = None
    input_names: Sequence[str] = ("input_ids", "attention_mask")
    dropout: float = 0.0

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields, without the encoders and samplers that were made from them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def key(self) -> str:
        """Return a digest of everything that decides the result, for the cache of `datasets`."""
        backends = {"source": self.source.to_str(), "target": self.target.to_str()}
        state = self.__getstate__() | backends | {"dropout": bool(self.dropout)}
        return hashlib.sha256(repr(state).encode()).hexdigest()

    @property
    def columns(self) -> list[str]:
        """The names of the columns that hold the text."""
        return list(dict.fromkeys(name for d in self.directions for name in (d.src, d.tgt)))

    @property
    def outputs(self) -> list[str]:
        """The names of the columns that the model reads."""
        masks = [name for name in _MASKS if name in self.input_names]
        return ["input_ids", *masks, "labels"]

    @property
    def _tag_length(self) -> int:
        return 0 if self.directions[0].tag is None else 1

    @functools.cached_property
    def _bulk(self) -> tuple[BulkEncoder, BulkEncoder]:
        source = BulkEncoder(self.source)
        return source, source if self.target is self.source else BulkEncoder(self.target)

    def encode(
        self, table: pa.Table, place: str, done: int | None, texts: pa.Table | None = None
    ) -> pa.Table:
        """Return `table` with the model's columns and `FLAWS`.

        The text is read from `texts` if that is given. An error names the dataset as `place`, and
        counts the `done` rows that came before this table.
        """
        text = {
            c: pick(table if texts is None else texts, c, place, done or 0) for c in self.columns
        }
        source, target = self._bulk
        jobs = {job for d in self.directions for job in ((source, d.src), (target, d.tgt))}
        ids = dict(zip(jobs, map_ahead(lambda job: job[0].encode(text[job[1]]), jobs), strict=True))

        parts = []
        for direction in self.directions:
            src, tgt = direction.src, direction.tgt
            sources, tags = self._with_tags_apart(ids[source, src], direction)
            columns = self._framed(sources, ids[target, tgt], tags)
            if self.expands:
                languages = {"src_lang": src, "tgt_lang": tgt}
                named = {key: pa.repeat(name, len(table)) for key, name in languages.items()}
                columns = {"src": text[src], "tgt": text[tgt], **named, **columns}
            parts.append(pa.table(self._kept_columns(table, columns) | columns))
        if not self.expands:
            return parts[0]
        by_row = np.arange(len(table) * len(parts)).reshape(len(parts), -1).T.ravel()
        return take_rows(pa.concat_tables(parts), by_row)

    def _kept_columns(self, table: pa.Table, new: dict[str, Any]) -> dict[str, Any]:
        """Return the columns that stay beside the `new` ones.

        Where each direction becomes a row, the text goes: each would carry every language again.
        """
        replaced = {*new, *self.columns, "translation"} if self.expands else new
        return {name: table[name] for name in table.column_names if name not in replaced}

    def _with_tags_apart(
        self, sources: pa.ListArray, direction: Direction
    ) -> tuple[pa.ListArray, int | NDArray[np.int32] | None]:
        """Return the text of `sources`, and the tag for all rows or for each."""
        if direction.tag is None or not direction.typed_tag_wins:
            return sources, direction.tag
        lengths = sources.value_lengths().to_numpy()
        starts, ids = np.cumsum(lengths) - lengths, sources.flatten().to_numpy()
        first = np.append(ids, PAD_ID)[starts]
        is_typed = (lengths > 0) & np.isin(first, list(tags_of(self.source)))
        tags = np.where(is_typed, first, direction.tag).astype(np.int32)
        return lists(np.delete(ids, starts[is_typed]), lengths - is_typed), tags

    def _framed(
        self, source: pa.ListArray, target: pa.ListArray, tag: int | NDArray[np.int32] | None
    ) -> dict[str, Any]:
        """Find the flaws of bare pairs, truncate and frame them, and return the new columns."""
        source_room, target_room = self._room()
        lengths = np.array([ids.value_lengths().to_numpy() for ids in (source, target)])
        flaws = np.zeros(len(source), np.int8)
        flaws[(lengths[0] > source_room) | (lengths[1] > target_room)] = Flaw.TOO_LONG
        if self.max_ratio:
            flaws[lengths.max(0) > self.max_ratio * lengths.min(0)] = Flaw.UNEVEN
        if self.drop_empty:
            flaws[lengths.min(0) == 0] = Flaw.EMPTY

        inputs = truncate(source, source_room, from_left=self.from_left)
        inputs = frame(inputs if tag is None else prepend(inputs, tag), self.framing.source)
        labels = frame(truncate(target, target_room, from_left=self.from_left), self.framing.labels)
        columns = {
            "input_ids": inputs,
            **{name: constant_like(inputs, value) for name, value in _MASKS.items()},
            "labels": labels.cast(pa.list_(pa.int64())),
        }
        return {name: columns[name] for name in self.outputs} | {FLAWS: pa.array(flaws)}

    def _room(self) -> tuple[int, int]:
        """Return how many tokens of text fit into a source and into a target."""
        limit = self.max_length or _NO_LIMIT
        source, labels = (sum(map(len, AROUND[template])) for template in self.framing)
        return limit - self._tag_length - source, limit - labels

    def kept(self, flaws: NDArray[np.int8]) -> NDArray[np.intp]:
        """Return the numbers of the rows that stay: the flawless ones, and the truncated ones."""
        return np.flatnonzero((flaws == 0) | ((flaws == Flaw.TOO_LONG) & (not self.drop_long)))

    def finished(self, encoded: pa.Table) -> pa.Table:
        """Return `encoded` without the dropped rows and without `FLAWS`."""
        rows = self.kept(encoded[FLAWS].to_numpy())
        table = encoded.drop_columns(FLAWS)
        return table if len(rows) == len(table) else take_rows(table, rows)

    def describe(self, flaw: Flaw) -> tuple[str, str]:
        """Return the words for what happens to a pair with this flaw, and for why."""
        if flaw == Flaw.TOO_LONG:
            verb = "dropped" if self.drop_long else "truncated"
            return verb, f"a side of over {self.max_length} tokens"
        if flaw == Flaw.EMPTY:
            return "dropped", "an empty side"
        return "dropped", f"a side with over {self.max_ratio} times the tokens of the other"

    @functools.cached_property
    def _samplers(self) -> tuple[DropoutSampler, DropoutSampler]:
        source = DropoutSampler(self.source)
        return source, source if self.target is self.source else DropoutSampler(self.target)

    def resample(self, rows: Columns) -> Columns:
        """Cut encoded rows afresh, with dropout. A pair that would be too long stays as it was.

        Any of the model's columns may be missing, and other columns pass through.
        """
        blank: list[list[int]] = [[]] * len(next(iter(rows.values()), ()))
        sources, targets = rows.get("input_ids", blank), rows.get("labels", blank)
        inputs, labels = self._sample(sources, targets)
        for row, pair in enumerate(zip(inputs, labels, strict=True)):
            if self.max_length and max(map(len, pair)) > self.max_length:
                inputs[row], labels[row] = sources[row], targets[row]
        columns = {"input_ids": inputs, "labels": labels}
        for name, value in _MASKS.items():
            if name in rows and "input_ids" in rows:
                columns[name] = [
                    mask if len(mask) == len(ids) else [value] * len(ids)
                    for mask, ids in zip(rows[name], inputs, strict=True)
                ]
        return {name: columns.get(name, values) for name, values in rows.items()}

    def _sample(self, sources: _Rows, targets: _Rows) -> tuple[_Rows, _Rows]:
        (source, target), p = self._samplers, self.dropout
        if source is target:  # one large batch is faster than two
            both = _cut_afresh(sources + targets, source, p)
            return both[: len(sources)], both[len(sources) :]
        return _cut_afresh(sources, source, p), _cut_afresh(targets, target, p)


def _cut_afresh(rows: _Rows, sampler: DropoutSampler, p: float) -> _Rows:
    """Apply dropout to the text of each row, and keep what follows it."""
    texts = list(map(_text_ids, rows))
    sampled = sampler.resample(texts, p, random.randbytes)
    return [new + row[len(text) :] for new, text, row in zip(sampled, texts, rows, strict=True)]


def _text_ids(row: list[int]) -> list[int]:
    """Return the start of a row that dropout may cut: all but `<eos>`, or none if it is padded.

    >>> _text_ids([7, 9, 3]), _text_ids([7, 9]), _text_ids([7, 3, -100])
    ([7, 9], [7, 9], [])
    """
    if not row or row[0] <= PAD_ID or row[-1] <= PAD_ID:
        return []
    return row[:-1] if row[-1] == EOS_ID else row
