"""Makes the backends for calls that the plain one cannot serve: dropout, and a tag for each row.

The stock call still truncates, pads and frames, so every keyword of `transformers` keeps working.
"""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tokenizers import Encoding, Tokenizer, models, pre_tokenizers

from mtvocab.codec.dropout import DropoutSampler
from mtvocab.core.backend import deep_copy, tokens_of
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.standard import Template, post_processor
from mtvocab.errors import MtvocabError, warn
from mtvocab.hf.owner import Owner
from mtvocab.specials import UNK_TOKEN

Tag = tuple[str, int]  # a language tag and its ID


def with_dropout(
    owner: Owner, p: float, text: Any, text_pair: Any, keywords: Mapping[str, Any]
) -> tuple[Tokenizer, Any]:
    """Return the backend and the text with which the stock call gives IDs with dropout.

    The sampler cuts the text, and the backend only looks the tokens up. That loses their places
    in the text, so a call that needs those gets the unseeded dropout of `tokenizers`.
    """
    beyond_the_sampler = {
        "offsets": keywords.get("return_offsets_mapping"),
        "a second text": text_pair,
        "split_special_tokens=False": keywords.get("split_special_tokens") is False,
    }
    if wanted := " and ".join(name for name, given in beyond_the_sampler.items() if given):
        _refuse_symbols(owner, list(_strings_in([text, text_pair or []])), wanted)
        warn(f"With {wanted}, dropout does not follow the seed.")
        backend = deep_copy(owner.view())
        backend.model.dropout = p
        return backend, text
    rows = owner.derived(DropoutSampler).sample(list(_strings_in(text)), p, random.randbytes)
    lookup = owner.derived(_TokenLookup)
    return lookup.backend(), _with_strings(text, map(lookup.spell, rows))


def _refuse_symbols(owner: Owner, texts: list[str], wanted: str) -> None:
    """Refuse text with a symbol, which the dropout of `tokenizers` would break into characters."""
    symbols = set(owner.derived(symbols_of))
    for encoding in owner.view("bare").encode_batch(texts) if symbols else ():
        if found := symbols.intersection(encoding.tokens):
            raise MtvocabError(
                f"With {wanted}, dropout would break up the symbol {min(found)!r}. "
                "Make this call with pair.with_dropout(0)."
            )


def _strings_in(text: Any) -> Iterator[str]:
    """Yield the strings of a call's text: a sentence, a batch, or a batch of lists of words."""
    if isinstance(text, str):
        yield text
    else:
        yield from itertools.chain.from_iterable(map(_strings_in, text))


def _with_strings(text: Any, strings: Iterator[str]) -> Any:
    """Return `text` in the same shape, with each string replaced by the next of `strings`."""
    if isinstance(text, str):
        return next(strings)
    return type(text)(_with_strings(item, strings) for item in text)


class _TokenLookup:
    """Writes IDs as text, and makes a backend that reads that text as the same IDs."""

    def __init__(self, backend: Tokenizer) -> None:
        self._tokens = tokens_of(backend)
        self._model = models.WordLevel(backend.get_vocab(), UNK_TOKEN)
        used = set("".join(self._tokens))
        self._between = next(char for char in map(chr, itertools.count()) if char not in used)

    def spell(self, ids: list[int]) -> str:
        return self._between.join([self._tokens[id_] for id_ in ids])

    def backend(self) -> Tokenizer:
        backend = Tokenizer(self._model)
        backend.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(self._between)
        return backend


class RowTagger:
    """Stands in for a backend in one call, and starts each row of the batch with its own tag.

    A template has one tag, so the rows of each tag are encoded on their own.
    """

    _backend: Tokenizer
    _template: Template
    _tags: Sequence[Tag]

    def __init__(self, backend: Tokenizer, template: Template, tags: Sequence[Tag]) -> None:
        vars(self).update(_backend=backend, _template=template, _tags=tags)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._backend, name, value)

    def encode_batch(self, texts: Sequence[Any], **options: Any) -> list[Encoding]:
        if len(texts) != len(self._tags):
            raise MtvocabError(
                f"tgt_lang has {len(self._tags)} languages for {len(texts)} sources. "
                "Give one language for each source, or a single string for all."
            )
        rows_by_tag = defaultdict(list)
        for row, tag in enumerate(self._tags):
            rows_by_tag[tag].append(row)
        by_row: dict[int, Encoding] = {}
        for tag, rows in rows_by_tag.items():
            self._backend.post_processor = post_processor(self._template, tag)
            group = self._backend.encode_batch([texts[row] for row in rows], **options)
            by_row.update(zip(rows, group, strict=True))
        encodings = [by_row[row] for row in range(len(texts))]
        self._pad_to_longest(encodings)
        return encodings

    def _pad_to_longest(self, encodings: list[Encoding]) -> None:
        """Finish padding to the longest row, which the backend did only within each group."""
        padding = self._backend.padding
        if padding and padding["length"] is None:
            how = {key: padding[key] for key in ("direction", "pad_id", "pad_type_id", "pad_token")}
            longest = max(map(len, encodings), default=0)
            for encoding in encodings:
                encoding.pad(longest, **how)
