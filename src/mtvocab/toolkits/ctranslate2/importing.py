"""Reads a vocabulary of a CTranslate2 model in its older form, a token on each line."""

import re
from pathlib import Path

from mtvocab.corpus.lines import read_lines
from mtvocab.formats.listing import Listing
from mtvocab.specials import ESCAPE
from mtvocab.toolkits.listed import ListedImporter, ListedVerifier

_NAME = r"(source|source_\d+|target|shared)_vocabulary\.txt"


class CTranslate2Importer(ListedImporter):
    """Imports such a file. A token's ID is its line, and a missing `<unk>` comes last."""

    file_kind = "a CTranslate2 vocabulary"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return re.fullmatch(_NAME, path.name) is not None

    def read(self, path: Path) -> Listing:
        ids: dict[str, int] = {}
        for id_, token in enumerate(read_lines(path)):
            # A repeated token keeps its place, but text only ever gives the first.
            ids[f"{ESCAPE}{id_}" if token in ids else token] = id_
        ids.setdefault("<unk>", len(ids))
        return Listing.of(path, self.file_kind, ids)


class VocabularyFileVerifier(ListedVerifier):
    """Verifies such a file without the rest of its model."""

    importer = CTranslate2Importer
    toolkit = "CTranslate2"
