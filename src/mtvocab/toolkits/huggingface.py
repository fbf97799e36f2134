"""Hugging Face's `tokenizer.json`, alone or in a model's folder."""

from dataclasses import replace
from pathlib import Path

from mtvocab.core.folder import TOKENIZER
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.formats.loading import load
from mtvocab.toolkits.interface import Importer


class ImportOptions(Importer):
    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / TOKENIZER).is_file() or path.name == TOKENIZER

    def convert(self, path: Path) -> TokenizerData:
        data = load(path)
        target = data.separate_target and _as_numbered(data.separate_target)
        return replace(data, source=_as_numbered(data.source), separate_target=target)


def _as_numbered(vocabulary: Vocabulary) -> Vocabulary:
    return replace(vocabulary, original_ids=list(range(vocabulary.backend.get_vocab_size())))
