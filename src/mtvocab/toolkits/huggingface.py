"""Hugging Face's `tokenizer.json`, alone or in a model's folder."""

from dataclasses import replace
from pathlib import Path

from mtvocab._support.files import read_json
from mtvocab.core.folder import TOKENIZER, hf_options
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.formats.foreign_json import renumber
from mtvocab.formats.loading import config_beside, load
from mtvocab.formats.sniffing import is_tokenizer_json
from mtvocab.toolkits.interface import Importer

# The other options name special tokens, whose spelling changes.
_KEPT_OPTIONS = ("model_max_length", "padding_side", "truncation_side")


class ImportOptions(Importer):
    file_kind = "a tokenizer.json"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / TOKENIZER).is_file() or is_tokenizer_json(path)

    def convert(self, path: Path) -> TokenizerData:
        file = path / TOKENIZER if path.is_dir() else path
        config = config_beside(file)
        if "mtvocab" in config:
            data = load(file)
            target = data.separate_target and _as_numbered(data.separate_target)
            return replace(data, source=_as_numbered(data.source), separate_target=target)
        content = read_json(file)
        if isinstance(content, dict) and "token_to_id" in content:
            return load(file)
        options = {key: value for key, value in hf_options(config).items() if key in _KEPT_OPTIONS}
        return TokenizerData(renumber(content, file, config), options=options)


def _as_numbered(vocabulary: Vocabulary) -> Vocabulary:
    return replace(vocabulary, original_ids=list(range(vocabulary.backend.get_vocab_size())))
