"""Tells which kind of tokenizer a path holds, without loading it."""

import enum
from pathlib import Path
from typing import Any

from mtvocab._support.files import read_json
from mtvocab.core.folder import TOKENIZER, TOKENIZER_CONFIG
from mtvocab.errors import damaged
from mtvocab.formats.sniffing import is_json, is_sentencepiece_model

# Where a checkpoint without a tokenizer.json keeps its SentencePiece model: OPUS-MT, M2M100, T5
# and Llama, in that order.
_CHECKPOINT_MODELS = ("source.spm", "sentencepiece.bpe.model", "spiece.model", "tokenizer.model")


class PathKind(enum.Enum):
    """Says what a path holds. Each value completes the sentence "This is ..."."""

    OURS = "a tokenizer that mtvocab saved"
    PLAIN_JSON = "the JSON of a pure-Python tokenizer"
    TOKENIZER_JSON = "a tokenizer.json"
    CHECKPOINT = "a pretrained checkpoint"
    SENTENCEPIECE = "a SentencePiece model"
    OTHER = "no tokenizer"


def kind_of(path: Path) -> PathKind:
    """Tell what `path` holds.

    A folder with nothing but a `tokenizer.json` is of that file's kind. A file is judged alone,
    except for the `tokenizer.json` of our own folder. A missing path is `OTHER`, and so is a pipe,
    which looking into would use up.
    """
    file = main_file(path)
    if "mtvocab" in config_beside(file):
        return PathKind.OURS
    if path.is_dir() and _is_checkpoint(path):
        return PathKind.CHECKPOINT
    if is_sentencepiece_model(file):
        return PathKind.SENTENCEPIECE
    return kind_of_json(read_json(file)) if is_json(file) else PathKind.OTHER


def kind_of_json(content: Any) -> PathKind:
    """Tell what a parsed JSON file is.

    >>> kind_of_json({"model": {"type": "BPE"}}).name, kind_of_json({"model": 7}).name
    ('TOKENIZER_JSON', 'OTHER')
    """
    if isinstance(content, dict) and "token_to_id" in content:
        return PathKind.PLAIN_JSON
    if isinstance(content, dict) and isinstance(content.get("model"), dict):
        return PathKind.TOKENIZER_JSON
    return PathKind.OTHER


def main_file(path: Path) -> Path:
    """Return the `tokenizer.json` of a folder, which may not exist, or else `path` itself."""
    return path / TOKENIZER if path.is_dir() else path


def config_beside(file: Path) -> dict[str, Any]:
    """Return the `tokenizer_config.json` that belongs to a `tokenizer.json`, or an empty one."""
    if file.name != TOKENIZER or not (config_file := file.with_name(TOKENIZER_CONFIG)).exists():
        return {}
    config = read_json(config_file)
    if not isinstance(config, dict):
        raise damaged(config_file, "it is not a JSON object")
    return config


def _is_checkpoint(folder: Path) -> bool:
    """Say whether a folder that is not ours has the files from which `transformers` loads."""
    if (folder / TOKENIZER_CONFIG).is_file():
        return True
    has_subword_model = any((folder / name).is_file() for name in _CHECKPOINT_MODELS)
    if has_subword_model and (folder / "vocab.json").is_file():
        return True
    model_config = read_json(folder / "config.json") if (folder / "config.json").is_file() else {}
    has_model = isinstance(model_config, dict) and "model_type" in model_config
    return has_model and (has_subword_model or (folder / TOKENIZER).is_file())
