"""What EOLE's transforms do to IDs: which one cuts the text, and which tokens the others bring."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mtvocab.core.vocabulary import Role
from mtvocab.errors import MtvocabError
from mtvocab.toolkits.eole.config import Config, Key

NEWLINE = "｟newline｠"  # what `docify` joins sentences with; `sentencepiece` reads it as LF
HARD_EOS = "</s>"  # the tokenizing transforms cut text here, whatever `eos_token` is

TOKENIZERS = ("sentencepiece", "bpe", "onmt_tokenize", "huggingface_tokenize")
AFFIXES = ("prefix", "suffix")
# These drop, join or mark sentences, and leave each sentence's own tokens as they are.
HARMLESS = (*AFFIXES, "filtertoolong", "filtertooshort", "clean", "docify")
REWRITING = (
    *("normalize", "uppercase", "inlinetags", "fuzzymatch", "terminology"),
    *("bart", "switchout", "tokendrop", "tokenmask", "insert_mask_before_placeholder"),
)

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
_MOST_INLINE_TAGS = 10_000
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
    """A token that a transform asks for. If the vocabulary lacks it, EOLE puts it in front."""

    token: str
    transform: str
    key: Key
    written: str = ""  # the whole prefix or suffix that it is part of


@dataclass(frozen=True)
class Segmenter:
    transform: str | None  # None: the text is cut at spaces
    model: Path | None
    key: Key  # that names the model
    obstacle: str | None = None  # why it cannot be reproduced without EOLE


def additions(config: Config, role: Role) -> list[Addition]:
    return [found for name in config.transforms() for found in _additions_of(config, name, role)]


def _additions_of(config: Config, transform: str, role: Role) -> list[Addition]:
    if transform in AFFIXES:
        return [
            Addition(token, transform, key, text)
            for text, key in _affixes(config, transform, role)
            for token in text.split(" ")
            if token
        ]
    lists = map(config.pipeline, config.corpora)
    key = next((key for key, names in lists if transform in names), ("transforms",))
    return [Addition(token, transform, key) for token in _fixed_tokens(config, transform, role)]


def _affixes(config: Config, transform: str, role: Role) -> Iterator[tuple[str, Key]]:
    name = f"{role}_{transform}"
    for corpus, keys in config.corpora.items():
        if transform in config.pipeline(corpus)[1]:
            yield getattr(keys, name) or "", ("data", corpus, name)
    if transform == "prefix":  # the one for prediction; EOLE overlooks that of `suffix`
        yield str(config.options(transform).get(name) or ""), ("transforms_configs", "prefix", name)


def _fixed_tokens(config: Config, transform: str, role: Role) -> list[str]:
    options = config.options(transform)
    if transform == "docify":
        return [NEWLINE]
    if transform == "inlinetags":
        most = options.get("max_tags", 12)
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


def segmenters(config: Config, role: Role) -> list[Segmenter]:
    """One for each tokenizing transform that the config names; hardly ever more than one."""
    names = [name for name in config.transforms() if name in TOKENIZERS]
    found = [_segmenter(config, name, config.owner(role)) for name in names]
    return found or [Segmenter(None, None, ("transforms",))]


def _segmenter(config: Config, transform: str, side: Role) -> Segmenter:
    options, key = config.options(transform), ("transforms_configs", transform)
    if transform == "huggingface_tokenize":
        return Segmenter(transform, None, key, "huggingface_tokenize brings IDs of its own")
    if options.get(f"{side}_subword_vocab") and options.get(f"{side}_vocab_threshold"):
        return Segmenter(transform, None, key, f"{side}_vocab_threshold splits rare pieces again")
    if transform == "onmt_tokenize":
        kind, settings = options.get(f"{side}_subword_type", "none"), _onmt_settings(options, side)
        if extra := [name for name in ("gpt2_pretok", "mapped_tokens") if options.get(name)]:
            return Segmenter(transform, None, key, f"onmt_tokenize has {extra[0]}")
        if settings not in _PLAIN_ONMT.get(str(kind), []):
            return Segmenter(transform, None, key, f"onmt_tokenize has the settings {settings}")
        if kind == "none":
            return Segmenter(transform, None, key)
    name = f"{side}_subword_model"
    return Segmenter(transform, config.file((*key, name), options.get(name)), (*key, name))


def _onmt_settings(options: dict[str, Any], side: Role) -> dict[str, Any]:
    """Those that are turned on. EOLE also evaluates a string, which we do not."""
    settings = options.get(f"{side}_onmttok_kwargs", {"mode": "none"})
    if not isinstance(settings, dict):
        return {"as text": str(settings)}
    return {key: value for key, value in settings.items() if value}
