"""An EOLE training config, or the one saved with a trained model: the keys that decide IDs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, NonNegativeInt, ValidationError

from mtvocab._support.files import open_bytes, read_text
from mtvocab._support.yaml_errors import reading_yaml
from mtvocab.core.vocabulary import Role
from mtvocab.errors import MtvocabError, quote
from mtvocab.specials import SPECIAL_ROLES
from mtvocab.toolkits.eole.vocab_file import EOLE_MAX_SIZE
from mtvocab.toolkits.model_folders import CONFIG as MODEL_CONFIG
from mtvocab.toolkits.model_folders import read_settings

EXPORTED_CONFIG = "eole.yaml"
MODEL_VOCAB = "vocab.json"

Key = tuple[str, ...]  # the way to a nested key, such as ("data", "corpus_1", "src_prefix")

_HEAD_BYTES = 16 << 20
# The value is a path. In a vocabulary that has such a token, a number or nothing follows.
_NAMES_A_FILE = re.compile(rb"""\b(?:src_vocab|path_src)["']? *:[ \t]*+(?!\d+\b[^./]|[\r\n])""")
_LISTS_TOKENS = re.compile(rb'"src"\s*:\s*\[')


class CorpusKeys(BaseModel, defer_build=True):
    transforms: list[str] | None = None
    path_src: str | None = None
    path_tgt: str | None = None
    src_prefix: str | None = None
    tgt_prefix: str | None = None
    src_suffix: str | None = None
    tgt_suffix: str | None = None


class TrainingKeys(BaseModel, defer_build=True):
    train_from: str | None = None
    update_vocab: bool = False


class Keys(BaseModel, defer_build=True):
    """With EOLE's defaults. All other keys are passed over."""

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
    transforms: list[str] = []
    transforms_configs: dict[str, dict[str, Any]] = {}
    data: dict[str, CorpusKeys] | None = None
    training: TrainingKeys | None = None


@dataclass(frozen=True)
class Config:
    path: Path
    keys: Keys
    checkpoint: Path | None = None  # the model whose vocab.json overrides the vocabulary files
    root: yaml.Node | None = None  # for line numbers; a saved model's config is not for editing

    @property
    def trained(self) -> bool:
        return self.root is None

    @property
    def specials(self) -> tuple[str, ...]:
        """Their spellings, in the order of our IDs."""
        return tuple(getattr(self.keys, key) for key in SPECIAL_ROLES)

    @property
    def corpora(self) -> dict[str, CorpusKeys]:
        return self.keys.data or {}

    def owner(self, role: Role) -> Role:
        """The side whose keys hold for `role`."""
        return "src" if self.keys.share_vocab else role

    def pipeline(self, corpus: str) -> tuple[Key, list[str]]:
        """The key that lists a corpus's transforms, and the list."""
        own = self.corpora[corpus].transforms
        if own is None:
            return ("transforms",), self.keys.transforms
        return ("data", corpus, "transforms"), own

    def transforms(self) -> list[str]:
        """Every transform that is named anywhere. EOLE sets them all up."""
        lists = [self.keys.transforms, *(c.transforms or [] for c in self.corpora.values())]
        return list(dict.fromkeys(name for names in lists for name in names))

    def options(self, transform: str) -> dict[str, Any]:
        return self.keys.transforms_configs.get(transform, {})

    def place(self, *key: str) -> str:
        return _place(self.path, self.root, key)

    def locate(self, name: str) -> Path:
        return _locate(self.path, name)

    def file(self, key: Key, name: object) -> Path:
        """The file that a key names, which must be there."""
        if not isinstance(name, str) or not name:
            raise MtvocabError(f"{self.place(*key)}: {'.'.join(key)} is not set. Name the file.")
        if not (path := self.locate(name)).is_file():
            raise MtvocabError(
                f"{self.place(*key)}: {key[-1]} names {quote(name, 200)}, which is no file, beside "
                f"the config or in {Path.cwd()}. Correct the path, or export again if it moved."
            )
        return path


