"""Works out what an EOLE config does to IDs.

It answers three questions in turn. Which transforms does each corpus go through, and text in
prediction? Which of them cuts text, and which tokens do they add? And which ID does each token then
get, as in EOLE's `build_vocab`?
"""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mtvocab._support.files import read_bytes, refuse_cr_line_ends
from mtvocab.core.vocabulary import ROLES, Role
from mtvocab.errors import MtvocabError, damaged
from mtvocab.models.files import read_settings
from mtvocab.toolkits.eole.config import MODEL_VOCAB, SUBWORD_TRANSFORMS, Config, Key
from mtvocab.toolkits.eole.vocab_file import (
    BYTE_ORDER_MARK,
    eole_order,
    read_eole_vocab,
    unknown_first,
)

TOKENIZERS = (*SUBWORD_TRANSFORMS, "huggingface_tokenize")
AFFIXES = ("prefix", "suffix")
FILTERS = ("filtertoolong", "filtertooshort")  # prediction leaves them out
DROP_SENTENCES = (*FILTERS, "clean")  # they change no ID of a sentence that they keep
# These vary the text that a model is trained on. Text to translate needs none of them.
AUGMENTING = ("uppercase", "docify", "bart", "switchout", "tokendrop", "tokenmask")
REWRITING = (
    *("normalize", "inlinetags", "fuzzymatch", "terminology"),
    "insert_mask_before_placeholder",
)
VALIDATION = "valid"  # the name of the corpus that is not trained on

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

_PADDING = re.compile(r"averyunlikelytoken\d+")
# How a line feed is spelled with byte fallback, and in a byte-level vocabulary.
_BYTE_NEWLINE, _BYTE_LEVEL_NEWLINE = "<0x0A>", "Ċ"


class Affix(NamedTuple):
    """Holds the text that `prefix` or `suffix` adds to a sentence, and its key in the config."""

    text: str | None  # None if the key is not set
    key: Key

    @property
    def tokens(self) -> list[str]:
        return self.text.split(" ") if self.text else []


@dataclass(frozen=True)
class Pipeline:
    """Lists the transforms that one corpus goes through, or the text to translate."""

    config: Config
    corpus: str | None  # None stands for `eole predict`
    key: Key  # that lists the transforms
    transforms: list[str]

    @property
    def name(self) -> str:
        """What messages call it."""
        return "`eole predict`" if self.corpus is None else f"the corpus {self.corpus}"

    @property
    def tokenizes(self) -> bool:
        return not set(self.transforms).isdisjoint(TOKENIZERS)

    def affix(self, transform: str, role: Role) -> Affix:
        """Return what `transform`, `prefix` or `suffix`, adds to one side: nothing, if unlisted."""
        name = f"{role}_{transform}"
        corpus = VALIDATION if self.corpus is None else self.corpus
        text = getattr(self.config.corpora.get(corpus), name, None)
        key: Key = ("data", corpus, name)
        # Training saves the validation corpus's affixes with the model, for prediction.
        if self.corpus is None and (self.config.trained or not text):
            text = self.config.options(transform).get(name, "")
            key = ("transforms_configs", transform, name)
        return Affix(text if transform in self.transforms else "", key)


def corpus_pipelines(config: Config) -> list[Pipeline]:
    """Return the pipeline of each corpus: its own list of transforms, or else the top-level one."""
    return [
        Pipeline(config, name, ("transforms",), config.keys.transforms)
        if corpus.transforms is None
        else Pipeline(config, name, ("data", name, "transforms"), corpus.transforms)
        for name, corpus in config.corpora.items()
    ]


def prediction_pipeline(config: Config) -> Pipeline:
    """Return the pipeline of `eole predict`, with the model that has been or will be trained.

    It is the model's top-level list, which training replaces by that of the validation corpus.
    """
    valid = None if config.trained else config.corpora.get(VALIDATION)
    key: Key = ("transforms",)
    transforms = config.keys.transforms
    if valid and valid.transforms:
        key, transforms = ("data", VALIDATION, "transforms"), valid.transforms
    return Pipeline(config, None, key, [name for name in transforms if name not in FILTERS])


