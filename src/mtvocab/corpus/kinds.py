"""Looks at the start of an input, and says what kind of thing it is if it is not sentences.

Bytes that could never be read as text are refused. Whatever can be read gets a warning at most.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import LFS_POINTER, LFS_START
from mtvocab.corpus.columns import numbered_fields
from mtvocab.errors import MtvocabError, quote, warn

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2000  # of each line

_UNPACK = "Unpack it, and name the text files inside."
_EXPORT = "Save it as CSV in UTF-8, and read that with --dataset."
_MODEL = "It holds no sentences; `mtvocab import` opens other toolkits' vocabularies."

# What the first bytes are, and what to do. The first match counts.
_BINARY = {
    rb"PK\x03\x04.{0,4000}(xl/|opendocument\.spreadsheet)": f"a spreadsheet. {_EXPORT}",
    rb"PK\x03\x04.{0,200}\[Content_Types]\.xml": f"a spreadsheet or a document. {_EXPORT}",
    rb"\xd0\xcf\x11\xe0": f"a spreadsheet or a document. {_EXPORT}",
    rb"PK\x03\x04.{0,200}data\.pkl|\x80[\x02-\x05][\x95}c(]": f"a model or a pickle. {_MODEL}",
    rb'.{4}\0{4}\{"|GGUF.\0': f"a model's weights. {_MODEL}",
    rb"\n.{1,2}\n.{1,40}\x15\0\0\0\0\x18": f"a SentencePiece model. {_MODEL}",
    rb"PK\x03\x04": f"a zip archive. {_UNPACK} `unzip -p` can feed one to stdin (-).",
    rb".{257}ustar(\0|  \0)": f"a tar archive. {_UNPACK} `tar -xOf` can feed one to stdin (-).",
    rb"7z\xbc\xaf|Rar!\x1a": f"a 7z or RAR archive. {_UNPACK}",
    rb"\x1f\x8b": "compressed with gzip. Give it a name that ends in .gz, or pipe it through zcat.",
    rb"BZh\d1AY&SY": "compressed with bzip2. Give it a name that ends in .bz2, or use bzcat.",
    rb"\xfd7zXZ": "compressed with xz. Give it a name that ends in .xz, or pipe it through xzcat.",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd. Give it a name that ends in .zst, or use zstdcat.",
    rb"\x04\x22\x4d\x18": "compressed with LZ4. Pipe it through lz4cat.",
    rb"PAR1\x15": "a Parquet file. Name it .parquet, and read it with --dataset or --counts.",
    rb"ARROW1\0|\xff{4}..\0\0": (
        "an Arrow file. Give --dataset the folder that save_to_disk wrote, or write Parquet."
    ),
    rb"%PDF-\d.{0,20}[\x80-\xff]{4}": "a PDF document. Extract its text first.",
}


def check_start(data: bytes, name: str) -> None:
    """Refuse a file whose first bytes show that it is not UTF-8 text of any kind."""
    refuse_binary(data, name)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise MtvocabError(
            f"{name}:1: not UTF-8 text, but UTF-16. Save it as UTF-8, or convert it with "
            "`iconv -f UTF-16 -t UTF-8`."
        )
    warn_if_lfs_pointer(data, name)


def refuse_binary(data: bytes, name: str) -> None:
    """Refuse a file whose first bytes are those of a known binary format, and name that."""
    for magic, what in _BINARY.items():
        if re.match(magic, data, re.DOTALL):
            raise MtvocabError(f"{name}: is not text, but {what}")


def warn_if_lfs_pointer(data: bytes, name: str) -> None:
    if data.startswith(LFS_START):
        warn(f"{name}: {LFS_POINTER}")


class _Kind(NamedTuple):
    """Describes one kind of text that is not sentences."""

    mark: str  # a sample without it is not this kind, which is quicker to test than the pattern
    pattern: str  # for one line
    share: float  # more than this share of the lines must match
    what: str  # the message, which follows the input's name


_STRUCTURE = "seg|tu|tuv|source|target|trans-unit|segment|s|p|doc|text|div|w"
_NUMBERS_OR_LINK = r"^([-+]?\d[\d.,e+-]*( \d+)*|https?://\S+)$"

_CUT = "is already cut into subwords with {}. Use the raw text, or join the pieces first."
_AS_TABLE = "read it as a table: --dataset and --columns, or in Python columns=[...]."
_EXTRACT = "Extract the sentences first."
EXTRACT_SEGMENTS = (
    "Extract the sentences first, one to a line. A WMT or IWSLT test set has them in its <seg> "
    "elements, and a command such as `sacrebleu -t wmt22 -l de-en --echo src` (or ref) prints them."
)

# One line is enough for the patterns that only the opening of a document matches.
_MARKUP = [
    _Kind(
        "<tmx",
        r"(^|\?>\s*(<![^>]*>\s*)?)<tmx[\s>]",
        0,
        "is TMX. Read its text with --dataset, under the ending .tmx or with --format tmx.",
    ),
    _Kind("<xliff", r"(^|\?>\s*)<xliff[\s>]", 0, f"is XLIFF markup. {_EXTRACT}"),
    _Kind(
        "<",
        r"(?i)^<(\?xml\s|!doctype\s|html[\s>]|(src|ref|tst)set\s)",
        0,
        f"is XML, SGML or HTML markup. {EXTRACT_SEGMENTS}",
    ),
    _Kind("<", r"^<seg[\s>]|^<doc\s+\w+=", 0.2, f"is SGML markup. {EXTRACT_SEGMENTS}"),
    _Kind("<", rf"^</?({_STRUCTURE})(\s[^<>]*)?>(.*>)?$", 0.5, f"is markup. {_EXTRACT}"),
]
_KINDS = [
    *_MARKUP,
    _Kind(
        '":',
        r'^(\[\s*)?\{\s*"[^"]*":|^"[^"]*":\s*([\[{]|(".*"|[\w.-]+),?$)|^[\[\]{}]+,?$',
        0.5,
        f"is JSON. If it holds sentences, {_AS_TABLE}",
    ),
    _Kind("#version", r"^#version: 0\.\d$", 0, f"is a file of BPE codes. {_MODEL}"),
    _Kind("-->", r"^[\d:,.]+ --> [\d:,.]+", 0.1, f"is subtitles with times. {_EXTRACT}"),
    _Kind("msgid", r'^msg(id|str) "', 0.2, f"is a gettext catalogue. {_EXTRACT}"),
    _Kind("@@", r"\S@@ \S", 0.1, _CUT.format("@@")),
    _Kind("▁", r"(^| )▁\w\S* \S", 0.5, _CUT.format("▁")),
    _Kind("￭", r"\S￭ | ￭\S", 0.1, _CUT.format("￭")),
    _Kind("</w>", r"^[^<]*\w</w> ", 0.5, _CUT.format("</w>")),
    _Kind("##", r"\w ##\w", 0.3, _CUT.format("##")),
    _Kind("|||", r"\S \|\|\| \S", 0.5, "has columns with ||| between them. Put a tab there."),
]
_NO_WORDS = _Kind(
    "",
    _NUMBERS_OR_LINK,
    0.9,
    "holds numbers or links, not sentences. Check the file, and the column: the first is 1.",
)


def lines_to_judge(lines: pa.Array) -> list[str]:
    """Return the sample to look at: the first lines, stripped and shortened, without blank ones."""
    heads = pc.utf8_slice_codeunits(lines[:_SAMPLE_LINES].drop_null(), 0, _SAMPLE_CHARACTERS)
    return [head.strip() for head in heads.to_pylist() if head.strip()]


def warn_of_kind(sample: Sequence[str], name: str, *, from_file: bool) -> bool:
    """Warn if `sample` is something other than sentences, and tell whether it is."""
    if found := _first_kind(sample, [*_KINDS, _NO_WORDS] if from_file else _KINDS):
        kind, example = found
        warn(f"{name}: {kind.what} It is read as it stands, as in {quote(example)}.")
    return found is not None


def refuse_markup(sample: Sequence[str], name: str) -> None:
    """Refuse a file that should be TSV or JSON, but is a document of markup without columns."""
    could_be_markup = sample and sample[0].startswith("<") and not columns_in(sample)
    if could_be_markup and (found := _first_kind(sample, _MARKUP)):
        kind, _ = found
        raise MtvocabError(f"{name}: has no columns, but {kind.what}")


def _first_kind(sample: Sequence[str], kinds: Sequence[_Kind]) -> tuple[_Kind, str] | None:
    """Return the first of `kinds` that the sample is, with a line that shows it."""
    text = "\n".join(sample)
    for kind in (kind for kind in kinds if kind.mark in text):
        if found := _matching(sample, re.compile(kind.pattern).search, kind.share):
            return kind, found[0]
    return None


def columns_in(sample: Sequence[str]) -> list[str]:
    r"""Return the fields of the first line with tabs if most lines have tabs, and else nothing.

    >>> columns_in(["Title", "a\tb", "c\td"]), columns_in(["a\tb", "c", "d"])
    (['a', 'b'], [])
    """
    found = _matching(sample, lambda line: "\t" in line, 0.5)
    return found[0].split("\t") if found else []


def warn_of_columns(sample: Sequence[str], name: str, *, pairs_are_fine: bool) -> None:
    """Warn if a file that is read as plain text has columns. Two columns of text can be fine."""
    fields = columns_in(sample)
    is_pair = len(fields) == 2 and not any(re.match(_NUMBERS_OR_LINK, field) for field in fields)
    if fields and not (is_pair and pairs_are_fine):
        warn(
            f"{name}: has {len(fields)} columns ({numbered_fields(fields)}), and all are read as "
            "text. Choose some, as in --pairs FILE --src-column 1 --tgt-column 2, or in Python "
            "with columns=[1, 2]."
        )


def _matching(sample: Sequence[str], test: Callable[[str], object], share: float) -> list[str]:
    """Return the lines that pass `test` if they are over `share` of all, and else nothing."""
    found = list(filter(test, sample))
    return found if len(found) > share * len(sample) else []