def is_config(path: Path) -> bool:
    """Whether this is a training config, a trained model, or an export's folder."""
    if path.is_dir():
        return _is_model(path) or (path / EXPORTED_CONFIG).is_file()
    if path.name in (MODEL_VOCAB, MODEL_CONFIG) and _is_model(path.parent):
        return True
    return _holds(path, _NAMES_A_FILE)


def read_config(path: Path) -> Config:
    """Open whatever `is_config` accepts."""
    folder = path.parent if path.name in (MODEL_VOCAB, MODEL_CONFIG) else path
    if _is_model(folder):
        return Config(folder / MODEL_CONFIG, parse_keys(_saved_values(folder), folder), folder)

    path = path / EXPORTED_CONFIG if path.is_dir() else path
    root, values = parse_yaml(os.path.expandvars(read_text(path)), path)  # as EOLE does
    training = parse_keys(values, path, root).training
    if not training or not training.train_from:
        return Config(path, parse_keys(values, path, root), root=root)

    model = _locate(path, training.train_from)
    if not _is_model(model):
        raise MtvocabError(
            f"{_place(path, root, ('training', 'train_from'))}: {quote(training.train_from, 200)} "
            f"is no folder with EOLE's {MODEL_VOCAB}, which decides the IDs. Correct the path."
        )
    keys = parse_keys(_merged(_saved_values(model) | {"data": None}, values), path, root)
    return Config(path, keys, None if training.update_vocab else model, root)


def parse_yaml(text: str, path: Path) -> tuple[yaml.MappingNode, dict[str, Any]]:
    """The nodes, which know their lines, and the values. Of a repeated key, the last one holds."""
    with reading_yaml(path):
        root, values = yaml.compose(text, yaml.SafeLoader), yaml.safe_load(text)
    if not isinstance(root, yaml.MappingNode) or not isinstance(values, dict):
        raise MtvocabError(f"{path}:1: is no EOLE config, which has `key: value` lines.")
    return root, values


def _is_model(folder: Path) -> bool:
    return _holds(folder / MODEL_VOCAB, _LISTS_TOKENS)


def _holds(path: Path, pattern: re.Pattern[bytes]) -> bool:
    if not path.is_file():
        return False
    with open_bytes(path, decompress=False) as stream:
        return bool(pattern.search(stream.read(_HEAD_BYTES)))


def _saved_values(model: Path) -> dict[str, Any]:
    """A model's config, with the specials that it was really trained with."""
    if not (model / MODEL_CONFIG).is_file():
        raise MtvocabError(
            f"{model}: has EOLE's {MODEL_VOCAB} but not its {MODEL_CONFIG}, which names the "
            "subword model. Copy the whole folder."
        )
    vocab = read_settings(model / MODEL_VOCAB)
    values = _merged(read_settings(model / MODEL_CONFIG), vocab.get("specials", {}))
    values["share_vocab"] = values.get("share_vocab", False) and vocab["src"] == vocab.get("tgt")
    values["decoder_start_token"] = vocab.get("decoder_start_token", "<s>")
    return _with_model_path(values, model.absolute())


def _with_model_path(value: Any, model: Path) -> Any:
    if isinstance(value, dict):
        return {key: _with_model_path(inner, model) for key, inner in value.items()}
    return value.replace("${MODEL_PATH}", str(model)) if isinstance(value, str) else value


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def parse_keys(values: Any, path: Path, root: yaml.Node | None = None) -> Keys:
    try:
        return Keys.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key, found = tuple(map(str, problem["loc"])), problem["input"]
        shown = f"a {type(found).__name__}" if isinstance(found, list | dict) else quote(found)
        raise MtvocabError(
            f"{_place(path, root, key)}: {'.'.join(key)} cannot be {shown}. {problem['msg']}."
        ) from None


def _place(path: Path, node: yaml.Node | None, key: Key) -> str:
    """The file, with the line of the key, or else of the nearest key around it."""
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
    """EOLE goes by the folder that it runs in. That is the config's own, or else this one."""
    beside = config.parent / name
    return beside if os.path.exists(beside) else Path(name)  # noqa: PTH110 (accepts any string)
