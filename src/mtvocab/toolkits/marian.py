"""Marian. Its vocabulary is a SentencePiece model named `.spm`, or a list in YAML, JSON or text."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, UsageError, option, quote
from mtvocab.formats.listing import Listing
from mtvocab.formats.paths import PathKind, kind_of
from mtvocab.formats.sniffing import first_lines, is_json, is_sentencepiece_model, mostly
from mtvocab.specials import EOS_ID, PAD_ID, UNK_ID
from mtvocab.toolkits.huggingface import carry_settings
from mtvocab.toolkits.interface import Exporter
from mtvocab.toolkits.json_vocabulary import read_json_ids
from mtvocab.toolkits.listed import ListedImporter, ListedVerifier, SideFiles
from mtvocab.toolkits.manifest import exported_files, write_export
from mtvocab.toolkits.sentencepiece import check_model, fusing_notes, import_model, model_files
from mtvocab.toolkits.verify.findings import Findings, framing_notes, tag_notes

_ROW = r"(.+?) *: +(\d+)(?: +#.*| *)"
_ESCAPE = re.compile(r"\\(?:x..|u....|U........|.)")
# In YAML and JSON, Marian takes these IDs for its two specials if they are free, or if they have
# the names that Nematus gave them.
_NEMATUS_SPECIALS = {"</s>": ("eos", 0), "<unk>": ("UNK", 1)}
_NEMATUS_JSON = re.compile(r'\s*\{\s*"eos"\s*:\s*0\s*,')


class MarianExporter(Exporter):
    """Writes a SentencePiece model of exactly our tokens, under the name that Marian needs."""

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        write_export(folder, "marian", model_files(data, "Marian", ".spm"))
        return folder

    def remarks(self, data: TokenizerData) -> list[str]:
        return [*_framing_notes(data), *fusing_notes(data, "Marian")]

    def next_step(self, written: Path) -> str:
        files = exported_files(written, "marian")
        return f"Give Marian {shlex.join(['--vocabs', str(files[0]), str(files[-1])])}"


class MarianImporter(ListedImporter):
    """Imports any of Marian's vocabularies, an export's folder, or an OPUS-MT model's."""

    file_kind = "a Marian vocabulary"
    also_reads = ("json", "sentencepiece")

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.is_dir():
            return bool(exported_files(path, "marian")) or (path / "source.spm").is_file()
        start = "".join(first_lines(path))
        return _is_yaml(path) or _is_config(path) or bool(_NEMATUS_JSON.match(start))

    def in_folder(self, folder: Path) -> list[SideFiles]:
        if files := exported_files(folder, "marian"):
            return [SideFiles(file) for file in files]
        # As OPUS-MT's models come, for Marian or for `transformers`.
        vocabularies = [*folder.glob("vocab.json"), *sorted(folder.glob("*vocab.yml"))]
        if len(vocabularies) != 1:
            return super().in_folder(folder)
        separate = folder / "target_vocab.json"
        return [
            SideFiles(vocabularies[0], folder / "source.spm"),
            SideFiles(separate if separate.exists() else vocabularies[0], folder / "target.spm"),
        ]

    def convert(self, path: Path) -> TokenizerData:
        data = super().convert(path)
        is_checkpoint = path.is_dir() and kind_of(path) is PathKind.CHECKPOINT
        return carry_settings(data, path) if is_checkpoint else data

    def convert_side(self, files: SideFiles, others: set[str]) -> Vocabulary:
        if not is_sentencepiece_model(files.vocabulary):
            return super().convert_side(files, others)
        if files.model:
            raise UsageError(
                f"{files.vocabulary}: is a subword model itself, so it needs no other. "
                f"Leave out {files.model}."
            )
        return import_model(files.vocabulary)

    def read(self, path: Path) -> Listing:
        if _is_config(path):
            raise MtvocabError(
                f"{path}: is a Marian config, not a vocabulary. Give the files that its key "
                "`vocabs` names: the first as the vocabulary, and the second as "
                f"{option('tgt_vocab', 'FILE')}."
            )
        if _is_yaml(path) or is_json(path):
            ids = _read_yaml(path) if _is_yaml(path) else read_json_ids(path)
            end, unknown = (_special_of(ids, name, path) for name in _NEMATUS_SPECIALS)
        else:
            ids = _read_text(path)
            end, unknown = _NEMATUS_SPECIALS
        if end not in ids or unknown not in ids:
            raise MtvocabError(
                f"{path}: is no whole Marian vocabulary: it lacks "
                f"{end if end not in ids else unknown}, without which Marian does not load it."
            )
        listing = Listing.of(path, self.file_kind, ids, ("<pad>", unknown, "<s>", end))
        # Marian's decoder starts from zeros. Only a model that was converted for `transformers`
        # has a row of them, for <pad>.
        padding = listing.special_ids[PAD_ID]
        return replace(listing, decoder_start=ids[unknown] if padding is None else padding)


