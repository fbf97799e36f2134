"""Works out which columns of a dataset translate into which, and the tag of each direction."""

import itertools
from collections.abc import Sequence
from typing import Literal

import pyarrow as pa
from tokenizers import Tokenizer

from mtvocab.core.backend import tags_of
from mtvocab.core.tags import code_of, find_tag
from mtvocab.corpus.records import NESTED, fields_of
from mtvocab.errors import MtvocabError, quote
from mtvocab.hf.pairs import Direction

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
