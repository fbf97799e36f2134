"""Sorts the keywords and attributes of `transformers`: each is kept everywhere, or refused."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from transformers import PreTrainedTokenizerFast
from transformers.tokenization_utils_base import LARGE_INTEGER

from mtvocab.core.folder import HF_OPTIONS, NAMED_TOKENS
from mtvocab.core.standard import Template
from mtvocab.errors import UsageError, quote, suggest, warn
from mtvocab.settings import Settings
from mtvocab.specials import SPECIAL_ROLES

_NEAR_MISS = 0.75  # of likeness: `tgt_lng` is a slip for `tgt_lang`, and `src_lang` is none
_ALIASES = {"additional_special_tokens": "extra_special_tokens", "max_len": "model_max_length"}
_FOR_THE_TEMPLATE = (
    "The class decides which special tokens a sentence gets. To choose what a source ends in, use "
    "TranslationTokenizer(tok, source_eos=...); for none, call with add_special_tokens=False."
)
# The options that cannot be changed, with what to do instead.
_REMEDIES = {
    **dict.fromkeys(SPECIAL_ROLES, "<pad>, <unk>, <bos> and <eos> are always the IDs 0 to 3."),
    **dict.fromkeys(("add_bos_token", "add_eos_token", "post_processor"), _FOR_THE_TEMPLATE),
    "split_special_tokens": (
        "A special token that is typed in a sentence always stays text. For a token that text can "
        "give, train with symbols."
    ),
    "do_lower_case": "Train with lowercase=True instead.",
    "tokenizer_file": "Give that file as the path to load.",
}
# What `from_pretrained` and pipelines pass along, and what changes no ID.
_HARMLESS = {
    *("token", "cache_dir", "local_files_only", "trust_remote_code", "use_fast", "legacy"),
    *("config", "dtype", "torch_dtype", "device_map", "name_or_path", "verbose", "backend"),
    "clean_up_tokenization_spaces",
}


def fixed_values(template: Template) -> dict[str, Any]:
    """Return the options that cannot be changed, each with its one value."""
    return dict.fromkeys(_REMEDIES) | {
        **SPECIAL_ROLES,
        "add_bos_token": template == "bos_eos",
        "add_eos_token": template != "bare",
        "split_special_tokens": True,
    }


def require_fixed(key: str, value: Any, template: Template) -> None:
    """Refuse any `value` of the fixed option `key` but the one that it has."""
    wanted = fixed_values(template)[key]
    if (str(value) if key in SPECIAL_ROLES else value or None) != (wanted or None):
        raise UsageError(f"{key} cannot be {quote(value)}. {_REMEDIES[key]}")


def is_fixed(key: str) -> bool:
    """Say whether `key` is an option that cannot be changed."""
    return key in _REMEDIES


def accepted(given: Mapping[str, Any], template: Template, known: Iterable[str]) -> dict[str, Any]:
    """Return the keywords to pass to the stock constructor, and refuse those that have no effect.

    `known` are the caller's own keywords, which the error may suggest.
    """
    kept = {}
    for key, value in given.items():
        if is_fixed(key):
            require_fixed(key, value, template)
        elif _is_kept(key):
            kept[_ALIASES.get(key, key)] = value
        else:
            raise UsageError(f"{key} is not an option. {suggest(key, [*known, *HF_OPTIONS])}")
    return kept


def from_pretrained_keywords(given: Mapping[str, Any], own: Iterable[str]) -> dict[str, Any]:
    """Return the keywords of `from_pretrained` that mean something to us, such as our `own`.

    The stock method takes any keyword, so one that is like none of ours gives only a warning.
    """
    meant = {}
    for key, value in given.items():
        if is_fixed(key) or _is_kept(key) or key in own:
            meant[key] = value
        elif key in Settings.model_fields:
            raise UsageError(f"{key} is decided in training. Train again, or use extend or shrink.")
        elif key not in _HARMLESS and not key.startswith("_"):
            check_unknown(key, [*own, *HF_OPTIONS])
    return meant


def check_unknown(key: str, known: Iterable[str]) -> None:
    """Refuse a keyword that is nearly one of `known`, and warn that any other has no effect."""

    def shortened(name: str) -> str:
        return name.lower().replace("target", "tgt").replace("language", "lang")

    names = {shortened(name): name for name in known}
    if near := difflib.get_close_matches(shortened(key), names, n=1, cutoff=_NEAR_MISS):
        raise UsageError(f"{key} is not an option. Did you mean {names[near[0]]!r}?")
    warn(f"{key} means nothing to this tokenizer, and changes no ID.")


def _is_kept(key: str) -> bool:
    """Say whether `key` is an option that users may set, and that is saved."""
    return key in HF_OPTIONS or key in _ALIASES or (key.endswith("_token") and key[0] != "_")


def options_of(tokenizer: PreTrainedTokenizerFast) -> dict[str, Any]:
    """Return the options of `tokenizer` that differ from the stock defaults."""
    stock = PreTrainedTokenizerFast
    values = {key: getattr(tokenizer, key) for key in HF_OPTIONS if key != NAMED_TOKENS}
    values[NAMED_TOKENS] = {
        name: token
        for name, token in tokenizer.special_tokens_map.items()
        if name not in stock.SPECIAL_TOKENS_ATTRIBUTES
    }
    if values["model_max_length"] > LARGE_INTEGER:
        del values["model_max_length"]
    return {k: v for k, v in values.items() if v and v != getattr(stock, k, None)}
