"""Works out what EOLE's transforms do to IDs: which one cuts text, and which tokens they add."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import MtvocabError
from mtvocab.toolkits.eole.config import Config
from mtvocab.toolkits.eole.keys import Key
from mtvocab.toolkits.eole.pipelines import (
    AFFIXES,
    TOKENIZERS,
    Affix,
    corpus_pipelines,
    named_transforms,
)

NEWLINE = "｟newline｠"  # what `docify` joins sentences with; `sentencepiece` reads it as LF
HARD_EOS = "</s>"  # the tokenizing transforms cut text here, whatever `eos_token` is

# By transform, the options that name a token for the source, with their defaults.
_SOURCE_TOKENS = {
    "fuzzymatch": {"fuzzy_token": "｟fuzzy｠"},
    "terminology": {
        "src_term_stoken": "｟src_term_start｠",
        "tgt_term_stoken": "｟tgt_term_start｠",
        "tgt_term_etoken": "｟tgt_term_end｠",
    },
}
_INLINE_TAGS = {
    "paired_stag": "｟ph_#_beg｠",
    "paired_etag": "｟ph_#_end｠",
    "isolated_tag": "｟ph_#_std｠",
}
_DEFAULT_MAX_TAGS = 12
_MOST_INLINE_TAGS = 10_000  # our own limit, so that a slip does not fill the memory
_CASE_MARKUP = (
    "｟mrk_case_modifier_C｠",
    "｟mrk_begin_case_region_U｠",
    "｟mrk_end_case_region_U｠",
)

# The settings of onmt_tokenize under which it only applies its subword model, by the model's type.
_PLAIN_ONMT: dict[str, list[dict[str, Any]]] = {
    "none": [{"mode": "space"}],
    "bpe": [{"mode": "space", "joiner_annotate": True}],
    "sentencepiece": [{"mode": "none"}, {"mode": "none", "spacer_annotate": True}],
}


@dataclass(frozen=True)
class Addition:
    """Names a token that a transform asks for. If the vocabulary lacks it, EOLE puts it first."""

    token: str
    transform: str
    key: Key
    written: str = ""  # the whole prefix or suffix that it is part of


@dataclass(frozen=True)
class CuttingStep:
    """Describes a transform that cuts one side's text into tokens, with its subword model."""

    transform: str | None  # None: the text is cut at spaces
    model: Path | None
    key: Key  # that names the model
    obstacle: str | None = None  # why it cannot be reproduced without EOLE


def additions(config: Config, role: Role) -> Iterator[Addition]:
    """Yield the tokens that the config's transforms want in the vocabulary of `role`."""
    for transform, key in named_transforms(config).items():
        if transform not in AFFIXES:
            tokens = _fixed_tokens(config, transform, role)
            yield from (Addition(token, transform, key) for token in tokens)
            continue
        affixes = [pipeline.affix(transform, role) for pipeline in corpus_pipelines(config)]
        if transform == "prefix":  # the one for prediction; EOLE overlooks that of `suffix`
            name = f"{role}_prefix"
            affixes += [
                Affix(config.options("prefix")[name], ("transforms_configs", "prefix", name))
            ]
        for affix in affixes:
            tokens = [token for token in affix.tokens if token]
            yield from (Addition(token, transform, affix.key, affix.text or "") for token in tokens)


def _fixed_tokens(config: Config, transform: str, role: Role) -> list[str]:
    """Return the tokens that a transform other than `prefix` and `suffix` adds to one side."""
    options = config.options(transform)
    if transform == "docify":
        return [NEWLINE]
    if transform == "inlinetags":
        most = options.get("max_tags", _DEFAULT_MAX_TAGS)
        if not isinstance(most, int) or most > _MOST_INLINE_TAGS:
            place = config.place("transforms_configs", transform, "max_tags")
            raise MtvocabError(f"{place}: max_tags must be a number up to {_MOST_INLINE_TAGS:,}.")
        forms = [str(options.get(key, default)) for key, default in _INLINE_TAGS.items()]
        return [form.replace("#", str(n)) for n in range(1, 2 * most) for form in forms]
    if transform == "onmt_tokenize":
        return list(_CASE_MARKUP) if _onmt_settings(options, role).get("case_markup") else []
    if role == "tgt":
        return []
    if transform == "tokenmask":
        return ["<mask>"]
    return [str(options.get(*option)) for option in _SOURCE_TOKENS.get(transform, {}).items()]


def cutting_steps(config: Config, role: Role) -> list[CuttingStep]:
    """Return a step for each tokenizing transform that is named. Few configs have two."""
    names = [name for name in named_transforms(config) if name in TOKENIZERS]
    found = [_cutting_step(config, name, role) for name in names]
    return found or [CuttingStep(None, None, ("transforms",))]


def _cutting_step(config: Config, transform: str, role: Role) -> CuttingStep:
    """Find the subword model of one transform, or the option that puts it out of our reach."""
    options, key = config.options(transform), ("transforms_configs", transform)
    if transform == "huggingface_tokenize":
        return CuttingStep(transform, None, key, "huggingface_tokenize brings IDs of its own")
    side = config.vocabulary_side(role) if _shares_its_model(transform, options) else role
    if options[f"{side}_subword_vocab"] and options[f"{side}_vocab_threshold"] > 0:
        return CuttingStep(transform, None, key, f"{side}_vocab_threshold splits rare pieces again")
    if transform == "onmt_tokenize":
        kind, settings = options.get(f"{side}_subword_type", "none"), _onmt_settings(options, side)
        if extra := [name for name in ("gpt2_pretok", "mapped_tokens") if options.get(name)]:
            return CuttingStep(transform, None, key, f"onmt_tokenize has {extra[0]}")
        if settings not in _PLAIN_ONMT.get(str(kind), []):
            return CuttingStep(transform, None, key, f"onmt_tokenize has the settings {settings}")
        if kind == "none":
            return CuttingStep(transform, None, key)
    name = f"{side}_subword_model"
    return CuttingStep(transform, config.file((*key, name), options[name]), (*key, name))


def _shares_its_model(transform: str, options: dict[str, Any]) -> bool:
    """Return whether the target of a shared vocabulary is cut by the source's subword model.

    It is, unless the two sides restrict their pieces differently.
    """
    restrictions = {
        (options[f"{side}_subword_vocab"], options[f"{side}_vocab_threshold"]) for side in ROLES
    }
    # `sentencepiece` compares the options even where they restrict nothing.
    idle = all(not vocab or threshold <= 0 for vocab, threshold in restrictions)
    return len(restrictions) == 1 or (idle and transform != "sentencepiece")


def _onmt_settings(options: dict[str, Any], side: Role) -> dict[str, Any]:
    """Return the settings of onmt_tokenize that are turned on."""
    settings = options.get(f"{side}_onmttok_kwargs", {"mode": "none"})
    if not isinstance(settings, dict):  # a string of Python, which is not ours to evaluate
        return {"as text": str(settings)}
    return {key: value for key, value in settings.items() if value}