def all_pipelines(config: Config) -> list[Pipeline]:
    return [*corpus_pipelines(config), prediction_pipeline(config)]


def named_transforms(config: Config) -> dict[str, Key]:
    """Return every transform that the config names, with a key that lists it.

    Training sets them all up, even one that no corpus uses.
    """
    listed = {name: each.key for each in corpus_pipelines(config) for name in each.transforms}
    return dict.fromkeys(config.keys.transforms, ("transforms",)) | listed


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


@dataclass(frozen=True)
class Numbering:
    """Holds one side's tokens as EOLE numbers them, and the rows that they came from."""

    path: Path  # the vocabulary file, or a model's vocab.json
    tokens: Sequence[str]  # by ID
    specials: Sequence[str]  # their spellings, in the order of our IDs
    padding: int = 0  # the rows that `vocab_size_multiple` adds after `tokens`
    listed: Sequence[str] = ()  # every row of the vocabulary file
    counts: Mapping[str, int] = field(default_factory=dict)
    added: Sequence[str] = ()  # by transforms, as no row that counts has them

    def ids(self) -> dict[str, int]:
        return {token: id_ for id_, token in enumerate(self.tokens)}


def is_joint(config: Config) -> bool:
    """Return whether source and target share one vocabulary. A checkpoint can overrule the key."""
    if config.checkpoint and config.keys.share_vocab:
        return numbering(config, "src").tokens == numbering(config, "tgt").tokens
    return config.keys.share_vocab


def numbering(config: Config, role: Role) -> Numbering:
    """Return the tokens of `role` by ID: a checkpoint's, or else those of the vocabulary file."""
    if config.checkpoint:
        return _saved_numbering(config.checkpoint / MODEL_VOCAB, role, config.specials)
    side, keys = config.vocabulary_side(role), config.keys
    path = config.file((f"{side}_vocab",), getattr(keys, f"{side}_vocab"))
    refuse_cr_line_ends(path)
    vocab = read_eole_vocab(path)
    listed = list(vocab.tokens)
    if read_bytes(path).startswith(codecs.BOM_UTF8):
        listed[0] = BYTE_ORDER_MARK + listed[0]
    least = getattr(keys, f"{side}_words_min_frequency")
    counted = list(zip(listed, vocab.counts or (), strict=False))
    rows = [token for token, count in counted if count >= least] if counted else listed

    wanted = _wanted_tokens(config, side, rows)
    if size := getattr(keys, f"{side}_vocab_size"):
        tokens = eole_order(rows, wanted)[:size]
    else:  # with nothing to cut, EOLE does not move repeated rows up
        tokens = eole_order(list(dict.fromkeys(rows)), wanted)
    padding = -len(tokens) % max(keys.vocab_size_multiple, 1)
    added = sorted(set(wanted).difference(rows, config.keys.default_specials or config.specials))
    return Numbering(path, tokens, config.specials, padding, listed, dict(counted), added)


def _wanted_tokens(config: Config, side: Role, rows: Sequence[str]) -> list[str]:
    """Return the tokens that EOLE puts in front if `rows` lack them."""
    added = [addition.token for addition in additions(config, side)]
    if NEWLINE in added:
        # A line feed of the vocabulary's own will do. EOLE looks for one kind in the source only.
        source = rows if side == "src" else numbering(config, "src").tokens
        if _BYTE_NEWLINE in rows or _BYTE_LEVEL_NEWLINE in source:
            added.remove(NEWLINE)
    return [*(config.keys.default_specials or unknown_first(config.specials)), *added]


def _saved_numbering(path: Path, role: Role, specials: Sequence[str]) -> Numbering:
    saved = read_settings(path).get(role)
    if not isinstance(saved, list) or not all(isinstance(token, str) for token in saved):
        raise damaged(path, f"its key {role!r} is no list of tokens", "Copy the model again.")
    tokens, padding = list(dict.fromkeys(saved)), 0  # a repeated token gets no second ID
    while tokens and _PADDING.fullmatch(tokens[-1]):
        tokens.pop()
        padding += 1
    return Numbering(path, tokens, specials, padding)
