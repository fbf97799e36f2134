"""fairseq: a dictionary of `token count` rows, which follow four specials that it never lists."""

import codecs
import re
import shlex
from pathlib import Path

import numpy as np

from mtvocab._support.files import read_bytes
from mtvocab.core.backend import tags_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.manifest import exported_files
from mtvocab.formats.sentencepiece.writing import subword_model
from mtvocab.specials import EOS_ID, ESCAPE, SPECIAL_TOKENS
from mtvocab.toolkits.interface import (
    Converted,
    Exported,
    ExportJob,
    Toolkit,
    ToolkitOptions,
    by_stem,
    first_lines,
    framing_notes,
    mostly,
    tag_notes,
)
from mtvocab.toolkits.listing import Listing
from mtvocab.toolkits.vocabulary_files import (
    ListOptions,
    SideFiles,
    check_list,
    convert_lists,
    side_files,
)
from mtvocab.verifying.findings import Cause, Findings

_KIND = "a fairseq dictionary"

_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
_SPECIAL_IDS = (1, 3, 0, 2)  # of padding, unknown, start and end
_OVERWRITE = " #fairseq:overwrite"  # lets a row repeat a token, and take it over
_PADDING = r"madeupword\d{4}"  # rows that round the size up
_DICTIONARIES = {"joint": "dict.txt", "src": "dict.src.txt", "tgt": "dict.tgt.txt"}
_OWN_TAG = r"__.+__"  # how its multilingual tasks spell a language
_ROW = rf"(.+) ([+-]?\d+)({_OVERWRITE})?\s*"
_OWN_SPECIALS = (
    "fairseq has its four specials in an order of its own: <s> 0, <pad> 1, </s> 2 and <unk> 3. Its "
    "decoder starts from </s>. To bring its model here, `mtvocab import` the dictionary."
)


def export(job: ExportJob, options: ToolkitOptions) -> Exported:
    """Make a dictionary, and the SentencePiece model that cuts the text for it."""
    files = {}
    for stem, vocabulary in by_stem(job.data).items():
        subwords = subword_model(vocabulary, "fairseq", fillers=True, hide_spaces=True)
        files[_DICTIONARIES[stem]] = _dictionary(subwords.pieces, vocabulary)
        files[f"{stem}.model"] = subwords.proto
    remarks = _notes(job.data)
    if tags := [t for t in tags_of(job.data.source.backend).values() if re.fullmatch(_OWN_TAG, t)]:
        remarks.append(
            f"The tag {quote(tags[0])} has a word marker in the dictionary, so fairseq's "
            "multilingual tasks will not find it, and add their own under a new ID. Use its "
            "plain translation task, and put the tags in the text."
        )
    return Exported(files, job.folder, _next_step([str(job.folder / n) for n in files]), remarks)


def _next_step(files: list[str]) -> str:
    source, *target = [name for name in files if name.endswith(".txt")]
    flags = ["--srcdict", source, *(["--tgtdict", *target] if target else ["--joined-dictionary"])]
    models = " and ".join(name for name in files if name.endswith(".model"))
    return (
        f"Cut the text with {models}, which also decodes the translations, and give "
        f"fairseq-preprocess {shlex.join(flags)}"
    )


def _notes(data: TokenizerData) -> list[str]:
    """Say what fairseq does in its own way when it trains a model."""
    framing = framing_notes(data, "fairseq", adds_eos=True)
    return [*framing, *tag_notes(data, "fairseq"), _OWN_SPECIALS]


def _dictionary(pieces: tuple[str, ...], vocabulary: Vocabulary) -> bytes:
    """Return the file: a row for each piece after the specials, with its count in training."""
    if taken := [piece for piece in pieces[len(SPECIAL_TOKENS) :] if piece in _SPECIALS]:
        raise MtvocabError(
            f"Nothing was exported: {quote(taken[0])} is an ordinary token here, and a special one "
            "to fairseq, whose programs cannot keep both. Spell it otherwise, in the text too."
        )
    counts = sum(vocabulary.token_counts.values(), np.zeros(len(pieces), np.int64))
    rows = [f"{piece} {count}\n" for piece, count in zip(pieces, counts.tolist(), strict=True)]
    return "".join(rows[len(SPECIAL_TOKENS) :]).encode()


