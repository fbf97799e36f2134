"""Marian. Its vocabulary is a SentencePiece model named `.spm`, or a list in YAML, JSON or text."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from mtvocab.core.backend import tokens_of
from mtvocab.core.standard import standard_copy
from mtvocab.core.tags import add_tags
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, UsageError, quote, warn
from mtvocab.formats import json_vocabulary
from mtvocab.formats.listing import Listing
from mtvocab.formats.sniffing import first_lines, is_json, is_sentencepiece_model, mostly
from mtvocab.toolkits.interface import Exporter
from mtvocab.toolkits.listed import ListedImporter
from mtvocab.toolkits.manifest import exported_files, write_export
from mtvocab.toolkits.sentencepiece import model_files, read_model

_ROW = r"(.+?) *: +(\d+)(?: +#.*| *)"
_TAG = r">>\w+<<"
_ESCAPE = re.compile(r"\\(?:x..|u....|U........|.)")
_SPECIALS = ("<pad>", "<unk>", "<s>", "</s>")  # Marian itself has only <unk> and </s>


class MarianExporter(Exporter):
    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        write_export(folder, "marian", model_files(data, "Marian", ".spm"))
        if data.template != "eos":
            warn(
                "Marian ends every source with <eos>, as a TranslationTokenizer does only with "
                "source_eos=True."
            )
        return folder

    def next_step(self, written: Path) -> str:
        files = exported_files(written, "marian")
        return f"Give Marian {shlex.join(['--vocabs', str(files[0]), str(files[-1])])}"


class MarianImporter(ListedImporter):
    file_kind = "a Marian vocabulary"
    also_reads = ("json", "sentencepiece")
    source_template = "eos"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.is_dir():
            return bool(exported_files(path, "marian")) or (path / "source.spm").is_file()
        return _is_yaml(path)

    def in_folder(self, folder: Path) -> tuple[Path, dict[str, Path]]:
        if files := exported_files(folder, "marian"):
            return files[0], {"tgt_vocab": files[1]} if files[1:] else {}
        # As OPUS-MT's models come, for Marian or for `transformers`.
        vocabularies = [*folder.glob("vocab.json"), *sorted(folder.glob("*vocab.yml"))]
        if len(vocabularies) != 1:
            return super().in_folder(folder)
        models = {"model": folder / "source.spm", "tgt_model": folder / "target.spm"}
        separate = folder / "target_vocab.json"
        return vocabularies[0], models | ({"tgt_vocab": separate} if separate.exists() else {})

    def vocabulary(self, path: Path, model: Path | None, others: set[str]) -> Vocabulary:
        if not is_sentencepiece_model(path):
            return _with_tags(super().vocabulary(path, model, others))
        if model:
            raise UsageError(f"{path}: is a subword model itself. Leave out the other.")
        return read_model(path)

    def read(self, path: Path) -> Listing:
        if _is_yaml(path):
            ids = _read_yaml(path)
        elif is_json(path):
            ids = json_vocabulary.read_ids(path)
        else:
            ids = {token: id_ for id_, token in enumerate(read_lines(path))}
        return Listing.of(path, self.file_kind, ids, _SPECIALS)


def _with_tags(vocabulary: Vocabulary) -> Vocabulary:
    """OPUS-MT puts `>>fr<<` before a sentence once that is cut, so no subword model knows it."""
    backend = standard_copy(vocabulary.backend)
    add_tags(backend, [token for token in tokens_of(backend) if re.fullmatch(_TAG, token)])
    return replace(vocabulary, backend=backend)


def _is_yaml(path: Path) -> bool:
    rows = [line for line in first_lines(path) if not line.startswith(("#", "---"))]
    return mostly(_ROW, rows) and not is_json(path)


def _read_yaml(path: Path) -> dict[str, int]:
    """Row by row: a YAML parser would end a line at U+0085, and make `no` and `0x1F` values."""
    ids: dict[str, int] = {}
    long_key = ""  # YAML may write `? key`, and `: value` on the next line
    for number, line in enumerate(read_lines(path), 1):
        if line.startswith("? "):
            long_key = line.removeprefix("? ")
        elif line.strip(" ") not in ("", "---", "...") and not line.startswith("#"):
            try:
                token, id_ = _parse_row(long_key + line)
            except (ValueError, yaml.YAMLError):
                raise MtvocabError(
                    f"{path}:{number}: {quote(line)} is not a token and its ID, as in `the: 2`. "
                    "Restore the file as Marian wrote it."
                ) from None
            if ids.setdefault(token, id_) != id_:
                raise MtvocabError(
                    f"{path}:{number}: {quote(token)} already has the ID {ids[token]}. "
                    "Respell the one that the model does not use."
                )
            long_key = ""
    return ids


def _parse_row(line: str) -> tuple[str, int]:
    r"""
    >>> _parse_row("no: 4"), _parse_row(r'"\x41: \"": 5'), _parse_row("'it''s': 6")
    (('no', 4), ('A: "', 5), ("it's", 6))
    """
    if not (row := re.fullmatch(_ROW, line)):
        raise ValueError(line)
    key, id_ = row[1], int(row[2])
    if key[0] not in "\"'":
        return key, id_
    if len(key) < 2 or key[-1] != key[0]:
        raise ValueError(line)
    if key[0] == "'":
        return key[1:-1].replace("''", "'"), id_
    token = _ESCAPE.sub(lambda escape: yaml.safe_load(f'"{escape[0]}"'), key[1:-1])
    return token.encode("utf-16", "surrogatepass").decode("utf-16"), id_


ImportOptions = MarianImporter
ExportOptions = MarianExporter
