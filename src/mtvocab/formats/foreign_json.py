"""Any `tokenizer.json`, renumbered so that its specials are ours. Its pipeline stays as it is."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from mtvocab.core.folder import parse_backend
from mtvocab.core.standard import standardise
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.formats.listing import Listing
from mtvocab.formats.measuring import measure
from mtvocab.formats.token_lists import (
    cut_specials,
    find_specials,
    numbered,
    without_special_merges,
)
from mtvocab.specials import SPECIAL_ROLES, SPECIAL_TOKENS, UNK_ID, UNK_TOKEN


def renumber(content: Any, path: Path, config: Mapping[str, Any]) -> Vocabulary:
    """`config` is the `tokenizer_config.json` beside it, which may name the specials."""
    theirs = parse_backend(content, path)
    theirs.no_padding()
    theirs.no_truncation()
    spec, ids = json.loads(theirs.to_str()), theirs.get_vocab()  # in the present form of the file
    specials = _specials(spec, ids, config)
    listing = Listing.of(path, "a tokenizer.json", ids, specials)
    tokens = numbered(listing.rows)
    spelling = dict(zip(listing.rows, tokens[len(SPECIAL_TOKENS) :], strict=True))
    dropped = [token for token in specials if token]

    spec["model"] = _model(spec["model"], tokens, spelling, dropped, path)
    # With us no text gives a special token, so the file's further ones become ordinary.
    spec["added_tokens"] = [
        token | {"special": False}
        for token in spec["added_tokens"]
        if spelling.get(token["content"]) == token["content"]
    ]
    backend = parse_backend(spec | {"post_processor": None}, path)
    if spec["model"]["type"] != "BPE" or spec["model"]["ignore_merges"]:
        steps = [backend.pre_tokenizer] if backend.pre_tokenizer else []
        backend.pre_tokenizer = pre_tokenizers.Sequence([*steps, cut_specials()])
    standardise(backend)
    return listing.around(backend, _measure(backend, theirs, listing, dropped))


def _specials(
    spec: Mapping[str, Any], ids: Mapping[str, int], config: Mapping[str, Any]
) -> list[str | None]:
    """The file's padding, unknown, start and end: as its config names them, or by spelling."""
    specials = find_specials(ids)
    for role, key in enumerate(SPECIAL_ROLES):
        named = config.get(key)
        named = named.get("content") if isinstance(named, dict) else named
        if isinstance(named, str) and named in ids:
            specials[role] = named
    model = spec["model"]
    if model.get("unk_id") is not None:
        specials[UNK_ID] = model["vocab"][model["unk_id"]][0]
    elif model.get("unk_token") in ids:
        specials[UNK_ID] = model["unk_token"]
    elif specials[UNK_ID] is None:  # a byte-level model needs none, and any special will do
        added = (token["content"] for token in spec["added_tokens"] if token["special"])
        specials[UNK_ID] = next(added, None)
    return specials


def _model(
    model: dict[str, Any],
    tokens: Sequence[str],
    spelling: Mapping[str, str],
    dropped: Sequence[str],
    path: Path,
) -> dict[str, Any]:
    """Added tokens enter the model too, for only there can a token be given its ID."""
    if model["type"] == "Unigram":
        scores = {spelling.get(token): score for token, score in model["vocab"]}
        lowest = min(score for _, score in model["vocab"])  # unknown text is scored by it
        vocab = [(token, scores.get(token, lowest)) for token in tokens]
        return model | {"vocab": vocab, "unk_id": UNK_ID}
    changes: dict[str, Any] = {"vocab": {token: id_ for id_, token in enumerate(tokens)}}
    if model["unk_token"] is not None:
        changes["unk_token"] = UNK_TOKEN
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        changes["merges"] = without_special_merges(model["merges"], dropped, path, prefix)
    return model | changes


def _measure(
    backend: Tokenizer, theirs: Tokenizer, listing: Listing, dropped: Sequence[str]
) -> str | None:
    new_ids = {old: new for new, old in enumerate(listing.rows.values(), len(SPECIAL_TOKENS))}

    def encode(lines: list[str]) -> list[list[int]]:
        encodings = theirs.encode_batch_fast(lines, add_special_tokens=False)
        return [[new_ids.get(id_, UNK_ID) for id_ in encoding.ids] for encoding in encodings]

    # A special token typed in a sentence is text with us, on purpose.
    return measure(backend, listing.path, "tokenizers", encode, {*dropped, *SPECIAL_TOKENS})
