"""Reads and writes a stock tokenizer's `tokenizer.json`, for an edit: T5, NLLB, Llama and others.

Only the model's tokens change. A class such as `T5Tokenizer` rebuilds the rest of its pipeline
when it is loaded, so a change there would be dropped without a word.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tokenizers import AddedToken, Regex, Tokenizer, normalizers

from mtvocab._support.arrays import Counts, lists
from mtvocab.codec.piece_encoder import encode_texts
from mtvocab.core import subwords
from mtvocab.core.backend import any_of, describe, shallow_copy, tokens_of
from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import Role
from mtvocab.editing import stock
from mtvocab.errors import warn
from mtvocab.formats.agreement import Agreement, encoder, probe_lines
from mtvocab.models.files import read_settings
from mtvocab.opening import Opened
from mtvocab.training.growing import Extension, Grown, NewText, Plan
from mtvocab.training.shrinking import Dropped, Inventory

_PROBED_TOKENS = 2000  # the last ones, which are new or have moved furthest


def check(old: Opened, side: Role | None) -> None:
    """Refuse a model that is neither unigram nor plain BPE."""
    subwords.require_editable(_backend(old))


def plan(old: Opened, side: Role | None, text: NewText, wanted: Extension) -> Plan:
    """Add the new tags and symbols, and hide all such strings from the learning."""
    settings = stock.settings_for(old, text, wanted)
    tags, symbols = settings.language_tags, settings.symbols
    scores = dict.fromkeys(symbols, subwords.WHOLE)
    backend = subwords.appended(_backend(old), [*tags, *symbols], scores=scores)
    backend.add_special_tokens([AddedToken(tag, normalized=False) for tag in tags])
    if not subwords.is_unigram(backend):  # which has no other way to keep a string whole
        backend.add_tokens([AddedToken(symbol, normalized=False) for symbol in symbols])
    # These strings are read as spaces, so that no token is learned from them.
    whole = [*old.native.get_added_vocab(), *tags, *symbols]
    steps = [normalizers.Replace(Regex(any_of(whole)), " ")] if whole else []
    backend.normalizer = normalizers.Sequence([*steps, *filter(None, [backend.normalizer])])
    return Plan(text, settings, [backend], wanted.add)


def extended(old: Opened, side: Role | None, plan: Plan, grown: Sequence[Grown]) -> Opened:
    """Return the tokenizer with the grown model."""
    backend, tags = grown[0].backend, plan.settings.language_tags
    backend.normalizer = _backend(old).normalizer
    new = _rewritten(old, backend, tags)
    stock.require_symbols(new, plan.settings.symbols)
    if tags and hasattr(new.native, "lang_code_to_id"):  # mBART's table, which has a fixed list
        new.native.lang_code_to_id.update({tag: new.source.ids[tag] for tag in tags})
        warn(
            f"A {new.name} loads only with one of its own codes as src_lang. Set "
            f"tokenizer.src_lang = {tags[0]!r} after loading, and set an old code again before "
            f"saving. forced_bos_token_id is tokenizer.convert_tokens_to_ids({tags[0]!r})."
        )
    return new


def inventory(old: Opened, side: Role | None) -> Inventory:
    """Describe the vocabulary. Its backend counts the text, which is quicker than its class."""
    backend = _backend(old)

    def encode(lines: pa.Array) -> pa.ListArray:
        ids, lengths = encode_texts(backend, lines.to_pylist())
        return lists(ids, np.array(lengths))

    return Inventory(old.source.tokens, [backend], stock.needed_tokens(old), encode)


def shrunk(
    old: Opened, side: Role | None, dropped: Dropped, counts: Mapping[str, Counts]
) -> Opened:
    """Return the tokenizer without the dropped tokens."""
    return _rewritten(old, subwords.without_tokens(_backend(old), dropped.tokens))


def cutter(old: Opened, new: Opened) -> Callable[[str], list[int]]:
    """Return a function that cuts a token which only `new` has into IDs of `old`."""
    backend, added = _backend(old), new.native.get_added_vocab()

    def cut(token: str) -> list[int]:
        if token in added:  # it is spelled as text, and not as the model spells
            return backend.encode(token, add_special_tokens=False).ids
        return [piece.id for piece in backend.model.tokenize(token)]

    return cut


def _backend(opened: Opened) -> Tokenizer:
    return shallow_copy(opened.native.backend_tokenizer)


def _rewritten(old: Opened, backend: Tokenizer, new_codes: Sequence[str] = ()) -> Opened:
    """Return the stock tokenizer that has the tokens of `backend`, and cuts text as it does."""
    tokens, folder = tokens_of(backend), stock.saved_copy(old)
    _write(backend, folder / TOKENIZER)
    new = stock.load_changed(old, folder, tokens, new_codes)
    lines = probe_lines(tokens[-_PROBED_TOKENS:])
    if differing := Agreement(encoder(backend), encoder(_backend(new))).compare(lines).examples:
        raise stock.does_not_load(old, f"way to cut {differing[0].line!r}")
    return new


def _write(backend: Tokenizer, path: Path) -> None:
    """Put the tokens of `backend` into a `tokenizer.json`, wherever that holds IDs."""
    spec, model, ids = read_settings(path), describe(backend.model), backend.get_vocab()
    spec["model"] |= {key: model[key] for key in ("vocab", "merges", "unk_id") if key in model}
    added = sorted(backend.get_added_tokens_decoder().items())
    spec["added_tokens"] = [{"id": id_, **token.__getstate__()} for id_, token in added]
    if spec["padding"]:
        spec["padding"]["pad_id"] = ids.get(spec["padding"]["pad_token"], 0)
    if spec["post_processor"]:
        _renumber_framing(spec["post_processor"], ids)
    stock.write_json(path, spec)


def _renumber_framing(step: dict[str, Any], ids: Mapping[str, int]) -> None:
    """Change the IDs in the JSON of a post-processor, which names each with its token."""
    for inner in step.get("processors", ()):
        _renumber_framing(inner, ids)
    for entry in step.get("special_tokens", {}).values():
        pairs = zip(entry["tokens"], entry["ids"], strict=True)
        entry["ids"] = [ids.get(token, id_) for token, id_ in pairs]
    for key in step.keys() & {"cls", "sep"}:
        token, id_ = step[key]
        step[key] = [token, ids.get(token, id_)]
