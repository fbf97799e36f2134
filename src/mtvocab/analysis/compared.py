"""Opens anybody's tokenizer for `compare`, to be run by its own library.

Nothing is converted or renumbered, so the figures are those that its own users get.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from tokenizers import Tokenizer

from mtvocab._support.files import read_bytes, read_json
from mtvocab.analysis.encoded import Encoded
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.core.backend import byte_ids, describe, parse
from mtvocab.core.folder import parse_backend
from mtvocab.core.standard import standard_copy
from mtvocab.core.vocabulary import Role, TokenizerData, data_of, is_ours
from mtvocab.errors import MtvocabError, damaged
from mtvocab.formats.loading import load
from mtvocab.formats.paths import PathKind, is_hub_name, kind_of, main_file, stock_tokenizer
from mtvocab.specials import BYTE_TOKENS, UNK_ID

_KINDS = (
    "Give a saved folder, a checkpoint, a name on the Hub, a SentencePiece model or a "
    "tokenizer.json."
)


@dataclass(frozen=True)
class ComparedTokenizer:
    """Runs one vocabulary of any library. It adds no special tokens, and decodes them all."""

    library: str
    vocab_size: int
    unknown_id: int | None
    encode: Callable[[pa.Array], pa.ListArray]
    decode: Callable[[list[list[int]]], list[str]]
    bytes: Sequence[int] = ()  # the IDs of byte fallback
    language: str | None = None  # the one that it was made for, if its files say

    def measure(self, lines: pa.Array) -> Encoded:
        """Encode lines, and count the tokens, words and unknown tokens of each."""
        unknown = [] if self.unknown_id is None else [self.unknown_id]
        return Encoded.of(lines, self.encode(lines), [*unknown, *self.bytes])


Sides = Mapping[Role, ComparedTokenizer]  # has "tgt" only if the target is cut in its own way


def open_sides(tokenizer: Any) -> Sides:
    """Open a tokenizer object, a path or a name on the Hub."""
    if isinstance(tokenizer, str) and is_hub_name(tokenizer):
        return _transformers(stock_tokenizer(tokenizer))
    if isinstance(tokenizer, str | os.PathLike):
        return _open_path(Path(tokenizer).expanduser())
    if is_ours(tokenizer):
        return sides_of_ours(data_of(tokenizer))
    if isinstance(tokenizer, Tokenizer):
        return _tokenizers(parse(tokenizer.to_str()))
    if _is_instance(tokenizer, "sentencepiece", "SentencePieceProcessor"):
        return _sentencepiece(tokenizer)
    if _is_instance(tokenizer, "transformers", "PreTrainedTokenizerBase"):
        return _transformers(tokenizer)
    raise MtvocabError(f"Cannot compare a {type(tokenizer).__name__}: it is no tokenizer. {_KINDS}")


def _is_instance(value: object, module: str, kind: str) -> bool:
    """Test for a class without importing its library: whoever holds such an object has done so."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def _open_path(path: Path) -> Sides:
    """Open a file or folder with the library that it belongs to."""
    if not path.exists():
        raise MtvocabError(
            f"{path}: no such file or folder (looked for {path.absolute()}). {_KINDS}"
        )
    kind, file = kind_of(path), main_file(path)
    if kind in (PathKind.OURS, PathKind.PLAIN_JSON):
        return sides_of_ours(load(path))
    if kind is PathKind.TOKENIZER_JSON:
        return _tokenizers(parse_backend(read_json(file), file))
    if kind is PathKind.SENTENCEPIECE:
        return _sentencepiece(_load_sentencepiece(file))
    if path.is_dir():  # `transformers` knows more layouts than `kind_of` does
        return _transformers(stock_tokenizer(path))
    raise MtvocabError(
        f"{path}: is neither a SentencePiece model nor a tokenizer.json. Text goes after --text, "
        "and another toolkit's vocabulary needs `mtvocab import` first."
    )


