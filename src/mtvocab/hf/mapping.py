"""Runs a `PairEncoder` over a `Dataset` or a stream, and reports what it found.

It first works out which columns translate into which, and the tag of each direction.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets.fingerprint import Hasher
from tokenizers import Tokenizer

from mtvocab.core.backend import byte_ids, tags_of
from mtvocab.core.pipeline import code_of, find_tag
from mtvocab.corpus.records import NESTED, fields_of, locate
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.hf.pairs import FLAWS, Direction, Flaw, PairEncoder
from mtvocab.hf.resampling import resampled
from mtvocab.specials import UNK_ID

Directions = Sequence[tuple[str, str]] | Literal["all"]

_TEXT = (pa.string(), pa.large_string(), pa.string_view())


def one_direction(src: str, tgt: str, tgt_lang: str | None, source: Tokenizer) -> Direction:
    """Return the direction between two columns, with the tag of `tgt_lang` or of the column."""
    tags = tags_of(source)
    fitting = [id_ for id_, tag in tags.items() if tgt in (tag, code_of(tag))]
    if tgt_lang is None:
        return Direction(src, tgt, find_tag(tags, tgt) if fitting else None, typed_tag_wins=True)
    tag = find_tag(tags, tgt_lang)
    if fitting and tag not in fitting:
        raise MtvocabError(
            f"The targets are the column {tgt!r}, but tgt_lang {quote(tgt_lang)} would start the "
            f"sources with {tags[tag]}, so the model would learn the wrong language for that tag. "
            f"Pass tgt_lang={tgt!r}, or name another column."
        )
    return Direction(src, tgt, tag)


def directions_of(wanted: Directions, source: Tokenizer, schema: pa.Schema) -> list[Direction]:
    """Check the directions that a user gave, or list them all, and find the tag of each."""
    tags = tags_of(source)
    if wanted == "all":
        wanted = list(itertools.permutations(_languages(schema, tags), 2))
    pairs = [] if isinstance(wanted, str) else list(wanted)
    if not pairs or not all(isinstance(p, tuple | list) and len(p) == 2 for p in pairs):
        raise MtvocabError(
            f"directions is 'all' or a list of pairs, such as [('de', 'en')], not {quote(wanted)}."
        )
    if not tags and len({tgt for _, tgt in pairs}) == 1:  # into one language needs no tag
        return [Direction(src, tgt) for src, tgt in pairs]
    by_language = {tgt: find_tag(tags, tgt) for tgt in dict.fromkeys(tgt for _, tgt in pairs)}
    return [Direction(src, tgt, by_language[tgt]) for src, tgt in pairs]


def _languages(schema: pa.Schema, tags: dict[int, str]) -> list[str]:
    """Return the languages of a `translation` column, or else the text columns that have a tag."""
    if nested := fields_of(schema).get(NESTED):
        return list(nested)
    text = [field.name for field in schema if field.type in _TEXT]
    known = {*tags.values(), *map(code_of, tags.values())}
    languages = [column for column in text if column in known]
    if len(languages) < 2:
        raise MtvocabError(
            f"directions='all' needs two or more columns that are named for a language tag, but "
            f"the columns are {quote(text, 200)} and the tags {quote(list(tags.values()), 200)}. "
            "Rename the columns, or train with language_tags='auto'."
        )
    return languages


_BATCH_ROWS = 100_000
_STREAM_ROWS = 10_000
_UNKNOWN_RATE_LIMIT = 0.01


def text_schema(dataset: Any) -> pa.Schema:
    """Return the schema of the rows as their reader sees them, which is after any transform."""
    if (transformed := _transformed(dataset)) or not dataset.features:
        rows = [dataset[0]] if transformed else list(dataset.with_format(None).take(1))
        return pa.Table.from_pylist(rows).schema
    return dataset.features.arrow_schema


def _transformed(dataset: Any) -> bool:
    return isinstance(dataset, datasets.Dataset) and dataset.format["type"] == "custom"


def map_dataset(dataset: datasets.Dataset, encoder: PairEncoder, place: str) -> datasets.Dataset:
    """Encode a `Dataset`, through its cache, and keep its format. Messages call it `place`."""
    if not len(dataset):
        raise MtvocabError(f"{place}: there are no rows to encode. Leave this split out.")
    view, transformed = dataset.format, _transformed(dataset)

    def encode(table: pa.Table, rows: list[int]) -> pa.Table:
        texts = None
        if transformed:
            seen = view["format_kwargs"]["transform"](table.select(view["columns"]).to_pydict())
            fields = {key: row if isinstance(row := v[0], dict) else () for key, v in seen.items()}
            texts = pa.table({name: seen[name] for name in _text_columns(encoder, fields, place)})
        return encoder.encode(table, place, rows[0], texts)

    encoded = dataset.with_format("arrow").map(
        encode,
        batched=True,
        with_indices=True,
        batch_size=max(_BATCH_ROWS // len(encoder.directions), 1),
        writer_batch_size=_BATCH_ROWS,
        new_fingerprint=Hasher.hash([dataset._fingerprint, encoder.key()]),
        desc="Encoding",
    )
    # Counted from the result, so that a run that hits the cache reports it too.
    flaws = encoded.data[FLAWS].to_numpy()
    for flaw, count in _count_flaws(flaws).items():
        _report(encoder, place, flaw, f"{count:,} of {len(flaws):,} pairs")
    _warn_of_unknown_text(encoded.data, encoder, place)
    encoded = encoded.remove_columns(FLAWS)
    if len(rows := encoder.kept(flaws)) < len(flaws):
        encoded = encoded.select(rows)

    if encoder.dropout:
        formatted = view["type"] is not None and not transformed
        encoded = resampled(encoded, encoder)
        return encoded.with_format(view["type"], **view["format_kwargs"]) if formatted else encoded
    if encoder.expands and transformed:  # the columns that it was written for are gone
        return encoded.with_format(None)
    hidden = set(dataset.column_names) - {*view["columns"], *encoder.outputs}
    columns = [name for name in encoded.column_names if name not in hidden]
    return encoded.with_format(
        view["type"], columns, view["output_all_columns"], **view["format_kwargs"]
    )


def _text_columns(encoder: PairEncoder, fields: dict[str, Any], place: str) -> set[str]:
    """Return the top-level columns that hold the text, and refuse a name that is not there."""
    return {locate(column, fields, place)[0] for column in encoder.columns}


def map_stream(stream: Any, encoder: PairEncoder, place: str) -> Any:
    """Encode an `IterableDataset` as it is read. It keeps its format, and its features if known."""
    function, features = StreamEncoder(encoder, place), None
    if stream.features:
        _text_columns(encoder, fields_of(schema := stream.features.arrow_schema), place)
        features = datasets.Features.from_arrow_schema(function(schema.empty_table(), [0]).schema)
        same = [
            name for name in features if name in stream.features and name not in encoder.outputs
        ]
        features |= {name: stream.features[name] for name in same}
    encoded = stream.with_format("arrow").map(
        function,
        batched=True,
        with_indices=True,
        batch_size=max(_STREAM_ROWS // len(encoder.directions), 1),
        features=features and datasets.Features(features),
    )
    return encoded.with_format(stream._formatting and stream._formatting.format_type)


@dataclass
class StreamEncoder:
    """Encodes the batches of a stream, and counts their flaws as they pass.

    It is a class, not a closure, so that spawned DataLoader workers can unpickle it.
    """

    encoder: PairEncoder
    place: str
    found: Counter[Flaw] = field(default_factory=Counter)

    def __call__(self, table: pa.Table, rows: list[int]) -> pa.Table:
        encoder, before = self.encoder, self.found if rows[0] else Counter()
        encoded = encoder.encode(table, self.place, rows[0])
        self.found = before + _count_flaws(encoded[FLAWS].to_numpy())
        # A stream does not say when it ends, so report whenever a number has doubled.
        for flaw, count in self.found.items():
            if count.bit_length() > before[flaw].bit_length():
                total = (rows[-1] + 1) * len(encoder.directions)
                _report(encoder, self.place, flaw, f"{count:,} of {total:,} pairs so far")
        if not rows[0]:
            _warn_of_unknown_text(encoded, encoder, self.place)
        encoded = encoder.finished(encoded)
        if not encoder.dropout:
            return encoded
        for name, values in encoder.resample(encoded.select(encoder.outputs).to_pydict()).items():
            index = encoded.schema.get_field_index(name)
            encoded = encoded.set_column(index, name, pa.array(values, encoded[name].type))
        return encoded


def _count_flaws(flaws: np.ndarray) -> Counter[Flaw]:
    """Return how often each flaw occurs, without those that never do."""
    return +Counter({flaw: int(np.count_nonzero(flaws == flaw)) for flaw in Flaw})


def _report(encoder: PairEncoder, place: str, flaw: Flaw, amount: str) -> None:
    verb, reason = encoder.describe(flaw)
    warn(f"{place}: {verb} {amount}, for {reason}.")


def _warn_of_unknown_text(encoded: Any, encoder: PairEncoder, place: str) -> None:
    """Warn of a side in which many tokens stand for characters that its vocabulary lacks."""
    sides = {"source": ("input_ids", encoder.source), "target": ("labels", encoder.target)}
    for side, (column, backend) in sides.items() if len(encoded) else ():
        ids = pc.list_flatten(encoded[column])
        rate = pc.mean(pc.is_in(ids, pa.array([UNK_ID, *byte_ids(backend)], ids.type))).as_py()
        if rate > _UNKNOWN_RATE_LIMIT:
            warn(
                f"{place}: {rate:.1%} of the {side} tokens are <unk>, or the bytes of a character "
                "that the vocabulary lacks. Check that the sides are not swapped, or extend the "
                "vocabulary with such text."
            )
