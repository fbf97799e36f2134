"""Reads an EOLE training config, or the one saved with a trained model, as EOLE reads it.

First come the keys that decide IDs, with EOLE's defaults and their sections.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, field_validator

from mtvocab._support.files import MAX_CONFIG_BYTES, open_bytes, read_text, reading_yaml
from mtvocab._support.protection import real_path
from mtvocab.core.vocabulary import Role
from mtvocab.errors import MtvocabError, quote
from mtvocab.models.files import CONFIG as MODEL_CONFIG
from mtvocab.models.files import read_settings
from mtvocab.specials import SPECIAL_ROLES
from mtvocab.toolkits.eole.vocab_file import EOLE_MAX_SIZE

Key = tuple[str, ...]  # the way to a nested key, such as ("data", "corpus_1", "src_prefix")

SUBWORD_TRANSFORMS = ("sentencepiece", "bpe", "onmt_tokenize")  # those that take a subword model

_MAX_NBEST = 512  # SentencePiece's own limit

EXPORTED_CONFIG = "eole.yaml"
MODEL_VOCAB = "vocab.json"

_HEAD_BYTES = 16 << 20  # how much of a file is searched for the two patterns below
# The value is a path. In a vocabulary that has such a token, a number or nothing follows.
_NAMES_A_FILE = re.compile(rb"""\b(?:src_vocab|path_src)["']? *:[ \t]*+(?!\d+\b[^./]|[\r\n])""")
_LISTS_TOKENS = re.compile(rb'"src"\s*:\s*\[')
_VARIABLE = re.compile(r"\$(?:(\w+)|\{([^}]*)\})", re.ASCII)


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


@dataclass(frozen=True)
class Config:
    """Holds the keys that decide IDs, and knows the file and line of each."""

    path: Path
    keys: Keys  # with those that it inherits from the model of `train_from`
    own_keys: Keys  # without them
    checkpoint: Path | None = None  # the model whose vocab.json overrides the vocabulary files
    root: yaml.Node | None = None  # for line numbers; a saved model's config is not for editing
    misplaced: Mapping[Key, str] = field(default_factory=dict)  # each with where it belongs
    staged: Path | None = None  # holds files that are about to replace those beside the config

    @property
    def trained(self) -> bool:
        """Whether this is a trained model, and not a config to train with."""
        return self.root is None

    @property
    def specials(self) -> tuple[str, ...]:
        """The spellings of the special tokens, in the order of our IDs."""
        return tuple(getattr(self.keys, key) for key in SPECIAL_ROLES)

    @property
    def corpora(self) -> dict[str, CorpusKeys]:
        return self.keys.data or {}

    def vocabulary_side(self, role: Role) -> Role:
        """Return the side whose keys, such as `src_vocab_size`, hold for `role`."""
        return "src" if self.keys.share_vocab else role

    def options(self, transform: str) -> dict[str, Any]:
        """Return a transform's entry of `transforms_configs`, with the defaults filled in."""
        return dict(self.keys.transforms_configs.get(transform, TransformKeys()))

    def place(self, *key: str) -> str:
        """Return the file, with the line of the key or else of the nearest section around it."""
        return _place(self.path, self.root, key)

    def locate(self, name: str) -> Path:
        """Return the path that a value of the config stands for."""
        if self.staged and real_path(self.path.parent / name).parent == real_path(self.path.parent):
            new = self.staged / Path(name).name
            if new.is_file():
                return new
        return _locate(self.path, name)

    def file(self, key: Key, name: str | None) -> Path:
        """Return the file that `key` names with the value `name`. It has to exist."""
        if not name:
            stray = [other for other in self.misplaced if other[-1] == key[-1]]
            remedy = f"Move it there from {self.place(*stray[0])}." if stray else "Name the file."
            raise MtvocabError(f"{self.place(*key)}: {'.'.join(key)} is not set. {remedy}")
        if not (path := self.locate(name)).is_file():
            raise MtvocabError(
                f"{self.place(*key)}: {key[-1]} names {quote(name, 200)}, which is no file, beside "
                f"the config or in {Path.cwd()}. Correct the path, or export again if it moved."
            )
        return path


def is_config(path: Path) -> bool:
    """Return whether this is a training config, a trained model, or an export's folder."""
    if path.is_dir():
        return _is_model(path) or (path / EXPORTED_CONFIG).is_file()
    if path.name in (MODEL_VOCAB, MODEL_CONFIG) and _is_model(path.parent):
        return True
    return _holds(path, _NAMES_A_FILE)


