"""Adopts a `tokenizer.json` that we did not save, if every token in it can keep its ID."""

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


class ForeignTokenizerError(MtvocabError):
    """Raised for somebody else's tokenizer, which our classes could hold only under other IDs."""


def adopt(spec: dict[str, Any], path: Path) -> Vocabulary:
    """Return the tokenizer that `spec` describes, with our spellings for its first four tokens."""
    backend = parse_backend(spec, path)
    model = describe(backend.model)
    vocab = backend.get_vocab()
    # Models of other kinds are ours only if they were imported here and then saved alone.
    has_our_specials = all(vocab.get(token) == id_ for id_, token in enumerate(SPECIAL_TOKENS))
    if model["type"] != "BPE" and not has_our_specials:
        raise _foreign(path, f"its model is {model['type']}, not BPE")
    names = special_names(vocab, path)
    if sorted(vocab.values()) != list(range(len(vocab))):
        raise _foreign(path, "its IDs have gaps")
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        merges = without_special_merges(merges_of(backend), names, prefix)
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
    """Map the file's first four tokens to our spellings. They must play our four roles."""
    by_id = {id_: token for token, id_ in vocab.items() if id_ < len(SPECIAL_TOKENS)}
    first = [by_id.get(id_, "") for id_ in range(len(SPECIAL_TOKENS))]
    for id_, (token, ours) in enumerate(zip(first, SPECIAL_TOKENS, strict=True)):
        if token.lower() not in SPELLINGS[id_] or vocab.get(ours, id_) != id_:
            raise _foreign(
                path,
                f"IDs 0 to 3 are {first}, but they must be padding, unknown, start and end, as in "
                f"{list(SPECIAL_TOKENS)}",
            )
    return dict(zip(first, SPECIAL_TOKENS, strict=True))


def _foreign(path: Path, reason: str) -> ForeignTokenizerError:
    return ForeignTokenizerError(
        f"{path}: a foreign tokenizer: {reason}. `mtvocab import` or import_tokenizer renumbers "
        "it, and keeps its IDs as original_ids."
    )
