"""Declares the keys of an EOLE config that decide IDs, with EOLE's defaults and their sections."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, field_validator

from mtvocab.toolkits.eole.vocab_file import EOLE_MAX_SIZE

Key = tuple[str, ...]  # the way to a nested key, such as ("data", "corpus_1", "src_prefix")

SUBWORD_TRANSFORMS = ("sentencepiece", "bpe", "onmt_tokenize")  # those that take a subword model

_MAX_NBEST = 512  # SentencePiece's own limit


class CorpusKeys(BaseModel, defer_build=True):
    """Holds one entry of `data`."""

    transforms: list[str] | None = None
    path_src: str | None = None
    path_tgt: str | None = None
    src_prefix: str | None = None
    tgt_prefix: str | None = None
    src_suffix: str | None = None
    tgt_suffix: str | None = None


class TransformKeys(BaseModel, defer_build=True, extra="allow"):
    """Holds one entry of `transforms_configs`. The options of rarer transforms pass unchecked."""

    src_subword_model: str | None = None
    tgt_subword_model: str | None = None
    src_subword_nbest: int = Field(1, le=_MAX_NBEST)
    tgt_subword_nbest: int = Field(1, le=_MAX_NBEST)
    src_subword_alpha: float = Field(0, ge=0, le=1)
    tgt_subword_alpha: float = Field(0, ge=0, le=1)
    src_subword_vocab: str | None = ""
    tgt_subword_vocab: str | None = ""
    src_vocab_threshold: int = 0
    tgt_vocab_threshold: int = 0
    replace_newline_sentinel: bool = True
    src_prefix: str = ""
    tgt_prefix: str = ""


class TrainingKeys(BaseModel, defer_build=True):
    """Holds the section `training`."""

    train_from: str | None = None
    update_vocab: bool = False
    reset_optim: str = "none"  # it decides no ID, but `update_vocab` needs it


class Keys(BaseModel, defer_build=True):
    """Holds the top level of a config. Keys that decide no ID are passed over."""

    src_vocab: str | None = None
    tgt_vocab: str | None = None
    share_vocab: bool = False
    src_vocab_size: NonNegativeInt = EOLE_MAX_SIZE
    tgt_vocab_size: NonNegativeInt = EOLE_MAX_SIZE
    src_words_min_frequency: int = 0
    tgt_words_min_frequency: int = 0
    vocab_size_multiple: int = 8
    pad_token: str = "<blank>"
    unk_token: str = "<unk>"
    bos_token: str = "<s>"
    eos_token: str = "</s>"
    decoder_start_token: str = "<s>"
    default_specials: list[str] | None = None  # only in OpenNMT-py, from which EOLE descends
    transforms: list[str] = []
    transforms_configs: dict[str, TransformKeys] = {}
    data: dict[str, CorpusKeys] | None = None
    training: TrainingKeys = Field(default_factory=TrainingKeys)
    model: Any = None

    @field_validator("training", mode="before")
    @classmethod
    def _allow_an_empty_section(cls, section: Any) -> Any:
        return {} if section is None else section


def misplaced_keys(values: dict[str, Any]) -> Iterator[tuple[Key, str]]:
    """Yield each key above that stands where EOLE does not take it, and where it belongs.

    >>> list(misplaced_keys({"share_vocab": True, "training": {"src_vocab_size": 800}}))
    [(('training', 'src_vocab_size'), 'at the top level')]
    """
    homes = _homes()
    for section, entries in _sections(values):
        pattern = ("data", "*") if section[:1] == ("data",) else section
        for name in entries:
            allowed = [home for home, (names, _) in homes.items() if name in names]
            if allowed and pattern not in allowed:
                yield (*section, name), homes[allowed[0]][1]


def _homes() -> dict[Key, tuple[set[str], str]]:
    """Return, for each section, the keys that it takes and the words for "in this section"."""
    prefixes, suffixes = {"src_prefix", "tgt_prefix"}, {"src_suffix", "tgt_suffix"}
    subword = set(TransformKeys.model_fields) - prefixes
    under_its_name = "under transforms_configs and the name of its transform"
    return {
        (): (set(Keys.model_fields), "at the top level"),
        ("training",): (set(TrainingKeys.model_fields), "under training"),
        ("data", "*"): (set(CorpusKeys.model_fields), "under data and the name of a corpus"),
        ("transforms_configs", "prefix"): (prefixes, under_its_name),
        ("transforms_configs", "suffix"): (suffixes, under_its_name),
        **{("transforms_configs", name): (subword, under_its_name) for name in SUBWORD_TRANSFORMS},
    }


def _sections(values: dict[str, Any]) -> Iterator[tuple[Key, dict[str, Any]]]:
    """Yield the top level, each section below it, each corpus and each transform's options."""
    yield (), values
    for name, section in values.items():
        if name in ("data", "transforms_configs"):
            yield from (((name, entry), keys) for entry, keys in (section or {}).items())
        elif isinstance(section, dict):
            yield (name,), section
