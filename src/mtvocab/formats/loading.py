"""Open a path, whichever of the tokenizer formats it holds."""

from pathlib import Path
from typing import Any

from mtvocab._support.files import format_of, read_json
from mtvocab.core import folder
from mtvocab.core.vocabulary import TokenizerData
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.formats import plain_json, sniffing, tokenizer_json

_OTHERS = "`mtvocab import` or import_tokenizer converts the files of other toolkits."


def load(path: Path) -> TokenizerData:
    """Our folder, a BPE `tokenizer.json`, or the plain JSON of a pure-Python tokenizer."""
    file = path / folder.TOKENIZER if path.is_dir() else path
    if not file.exists():
        raise MtvocabError(
            f"{file}: no such file, so there is no tokenizer to load. "
            "Give a folder that `save` or `mtvocab train` wrote, or a tokenizer's .json file. "
            + _OTHERS
        )
    if file.is_file() and format_of(file) != ".json" and not sniffing.is_json(file):
        raise MtvocabError(f"{file}: a foreign file: not a JSON file, so no tokenizer's. {_OTHERS}")
    config = config_beside(file)
    if "mtvocab" in config:
        return folder.read_folder(file.parent, config)

    content = read_json(file)
    if isinstance(content, dict) and "token_to_id" in content:
        return TokenizerData(plain_json.convert(content, file))
    if isinstance(content, dict) and isinstance(content.get("model"), dict):
        return TokenizerData(tokenizer_json.adopt(content, file), options=folder.hf_options(config))
    raise MtvocabError(
        f"{file}: a foreign file: JSON, but not a tokenizer's ({quote(content, 60)}). "
        "Give a tokenizer.json, or a file with the keys token_to_id and merges. " + _OTHERS
    )


def config_beside(file: Path) -> dict[str, Any]:
    """The `tokenizer_config.json` that belongs to a `tokenizer.json`; empty if there is none."""
    config_file = file.with_name(folder.TOKENIZER_CONFIG)
    if file.name != folder.TOKENIZER or not config_file.exists():
        return {}
    config = read_json(config_file)
    if not isinstance(config, dict):
        raise damaged(config_file, "it is not a JSON object")
    return config
