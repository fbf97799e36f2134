"""Turns whatever is given to an import into a file or folder that can be read more than once.

An importer looks into a file before it reads it. So a pipe is copied to a temporary folder, and a
tokenizer object, or one from the Hub, is saved there.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import Tokenizer

from mtvocab._support.files import STDIN, name_of, open_bytes
from mtvocab.core.folder import TOKENIZER
from mtvocab.errors import MtvocabError
from mtvocab.formats.checkpoints import is_hub_name, stock_tokenizer


class Copies:
    """Makes the temporary copies, and knows each by the name that the user gave."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[str, str] = {}

    def path_of(self, given: Any, *, hub_too: bool) -> Path:
        """Return the path of a file, folder, pipe, name on the Hub, or tokenizer object."""
        if not isinstance(given, str | os.PathLike):
            return self._saved(given, f"the {type(given).__name__}")
        path = Path(given).expanduser()
        if hub_too and is_hub_name(path):
            return self._saved(stock_tokenizer(path.as_posix()), path.as_posix())
        return self.file_of(path)

    def file_of(self, path: Path) -> Path:
        """Return a copy of `path` if it is a pipe, and else `path` itself."""
        if path != STDIN and (path.is_file() or path.is_dir() or not path.exists()):
            return path
        copy = self._new_folder() / path.name
        self._names[str(copy)] = name_of(path)
        with open_bytes(path, decompress=False) as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        return copy

    def renamed(self, message: str) -> str:
        """Return a message with the user's names in place of the copies'."""
        for copy, name in self._names.items():
            message = message.replace(copy, name)
        return message

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    def _saved(self, tokenizer: Any, name: str) -> Path:
        folder = self._new_folder()
        file = folder / TOKENIZER
        model = folder / "model"
        self._names |= dict.fromkeys(map(str, (file, model, folder)), name)
        if isinstance(tokenizer, sentencepiece.SentencePieceProcessor):
            model.write_bytes(tokenizer.serialized_model_proto())
            return model
        if isinstance(tokenizer, Tokenizer):
            tokenizer.save(str(file))
        elif hasattr(tokenizer, "save_pretrained") and hasattr(tokenizer, "get_vocab"):
            tokenizer.save_pretrained(folder)
            _save_model_config(tokenizer.name_or_path, folder)
        else:
            raise MtvocabError(
                f"Cannot import a {type(tokenizer).__name__}. Give a path, a name on the Hub, or "
                "a tokenizer of transformers, tokenizers or SentencePiece."
            )
        return folder


@contextlib.contextmanager
def temporary_copies() -> Iterator[Copies]:
    """Provide `Copies`. Errors from within the block get the user's names."""
    with tempfile.TemporaryDirectory() as folder:
        copies = Copies(Path(folder))
        try:
            yield copies
        except MtvocabError as error:
            error.args = (copies.renamed(str(error)),)
            raise


def _save_model_config(name: str, folder: Path) -> None:
    """Save the config of the model that a tokenizer came with: it names the decoder's start."""
    from transformers import AutoConfig

    if name:
        with contextlib.suppress(OSError, ValueError):  # it came without a model
            config = AutoConfig.from_pretrained(
                name, local_files_only=True, trust_remote_code=False
            )
            config.save_pretrained(folder)
