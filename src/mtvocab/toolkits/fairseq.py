"""fairseq: a dictionary of `token count` rows, which follow four specials that it never lists."""

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Regex, models, normalizers

from mtvocab._support.files import read_bytes
from mtvocab.core.standard import standard_copy
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.lines import read_lines
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.formats.listing import Listing
from mtvocab.formats.sniffing import first_lines, mostly
from mtvocab.specials import ESCAPE, SPECIAL_TOKENS
from mtvocab.toolkits.interface import Exporter
from mtvocab.toolkits.listed import ListedImporter
from mtvocab.toolkits.manifest import by_stem, exported_files, write_export
from mtvocab.toolkits.self_check import subword_model

_SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
_SPECIAL_IDS = (1, 3, 0, 2)  # of padding, unknown, start and end
_OVERWRITE = " #fairseq:overwrite"  # lets a row repeat a token, and take it over
_PADDING = r"madeupword\d{4}"  # rows that round the size up
_ROW = rf"(.+) (\d+)({_OVERWRITE})?\s*"


class FairseqExporter(Exporter):
    def export(self, data: TokenizerData, folder: Path, model: Any) -> Path:
        files, spaces = {}, set()
        for stem, vocabulary in by_stem(data).items():
            subwords = subword_model(vocabulary, "fairseq", fillers=True)
            name = "dict.txt" if stem == "joint" else f"dict.{stem}.txt"
            files[name] = _dictionary(subwords.pieces, vocabulary)
            files[f"{stem}.model"] = subwords.proto
            spaces |= {char for piece in subwords.pieces for char in piece if char.isspace()}
        write_export(folder, "fairseq", files)
        ending = "" if data.template == "eos" else " It ends every source with </s>."
        warn(
            "fairseq has its four specials in another order: <s> 0, <pad> 1, </s> 2 and <unk> 3. "
            f"Every ID from 4 on is the same.{ending}"
        )
        if spaces:
            warn(f"fairseq splits text at {quote(sorted(spaces))}, so such text gets other IDs.")
        return folder

    def next_step(self, written: Path) -> str:
        files = [str(path) for path in exported_files(written, "fairseq")]
        source, *target = [name for name in files if name.endswith(".txt")]
        flags = [
            "--srcdict",
            source,
            *(["--tgtdict", *target] if target else ["--joined-dictionary"]),
        ]
        cutters = " and ".join(name for name in files if name.endswith(".model"))
        return f"Cut the text with {cutters}, and give fairseq-preprocess {shlex.join(flags)}"


def _dictionary(pieces: tuple[str, ...], vocabulary: Vocabulary) -> bytes:
    counts = sum(vocabulary.token_counts.values(), np.zeros(len(pieces), np.int64))
    rows = [
        f"{piece} {count}{_OVERWRITE if piece in _SPECIALS else ''}\n"
        for piece, count in zip(pieces, counts.tolist(), strict=True)
    ]
    return "".join(rows[len(SPECIAL_TOKENS) :]).encode()


def could_be_dictionary(path: Path) -> bool:
    """Whether the rows have fairseq's shape, which other toolkits read too."""
    return mostly(r"[^ \t]+ \d+\s*", first_lines(path))


class FairseqImporter(ListedImporter):
    file_kind = "a fairseq dictionary"
    source_template = "eos"

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.is_dir():
            return bool(exported_files(path, "fairseq"))
        lines = first_lines(path)
        if any(line.rstrip().endswith(_OVERWRITE) for line in lines):
            return True
        return could_be_dictionary(path) and b"\nmadeupword0000 " in read_bytes(path)

    def in_folder(self, folder: Path) -> tuple[Path, dict[str, Path]]:
        names = {path.name for path in exported_files(folder, "fairseq")}
        if not names:
            return super().in_folder(folder)
        if "dict.txt" in names:
            return folder / "dict.txt", {"model": folder / "joint.model"}
        found = {"model": "src.model", "tgt_vocab": "dict.tgt.txt", "tgt_model": "tgt.model"}
        return folder / "dict.src.txt", {key: folder / name for key, name in found.items()}

    def vocabulary(self, path: Path, model: Path | None, others: set[str]) -> Vocabulary:
        listing = self.read(path)
        idle = {
            row
            for row in listing.rows
            if row in _SPECIALS or row.startswith(ESCAPE) or re.fullmatch(_PADDING, row)
        }
        vocabulary = listing.as_subwords(model).cut_by(model, others=others | idle)
        if not isinstance(vocabulary.backend.model, models.WordLevel):
            return vocabulary
        backend = standard_copy(vocabulary.backend)
        any_whitespace = normalizers.Replace(Regex(r"[\s\x1c-\x1f]"), " ")  # as Python splits
        backend.normalizer = normalizers.Sequence([any_whitespace, backend.normalizer])
        return replace(vocabulary, backend=backend)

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
        rows = dict(sorted(ids.items(), key=lambda row: row[1]))
        return Listing(path, self.file_kind, rows, _SPECIAL_IDS, counts)


ImportOptions = FairseqImporter
ExportOptions = FairseqExporter
