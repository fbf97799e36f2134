"""Reading and copying any `tokenizers.Tokenizer`, which `transformers` calls the backend."""

import itertools
import json
from collections.abc import Sequence
from typing import Any, Literal

from tokenizers import AddedToken, Tokenizer, models
from tokenizers.processors import TemplateProcessing

from mtvocab.specials import BOS_ID, BOS_TOKEN, EOS_ID, EOS_TOKEN, SPECIAL_TOKENS

Merge = tuple[str, str]
Template = Literal["bos_eos", "eos", "bare"]  # which special tokens a sentence gets

_TEMPLATES: dict[Template, tuple[str, str]] = {
    "bos_eos": ("<bos> $A <eos>", "<bos> $A <eos> $B:1 <eos>:1"),
    "eos": ("$A <eos>", "$A <eos> $B:1 <eos>:1"),
    "bare": ("$A", "$A $B:1"),
}
_BPE_OPTIONS = ("unk_token", "end_of_word_suffix", "fuse_unk", "byte_fallback", "ignore_merges")


def standardise(backend: Tokenizer, template: Template = "bos_eos") -> Tokenizer:
    """Give `backend`, in place, what all of ours share: the specials, a template, no call state."""
    backend.add_special_tokens([AddedToken(token, normalized=False) for token in SPECIAL_TOKENS])
    single, pair = _TEMPLATES[template]
    backend.post_processor = TemplateProcessing(
        single=single, pair=pair, special_tokens=[(BOS_TOKEN, BOS_ID), (EOS_TOKEN, EOS_ID)]
    )
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True  # despite the name: "<eos>" in a sentence stays text
    return backend


def view(backend: Tokenizer, template: Template = "bos_eos") -> Tokenizer:
    """A cheap copy: it shares the model, and has its own added tokens, padding and truncation."""
    return standardise(_around(backend.model, backend), template)


def deep_copy(backend: Tokenizer) -> Tokenizer:
    """A copy that shares nothing."""
    return standardise(parse(backend.to_str()))


def parse(text: str) -> Tokenizer:
    """The backend in a `tokenizer.json`, as it is there but for dropout."""
    backend: Tokenizer = Tokenizer.from_str(text)
    if isinstance(backend.model, models.BPE):
        backend.model.dropout = None
    return backend


def with_tokens(backend: Tokenizer, tokens: Sequence[str], merges: Sequence[Merge]) -> Tokenizer:
    """The same pipeline around other tokens, in ID order, and other BPE merges."""
    options = {key: value for key in _BPE_OPTIONS if (value := getattr(backend.model, key))}
    vocab = {token: id_ for id_, token in enumerate(tokens)}
    return standardise(_around(models.BPE(vocab, list(merges), **options), backend))


def _around(model: Any, backend: Tokenizer) -> Tokenizer:
    new = Tokenizer(model)
    new.normalizer, new.pre_tokenizer = backend.normalizer, backend.pre_tokenizer
    new.decoder = backend.decoder
    new.add_tokens(list(backend.get_added_tokens_decoder().values()))
    return new


def describe(component: Any) -> Any:
    """The JSON form of a normaliser, pre-tokenizer, model or decoder."""
    return None if component is None else json.loads(component.__getstate__())


def tokens_of(backend: Tokenizer) -> list[str]:
    """Every token, in ID order."""
    vocab = backend.get_vocab()
    return sorted(vocab, key=vocab.__getitem__)


def merges_of(backend: Tokenizer) -> list[Merge]:
    return [(left, right) for left, right in describe(backend.model).get("merges", [])]


def tags_of(backend: Tokenizer) -> dict[int, str]:
    """The language tags by ID: ordinary added tokens that directly follow the specials."""
    added = backend.get_added_tokens_decoder()
    ids = itertools.takewhile(
        lambda id_: id_ in added and added[id_].single_word and not added[id_].special,
        itertools.count(len(SPECIAL_TOKENS)),
    )
    return {id_: added[id_].content for id_ in ids}
