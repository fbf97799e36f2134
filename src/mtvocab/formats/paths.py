"""Finds a tokenizer on the disk or on the Hub, and tells its kind without loading it.

A pipe can be read only once, so it is never looked into.
"""

import enum
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mtvocab._support.files import (
    format_of,
    read_json,
    read_start,
    refuse_lfs_pointer,
    start_as_text,
)
from mtvocab.core.folder import TARGET, TOKEN_COUNTS, TOKENIZER, TOKENIZER_CONFIG, is_own
from mtvocab.errors import MtvocabError, damaged

# Where a checkpoint without a tokenizer.json keeps its SentencePiece model: OPUS-MT, M2M100, T5
# and Llama, in that order.
_CHECKPOINT_MODELS = ("source.spm", "sentencepiece.bpe.model", "spiece.model", "tokenizer.model")

# Protobuf: the first piece's field and length, then its text, then its score or type.
_FIRST_PIECE = re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7f].{1,127}?[\x15\x18]", re.DOTALL)
_JSON_START = re.compile(r'\s*[{\[]\s*"(?:[^"\\\t\n]|\\.)*"\s*[:,\]]')
_TOKENIZER_KEY = re.compile(r'"(?:added_tokens|merges)"\s*:\s*\[|"(?:model|token_to_id)"\s*:\s*\{')

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".model", ".spm", ".txt", ".vocab", ".yml", ".yaml", ".gz")
_SMALL_FILES = ("*.json", "*.model", "*.spm", "*.txt", "*.jinja")
_OTHER_FILES = ("README*", "LICENSE*", "NOTICE*", "[0-9]_*/*")  # which an edit copies
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # the first kind that it has is enough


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


def is_sentencepiece_model(path: Path) -> bool:
    """Say whether a file starts as a SentencePiece model does."""
    return starts_as_model(read_start(path))


def starts_as_model(data: bytes) -> bool:
    """Say whether these bytes start as a SentencePiece model does."""
    return _FIRST_PIECE.match(data) is not None


def is_json(path: Path) -> bool:
    """Say whether a file is meant as JSON, by its start or its name. It may be damaged."""
    text = start_as_text(path)
    named_so = format_of(path) == ".json" and re.search(r"(?m)^\s*[{\[]", text) is not None
    return named_so or _JSON_START.match(text) is not None


def is_tokenizer_json(path: Path) -> bool:
    """Say whether a file is a whole tokenizer in JSON, and not a list or mapping of tokens."""
    return is_json(path) and _TOKENIZER_KEY.search(start_as_text(path)) is not None


def is_hub_name(name: str | os.PathLike[str]) -> bool:
    """Say whether `name` is no local path, and looks like a name on the Hub.

    A slip in a local path is not worth a request, so the name of a file, or of something missing
    from a local folder, is not taken for one.

    >>> is_hub_name("google-t5/t5-small"), is_hub_name("absent.model")
    (True, False)
    """
    path = Path(name)
    in_local_folder = len(path.parts) > 1 and path.parent.is_dir()
    if path.exists() or in_local_folder or path.suffix in _FILE_SUFFIXES:
        return False
    return _HUB_NAME.fullmatch(path.as_posix()) is not None


def download(name: str, *, with_weights: bool) -> Path:
    """Fetch the tokenizer and the configs of a checkpoint on the Hub, and return their folder."""
    from huggingface_hub import snapshot_download

    def fetch(patterns: Sequence[str], leave_out: str | None = "*/*") -> Path:
        try:
            return Path(
                snapshot_download(name, allow_patterns=[*patterns], ignore_patterns=leave_out)
            )
        except Exception as error:  # the Hub client's errors share no base class
            reason = str(error).strip().partition("\n")[0]
            raise MtvocabError(
                f"{name}: there is no such file, and the Hub gives no such checkpoint ({reason})."
            ) from error

    folder = fetch(_SMALL_FILES)
    if is_own(folder):
        fetch([TOKEN_COUNTS, f"{TARGET}/*"], leave_out=None)
    if with_weights:
        fetch(_OTHER_FILES, leave_out=None)
    for weights in _WEIGHTS if with_weights else ():
        if any(fetch([weights]).glob(weights)):
            break
    return folder


def local_file(checkpoint: str, name: str) -> Path | None:
    """Return a file of a checkpoint, from its folder or the Hub's cache. Nothing is fetched."""
    from huggingface_hub import try_to_load_from_cache

    if checkpoint and (file := Path(checkpoint) / name).is_file():
        return file
    cached = try_to_load_from_cache(checkpoint, name) if _HUB_NAME.fullmatch(checkpoint) else None
    return Path(cached) if isinstance(cached, str) else None


def stock_tokenizer(name: str | os.PathLike[str], **options: Any) -> Any:
    """Return what `AutoTokenizer` loads from a folder or the Hub. No remote code is run."""
    from transformers import AutoTokenizer

    if Path(name).is_dir():
        failure = "transformers finds no tokenizer in this folder"
    else:
        failure = "there is no such file, and the Hub gives no such tokenizer"
    try:
        tokenizer = AutoTokenizer.from_pretrained(
            os.fspath(name), trust_remote_code=False, **options
        )
    except Exception as error:  # the Hub client and the tokenizer classes share no base class
        for pattern in _SMALL_FILES:
            for file in sorted(Path(name).glob(pattern)):
                refuse_lfs_pointer(file)
        reason = str(error).strip().partition("\n")[0]
        raise MtvocabError(f"{name}: {failure} ({reason}).") from error
    # Given a model's config alone, `transformers` makes up a tokenizer of special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise MtvocabError(f"{name}: {failure}.")
    return tokenizer
