"""Looks at the start of an input, and refuses it if it is plainly something other than sentences.

Only what is beyond doubt is looked for. Anything else is read as it stands.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mtvocab._support.files import start_as_text
from mtvocab.corpus.columns import is_label, numbered_fields
from mtvocab.errors import MtvocabError, option, quote, worded

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2000  # of each line

_MODEL = "It holds no sentences; `mtvocab import` opens other toolkits' vocabularies."
_UNPACK = "Unpack it, and name the text files inside."
EXTRACT_SEGMENTS = (
    "Extract the sentences first, one to a line. A WMT or IWSLT test set has them in its <seg> "
    "elements, and a command such as `sacrebleu -t wmt22 -l de-en --echo src` (or ref) prints them."
)

# What the first bytes are, and what to do. The first match counts.
_BINARY = {
    rb"PK\x03\x04.{0,4000}(xl/|opendocument\.spreadsheet|\[Content_Types])|\xd0\xcf\x11\xe0": (
        "a spreadsheet or a document. Save it as CSV in UTF-8."
    ),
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
    rb"PAR1\x15": "a Parquet file. Name it .parquet, and read it as a table or as word counts.",
    rb"ARROW1\0|\xff{4}..\0\0": "an Arrow file. Give the dataset that it is part of, or Parquet.",
    rb"%PDF-\d.{0,20}[\x80-\xff]{4}": "a PDF document. Extract its text first.",
}
_UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|\0?(?:[^\0]\0){4}")  # with a byte order mark, or without

_TMX = re.compile(r"(?m)(^|\?>\s*(<![^>]*>\s*)?)<tmx[\s>]")
_MARKUP = re.compile(r"(?i)<(\?xml\s|!doctype\s|(html|xliff)[\s>]|(src|ref|tst)set\s)")
_JSON = re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:\s*["\[{\d]')
_NUMBERS_OR_LINK = r"^([-+]?\d[\d.,e+-]*( \d+)*|https?://\S+)$"

# For each mark of a subword: a line that is cut with it, and the share of lines that must be so.
_SUBWORDS = {
    "@@": (r"\w@@ \S", 0.1),
    "￭": (r"\S￭ | ￭\S", 0.1),
    "▁": (r"^(\S+ )?▁\w.* ▁\w", 0.5),
    "</w>": (r"^[^<]*\w</w> ", 0.5),
}


def check_start(data: bytes, name: str) -> None:
    """Refuse a file whose first bytes show that it is not UTF-8 text of any kind."""
    refuse_binary(data, name)
    if _UTF_16.match(data):
        raise MtvocabError(
            f"{name}:1: not UTF-8 text, but UTF-16. Save it as UTF-8, or convert it with "
            "`iconv -f UTF-16 -t UTF-8`."
        )


def refuse_binary(data: bytes, name: str) -> None:
    """Refuse a file whose first bytes are those of a known binary format, and name that."""
    for magic, what in _BINARY.items():
        if re.match(magic, data, re.DOTALL):
            raise MtvocabError(f"{name}: is not text, but {what}")


def lines_to_judge(lines: pa.Array) -> list[str]:
    """Return the sample to look at: the first lines, stripped and shortened, without blank ones."""
    heads = pc.utf8_slice_codeunits(lines[:_SAMPLE_LINES].drop_null(), 0, _SAMPLE_CHARACTERS)
    return [head.strip() for head in heads.to_pylist() if head.strip()]


def _columns_in(sample: Sequence[str]) -> list[str]:
    r"""Return the fields of the first line with tabs if most lines have tabs, and else nothing.

    >>> _columns_in(["Title", "a\tb", "c\td"]), _columns_in(["a\tb", "c", "d"])
    (['a', 'b'], [])
    """
    line = _example(sample, "\t", 0.5)
    return line.split("\t") if line else []


def tabbed_fields(path: Path) -> list[str]:
    """Return a row's fields if most first lines of a file have tabs. A pipe and JSON have none."""
    sample = [line.strip() for line in start_as_text(path).split("\n") if line.strip()]
    return [] if _JSON.match("".join(sample[:3])) else _columns_in(sample)


def is_pair(fields: Sequence[str]) -> bool:
    """Tell whether a row is two texts, and not a text with its number or its link."""
    return len(fields) == 2 and not any(re.match(_NUMBERS_OR_LINK, field) for field in fields)


def refuse_markup(sample: Sequence[str], name: str) -> None:
    """Refuse a file that should be TSV or JSON, but is a document of markup."""
    if not _columns_in(sample) and (problem := _markup_in(sample)):
        raise MtvocabError(f"{name}: has no columns, but {problem}")


def refuse_table(sample: Sequence[str], name: str, *, named_so: bool, pairs_too: bool) -> None:
    """Refuse a table or a document that is given as plain text.

    `named_so` is whether its ending is a table's. Without `pairs_too`, two columns of text pass.
    """
    fields = _columns_in(sample)
    header = re.split("[,;]", sample[0].replace('"', ""))
    if fields and (pairs_too or not is_pair(fields)):
        choose = worded(command="--pairs FILE", python="one file")
        problem = (
            f"has {len(fields)} columns ({numbered_fields(fields)}). Give it as {choose}, and "
            f"choose two, as in {option('columns', [1, 2])}."
        )
    elif markup := _markup_in(sample):
        problem = markup
    elif _JSON.match("\n".join(sample[:3])):
        problem = f"is JSON, as in {quote(sample[0])}. {_as_table('json')}"
    elif named_so or (len(set(header)) > 1 and all(is_label(field.strip()) for field in header)):
        problem = f"is a table, with the first row {quote(sample[0])}. {_as_table('csv')}"
    else:
        return
    raise _not_sentences(name, problem)


def refuse_other_text(sample: Sequence[str], name: str, *, numbers_too: bool = True) -> None:
    """Refuse text that is already cut into subwords, and text that is only numbers or links."""
    for mark, (pattern, share) in _SUBWORDS.items():
        if any(mark in line for line in sample) and (line := _example(sample, pattern, share)):
            problem = f"is already cut into subwords with {mark}, as in {quote(line)}."
            raise _not_sentences(name, f"{problem} Use the raw text, or join the pieces first.")
    if numbers_too and (line := _example(sample, _NUMBERS_OR_LINK, 0.9)):
        problem = f"holds numbers or links, such as {quote(line)}."
        raise _not_sentences(name, f"{problem} Check the file, and the column: the first is 1.")


def _markup_in(sample: Sequence[str]) -> str | None:
    """Say what document of markup the sample starts, and what to do, or return None."""
    if sample and sample[0].startswith("<") and _TMX.search("\n".join(sample)):
        return f"is TMX. {_as_table('tmx')}"
    if sample and _MARKUP.match(sample[0]):
        return f"is XML, SGML or HTML markup, as in {quote(sample[0])}. {EXTRACT_SEGMENTS}"
    return None


def _as_table(kind: str) -> str:
    how = worded(command="--dataset FILE --columns de en", python='columns=["de", "en"]')
    return f"Read it as in {how}, with {option('format', kind)} if its ending does not say."


def _not_sentences(name: str, problem: str) -> MtvocabError:
    return MtvocabError(f"{name}: {problem} To read it as it is, pass {option('format', 'text')}.")


def _example(sample: Sequence[str], pattern: str, share: float) -> str | None:
    """Return the first line that matches, if over `share` of all lines do."""
    found = list(filter(re.compile(pattern).search, sample))
    return found[0] if len(found) > share * len(sample) else None
