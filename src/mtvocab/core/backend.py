"""Reading and copying any `tokenizers.Tokenizer`, which `transformers` calls the backend."""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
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
# How a decoder names the language tags: all at once, or in older files one a step.
_TAG_PATTERNS = (r"\\A\(\?=(.+)\\z\)", r"\\A(.+)\\K\\z", r"\^(.+)\$")
_BPE_OPTIONS = ("unk_token", "end_of_word_suffix", "fuse_unk", "byte_fallback", "ignore_merges")


def standardise(backend: Tokenizer, template: Template = "bos_eos") -> Tokenizer:
    """Give `backend`, in place, what all of ours share: the specials, a template, no call state."""
    backend.add_special_tokens([AddedToken(token, normalized=False) for token in SPECIAL_TOKENS])
    backend.post_processor = post_processor(template)
    backend.no_padding()
    backend.no_truncation()
    backend.encode_special_tokens = True  # despite the name: "<eos>" in a sentence stays text
    return backend


def post_processor(template: Template, tag: tuple[str, int] | None = None) -> TemplateProcessing:
    """`tag`, a token with its ID, comes before the text."""
    single, pair = (form.replace("$A", "tag $A") if tag else form for form in _TEMPLATES[template])
    tokens: list[Any] = [(BOS_TOKEN, BOS_ID), (EOS_TOKEN, EOS_ID)]
    if tag:
        tokens.append({"id": "tag", "tokens": [tag[0]], "ids": [tag[1]]})
    return TemplateProcessing(single=single, pair=pair, special_tokens=tokens)


def has_template(backend: Tokenizer, template: Template) -> bool:
    found = backend.post_processor
    return found is not None and found.__getstate__() == post_processor(template).__getstate__()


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
    """Every token, in ID order. Unlike `id_to_token`, it does not normalise the added ones."""
    vocab = backend.get_vocab()
    return sorted(vocab, key=vocab.__getitem__)


def merges_of(backend: Tokenizer) -> list[Merge]:
    return [(left, right) for left, right in describe(backend.model).get("merges", [])]


def merged_tokens(backend: Tokenizer) -> dict[Merge, str]:
    """The token that each merge makes, in the order of the merges."""
    prefix = getattr(backend.model, "continuing_subword_prefix", None) or ""
    return {(left, right): left + right.removeprefix(prefix) for left, right in merges_of(backend)}


def steps_of(part: Any) -> list[dict[str, Any]]:
    """The JSON forms of the steps of a normaliser, pre-tokenizer or decoder."""

    def flat(spec: dict[str, Any]) -> list[dict[str, Any]]:
        if spec["type"] != "Sequence":
            return [spec]
        (inner,) = (value for key, value in spec.items() if key != "type")
        return [step for each in inner for step in flat(each)]

    return [] if part is None else flat(describe(part))


def component(kind: Literal["normalizer", "pre_tokenizer", "decoder"], spec: Any) -> Any:
    """The inverse of `describe`."""
    model = {"type": "BPE", "vocab": {}, "merges": []}
    return getattr(Tokenizer.from_str(json.dumps({"model": model, kind: spec})), kind)


def any_of(strings: Iterable[str]) -> str:
    r"""A pattern that matches the longest of `strings`.

    >>> print(any_of(["{0}", "a|bcd"]))
    (?:a\|bcd|\{0\})
    >>> strings_in(any_of(["{0}", "a|bcd"]))
    ['a|bcd', '{0}']
    """
    ordered = sorted(strings, key=lambda string: (-len(string), string))
    return f"(?:{'|'.join(map(re.escape, ordered))})"


def strings_in(pattern: str) -> list[str]:
    """The strings of the `any_of` that `pattern` starts with, or the one that it escapes."""
    group = re.match(r"\(\?:((?:\\.|[^\\)])+)\)", pattern)
    escaped = re.findall(r"(?:\\.|[^\\|])+", group[1] if group else pattern)
    return [re.sub(r"\\(.)", r"\1", string) for string in escaped]


def tags_marked_by(decoder_step: dict[str, Any]) -> list[str]:
    pattern = decoder_step.get("pattern", {}).get("Regex", "")
    found = next(filter(None, (re.fullmatch(ours, pattern) for ours in _TAG_PATTERNS)), None)
    return strings_in(found[1]) if found else []


def tags_of(backend: Tokenizer) -> dict[int, str]:
    """The language tags by ID."""
    added = backend.get_added_tokens_decoder().items()
    words = {id_: token.content for id_, token in added if token.single_word and not token.special}
    first = set(itertools.takewhile(words.__contains__, itertools.count(len(SPECIAL_TOKENS))))
    named = {tag for step in steps_of(backend.decoder) for tag in tags_marked_by(step)}
    return {id_: tag for id_, tag in words.items() if id_ in first or tag in named}
