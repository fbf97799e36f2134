"""A `tokenizer.json` that comes without our `tokenizer_config.json`. Every token keeps its ID."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mtvocab.core.backend import describe, merges_of
from mtvocab.core.folder import parse_backend
from mtvocab.core.standard import standardise
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError
from mtvocab.formats.token_lists import SPELLINGS, without_special_merges
from mtvocab.specials import SPECIAL_TOKENS

_USE_IMPORT = (
    "`mtvocab import` or import_tokenizer renumbers it, and keeps its IDs as original_ids."
)


def adopt(spec: dict[str, Any], path: Path) -> Vocabulary:
    backend = parse_backend(spec, path)
    model = describe(backend.model)
    vocab = backend.get_vocab()
    # Models of other kinds are ours only if they were imported here and then saved alone.
    if model["type"] != "BPE" and [vocab.get(token) for token in SPECIAL_TOKENS] != [0, 1, 2, 3]:
        raise MtvocabError(
            f"{path}: a foreign tokenizer: its model is {model['type']}, not BPE. {_USE_IMPORT}"
        )
    names = special_names(vocab, path)
    if sorted(vocab.values()) != list(range(len(vocab))):
        raise MtvocabError(f"{path}: a foreign tokenizer: its IDs have gaps. {_USE_IMPORT}")
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        merges = without_special_merges(merges_of(backend), names, path, prefix)
        model["vocab"] = {names.get(token, token): id_ for token, id_ in model["vocab"].items()}
        model["merges"] = merges
        model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
        added = [
            token | {"content": names[token["content"]], "special": True}
            if token["content"] in names
            else token
            for token in spec.get("added_tokens", [])
        ]
        backend = parse_backend(spec | {"model": model, "added_tokens": added}, path)
    return Vocabulary(standardise(backend))


def special_names(vocab: Mapping[str, int], path: Path) -> dict[str, str]:
    """Our name for each of the file's first four tokens, which must play our four roles."""
    by_id = {id_: token for token, id_ in vocab.items() if id_ < len(SPECIAL_TOKENS)}
    first = [by_id.get(id_, "") for id_ in range(len(SPECIAL_TOKENS))]
    for id_, (token, ours) in enumerate(zip(first, SPECIAL_TOKENS, strict=True)):
        if token.lower() not in SPELLINGS[id_] or vocab.get(ours, id_) != id_:
            raise MtvocabError(
                f"{path}: a foreign tokenizer: IDs 0 to 3 are {first}, but they must be padding, "
                f"unknown, start and end, as in {list(SPECIAL_TOKENS)}. {_USE_IMPORT}"
            )
    return dict(zip(first, SPECIAL_TOKENS, strict=True))
