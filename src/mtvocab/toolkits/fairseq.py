"""fairseq: a dictionary of `token count` rows, which follow four specials that it never lists."""

import codecs
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mtvocab._support.files import read_bytes
from mtvocab.core.backend import tags_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, quote
from mtvocab.formats.listing import Listing
from mtvocab.formats.sentencepiece.subword_model import subword_model
from mtvocab.formats.sniffing import first_lines, mostly
from mtvocab.specials import EOS_ID, ESCAPE, SPECIAL_TOKENS
from mtvocab.toolkits.interface import Exporter
from mtvocab.toolkits.listed import ListedImporter, ListedVerifier, SideFiles
from mtvocab.toolkits.manifest import by_stem, exported_files, write_export
from mtvocab.toolkits.verify.findings import Cause, Findings, framing_notes, tag_notes
from mtvocab.toolkits.verify.sides import Side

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


class FairseqExporter(Exporter):
    """Writes a dictionary, and the SentencePiece model that cuts the text for it."""

    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        files = {}
        for stem, vocabulary in by_stem(data).items():
            subwords = subword_model(vocabulary, "fairseq", fillers=True, hide_spaces=True)
            files[_DICTIONARIES[stem]] = _dictionary(subwords.pieces, vocabulary)
            files[f"{stem}.model"] = subwords.proto
        write_export(folder, "fairseq", files)
        return folder

    def remarks(self, data: TokenizerData) -> list[str]:
        remarks = _notes(data)
        if tags := [t for t in tags_of(data.source.backend).values() if re.fullmatch(_OWN_TAG, t)]:
            remarks.append(
                f"The tag {quote(tags[0])} has a word marker in the dictionary, so fairseq's "
                "multilingual tasks will not find it, and add their own under a new ID. Use its "
                "plain translation task, and put the tags in the text."
            )
        return remarks

    def next_step(self, written: Path) -> str:
        files = [str(path) for path in exported_files(written, "fairseq")]
        source, *target = [name for name in files if name.endswith(".txt")]
        flags = [
            "--srcdict",
            source,
            *(["--tgtdict", *target] if target else ["--joined-dictionary"]),
        ]
        cutters = " and ".join(name for name in files if name.endswith(".model"))
        return (
            f"Cut the text with {cutters}, which also decodes the translations, and give "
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


def could_be_dictionary(path: Path) -> bool:
    """Say whether the rows have fairseq's shape, which other toolkits read too."""
    return mostly(r"[^ \t]+ -?\d+\s*", first_lines(path))


class FairseqImporter(ListedImporter):
    """Imports a dictionary, or an export's folder."""

    file_kind = "a fairseq dictionary"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.is_dir():
            return bool(exported_files(path, "fairseq"))
        lines = [line.rstrip() for line in first_lines(path)]
        if any(line.endswith(_OVERWRITE) for line in lines):
            return True
        # Only fairseq takes negative counts, such as SentencePiece's scores, or pads its files.
        has_scores = any(re.search(r" -\d+$", line) for line in lines)
        return could_be_dictionary(path) and (
            has_scores or b"\nmadeupword0000 " in read_bytes(path)
        )

    def in_folder(self, folder: Path) -> list[SideFiles]:
        names = {path.name for path in exported_files(folder, "fairseq")}
        sides = [
            SideFiles(folder / dictionary, folder / f"{stem}.model")
            for stem, dictionary in _DICTIONARIES.items()
            if dictionary in names
        ]
        return sides or super().in_folder(folder)

    def idle_rows(self, listing: Listing) -> set[str]:
        return {
            row
            for row in listing.rows
            if row in _SPECIALS or row.startswith(ESCAPE) or re.fullmatch(_PADDING, row)
        }

    def read(self, path: Path) -> Listing:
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
            self.file_kind,
            dict(sorted(ids.items(), key=lambda row: row[1])),
            _SPECIAL_IDS,
            counts if min(counts.values(), default=0) >= 0 else {},
            # A special whose spelling a row has taken over keeps its ID, which no text gives.
            specials={ESCAPE * (name in ids) + name: id_ for id_, name in enumerate(_SPECIALS)},
            decoder_start=_SPECIAL_IDS[EOS_ID],
            any_space_parts=True,
        )


class FairseqVerifier(ListedVerifier):
    """Verifies a dictionary or an export's folder, and what fairseq puts around a source."""

    importer = FairseqImporter
    toolkit = "fairseq"

    def check(self, findings: Findings, path: Path) -> str:
        kind = super().check(findings, path)
        findings.notes += _notes(findings.data)
        return kind

    def as_numbered_there(self, side: Side) -> Side:
        specials = [side.ours[_SPECIAL_IDS.index(id_)] for id_ in range(len(_SPECIALS))]
        return replace(side, ours=[*specials, *side.ours[len(specials) :]])

    def check_side(self, findings: Findings, ours: Vocabulary, name: str, files: SideFiles) -> None:
        super().check_side(findings, ours, name, files)
        # Our reader forgives two things that an editor may add, and fairseq's does not.
        content, place = read_bytes(files.vocabulary), str(files.vocabulary)
        if content.startswith(codecs.BOM_UTF8):
            cause = Cause(f"{place}:1", "the file starts with a byte order mark.", "Remove it.")
            findings.differ(f"the first {name} token has U+FEFF before it there.", [cause])
        if re.search(rb"\n[ \t\r]*\n\s*\Z", content):
            cause = Cause(place, "the file ends in a blank line.", "Remove it.")
            findings.differ(f"fairseq does not load the {name} dictionary.", [cause])
