"""What the folder of a Hugging Face or CTranslate2 model holds, read without either library."""

import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

from mtvocab._support.files import open_bytes, read_json, read_text
from mtvocab.errors import damaged

CONFIG = "config.json"
CTRANSLATE2_WEIGHTS = "model.bin"

Shapes = dict[str, tuple[int, ...]]  # by the tensor's name

_CTRANSLATE2_LAYOUTS = range(4, 7)  # the versions of model.bin that are laid out as we read it


def read_settings(path: Path) -> dict[str, Any]:
    """The object in a JSON file; empty if there is no such file."""
    settings = read_json(path) if path.is_file() else {}
    if not isinstance(settings, dict):
        raise damaged(path, "it is not a JSON object")
    return settings


def place_in_json(path: Path, key: str) -> str:
    """The file, with the first line that has this key."""
    before, found, _ = read_text(path).partition(f'"{key}"')
    line = before.count("\n") + 1
    return f"{path}:{line}" if found else str(path)


def model_type(folder: Path) -> str | None:
    """The architecture of the Hugging Face model in a folder, if it holds one."""
    return read_settings(folder / CONFIG).get("model_type")


def safetensors_shapes(folder: Path) -> Shapes:
    shapes: Shapes = {}
    for path in sorted(folder.glob("model*.safetensors")):
        with open_bytes(path) as stream:
            try:
                header = json.loads(stream.read(min(_number(stream, "Q"), path.stat().st_size)))
                header.pop("__metadata__", None)
                shapes |= {name: tuple(tensor["shape"]) for name, tensor in header.items()}
            except (struct.error, ValueError, KeyError, TypeError, AttributeError):
                raise damaged(path, "it does not start as a safetensors file") from None
    return shapes


def ctranslate2_shapes(folder: Path) -> Shapes:
    """Empty for a layout that is unknown here."""
    path, shapes = folder / CTRANSLATE2_WEIGHTS, {}
    with open_bytes(path) as stream:
        try:
            if _number(stream, "I") not in _CTRANSLATE2_LAYOUTS:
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
