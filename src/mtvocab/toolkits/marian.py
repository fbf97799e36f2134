"""Marian. Its vocabulary is a SentencePiece model named `.spm`, or a list in YAML, JSON or text."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import yaml

from mtvocab.core.vocabulary import TokenizerData
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, UsageError, option, quote
from mtvocab.formats.manifest import exported_files
from mtvocab.formats.paths import PathKind, is_json, is_sentencepiece_model, kind_of
from mtvocab.specials import EOS_ID, PAD_ID, UNK_ID
from mtvocab.toolkits.huggingface import carry_settings
from mtvocab.toolkits.interface import (
    Converted,
    Exported,
    ExportJob,
    Judged,
    Toolkit,
    ToolkitOptions,
    first_lines,
    framing_notes,
    mostly,
    tag_notes,
)
from mtvocab.toolkits.listing import Listing
from mtvocab.toolkits.sentencepiece import check_model, fusing_notes, import_model, model_files
from mtvocab.toolkits.vocabulary_files import (
    ListOptions,
    SideFiles,
    check_list,
    convert_list,
    read_json_ids,
    side_files,
)
from mtvocab.verifying.findings import Findings

_KIND = "a Marian vocabulary"

_ROW = r"(.+?) *: +(\d+)(?: +#.*| *)"
_ESCAPE = re.compile(r"\\(?:x..|u....|U........|.)")
# In YAML and JSON, Marian takes these IDs for its two specials if they are free, or if they have
# the names that Nematus gave them.
_NEMATUS_SPECIALS = {"</s>": ("eos", 0), "<unk>": ("UNK", 1)}
_NEMATUS_JSON = re.compile(r'\s*\{\s*"eos"\s*:\s*0\s*,')


def export(job: ExportJob, options: ToolkitOptions) -> Exported:
    """Make a SentencePiece model of exactly our tokens, under the name that Marian needs."""
    files = model_files(job.data, "Marian", ".spm")
    paths = [str(job.folder / name) for name in files]
    next_step = f"Give Marian {shlex.join(['--vocabs', paths[0], paths[-1]])}"
    remarks = [*_framing_notes(job.data), *fusing_notes(job.data, "Marian")]
    return Exported(files, job.folder, next_step, remarks)


def convert(path: Path, options: ListOptions) -> Converted:
    """Import any of Marian's vocabularies, an export's folder, or an OPUS-MT model's."""
    sides = side_files(path, _in_folder(path), options)

    def convert_side(files: SideFiles) -> Judged:
        if not is_sentencepiece_model(files.vocabulary):
            return convert_list(_read, files, sides, options)
        if files.model:
            raise UsageError(
                f"{files.vocabulary}: is a subword model itself, so it needs no other. "
                f"Leave out {files.model}."
            )
        return import_model(files.vocabulary)

    converted = Converted.of(list(map(convert_side, sides)))
    if path.is_dir() and kind_of(path) is PathKind.CHECKPOINT:
        return converted._replace(data=carry_settings(converted.data, path))
    return converted


def verify(findings: Findings, path: Path) -> str:
    """Check a vocabulary or an export's folder, and say what Marian puts around a sentence."""
    for role, name, files in findings.roles_with(side_files(path, _in_folder(path))):
        if files.vocabulary.suffix == ".spm":
            check_model(
                findings, role, name, files.vocabulary, (UNK_ID, EOS_ID), older_library=True
            )
        else:
            check_list(findings, role, name, _read(files.vocabulary), files.model, "Marian")
    if findings.here.data:
        findings.notes += _framing_notes(findings.here.data)
        findings.notes.append("Marian's decoder starts from a vector of zeros, not from <bos>.")
    return "a folder for Marian" if path.is_dir() else _KIND


def _framing_notes(data: TokenizerData) -> list[str]:
    return [*framing_notes(data, "Marian", adds_eos=True), *tag_notes(data, "Marian")]


def _owns(path: Path) -> bool:
    if path.is_dir():
        return bool(exported_files(path, "marian")) or (path / "source.spm").is_file()
    start = "".join(first_lines(path))
    return _is_yaml(path) or _is_config(path) or bool(_NEMATUS_JSON.match(start))


def _in_folder(folder: Path) -> list[SideFiles]:
    """Find the files in a folder: the source's, and the target's if it has its own."""
    if files := exported_files(folder, "marian"):
        return [SideFiles(file) for file in files]
    # As OPUS-MT's models come, for Marian or for `transformers`.
    vocabularies = [*folder.glob("vocab.json"), *sorted(folder.glob("*vocab.yml"))]
    if len(vocabularies) != 1:
        return []
    separate = folder / "target_vocab.json"
    return [
        SideFiles(vocabularies[0], folder / "source.spm"),
        SideFiles(separate if separate.exists() else vocabularies[0], folder / "target.spm"),
    ]


def _read(path: Path) -> Listing:
    """Read a list in YAML, JSON or text, and number its tokens as Marian does."""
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
    listing = Listing.of(path, _KIND, ids, ("<pad>", unknown, "<s>", end))
    # Marian's decoder starts from zeros. Only a model that was converted for `transformers`
    # has a row of them, for <pad>.
    padding = listing.special_ids[PAD_ID]
    return replace(listing, decoder_start=ids[unknown] if padding is None else padding)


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


TOOLKIT = Toolkit(
    title="Marian",
    file_kind=_KIND,
    owns=_owns,
    also_reads=("json", "sentencepiece"),
    convert=convert,
    import_options=ListOptions,
    verify=verify,
    verifies=lambda path: path.suffix == ".spm" and is_sentencepiece_model(path),
    export=export,
)