def read_eole_config(path: Path, staged: Path | None = None) -> Config:
    """Open whatever `is_config` accepts.

    With `staged`, the folder of an export that is not yet in place, open the config as it will be
    afterwards. Places are still the lines of the file that the user has.
    """
    folder = path.parent if path.name in (MODEL_VOCAB, MODEL_CONFIG) else path
    if _is_model(folder):
        keys = parse_keys(_saved_values(folder) | _saved_specials(folder), folder)
        return Config(folder / MODEL_CONFIG, keys, keys, folder)

    path = path / EXPORTED_CONFIG if path.is_dir() else path
    root, values = parse_yaml(expand_variables(read_text(path, MAX_CONFIG_BYTES)), path)
    if staged:
        _, values = parse_yaml(expand_variables(read_text(staged / EXPORTED_CONFIG)), path)
    own = parse_keys(values, path, root)
    misplaced = dict(_misplaced_keys(values))
    if not own.training.train_from:
        return Config(path, own, own, None, root, misplaced, staged)

    model = _locate(path, own.training.train_from)
    if not _is_model(model):
        raise MtvocabError(
            f"{_place(path, root, ('training', 'train_from'))}: "
            f"{quote(own.training.train_from, 200)} is no folder with EOLE's {MODEL_VOCAB}, which "
            "decides the IDs. Correct the path."
        )
    # The model passes on every key but `data`, and so even `update_vocab`.
    values = _merged(_saved_values(model) | {"data": None}, values)
    if (keys := parse_keys(values, path, root)).training.update_vocab:
        return Config(path, keys, own, None, root, misplaced, staged)
    keys = parse_keys(values | _saved_specials(model), path, root)
    return Config(path, keys, own, model, root, misplaced, staged)


def expand_variables(text: str, model: Path | None = None) -> str:
    """Replace environment variables as EOLE does, which also sets two of its own.

    >>> expand_variables("${MODEL_PATH}/joint.model", Path("/runs/model"))
    '/runs/model/joint.model'
    """
    known = {"EOLE_MODEL_DIR": str(Path.cwd()), **os.environ}
    if model:
        known["MODEL_PATH"] = str(model.absolute())
    return _VARIABLE.sub(lambda found: known.get(found[1] or found[2], found[0]), text)


def parse_yaml(text: str, path: Path) -> tuple[yaml.MappingNode, dict[str, Any]]:
    """Return the nodes, which know their lines, and the values. A repeated key's last one holds."""
    with reading_yaml(path):
        root, values = yaml.compose(text, yaml.SafeLoader), yaml.safe_load(text)
    if not isinstance(root, yaml.MappingNode) or not isinstance(values, dict):
        raise MtvocabError(f"{path}:1: is no EOLE config, which has `key: value` lines.")
    return root, values


def parse_keys(values: Any, path: Path, root: yaml.Node | None = None) -> Keys:
    """Return the keys that decide IDs, or name the line of the first with a wrong value."""
    try:
        return Keys.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key, found = tuple(map(str, problem["loc"])), problem["input"]
        shown = f"a {type(found).__name__}" if isinstance(found, list | dict) else quote(found)
        reason = "Input should be `key: value` lines" if "model_type" in problem.values() else None
        raise MtvocabError(
            f"{_place(path, root, key)}: {'.'.join(key)} cannot be {shown}. "
            f"{reason or problem['msg']}."
        ) from None


def _is_model(folder: Path) -> bool:
    return _holds(folder / MODEL_VOCAB, _LISTS_TOKENS)


def _holds(path: Path, pattern: re.Pattern[bytes]) -> bool:
    if not path.is_file():
        return False
    with open_bytes(path, decompress=False) as stream:
        return bool(pattern.search(stream.read(_HEAD_BYTES)))


def _saved_values(model: Path) -> dict[str, Any]:
    """Return the config that was saved with a model, with its variables replaced."""

    def expanded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: expanded(inner) for key, inner in value.items()}
        return expand_variables(value, model) if isinstance(value, str) else value

    if not (model / MODEL_CONFIG).is_file():
        raise MtvocabError(
            f"{model}: has EOLE's {MODEL_VOCAB} but not its {MODEL_CONFIG}, which names the "
            "subword model. Copy the whole folder."
        )
    return expanded(read_settings(model / MODEL_CONFIG))


def _saved_specials(model: Path) -> dict[str, Any]:
    """Return the special tokens of a model's vocab.json. With that file, no config has a say."""
    vocab, defaults = read_settings(model / MODEL_VOCAB), Keys()
    specials = vocab.get("specials")
    saved = vocab | specials if isinstance(specials, dict) else vocab
    names = (*SPECIAL_ROLES, "decoder_start_token")
    return {name: saved.get(name, getattr(defaults, name)) for name in names}


def _merged(old: Any, new: Any) -> Any:
    """Return `old` updated by `new`, section by section."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def _place(path: Path, node: yaml.Node | None, key: Key) -> str:
    place = str(path)
    for name in key:
        entries = node.value if isinstance(node, yaml.MappingNode) else []
        found = [(label, value) for label, value in entries if label.value == name]
        if not found:
            break
        label, node = found[-1]
        place = f"{path}:{label.start_mark.line + 1}"
    return place


def _locate(config: Path, name: str) -> Path:
    """Look for a path beside the config, and else in the current folder.

    EOLE starts from the folder that it runs in, which is likely to be one of these two.
    """
    beside = config.parent / name
    return beside if os.path.exists(beside) else Path(name)  # noqa: PTH110 (accepts any string)


def _misplaced_keys(values: dict[str, Any]) -> Iterator[tuple[Key, str]]:
    """Yield each known key that stands where EOLE does not take it, and where it belongs.

    >>> list(_misplaced_keys({"share_vocab": True, "training": {"src_vocab_size": 800}}))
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


def to_write(key: str, value: object) -> str:
    """Return the remedy of setting a key, with the value quoted as YAML needs it.

    >>> to_write("src_prefix", "▁<2en>")
    'Write `src_prefix: "▁<2en>"`'
    """
    return f"Write `{key}: {json.dumps(value, ensure_ascii=False)}`"
