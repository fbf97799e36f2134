"""What a file holds, told from its first lines.

A pipe can be read only once, so it is never looked into.
"""

import re
from pathlib import Path

from mtvocab._support.files import format_of, open_bytes
from mtvocab.errors import MtvocabError
from mtvocab.specials import WORD_END, WORD_START

_HEAD_BYTES = 1 << 16
# Protobuf: the first piece's field and length, then its text, then its score or type.
_FIRST_PIECE = re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7f].{1,127}?[\x15\x18]", re.DOTALL)
_JSON_START = re.compile(r'\s*[{\[]\s*"(?:[^"\\\t\n]|\\.)*"\s*[:,\]]')
_TOKENIZER_KEY = re.compile(r'"(?:added_tokens|merges)"\s*:\s*\[|"(?:model|token_to_id)"\s*:\s*\{')

BYTE_LEVEL_SPACE = "Ġ"


def first_lines(path: Path) -> list[str]:
    """The first lines that are whole and not blank; none for a folder or a pipe."""
    head = _head(path)
    lines = re.split("\r?\n", head.decode("utf-8-sig", errors="replace"))
    return [line for line in (lines[:-1] if len(head) == _HEAD_BYTES else lines) if line.strip()]


def mostly(pattern: str, lines: list[str]) -> bool:
    """Whether most lines match, so that one damaged row does not hide what a file is."""
    return 2 * sum(re.fullmatch(pattern, line) is not None for line in lines) > len(lines)


def is_sentencepiece_model(path: Path) -> bool:
    return starts_as_model(_head(path))


def starts_as_model(data: bytes) -> bool:
    return _FIRST_PIECE.match(data) is not None


def is_json(path: Path) -> bool:
    text = _head(path).decode("utf-8-sig", errors="replace")
    named_so = format_of(path) == ".json" and re.search(r"(?m)^\s*[{\[]", text) is not None
    return named_so or _JSON_START.match(text) is not None


def is_tokenizer_json(path: Path) -> bool:
    """A whole tokenizer in JSON, as opposed to a list or mapping of tokens."""
    text = _head(path).decode(errors="replace")
    return is_json(path) and _TOKENIZER_KEY.search(text) is not None


def is_counted_codes(path: Path) -> bool:
    """Merges, each with its count."""
    return mostly(r"[^ \t]+ [^ \t]+ \d+ *", first_lines(path))


def is_codes(path: Path) -> bool:
    """Merges under a version line, or, in the older form, without one."""
    lines = first_lines(path)
    if lines and lines[0].startswith("#version:"):
        return True
    return mostly(r"[^ \t]+ (?!\d+$)[^ \t]+", lines) and any(WORD_END in line for line in lines)


def refuse_companion(path: Path) -> None:
    """Name the files that lie beside a tokenizer's main file, and mean little without it."""
    lines = first_lines(path)
    scored = mostly(r".+\t(?:-[\d.e+-]+|0)", lines) and any("\t-" in line for line in lines)
    if scored and any(WORD_START in line or line.startswith("<unk>\t") for line in lines):
        raise MtvocabError(
            f"{path}: is SentencePiece's .vocab, a list of scores for people to read, and not a "
            "vocabulary with counts. Import the .model that was written beside it."
        )
    if is_codes(path) and is_byte_level([line.partition(" ")[0] for line in lines]):
        raise byte_level(path)


def is_byte_level(tokens: list[str]) -> bool:
    return 10 * sum(token.startswith(BYTE_LEVEL_SPACE) for token in tokens) > len(tokens)


def byte_level(path: Path) -> MtvocabError:
    return MtvocabError(
        f"{path}: is a part of a byte-level BPE, as GPT-2 has, and does not say how text is split. "
        "Import its tokenizer.json, which AutoTokenizer's save_pretrained writes."
    )


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with open_bytes(path) as stream:
        return stream.read(_HEAD_BYTES)