def convert(path: Path, options: ListOptions) -> Converted:
    """Import a dictionary, or an export's folder."""
    return convert_lists(_read, side_files(path, _in_folder(path), options), options)


def verify(findings: Findings, path: Path) -> str:
    """Check a dictionary or an export's folder, and say what fairseq puts around a source."""
    for role, name, files in findings.roles_with(side_files(path, _in_folder(path))):
        listing = _read(files.vocabulary)
        check_list(findings, role, name, listing, files.model, "fairseq", reorders_specials=True)
        # Our reader forgives two things that an editor may add, and fairseq's does not.
        content, place = read_bytes(files.vocabulary), str(files.vocabulary)
        if content.startswith(codecs.BOM_UTF8):
            cause = Cause(f"{place}:1", "the file starts with a byte order mark.", "Remove it.")
            findings.differ(f"the first {name} token has U+FEFF before it there.", [cause])
        if re.search(rb"\n[ \t\r]*\n\s*\Z", content):
            cause = Cause(place, "the file ends in a blank line.", "Remove it.")
            findings.differ(f"fairseq does not load the {name} dictionary.", [cause])
    findings.notes += _notes(findings.require_ours())
    return "a folder for fairseq" if path.is_dir() else _KIND


def could_be_dictionary(path: Path) -> bool:
    """Say whether the rows have fairseq's shape, which other toolkits read too."""
    return mostly(r"[^ \t]+ -?\d+\s*", first_lines(path))


def _owns(path: Path) -> bool:
    if path.is_dir():
        return bool(exported_files(path, "fairseq"))
    lines = [line.rstrip() for line in first_lines(path)]
    if any(line.endswith(_OVERWRITE) for line in lines):
        return True
    # Only fairseq takes negative counts, such as SentencePiece's scores, or pads its files.
    has_scores = any(re.search(r" -\d+$", line) for line in lines)
    return could_be_dictionary(path) and (has_scores or b"\nmadeupword0000 " in read_bytes(path))


def _in_folder(folder: Path) -> list[SideFiles]:
    """Find the files of an export: the source's, and the target's if it has its own."""
    names = {path.name for path in exported_files(folder, "fairseq")}
    return [
        SideFiles(folder / dictionary, folder / f"{stem}.model")
        for stem, dictionary in _DICTIONARIES.items()
        if dictionary in names
    ]


def _read(path: Path) -> Listing:
    """Read a dictionary, and number its rows as fairseq does."""
    lines = list(read_lines(path))
    while lines and not lines[-1].strip():
        lines.pop()
    ids: dict[str, int] = {}
    counts = {}
    for number, line in enumerate(lines, 1):
        if not (row := re.fullmatch(_ROW, line)):
            raise MtvocabError(
                f"{path}:{number}: {quote(line)} is not a token, a space and a count. "
                "Restore the dictionary as fairseq wrote it."
            )
        token, count, overwrites = row.groups()
        if (token in ids or token in _SPECIALS) and not overwrites:
            raise MtvocabError(
                f"{path}:{number}: fairseq already has {quote(token)}, and would reject the "
                f"file. Remove the row, or end it with{_OVERWRITE}."
            )
        if token in ids:  # its old ID stays, though no text gives it
            ids[f"{ESCAPE}{ids[token]}"] = ids[token]
        ids[token], counts[token] = len(_SPECIALS) + number - 1, int(count)
    return Listing(
        path,
        _KIND,
        dict(sorted(ids.items(), key=lambda row: row[1])),
        _SPECIAL_IDS,
        counts if min(counts.values(), default=0) >= 0 else {},
        # A special whose spelling a row has taken over keeps its ID, which no text gives.
        specials={ESCAPE * (name in ids) + name: id_ for id_, name in enumerate(_SPECIALS)},
        decoder_start=_SPECIAL_IDS[EOS_ID],
        placeholders=[
            row
            for row in ids
            if row in _SPECIALS or row.startswith(ESCAPE) or re.fullmatch(_PADDING, row)
        ],
        any_space_parts=True,
    )


TOOLKIT = Toolkit(
    title="fairseq",
    file_kind=_KIND,
    owns=_owns,
    convert=convert,
    import_options=ListOptions,
    verify=verify,
    export=export,
)
