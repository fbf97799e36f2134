"""Opens a checkpoint, in a folder or on the Hub, with the stock `transformers` classes."""

import os
import re
from pathlib import Path
from typing import Any

from mtvocab.errors import MtvocabError

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_SUFFIXES = (".json", ".model", ".spm", ".txt", ".vocab", ".yml", ".yaml", ".gz")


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


def stock_tokenizer(name: str | os.PathLike[str]) -> Any:
    """Return what `AutoTokenizer` loads from a folder or the Hub. No remote code is run."""
    from transformers import AutoTokenizer

    if Path(name).is_dir():
        failure = "transformers finds no tokenizer in this folder"
    else:
        failure = "there is no such file, and the Hub gives no such tokenizer"
    try:
        tokenizer = AutoTokenizer.from_pretrained(os.fspath(name), trust_remote_code=False)
    except Exception as error:  # the Hub client and the tokenizer classes share no base class
        reason = str(error).strip().partition("\n")[0]
        raise MtvocabError(f"{name}: {failure} ({reason}).") from error
    # Given a model's config alone, `transformers` makes up a tokenizer of special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise MtvocabError(f"{name}: {failure}.")
    return tokenizer
