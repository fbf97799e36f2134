"""A list or mapping of tokens in JSON, which many toolkits write."""

from pathlib import Path

from mtvocab.formats.json_vocabulary import read_ids
from mtvocab.formats.listing import Listing
from mtvocab.formats.sniffing import is_json, is_tokenizer_json
from mtvocab.toolkits.listed import ListedImporter


class JsonImporter(ListedImporter):
    file_kind = "a JSON vocabulary"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return is_json(path) and not is_tokenizer_json(path)

    def read(self, path: Path) -> Listing:
        return Listing.of(path, self.file_kind, read_ids(path))


ImportOptions = JsonImporter
