"""Hugging Face's `tokenizer.json`, alone or in a model's folder."""

from dataclasses import replace
from pathlib import Path

from mtvocab._support.files import read_json
from mtvocab.core.folder import TOKENIZER, hf_options
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.formats.foreign_json import renumber
from mtvocab.formats.loading import load
from mtvocab.formats.paths import PathKind, config_beside, kind_of, main_file
from mtvocab.formats.sniffing import is_tokenizer_json
from mtvocab.toolkits.interface import Importer

# The other options name special tokens, whose spelling changes.
_KEPT_OPTIONS = ("model_max_length", "padding_side", "truncation_side")


class HuggingFaceImporter(Importer):
    file_kind = "a tokenizer.json"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / TOKENIZER).is_file() or is_tokenizer_json(path)

    def convert(self, path: Path) -> TokenizerData:
        file = main_file(path)
        kind = kind_of(file)
        if kind is PathKind.OURS:
            data = load(file)
            target = data.separate_target and _as_numbered(data.separate_target)
            return replace(data, source=_as_numbered(data.source), separate_target=target)
        if kind is PathKind.PLAIN_JSON:
            return load(file)
        config = config_beside(file)
        options = {key: value for key, value in hf_options(config).items() if key in _KEPT_OPTIONS}
        return TokenizerData(renumber(read_json(file), file, config), options=options)


def _as_numbered(vocabulary: Vocabulary) -> Vocabulary:
    return replace(vocabulary, original_ids=list(range(vocabulary.backend.get_vocab_size())))


ImportOptions = HuggingFaceImporter