class MarianVerifier(ListedVerifier):
    """Verifies a vocabulary of Marian's, and what Marian puts around a source."""

    importer = MarianImporter
    toolkit = "Marian"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.suffix == ".spm" and is_sentencepiece_model(path)

    def check(self, findings: Findings, path: Path) -> str:
        kind = super().check(findings, path)
        findings.notes += _framing_notes(findings.data)
        findings.notes.append("Marian's decoder starts from a vector of zeros, not from <bos>.")
        return kind

    def check_side(self, findings: Findings, ours: Vocabulary, name: str, files: SideFiles) -> None:
        if files.vocabulary.suffix == ".spm":
            check_model(
                findings, ours, name, files.vocabulary, roles=(UNK_ID, EOS_ID), older_library=True
            )
        else:
            super().check_side(findings, ours, name, files)


def _framing_notes(data: TokenizerData) -> list[str]:
    return [*framing_notes(data, "Marian", adds_eos=True), *tag_notes(data, "Marian")]


def _special_of(ids: dict[str, int], name: str, path: Path) -> str:
    """Return the token that Marian takes for `name`, and add it to `ids` if it has no row."""
    old_name, id_ = _NEMATUS_SPECIALS[name]
    if ids.get(old_name) == id_:
        return old_name
    if id_ in ids.values() or id_ > max(ids.values(), default=0):
        return name
    # Any file of `key: number` lines would pass, but a vocabulary leaves few IDs free.
    if name not in ids and 2 * len(ids) < max(ids.values()):
        raise MtvocabError(
            f"{path}: is no vocabulary: it has no {name}, and its numbers are not IDs that follow "
            "each other. If it is a config, give the vocabulary file that it names."
        )
    token = f"<unused {id_}>" if name in ids else name
    ids[token] = id_
    return token


def _is_config(path: Path) -> bool:
    """Say whether a file has the key `vocabs`, with something other than an ID for its value."""
    return any(re.fullmatch(r"vocabs: *(\[.*|#.*)?", line) for line in first_lines(path))


def _is_yaml(path: Path) -> bool:
    rows = [line for line in first_lines(path) if not line.startswith(("#", "---"))]
    return mostly(_ROW, rows) and not is_json(path)


def _read_text(path: Path) -> dict[str, int]:
    """Read a file with a token on each line, whose ID is the number of lines before it."""
    ids: dict[str, int] = {}
    for id_, token in enumerate(read_lines(path)):
        if ids.setdefault(token, id_) != id_ and token:
            raise MtvocabError(
                f"{path}:{id_ + 1}: {quote(token)} is on line {ids[token] + 1} too, so Marian "
                "would not load the file. Respell the one that the model does not use."
            )
    return ids


def _read_yaml(path: Path) -> dict[str, int]:
    """Read the file row by row.

    A YAML parser would end a line at U+0085, and turn the tokens `no` and `0x1F` into values.
    """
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
    r"""Return the token and the ID in one row.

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
    # An escaped character beyond U+FFFF comes as two halves, which this joins.
    return token.encode("utf-16", "surrogatepass").decode("utf-16"), id_
