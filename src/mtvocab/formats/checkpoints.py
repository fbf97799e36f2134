"""Opens a checkpoint, in a folder or on the Hub, with the stock `transformers` classes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mtvocab._support.files import refuse_lfs_pointer
from mtvocab.core.folder import TARGET, TOKEN_COUNTS, is_own
from mtvocab.errors import MtvocabError

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".model", ".spm", ".txt", ".vocab", ".yml", ".yaml", ".gz")
_SMALL_FILES = ("*.json", "*.model", "*.spm", "*.txt", "*.jinja")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # the first kind that it has is enough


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
