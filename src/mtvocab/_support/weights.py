"""Finds out whether output would take a model's tokenizer from it.

Weights do not say which token each row belongs to, so a model beside the wrong vocabulary loads
without complaint and writes nonsense. Only the order of the tokens and their framing are read
here, and roughly: the old file and the new one are read alike, and then compared.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mtvocab._support.protection import is_claimed

# As Hugging Face and EOLE, CTranslate2, fairseq and OpenNMT, Marian, and others name them.
_WEIGHTS = re.compile(
    r".+\.safetensors|(pytorch_|adapter_)?model.*\.bin|(checkpoint|model|.+_step_).*\.pt"
    r"|model.*\.npz|.*model.*\.(h5|msgpack|onnx|gguf)"
)
_TOKEN_LIST = re.compile(r".+\.vocab|dict\..*txt|.*vocab.*\.(txt|ya?ml)")
_COUNT_OR_ID = re.compile(rb"\s+\d+\s*$")  # at the end of a row of a token list
_TOKENIZER = "tokenizer.json"  # `transformers` prefers it to whatever else a folder holds
_OTHER_TOKENIZERS = ("vocab.*", "*.model", "*.spm", "*_vocabulary.*")


def holds_a_model(folder: Path) -> bool:
    """Say whether a folder has a model's weights, or its config: the Hub sends only that."""
    has_weights = any(_WEIGHTS.fullmatch(path.name) for path in folder.glob("*"))
    return has_weights or "model_type" in json_object_in(folder / "config.json")


def harm_to_model(folder: Path, new_files: Mapping[str, Path | None]) -> str | None:
    """Say how `new_files`, by their names, would harm a model that stays in `folder`."""
    staying = sorted({path.name for path in folder.glob("*")} - new_files.keys())
    weights = list(filter(_WEIGHTS.fullmatch, staying))
    for name, new in new_files.items() if weights else ():
        if _is_another_tokenizer(folder, name, new):
            return (
                f"{folder}: holds a model ({weights[0]}), and the new {name} does not give the IDs "
                "that were saved with it. With other IDs, a model writes nonsense."
            )
    return None


def _is_another_tokenizer(folder: Path, name: str, new_file: Path | None) -> bool:
    """Say whether writing `new_file` as `name`, or removing `name`, may change a text's IDs."""
    old_file = folder / name
    # In Python, a model is often saved just before its tokenizer. A command has saved no model.
    by_command = is_claimed(folder) or is_claimed(old_file)
    if Path(name).name == _TOKENIZER and new_file and not old_file.exists():
        if (folder / _TOKENIZER).exists():  # the target gets a vocabulary of its own
            old_file = folder / _TOKENIZER
        elif "mtvocab" in json_object_in(folder / "tokenizer_config.json"):
            return False  # the stock class has saved ours, and its own files are compared
        else:
            return by_command or any(any(folder.glob(pattern)) for pattern in _OTHER_TOKENIZERS)
    if not (old := _tokens_in(old_file)):
        return False
    new, config = _tokens_in(new_file), json_object_in(folder / "config.json")
    rows = {config.get("vocab_size"), config.get("decoder_vocab_size")}
    if not by_command and len(old) != len(new) and len(new) in rows and len(old) not in rows:
        return False
    return new != old or _framing_in(new_file) != _framing_in(old_file)


def _framing_in(file: Path | None) -> list[str]:
    """Return the special tokens that a `tokenizer.json` puts around a text."""
    spec = json_object_in(file) if file and file.name == _TOKENIZER else {}
    parts = (spec.get("post_processor") or {}).get("single", [])
    return [part["SpecialToken"]["id"] for part in parts if "SpecialToken" in part]


def _tokens_in(file: Path | None) -> list[Any]:
    """Return the tokens of a vocabulary file in the order of their IDs; none for another file."""
    if file is None or not file.is_file():
        return []
    if file.suffix in (".model", ".spm"):
        return _pieces_in(file)
    if _TOKEN_LIST.fullmatch(file.name):
        return [_COUNT_OR_ID.sub(b"", row) for row in file.read_bytes().splitlines()]
    if file.suffix.lower() != ".json":
        return []
    try:
        content = json_object_in(file)
        ids = content if file.name.endswith("vocab.json") else content["model"]["vocab"]
        if isinstance(ids, list):  # a unigram model lists its pieces with their scores
            ids = {piece: id_ for id_, (piece, _) in enumerate(ids)}
        ids = ids | {token["content"]: token["id"] for token in content.get("added_tokens", [])}
        return sorted(ids, key=ids.__getitem__)
    except (KeyError, TypeError, ValueError):
        return []


def _pieces_in(file: Path) -> list[str]:
    from sentencepiece import SentencePieceProcessor

    try:
        model = SentencePieceProcessor(model_proto=file.read_bytes())
    except RuntimeError:
        return []
    return [model.id_to_piece(id_) for id_ in range(model.get_piece_size())]


def json_object_in(file: Path) -> dict[str, Any]:
    """Return the object in a JSON file; empty if there is none, for that must not stop a save."""
    try:
        content = json.loads(file.read_bytes()) if file.is_file() else None
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
