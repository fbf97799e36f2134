"""Reads a vocabulary in JSON: a list of tokens in ID order, or an object from token to ID."""

import itertools
from pathlib import Path

from mtvocab._support.files import read_json
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.listing import Listing
from mtvocab.formats.sniffing import is_json, is_tokenizer_json
from mtvocab.toolkits.listed import ListedImporter, ListedVerifier

_SHAPES = 'Give a list such as ["<unk>", "the"], or an object such as {"<unk>": 0, "the": 1}.'


class JsonImporter(ListedImporter):
    """Imports a JSON vocabulary, which many toolkits write. Spellings tell its specials."""

    file_kind = "a JSON vocabulary"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_json(path) and not is_tokenizer_json(path)

    def read(self, path: Path) -> Listing:
        return Listing.of(path, self.file_kind, read_json_ids(path))


class JsonVerifier(ListedVerifier):
    """Verifies the IDs in a JSON vocabulary."""

    importer = JsonImporter
    toolkit = "the vocabulary's toolkit"


def read_json_ids(path: Path) -> dict[str, int]:
    """Return the ID of every token in the file."""
    content = read_json(path)
    if not isinstance(content, list | dict):
        raise MtvocabError(f"{path}: {quote(content, 60)} is not a vocabulary. {_SHAPES}")
    pairs = content.items() if isinstance(content, dict) else zip(content, itertools.count())
    ids: dict[str, int] = {}
    for token, id_ in pairs:
        if not isinstance(token, str) or type(id_) is not int:
            raise MtvocabError(
                f"{path}: is JSON, but no vocabulary: {quote(token, 40)} with {quote(id_, 40)} is "
                f"not a token with its ID. {_SHAPES}"
            )
        if any("\ud800" <= char <= "\udfff" for char in token):
            raise MtvocabError(
                f"{path}: {quote(token)} has half a surrogate pair, which is no character. "
                "Respell the token."
            )
        if ids.setdefault(token, id_) != id_:
            raise MtvocabError(
                f"{path}: {quote(token)} has both the ID {ids[token]} and {id_}. Respell the one "
                "that the model does not use."
            )
    return ids
