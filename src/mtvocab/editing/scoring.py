"""Adds the model's own view to the table of an edit: its bits per byte, before and after.

Unlike a loss for each token, that figure can be compared between two vocabularies.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

import mtvocab
from mtvocab.editing.effects import Edit
from mtvocab.models.running import bits
from mtvocab.opening import Opened

_SCORED_BYTES = 3000  # of each text, which takes a small model a few seconds
_MOST_TOKENS = 256  # of a line, unless the model has fewer positions

_Example = tuple[str | None, str]  # a source if the model translates, and the text to score
_Input = dict[str, list[int]]


def with_bits_per_byte(
    edit: Edit, old: Opened, model: Any, adapted_copy: Callable[[Opened], Any]
) -> Edit:
    """Score the edit's texts with `model`, and with the copy of it that fits each new tokenizer."""
    effects = dict(edit.effects)
    limit = min(getattr(model.config, "max_position_embeddings", 0) or _MOST_TOKENS, _MOST_TOKENS)
    for new, texts in edit.unseen if model.can_generate() else ():
        if not (examples := _examples(texts, old, translates=model.config.is_encoder_decoder)):
            continue
        new_model = adapted_copy(new)
        for name, each in examples.items():
            before, after, size = _comparable(each, old, new, limit)
            # OPUS-MT has a row for each of its two models, and only one cuts targets.
            row = name if name in effects else f"{name}, as target"
            if size and row in effects:
                both = bits(model, before) / size, bits(new_model, after) / size
                effects[row] = replace(effects[row], bits_per_byte=both)
    return replace(edit, effects=effects)


def _examples(
    texts: Mapping[str, pa.Array], old: Opened, *, translates: bool
) -> dict[str, list[_Example]]:
    """Return what to score of each text. A translation model scores targets that have sources."""
    if not translates:
        return {name: [(None, line) for line in lines.to_pylist()] for name, lines in texts.items()}
    if hasattr(old.native, "src_lang") and not getattr(old.native, "tgt_lang", None):
        return {}  # it cannot frame a target
    examples = {}
    for name, targets in texts.items():
        sources = texts.get(name.replace("tgt (", "src (", 1), targets[:0])
        if name.startswith("tgt (") and len(sources) == len(targets):
            examples[name] = list(zip(sources.to_pylist(), targets.to_pylist(), strict=True))
    return examples


def _comparable(
    examples: Sequence[_Example], old: Opened, new: Opened, limit: int
) -> tuple[list[_Input], list[_Input], int]:
    """Return the first examples as each tokenizer gives them to its model, and their bytes.

    Text with an unknown token is left out: a model that need not spell it gets it too cheaply.
    """
    before, after, size = [], [], 0
    feed_old, feed_new = _feeder(old), _feeder(new)
    for source, text in examples:
        one, other = feed_old(source, text), feed_new(source, text)
        fits = all(0 < len(ids) <= limit for ids in (*one.values(), *other.values()))
        pairs = ((one, old), (other, new))
        if fits and not any(each.of("tgt").unknown_id in ids["labels"] for ids, each in pairs):
            before.append(one)
            after.append(other)
            size += len(text.encode())
        if size >= _SCORED_BYTES:
            break
    return before, after, size


def _feeder(opened: Opened) -> Callable[[str | None, str], _Input]:
    """Return a function that turns an example into a model's `input_ids` and `labels`."""
    native = mtvocab.TranslationTokenizer._from_data(opened.data) if opened.data else opened.native

    def feed(source: str | None, text: str) -> _Input:
        if source is not None:
            encoded = native(source, text_target=text, verbose=False)
            return {key: encoded[key] for key in ("input_ids", "labels")}
        [ids] = opened.source.encode_lines([text])
        starts = (native.bos_token_id, native.eos_token_id, 0)
        start = next(id_ for id_ in starts if id_ is not None)
        return {"input_ids": [start, *ids[:-1]], "labels": ids}

    return feed
