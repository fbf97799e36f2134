"""Renumbers any `tokenizer.json` so that its specials are ours. Its pipeline stays as it is."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, pre_tokenizers

from mtvocab.core.folder import parse_backend
from mtvocab.core.standard import standardise
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.formats.agreement import encoder
from mtvocab.formats.listing import Listing
from mtvocab.formats.measuring import Reference, with_reference
from mtvocab.formats.token_lists import (
    cut_specials,
    find_specials,
    is_language_tag,
    numbered,
    typed_specials,
    without_special_merges,
)
from mtvocab.specials import BOS_ID, SPECIAL_ROLES, SPECIAL_TOKENS, UNK_ID, UNK_TOKEN


def renumber(
    theirs: Tokenizer, path: Path, config: Mapping[str, Any], decoder_start: int | None = None
) -> Vocabulary:
    """Return a copy of `theirs` with our specials as IDs 0 to 3, and its IDs as `original_ids`.

    `config` may name the specials, as a `tokenizer_config.json` does. `decoder_start` is the ID
    from which its model starts decoding.
    """
    spec, ids = json.loads(theirs.to_str()), theirs.get_vocab()
    specials = _specials(spec, ids, config)
    if decoder_start not in (None, ids.get(specials[BOS_ID] or "")):
        specials[BOS_ID] = None  # <bos> leads elsewhere, so their start token needs its own row
    listing = Listing.of(path, "a tokenizer.json", ids, specials)
    added = [token["content"] for token in spec["added_tokens"] if token["content"] in listing.rows]
    tags = {token: ids[token] for token in added if is_language_tag(token, bare_too=True)}
    listing = replace(listing, tags=tags, decoder_start=decoder_start)
    tokens = numbered(listing.rows)
    spelling = dict(zip(listing.rows, tokens[len(SPECIAL_TOKENS) :], strict=True))
    dropped = [token for token in specials if token]

    spec["model"] = _renumbered_model(spec["model"], tokens, spelling, dropped, path)
    # With us no text gives a special token, so the file's further ones become ordinary.
    spec["added_tokens"] = [
        token | {"special": False}
        for token in spec["added_tokens"]
        if spelling.get(token["content"]) == token["content"] and token["content"] not in tags
    ]
    backend = parse_backend(spec | {"post_processor": None}, path)
    if spec["model"]["type"] != "BPE" or spec["model"]["ignore_merges"]:
        steps = [backend.pre_tokenizer] if backend.pre_tokenizer else []
        backend.pre_tokenizer = pre_tokenizers.Sequence([*steps, cut_specials()])
    limits = [typed_specials(dropped), listing.tags_inside_text()]
    reference = Reference(path, "tokenizers", encoder(theirs), limits)
    return with_reference(listing.around(standardise(backend)), reference)


def _specials(
    spec: Mapping[str, Any], ids: Mapping[str, int], config: Mapping[str, Any]
) -> list[str | None]:
    """Return the padding, unknown, start and end tokens: as `config` names them, or by spelling."""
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


def _renumbered_model(
    model: dict[str, Any],
    tokens: Sequence[str],
    spelling: Mapping[str, str],
    dropped: Sequence[str],
    path: Path,
) -> dict[str, Any]:
    """Return the JSON of the model with `tokens` as its vocabulary, in that order.

    Added tokens enter the model too, because only there can a token be given its ID. `spelling`
    has our spelling of each of their tokens, and `dropped` are their specials.
    """
    if model["type"] == "Unigram":
        scores = {spelling.get(token): score for token, score in model["vocab"]}
        # A higher score would let an added token win inside words, and a lower one would change
        # the penalty for unknown text, which follows from the lowest.
        lowest = min(score for _, score in model["vocab"])
        vocab = [(token, scores.get(token, lowest)) for token in tokens]
        return model | {"vocab": vocab, "unk_id": UNK_ID}
    changes: dict[str, Any] = {"vocab": {token: id_ for id_, token in enumerate(tokens)}}
    if model["unk_token"] is not None:
        changes["unk_token"] = UNK_TOKEN
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        changes["merges"] = without_special_merges(model["merges"], dropped, prefix)
    return model | changes
