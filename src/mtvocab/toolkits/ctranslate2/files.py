"""Reads the folder of a CTranslate2 model by CTranslate2's rules, without that library."""

import struct
from pathlib import Path
from typing import BinaryIO

from mtvocab._support.files import open_bytes, read_json, refuse_lfs_pointer
from mtvocab.core.vocabulary import Role
from mtvocab.errors import MtvocabError, damaged
from mtvocab.models.files import Shapes
from mtvocab.toolkits.verify.sides import SIDES

WEIGHTS = "model.bin"
TOKEN_LISTS = tuple(
    f"{side}_vocabulary.{extension}"
    for side in ("shared", "source", "target")
    for extension in ("json", "txt")
)
ONLY_LIST = "vocabulary.json"  # what a model without a source and a target has in their place

_KNOWN_LAYOUTS = range(4, 7)  # the versions of model.bin that are laid out as we read it


def token_list(folder: Path, role: Role) -> Path:
    """Return the file from which CTranslate2 takes the tokens of one side."""
    names = [name for name in TOKEN_LISTS if name.startswith(("shared", SIDES[role]))]
    for name in (*names, ONLY_LIST):
        if (folder / name).is_file():
            return folder / name
    raise MtvocabError(
        f"{folder}: has {WEIGHTS}, but no shared_vocabulary.json, {SIDES[role]}_vocabulary.json "
        f"or {ONLY_LIST}. Give the whole folder of the model."
    )


def read_tokens(path: Path) -> list[str]:
    """Return the tokens of a list, in the order of their IDs."""
    if path.suffix == ".txt":
        lines = path.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
        # A carriage return is part of its token, unless every line has one.
        return [line[:-1] for line in lines] if all(n.endswith("\r") for n in lines) else lines
    tokens = read_json(path)
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise damaged(path, "it is no list of tokens", "Export again.")
    return tokens


def ids_of(tokens: list[str]) -> dict[str, int]:
    """Number the tokens of a list. One that stands twice has the ID of its first place.

    >>> ids_of(["a", "b", "a", "c"])
    {'a': 0, 'b': 1, 'c': 3}
    """
    ids: dict[str, int] = {}
    for id_, token in enumerate(tokens):
        ids.setdefault(token, id_)
    return ids


def weight_shapes(folder: Path) -> Shapes:
    """Read the shape of each tensor in the weights. A layout that is unknown here gives none."""
    path, shapes = folder / WEIGHTS, {}
    refuse_lfs_pointer(path)
    with open_bytes(path) as stream:
        try:
            if _number(stream, "I") not in _KNOWN_LAYOUTS:
                return {}
            _kind, _revision = _string(stream), _number(stream, "I")
            for _ in range(_number(stream, "I")):
                name = _string(stream)
                shapes[name] = tuple(_number(stream, "I") for _ in range(_number(stream, "B")))
                _dtype, size = _number(stream, "B"), _number(stream, "I")
                stream.seek(size, 1)
            for _ in range(_number(stream, "I")):  # tied weights are stored once
                alias, name = _string(stream), _string(stream)
                shapes[alias] = shapes[name]
        except (struct.error, ValueError, KeyError):
            raise damaged(path, "it is cut short, or no CTranslate2 model") from None
    return shapes


def _number(stream: BinaryIO, code: str) -> int:
    return struct.unpack(f"<{code}", stream.read(struct.calcsize(f"<{code}")))[0]


def _string(stream: BinaryIO) -> str:
    return stream.read(_number(stream, "H")).removesuffix(b"\0").decode()
