"""Reads and copies any `tokenizers.Tokenizer`, which `transformers` calls the backend."""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from tokenizers import Token, Tokenizer, models

from mtvocab.specials import BYTE_TOKENS, ESCAPE, SPECIAL_TOKENS

Merge = tuple[str, str]

# How a decoder names the language tags: all at once, or in older files one a step.
_TAG_PATTERNS = (r"\\A\(\?=(.+)\\z\)", r"\\A(.+)\\K\\z", r"\^(.+)\$")
_BPE_OPTIONS = ("unk_token", "end_of_word_suffix", "fuse_unk", "byte_fallback", "ignore_merges")


def shallow_copy(backend: Tokenizer) -> Tokenizer:
    """Return a cheap copy that shares the model, and does not frame, pad or truncate."""
    return with_model(backend, backend.model)


def deep_copy(backend: Tokenizer) -> Tokenizer:
    """Return a copy that shares nothing with `backend`."""
    copy = parse(backend.to_str())
    copy.encode_special_tokens = backend.encode_special_tokens  # which the JSON does not hold
    return copy


def parse(text: str) -> Tokenizer:
    """Build the backend that the text of a `tokenizer.json` describes, with dropout turned off."""
    backend: Tokenizer = Tokenizer.from_str(text)
    if isinstance(backend.model, models.BPE):
        backend.model.dropout = None
    return backend


def with_tokens(backend: Tokenizer, tokens: Sequence[str], merges: Sequence[Merge]) -> Tokenizer:
    """Return a shallow copy whose BPE model has other tokens, in ID order, and other merges."""
    options = {key: value for key in _BPE_OPTIONS if (value := getattr(backend.model, key))}
    vocab = {token: id_ for id_, token in enumerate(tokens)}
    return with_model(backend, models.BPE(vocab, list(merges), **options))


def with_model(backend: Tokenizer, model: Any) -> Tokenizer:
    """Return a shallow copy with another model."""
    new = Tokenizer(model)
    new.normalizer, new.pre_tokenizer = backend.normalizer, backend.pre_tokenizer
    new.decoder = backend.decoder
    new.add_tokens(list(backend.get_added_tokens_decoder().values()))
    new.encode_special_tokens = backend.encode_special_tokens
    return new


def cut_part_of_word(model: Any, text: str, *, ends_word: bool) -> list[Token]:
    """Apply `model` to `text`, which may be the inside of a word.

    A model with a suffix marker takes whatever it is given for the end of a word. So text that
    goes on gets a dummy last character, whose token is then left out.

    >>> vocab = {"?": 0, "a": 1, "a</w>": 2}
    >>> model = models.BPE(vocab, [], unk_token="?", end_of_word_suffix="</w>")
    >>> [token.value for token in cut_part_of_word(model, "aa", ends_word=False)]
    ['a', 'a']
    """
    if ends_word or not getattr(model, "end_of_word_suffix", None):
        return model.tokenize(text)
    return model.tokenize(text + ESCAPE)[:-1]


def describe(component: Any) -> Any:
    """Return the JSON form of a normaliser, pre-tokenizer, model or decoder."""
    return None if component is None else json.loads(component.__getstate__())


def tokens_of(backend: Tokenizer) -> list[str]:
    """Return every token in ID order. Unlike `id_to_token`, it leaves added ones as spelled."""
    vocab = backend.get_vocab()
    return sorted(vocab, key=vocab.__getitem__)


def byte_ids(backend: Tokenizer) -> list[int]:
    """Return the IDs that spell a character which the vocabulary lacks, if it has them."""
    return [id_ for id_ in map(backend.token_to_id, BYTE_TOKENS) if id_ is not None]


def merges_of(backend: Tokenizer) -> list[Merge]:
    return [(left, right) for left, right in describe(backend.model).get("merges", [])]


def merged_tokens(backend: Tokenizer) -> dict[Merge, str]:
    """Return the token that each merge makes, in the order of the merges."""
    prefix = getattr(backend.model, "continuing_subword_prefix", None) or ""
    return {(left, right): left + right.removeprefix(prefix) for left, right in merges_of(backend)}


def steps_of(part: Any) -> list[dict[str, Any]]:
    """Return the JSON forms of the steps of a normaliser, pre-tokenizer or decoder."""

    def flat(spec: dict[str, Any]) -> list[dict[str, Any]]:
        if spec["type"] != "Sequence":
            return [spec]
        (inner,) = (value for key, value in spec.items() if key != "type")
        return [step for each in inner for step in flat(each)]

    return [] if part is None else flat(describe(part))


def component(kind: Literal["normalizer", "pre_tokenizer", "decoder"], spec: Any) -> Any:
    """Build a normaliser, pre-tokenizer or decoder from its JSON form."""
    model = {"type": "BPE", "vocab": {}, "merges": []}
    return getattr(Tokenizer.from_str(json.dumps({"model": model, kind: spec})), kind)


def any_of(strings: Iterable[str]) -> str:
    r"""Return a pattern that matches the longest of `strings`.

    >>> print(any_of(["{0}", "a|bcd"]))
    (?:a\|bcd|\{0\})
    >>> strings_in(any_of(["{0}", "a|bcd"]))
    ['a|bcd', '{0}']
    """
    ordered = sorted(strings, key=lambda string: (-len(string), string))
    return f"(?:{'|'.join(map(re.escape, ordered))})"


def strings_in(pattern: str) -> list[str]:
    """Return the strings of the `any_of` that `pattern` starts with, or the one that it escapes."""
    group = re.match(r"\(\?:((?:\\.|[^\\)])+)\)", pattern)
    escaped = re.findall(r"(?:\\.|[^\\|])+", group[1] if group else pattern)
    return [re.sub(r"\\(.)", r"\1", string) for string in escaped]


def tags_marked_by(decoder_step: dict[str, Any]) -> list[str]:
    """Return the tags to which this step of a decoder gives a word marker."""
    pattern = decoder_step.get("pattern", {}).get("Regex", "")
    found = next(filter(None, (re.fullmatch(ours, pattern) for ours in _TAG_PATTERNS)), None)
    return strings_in(found[1]) if found else []


def tags_of(backend: Tokenizer) -> dict[int, str]:
    """Return the language tags by ID.

    A tag is an added token that the decoder names, or that stands right after the specials.
    """
    added = backend.get_added_tokens_decoder().items()
    words = {id_: token.content for id_, token in added if token.single_word and not token.special}
    first = set(itertools.takewhile(words.__contains__, itertools.count(len(SPECIAL_TOKENS))))
    named = {tag for step in steps_of(backend.decoder) for tag in tags_marked_by(step)}
    return {id_: tag for id_, tag in words.items() if id_ in first or tag in named}