def _load_sentencepiece(file: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    try:
        return SentencePieceProcessor(model_proto=read_bytes(file))
    except RuntimeError:
        raise damaged(file, "SentencePiece cannot load it") from None


def sides_of_ours(data: TokenizerData) -> Sides:
    """Run our own tokenizer with the bulk encoder."""

    def side(role: Role) -> ComparedTokenizer:
        backend = standard_copy(data.of(role).backend, "bare")
        bulk = BulkEncoder(backend)
        return ComparedTokenizer(
            "mtvocab", bulk.vocab_size, UNK_ID, bulk.encode, _decoder(backend), byte_ids(backend)
        )

    if data.separate_target:
        return {"src": side("src"), "tgt": side("tgt")}
    return {"src": side("src")}


def _tokenizers(backend: Tokenizer) -> Sides:
    """Run a backend as it is, but with its padding and truncation turned off."""

    @_on_arrow
    def encode(lines: list[str]) -> list[list[int]]:
        return [each.ids for each in backend.encode_batch_fast(lines, add_special_tokens=False)]

    backend.no_padding()
    backend.no_truncation()
    model = describe(backend.model)
    token = model.get("unk_token")
    unknown = backend.token_to_id(token) if token else model.get("unk_id")
    size = backend.get_vocab_size()
    return {
        "src": ComparedTokenizer(
            "tokenizers", size, unknown, encode, _decoder(backend), byte_ids(backend)
        )
    }


def _decoder(backend: Tokenizer) -> Callable[[list[list[int]]], list[str]]:
    return lambda rows: backend.decode_batch(rows, skip_special_tokens=False)


def _sentencepiece(processor: Any) -> Sides:
    """Run a SentencePiece processor, whatever defaults it was built with."""

    @_on_arrow
    def encode(lines: list[str]) -> list[list[int]]:
        return processor.encode(
            lines, out_type=int, add_bos=False, add_eos=False, reverse=False, enable_sampling=False
        )

    def decode(rows: list[list[int]]) -> list[str]:
        return [processor.decode(ids) if ids else "" for ids in rows]

    size, unknown = processor.get_piece_size(), processor.unk_id()
    bytes_ = list(filter(processor.is_byte, range(size)))
    return {"src": ComparedTokenizer("sentencepiece", size, unknown, encode, decode, bytes_)}


def _transformers(tokenizer: Any) -> Sides:
    """Run a `transformers` tokenizer."""

    def side(argument: str) -> ComparedTokenizer:
        @_on_arrow
        def encode(lines: list[str]) -> list[list[int]]:
            batch = tokenizer(**{argument: lines}, add_special_tokens=False, verbose=False)
            return batch["input_ids"]

        def decode(rows: list[list[int]]) -> list[str]:
            return [tokenizer.decode(ids, skip_special_tokens=False) for ids in rows]

        unknown, ids = tokenizer.unk_token_id, tokenizer.get_vocab()
        bytes_ = [ids[token] for token in BYTE_TOKENS if token in ids]
        return ComparedTokenizer("transformers", len(tokenizer), unknown, encode, decode, bytes_)

    if hasattr(tokenizer, "spm_target"):
        return _marian_sides(tokenizer, side("text"), side("text_target"))
    return {"src": side("text")}


def _marian_sides(tokenizer: Any, source: ComparedTokenizer, target: ComparedTokenizer) -> Sides:
    """Complete the two sides of OPUS-MT, which cuts each with a SentencePiece model of its own."""
    source = replace(source, language=tokenizer.source_lang)
    target = replace(target, language=tokenizer.target_lang)
    if tokenizer.separate_vocabs:  # its length is then the source's, and it decodes only targets
        pieces = {id_: piece for piece, id_ in tokenizer.get_src_vocab().items()}

        def decode(rows: list[list[int]]) -> list[str]:
            return [tokenizer.spm_source.decode_pieces([pieces[n] for n in ids]) for ids in rows]

        source = replace(source, decode=decode)
        target_ids = tokenizer.target_encoder  # `get_tgt_vocab` raises a TypeError
        unknown = target_ids.get(tokenizer.unk_token)
        bytes_ = [target_ids[token] for token in BYTE_TOKENS if token in target_ids]
        target = replace(target, vocab_size=len(target_ids), unknown_id=unknown, bytes=bytes_)
    return {"src": source, "tgt": target}


def _on_arrow(encode: Callable[[list[str]], list[list[int]]]) -> Callable[[pa.Array], pa.ListArray]:
    """Make a function of Python lists take and give Arrow arrays."""
    return lambda lines: pa.array(encode(lines.to_pylist()), pa.list_(pa.int32()))
