"""Opens any tokenizer, from wherever it is. Every command that reads one starts here.

Ours is run by the bulk encoder. Somebody else's is run by its own library, under its own IDs, so
that the results are those that its own users get. Nothing is converted or renumbered.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from tokenizers import Tokenizer

from mtvocab._support.files import read_bytes, read_json
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.codec.decoding import Decoder
from mtvocab.core.backend import describe, parse
from mtvocab.core.folder import TOKENIZER, is_own, parse_backend
from mtvocab.core.standard import standard_copy
from mtvocab.core.vocabulary import Role, TokenizerData, is_ours
from mtvocab.errors import MtvocabError, damaged, who_takes_any_tokenizer
from mtvocab.formats.loading import ForeignTokenizerError, load
from mtvocab.formats.paths import (
    PathKind,
    download,
    is_hub_name,
    kind_of,
    main_file,
    stock_tokenizer,
)
from mtvocab.specials import BYTE_TOKENS, UNK_ID

_KINDS = (
    "Give a saved folder, a checkpoint, a name on the Hub, a SentencePiece model or a "
    "tokenizer.json."
)
_CALL_LINES = 4096  # at most, since another library's answer takes much memory for each token
_Rows = list[list[int]]


@dataclass(frozen=True)
class Encoder:
    """Runs one vocabulary of any library on Arrow arrays. It adds no special tokens."""

    library: str  # which runs it: mtvocab, tokenizers, transformers or sentencepiece
    ids: Mapping[str, int]  # of every token
    encode: Callable[[pa.Array], pa.ListArray]
    decode: Callable[[pa.ListArray], pa.Array]  # as its users do, so without the special tokens
    unknown_id: int | None
    special_ids: Collection[int]
    backend: Tokenizer | None = None  # if `tokenizers` does the cutting
    language: str | None = None  # the one that it was made for, if its files say

    @functools.cached_property
    def tokens(self) -> list[str]:
        """Every token, in ID order. An ID that no token has holds an empty string."""
        tokens = [""] * (max(self.ids.values()) + 1)
        for token, id_ in self.ids.items():
            tokens[id_] = token
        return tokens

    @functools.cached_property
    def unknown_ids(self) -> list[int]:
        """The IDs that stand for what the vocabulary lacks: its unknown token, and its bytes."""
        ids = (self.unknown_id, *map(self.ids.get, BYTE_TOKENS))
        return [id_ for id_ in ids if id_ is not None]

    def encode_lines(self, lines: list[str]) -> _Rows:
        """Do what `encode` does, with Python lists."""
        return self.encode(pa.array(lines, pa.string())).to_pylist()


@dataclass(frozen=True)
class Opened:
    """Holds a tokenizer of any kind, with an encoder for each role."""

    name: str  # as the user gave it, or the name of its class
    source: Encoder
    separate_target: Encoder | None = None  # only if targets are cut in a way of their own
    data: TokenizerData | None = None  # only if it is one of ours
    native: Any = None  # the object of its library, unless it is ours and came from files
    path: Path | None = None  # its folder or file; for a name on the Hub, of the download

    def of(self, role: Role) -> Encoder:
        """Return the encoder of sources or of targets."""
        return self.source if role == "src" else self.separate_target or self.source

    def as_ours(self, job: str) -> TokenizerData:
        """Return it as one of ours, under its own IDs, or say that `job` cannot use it."""
        if self.data:
            return self.data
        if self.path and main_file(self.path).suffix == ".json" and main_file(self.path).is_file():
            try:
                return load(self.path)
            except ForeignTokenizerError:
                pass
        raise MtvocabError(
            f"{self.name}: {job} needs a tokenizer with mtvocab's special tokens, and this one has "
            f"its own. {who_takes_any_tokenizer()}"
        )


def open_tokenizer(place: Any, *, with_weights: bool = False) -> Opened:
    """Open a folder, a file, a name on the Hub, or a tokenizer object.

    `with_weights` also fetches the model of a name on the Hub.
    """
    if not isinstance(place, str | os.PathLike):
        return _open_object(place, type(place).__name__)
    path = Path(place).expanduser()
    if is_hub_name(path):
        path = download(path.as_posix(), with_weights=with_weights)
    return replace(_open_path(path, os.fspath(place)), path=path)


def _open_path(path: Path, name: str) -> Opened:
    """Open a file or folder with the library that it belongs to."""
    if not path.exists():
        raise MtvocabError(
            f"{path}: no such file or folder (looked for {path.absolute()}). {_KINDS}"
        )
    kind, file = kind_of(path), main_file(path)
    is_pipe = not (path.is_dir() or path.is_file())  # which looking into would use up
    if is_pipe or kind in (PathKind.OURS, PathKind.PLAIN_JSON) or is_own(path):
        return of_ours(load(path), name)
    if kind is PathKind.TOKENIZER_JSON:
        return _open_object(parse_backend(read_json(file), file), name)
    if kind is PathKind.SENTENCEPIECE:
        return _open_object(_load_sentencepiece(file), name)
    if kind is PathKind.CHECKPOINT or (path / "config.json").is_file():
        return _open_object(stock_tokenizer(path), name)
    if path.is_dir():
        raise MtvocabError(f"{path / TOKENIZER}: no such file, so there is no tokenizer. {_KINDS}")
    raise MtvocabError(
        f"{path}: is neither a SentencePiece model nor a tokenizer.json. Another toolkit's "
        "vocabulary needs `mtvocab import` first."
    )


def _load_sentencepiece(file: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    try:
        return SentencePieceProcessor(model_proto=read_bytes(file))
    except RuntimeError:
        raise damaged(file, "SentencePiece cannot load it") from None


def _open_object(tokenizer: Any, name: str) -> Opened:
    def is_a(module: str, kind: str) -> bool:
        """Test for a class without importing its library: whoever holds one has done so."""
        return module in sys.modules and isinstance(tokenizer, getattr(sys.modules[module], kind))

    if is_ours(tokenizer):
        return replace(of_ours(tokenizer._data(), name), native=tokenizer)
    if isinstance(tokenizer, Tokenizer):
        return Opened(name, _run_by_tokenizers(tokenizer), native=tokenizer)
    if is_a("sentencepiece", "SentencePieceProcessor"):
        return Opened(name, _run_by_sentencepiece(tokenizer), native=tokenizer)
    if is_a("transformers", "PreTrainedTokenizerBase"):
        return Opened(name, *_run_by_transformers(tokenizer), native=tokenizer)
    raise MtvocabError(f"A {name} is no tokenizer. {_KINDS}")


def of_ours(data: TokenizerData, name: str = "tokenizer") -> Opened:
    """Open one of our own tokenizers that is given as data."""
    target = _run_in_bulk(data.target.backend) if data.separate_target else None
    return Opened(name, _run_in_bulk(data.source.backend), target, data)


def _run_in_bulk(backend: Tokenizer) -> Encoder:
    """Run one of our backends. Most commands need only one direction, so each is set up on use."""
    backend = standard_copy(backend, "bare")
    encoder = functools.cache(lambda: BulkEncoder(backend))
    decoder = functools.cache(lambda: Decoder(backend))
    lock = threading.Lock()

    def encode(lines: pa.Array) -> pa.ListArray:
        with lock:  # or each of the first threads would set up an encoder of its own
            shared = encoder()
        return shared.encode(lines)

    return Encoder(
        "mtvocab",
        backend.get_vocab(),
        encode,
        lambda rows: decoder().decode_lists(rows),
        UNK_ID,
        _special_ids(backend),
        backend,
    )


def _special_ids(backend: Tokenizer) -> set[int]:
    return {id_ for id_, token in backend.get_added_tokens_decoder().items() if token.special}


def _run_by_tokenizers(given: Tokenizer) -> Encoder:
    """Run a copy of a backend, with its padding, truncation and dropout turned off."""
    backend = parse(given.to_str())
    backend.no_padding()
    backend.no_truncation()

    def encode(lines: list[str]) -> _Rows:
        return [each.ids for each in backend.encode_batch_fast(lines, add_special_tokens=False)]

    model = describe(backend.model)
    token = model.get("unk_token")
    unknown = backend.token_to_id(token) if token else model.get("unk_id")
    functions = _on_arrow(encode, backend.decode_batch)
    return Encoder(
        "tokenizers", backend.get_vocab(), *functions, unknown, _special_ids(backend), backend
    )


def _run_by_sentencepiece(processor: Any) -> Encoder:
    """Run a SentencePiece processor, whatever defaults it was built with."""

    def encode(lines: list[str]) -> _Rows:
        return processor.encode(
            lines, out_type=int, add_bos=False, add_eos=False, reverse=False, enable_sampling=False
        )

    def decode(rows: _Rows) -> list[str]:
        return [processor.decode(ids) if ids else "" for ids in rows]

    ids = {processor.id_to_piece(id_): id_ for id_ in range(len(processor))}
    special = {processor.unk_id(), *filter(processor.is_control, range(len(processor)))}
    return Encoder("sentencepiece", ids, *_on_arrow(encode, decode), processor.unk_id(), special)


def _run_by_transformers(stock: Any) -> tuple[Encoder, Encoder | None]:
    """Run a stock tokenizer as its users call it. Only Marian's cuts targets in another way."""

    def encode(keyword: str, lines: list[str]) -> _Rows:
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        return stock(**{keyword: lines}, **options)["input_ids"] if lines else []

    def decode(rows: _Rows, **options: Any) -> list[str]:
        return [stock.decode(ids, skip_special_tokens=True, **options) for ids in rows]

    def side(
        keyword: str, ids: Mapping[str, int], to_text: Callable[[_Rows], list[str]]
    ) -> Encoder:
        functions = _on_arrow(functools.partial(encode, keyword), to_text)
        unknown, backend = ids.get(stock.unk_token), getattr(stock, "backend_tokenizer", None)
        special = {ids[token] for token in stock.all_special_tokens if token in ids}
        special |= _special_ids(backend) if backend else set()  # decoding skips these too
        return Encoder("transformers", ids, *functions, unknown, special, backend)

    source = side("text", stock_ids(stock), decode)
    if not hasattr(stock, "spm_target"):
        return source, None

    def decode_source(rows: _Rows) -> list[str]:
        """Decode with the source's vocabulary, for which the class has no method."""
        tokens, special = source.tokens, source.special_ids
        pieces = ([tokens[id_] for id_ in ids if id_ not in special] for ids in rows)
        return [stock.spm_source.decode_pieces(each) if each else "" for each in pieces]

    target_ids = stock.target_encoder if stock.separate_vocabs else source.ids
    target = side("text_target", target_ids, functools.partial(decode, use_source_tokenizer=False))
    own = side("text", source.ids, decode_source) if stock.separate_vocabs else source
    return replace(own, language=stock.source_lang), replace(target, language=stock.target_lang)


def _on_arrow(
    encode: Callable[[list[str]], _Rows], decode: Callable[[_Rows], list[str]]
) -> tuple[Callable[[pa.Array], pa.ListArray], Callable[[pa.ListArray], pa.Array]]:
    """Make two functions of Python lists take and give Arrow arrays."""

    def encode_in_parts(lines: pa.Array) -> pa.ListArray:
        parts = (lines[start : start + _CALL_LINES] for start in range(0, len(lines), _CALL_LINES))
        rows = [ids for part in parts for ids in encode(part.to_pylist())]
        return pa.array(rows, pa.list_(pa.int32()))

    return encode_in_parts, lambda rows: pa.array(decode(rows.to_pylist()), pa.string())


def language_codes(tokenizer: Any) -> dict[str, int]:
    """Return the language codes that a stock class numbers itself, as M2M100's and mBART's do."""
    tables = (getattr(tokenizer, name, None) for name in ("lang_token_to_id", "lang_code_to_id"))
    return dict(next(filter(None, tables), {}))


def stock_ids(tokenizer: Any) -> dict[str, int]:
    """Return the ID of every token of a stock tokenizer. M2M100's `get_vocab` can omit codes."""
    return language_codes(tokenizer) | tokenizer.get_vocab()
