"""Arrow tables of sentence pairs into the training format. It needs no `transformers`."""

import functools
import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntFlag
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tokenizers import Tokenizer

from mtvocab._support.arrays import take_rows
from mtvocab._support.threads import map_ahead
from mtvocab.codec.batches import constant_like, frame, prepend, truncate
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.codec.dropout import DropoutSampler
from mtvocab.corpus.records import pick
from mtvocab.specials import EOS_ID

FLAWS = "_mtvocab_flaws"  # a column of `Flaw`s, for the caller to count and remove
TEXTS = ("_mtvocab_source", "_mtvocab_target")  # with dropout: the sentences, a tag included


_Row = tuple[list[int], list[int]]  # the IDs of a source and of its target


class Flaw(IntFlag):
    TOO_LONG = 1
    EMPTY = 2
    UNEVEN = 4


class Direction(NamedTuple):
    src: str
    tgt: str
    tag: int | None = None


@dataclass
class PairEncoder:
    """It pickles, for DataLoader workers and Spark's executors."""

    source: Tokenizer
    target: Tokenizer
    directions: Sequence[Direction]  # all with tags, or none
    expands: bool = False  # whether each direction of a row becomes a row
    source_eos: bool = False
    max_length: int | None = None
    from_left: bool = False
    drop_long: bool = False
    drop_empty: bool = False
    max_ratio: float | None = None
    input_names: Sequence[str] = ("input_ids", "attention_mask")
    dropout: float = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def key(self) -> str:
        """Everything that decides the result, for the cache."""
        backends = {"source": self.source.to_str(), "target": self.target.to_str()}
        state = self.__getstate__() | backends | {"dropout": bool(self.dropout)}
        return hashlib.sha256(repr(state).encode()).hexdigest()

    @property
    def columns(self) -> list[str]:
        """Those of the text."""
        return list(dict.fromkeys(name for d in self.directions for name in (d.src, d.tgt)))

    @property
    def outputs(self) -> list[str]:
        masks = [name for name in ("token_type_ids", "attention_mask") if name in self.input_names]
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
        """Add the model's columns and `FLAWS`. The text is that of `texts`, if given.

        `done` rows came before this table.
        """
        text = {
            c: pick(table if texts is None else texts, c, place, done or 0) for c in self.columns
        }
        source, target = self._bulk
        jobs = {job for d in self.directions for job in ((source, d.src), (target, d.tgt))}
        ids = dict(zip(jobs, map_ahead(lambda job: job[0].encode(text[job[1]]), jobs), strict=True))

        parts = []
        for direction in self.directions:
            src, tgt, tag = direction
            columns = self._framed(ids[source, src], ids[target, tgt], tag)
            if self.expands:
                languages = {"src_lang": src, "tgt_lang": tgt}
                named = {key: pa.repeat(name, len(table)) for key, name in languages.items()}
                columns = {"src": text[src], "tgt": text[tgt], **named, **columns}
            if self.dropout:
                start = "" if tag is None else f"{self.source.id_to_token(tag)} "
                tagged = pc.binary_join_element_wise(start, text[src], "")
                columns |= dict(zip(TEXTS, (tagged, text[tgt]), strict=True))
            parts.append(pa.table(self._kept_columns(table, columns) | columns))
        if not self.expands:
            return parts[0]
        by_row = np.arange(len(table) * len(parts)).reshape(len(parts), -1).T.ravel()
        return take_rows(pa.concat_tables(parts), by_row)

    def _kept_columns(self, table: pa.Table, new: dict[str, Any]) -> dict[str, Any]:
        # Each row would otherwise carry every language again.
        replaced = {*new, *self.columns, "translation"} if self.expands else new
        return {name: table[name] for name in table.column_names if name not in replaced}

    def _framed(
        self, source: pa.ListArray, target: pa.ListArray, tag: int | None
    ) -> dict[str, Any]:
        source_room, target_room = self._room()
        lengths = np.array([ids.value_lengths().to_numpy() for ids in (source, target)])
        flaws = np.zeros(len(source), np.int8)
        flaws[(lengths[0] > source_room) | (lengths[1] > target_room)] = Flaw.TOO_LONG
        if self.max_ratio:
            flaws[lengths.max(0) > self.max_ratio * lengths.min(0)] = Flaw.UNEVEN
        if self.drop_empty:
            flaws[lengths.min(0) == 0] = Flaw.EMPTY

        inputs = truncate(source, source_room, from_left=self.from_left)
        inputs = frame(inputs if tag is None else prepend(inputs, tag), eos=self.source_eos)
        labels = frame(truncate(target, target_room, from_left=self.from_left), eos=True)
        columns = {
            "input_ids": inputs,
            "token_type_ids": constant_like(inputs, 0),
            "attention_mask": constant_like(inputs, 1),
            "labels": labels.cast(pa.list_(pa.int64())),
        }
        return {name: columns[name] for name in self.outputs} | {FLAWS: pa.array(flaws)}

    def _room(self) -> tuple[int, int]:
        """The most tokens of text in a source and in a target."""
        limit = self.max_length or 2**31 - 1
        return limit - self._tag_length - (1 if self.source_eos else 0), limit - 1

    def kept(self, flaws: NDArray[np.int8]) -> NDArray[np.intp]:
        """The rows that stay."""
        return np.flatnonzero((flaws == 0) | ((flaws == Flaw.TOO_LONG) & (not self.drop_long)))

    def finished(self, encoded: pa.Table) -> pa.Table:
        """Without the dropped rows and `FLAWS`."""
        rows = self.kept(encoded[FLAWS].to_numpy())
        table = encoded.drop_columns(FLAWS)
        return table if len(rows) == len(table) else take_rows(table, rows)

    def describe(self, flaw: Flaw) -> tuple[str, str]:
        """What happens to a pair with this flaw, and why."""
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

    def resample(self, sources: list[str], targets: list[str]) -> dict[str, list[list[int]]]:
        """Segment with dropout. A pair that this makes too long is segmented without it."""
        rows = self._sampled(sources, targets, self.dropout)
        if long := [index for index, row in enumerate(rows) if self._cut_to_fit(*row) != row]:
            plain = self._sampled([sources[i] for i in long], [targets[i] for i in long], 0)
            for index, row in zip(long, plain, strict=True):
                rows[index] = self._cut_to_fit(*row)
        end = [EOS_ID] if self.source_eos else []
        inputs = [source + end or [EOS_ID] for source, _ in rows]
        columns = {
            "input_ids": inputs,
            "token_type_ids": [[0] * len(row) for row in inputs],
            "attention_mask": [[1] * len(row) for row in inputs],
            "labels": [[*target, EOS_ID] for _, target in rows],
        }
        return {name: columns[name] for name in self.outputs}

    def _sampled(self, sources: list[str], targets: list[str], p: float) -> list[_Row]:
        source, target = self._samplers
        if source is target:  # one large batch is faster than two
            both = source.sample(sources + targets, p, random.randbytes)
            return list(zip(both[: len(sources)], both[len(sources) :], strict=True))
        inputs = source.sample(sources, p, random.randbytes)
        return list(zip(inputs, target.sample(targets, p, random.randbytes), strict=True))

    def _cut_to_fit(self, inputs: list[int], labels: list[int]) -> _Row:
        source_room, target_room = self._room()
        tag, inputs = inputs[: self._tag_length], inputs[self._tag_length :]
        if self.from_left:
            return tag + inputs[max(len(inputs) - source_room, 0) :], labels[-target_room:]
        return tag + inputs[:source_room], labels[:target_room]
