"""Anybody's tokenizer, run by its own library, behind the little that a comparison needs.

Nothing is converted or renumbered, so the figures are those that its own users get.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from tokenizers import Tokenizer

from mtvocab._support.files import read_bytes, read_json
from mtvocab.analysis.text import Encoded
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.core import folder
from mtvocab.core.backend import describe, parse
from mtvocab.core.standard import standard_copy
from mtvocab.core.vocabulary import Role, TokenizerData, data_of
from mtvocab.errors import MtvocabError
from mtvocab.formats.loading import load
from mtvocab.specials import UNK_ID

_KINDS = "Give a saved folder, a SentencePiece model, a tokenizer.json or a name on the Hub."
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.json)(?<!\.model)(?<!\.spm)")


@dataclass(frozen=True)
class Contender:
    """One vocabulary. It adds no special tokens to a line, and skips none in decoding."""

    library: str
    vocab_size: int
    unknown_id: int | None
    encode: Callable[[pa.Array], pa.ListArray]
    decode: Callable[[list[list[int]]], list[str]]

    def measure(self, lines: pa.Array) -> Encoded:
        return Encoded.of(lines, self.encode(lines), self.unknown_id)


Contenders = Mapping[Role, Contender]  # "tgt" only if the target has a vocabulary of its own


def open_contender(tokenizer: Any) -> Contenders:
    """From a tokenizer object, a path or a name on the Hub."""
    if isinstance(tokenizer, str | os.PathLike):
        return _from_name(tokenizer)
    if hasattr(tokenizer, "_data"):
        return _ours(data_of(tokenizer))
    if isinstance(tokenizer, Tokenizer):
        return {"src": _tokenizers(parse(tokenizer.to_str()))}
    if _is(tokenizer, "sentencepiece", "SentencePieceProcessor"):
        return {"src": _sentencepiece(tokenizer)}
    if _is(tokenizer, "transformers", "PreTrainedTokenizerBase"):
        return _transformers(tokenizer)
    raise MtvocabError(f"Cannot compare a {type(tokenizer).__name__}: it is no tokenizer. {_KINDS}")


def _is(value: object, module: str, kind: str) -> bool:
    # Nobody holds such an object without having imported its library.
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def _from_name(name: str | os.PathLike[str]) -> Contenders:
    path = Path(name).expanduser()
    if path.is_dir():
        return _from_folder(path)
    if path.exists():
        return _from_file(path)
    # A slip in a local path is not worth a request to the Hub.
    in_local_folder = len(path.parts) > 1 and path.parent.is_dir()
    if isinstance(name, str) and _HUB_NAME.fullmatch(name) and not in_local_folder:
        return _pretrained(name, "there is no such file, and the Hub gives no such tokenizer")
    raise MtvocabError(f"{path}: no such file or folder (looked for {path.absolute()}). {_KINDS}")


def _from_folder(path: Path) -> Contenders:
    config = path / folder.TOKENIZER_CONFIG
    if _has_key(config, "mtvocab"):
        return _ours(load(path))
    if not config.exists() and (path / folder.TOKENIZER).exists():
        return _from_file(path / folder.TOKENIZER)
    return _pretrained(str(path), "transformers finds no tokenizer in this folder")


def _from_file(path: Path) -> Contenders:
    from sentencepiece import SentencePieceProcessor

    if path.suffix.lower() == ".json":
        spec = read_json(path)
        in_our_folder = _has_key(path.with_name(folder.TOKENIZER_CONFIG), "mtvocab")
        is_plain_json = isinstance(spec, dict) and "token_to_id" in spec
        if is_plain_json or (path.name == folder.TOKENIZER and in_our_folder):
            return _ours(load(path))
        if isinstance(spec, dict) and isinstance(spec.get("model"), dict):
            return {"src": _tokenizers(folder.parse_backend(spec, path))}
    else:
        processor = SentencePieceProcessor()
        try:
            processor.LoadFromSerializedProto(read_bytes(path))
        except RuntimeError:
            pass
        else:
            return {"src": _sentencepiece(processor)}
    raise MtvocabError(
        f"{path}: is neither a SentencePiece model nor a tokenizer.json. Text goes after --text, "
        "and another toolkit's vocabulary needs `mtvocab import` first."
    )


def _has_key(path: Path, key: str) -> bool:
    return path.is_file() and isinstance(content := read_json(path), dict) and key in content


def _pretrained(name: str, failure: str) -> Contenders:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # the Hub client and the tokenizer classes share no base class
        reason = str(error).strip().partition("\n")[0]
        raise MtvocabError(f"{name}: {failure} ({reason}). {_KINDS}") from error
    # Given a model's config alone, `transformers` makes up a tokenizer of special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise MtvocabError(f"{name}: {failure}. {_KINDS}")
    return _transformers(tokenizer)


def _ours(data: TokenizerData) -> Contenders:
    def contender(role: Role) -> Contender:
        backend = standard_copy(data.of(role).backend, "bare")
        encoder = BulkEncoder(backend)
        return Contender("mtvocab", encoder.vocab_size, UNK_ID, encoder.encode, _decoder(backend))

    if data.separate_target:
        return {"src": contender("src"), "tgt": contender("tgt")}
    return {"src": contender("src")}


def _tokenizers(backend: Tokenizer) -> Contender:
    def encode(lines: list[str]) -> list[list[int]]:
        return [each.ids for each in backend.encode_batch_fast(lines, add_special_tokens=False)]

    backend.no_padding()
    backend.no_truncation()
    model = describe(backend.model)
    token = model.get("unk_token")
    unknown = backend.token_to_id(token) if token else model.get("unk_id")
    size = backend.get_vocab_size()
    return Contender("tokenizers", size, unknown, _on_arrow(encode), _decoder(backend))


def _decoder(backend: Tokenizer) -> Callable[[list[list[int]]], list[str]]:
    return lambda rows: backend.decode_batch(rows, skip_special_tokens=False)


def _sentencepiece(processor: Any) -> Contender:
    def encode(lines: list[str]) -> list[list[int]]:
        return processor.encode(
            lines, out_type=int, add_bos=False, add_eos=False, reverse=False, enable_sampling=False
        )

    def decode(rows: list[list[int]]) -> list[str]:
        return [processor.decode(ids) if ids else "" for ids in rows]

    size, unknown = processor.get_piece_size(), processor.unk_id()
    return Contender("sentencepiece", size, unknown, _on_arrow(encode), decode)


def _transformers(tokenizer: Any) -> Contenders:
    def contender(argument: str) -> Contender:
        def encode(lines: list[str]) -> list[list[int]]:
            batch = tokenizer(**{argument: lines}, add_special_tokens=False, verbose=False)
            return batch["input_ids"]

        def decode(rows: list[list[int]]) -> list[str]:
            return [tokenizer.decode(ids, skip_special_tokens=False) for ids in rows]

        unknown = tokenizer.unk_token_id
        return Contender("transformers", len(tokenizer), unknown, _on_arrow(encode), decode)

    if hasattr(tokenizer, "spm_target"):  # Marian cuts each side with a model of its own
        return {"src": contender("text"), "tgt": contender("text_target")}
    return {"src": contender("text")}


def _on_arrow(encode: Callable[[list[str]], list[list[int]]]) -> Callable[[pa.Array], pa.ListArray]:
    return lambda lines: pa.array(encode(lines.to_pylist()), pa.list_(pa.int32()))
