"""Opens a path as one of our tokenizers, if every token in it can keep its ID."""

from pathlib import Path

from mtvocab._support.files import format_of, read_json
from mtvocab.core import folder
from mtvocab.core.standard import Framing
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats import plain_json, stock_folder, tokenizer_json
from mtvocab.formats.paths import PathKind, config_beside, kind_of, kind_of_json, main_file
from mtvocab.formats.sniffing import is_json
from mtvocab.formats.tokenizer_json import ForeignTokenizerError

_USE_IMPORT = "`mtvocab import` or import_tokenizer converts the files of other toolkits."
_ENCODERS = {
    PathKind.CHECKPOINT: "transformers' own AutoTokenizer",
    PathKind.SENTENCEPIECE: "SentencePiece itself",
}


def load(path: Path) -> TokenizerData:
    """Open our folder, a BPE `tokenizer.json`, or the JSON of a pure-Python tokenizer.

    Somebody else's tokenizer that cannot be opened raises `ForeignTokenizerError`.
    """
    file = main_file(path)
    config = config_beside(file)
    if "mtvocab" in config and file.exists():
        return folder.read_folder(file.parent, config)
    if "mtvocab" in config and config.get("tokenizer_class") == folder.MARIAN_CLASS:
        return stock_folder.load_without_tokenizer_json(file.parent, config)
    _require_json(path, file)

    content = read_json(file)
    if kind_of_json(content) is PathKind.PLAIN_JSON:
        return TokenizerData(
            plain_json.convert(content, file), None, Framing("bare"), is_pair=False
        )
    if kind_of_json(content) is not PathKind.TOKENIZER_JSON:
        raise MtvocabError(
            f"{file}: a foreign file: JSON, but not a tokenizer's ({quote(content, 60)}). "
            "Give a tokenizer.json, or a file with the keys token_to_id and merges. " + _USE_IMPORT
        )
    try:
        data = TokenizerData(tokenizer_json.adopt(content, file), options=folder.hf_options(config))
    except ForeignTokenizerError:
        if file.name == folder.TOKENIZER and kind_of(file.parent) is PathKind.CHECKPOINT:
            raise _use_as_it_is(file.parent, PathKind.CHECKPOINT) from None
        raise
    return folder.with_framing_of_file(data, content, file)


def _require_json(path: Path, file: Path) -> None:
    """Refuse a `path` whose main `file` is missing or is not JSON, and say what it is instead."""
    is_pipe = file.exists() and not file.is_file()
    if is_pipe or (file.is_file() and (format_of(file) == ".json" or is_json(file))):
        return
    if (kind := kind_of(path)) in _ENCODERS:
        raise _use_as_it_is(path, kind)
    if file.exists():
        raise MtvocabError(f"{file}: a foreign file: not JSON, so not a tokenizer's. {_USE_IMPORT}")
    raise MtvocabError(
        f"{file}: no such file, so there is no tokenizer to load. Give a folder that `save` or "
        f"`mtvocab train` wrote, or a tokenizer's .json file. {_USE_IMPORT}"
    )


def _use_as_it_is(path: Path, kind: PathKind) -> ForeignTokenizerError:
    return ForeignTokenizerError(
        f"{path}: is {kind.value}, with its own special tokens and IDs, so mtvocab's tokenizer "
        f"classes do not open it. To encode text, use {_ENCODERS[kind]}. `mtvocab extend`, "
        "`shrink`, `compare` and `verify` take it as it is. `mtvocab import` converts it, which "
        "changes its IDs."
    )
