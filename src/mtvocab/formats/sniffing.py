"""Tells what a file holds from its first lines.

A pipe can be read only once, so it is never looked into.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mtvocab._support.files import START_BYTES, format_of, read_start, start_as_text
from mtvocab.errors import MtvocabError, quote
from mtvocab.specials import WORD_END, WORD_START

# Protobuf: the first piece's field and length, then its text, then its score or type.
_FIRST_PIECE = re.compile(rb"\n[\x03-\x7f]\n[\x01-\x7f].{1,127}?[\x15\x18]", re.DOTALL)
_JSON_START = re.compile(r'\s*[{\[]\s*"(?:[^"\\\t\n]|\\.)*"\s*[:,\]]')
_TOKENIZER_KEY = re.compile(r'"(?:added_tokens|merges)"\s*:\s*\[|"(?:model|token_to_id)"\s*:\s*\{')

_BYTE_LEVEL_SPACE = "Ġ"
_MARKED_SHARE = 0.1  # of a vocabulary's tokens: so many with one mark are no accident

# A token can hold a space only if a tab parts it from its count.
_COUNTED_ROW = r"[^\t]+\t *-?\d+\s*|[^ ]+ +-?\d+\s*"
# What a file is if most of its lines have one of these shapes, which few tokens have.
_OTHER_FILES = {
    r"[\w.-]+ *[:=]( .*)?|[\w.-]+=.+|- .+": "a config file",
    r"<[/?!]?\w.* .*>|<\w+>.*</\w+>": "XML or HTML",
    r'"?[^ ]*[^\d ]"?[,;]\d+': "a CSV table",
    r".+ .+|.{8,}[。！？]|.{60,}": "running text",
}


def first_lines(path: Path) -> list[str]:
    """Return the first lines that are whole and not blank; none for a folder or a pipe."""
    lines, is_cut = re.split("\r?\n", start_as_text(path)), len(read_start(path)) == START_BYTES
    return [line for line in (lines[:-1] if is_cut else lines) if line.strip()]


def mostly(pattern: str, lines: list[str]) -> bool:
    """Say whether most lines match, so that one damaged row does not hide what a file is."""
    return 2 * sum(re.fullmatch(pattern, line) is not None for line in lines) > len(lines)


def many(marked: Iterable[bool]) -> bool:
    """Say whether so many tokens have a mark that it must be their vocabulary's convention."""
    flags = list(marked)
    return sum(flags) > _MARKED_SHARE * len(flags)


def is_sentencepiece_model(path: Path) -> bool:
    """Say whether a file starts as a SentencePiece model does."""
    return starts_as_model(read_start(path))


def starts_as_model(data: bytes) -> bool:
    """Say whether these bytes start as a SentencePiece model does."""
    return _FIRST_PIECE.match(data) is not None


def is_json(path: Path) -> bool:
    """Say whether a file is meant as JSON, by its start or its name. It may be damaged."""
    text = start_as_text(path)
    named_so = format_of(path) == ".json" and re.search(r"(?m)^\s*[{\[]", text) is not None
    return named_so or _JSON_START.match(text) is not None


def is_tokenizer_json(path: Path) -> bool:
    """Say whether a file is a whole tokenizer in JSON, and not a list or mapping of tokens."""
    return is_json(path) and _TOKENIZER_KEY.search(start_as_text(path)) is not None


def is_counted_codes(path: Path) -> bool:
    """Say whether a file lists merges, each with its count, as fastBPE writes them."""
    return mostly(r"[^ \t]+ (?!= )[^ \t]+ \d+ *", first_lines(path))  # not `layers = 6`


def is_codes(path: Path) -> bool:
    """Say whether a file lists merges as subword-nmt does, under a version line or without."""
    lines = first_lines(path)
    if lines and lines[0].startswith("#version:"):
        return True
    return mostly(r"[^ \t]+ (?!\d+$)[^ \t]+", lines) and any(WORD_END in line for line in lines)


def refuse_companion(path: Path) -> None:
    """Refuse, by name, a file that lies beside a tokenizer's main file and means little alone."""
    lines = first_lines(path)
    scored = mostly(r".+\t(?:-[\d.e+-]+|0)", lines) and any("\t-" in line for line in lines)
    if scored and any(WORD_START in line or line.startswith("<unk>\t") for line in lines):
        raise MtvocabError(
            f"{path}: is SentencePiece's .vocab, a list of scores for people to read, and not a "
            "vocabulary with counts. Import the .model that was written beside it."
        )
    if is_codes(path):
        refuse_byte_level([line.partition(" ")[0] for line in lines], path)


def refuse_byte_level(tokens: Sequence[str], path: Path) -> None:
    """Refuse the tokens of a byte-level BPE, whose files do not say how text is split."""
    if many(token.startswith(_BYTE_LEVEL_SPACE) for token in tokens):
        raise MtvocabError(
            f"{path}: is a part of a byte-level BPE, as GPT-2 has, and does not say how text is "
            "split. Import its tokenizer.json, which AutoTokenizer's save_pretrained writes."
        )


def refuse_non_vocabulary(path: Path) -> None:
    """Refuse a file whose lines would pass for tokens, though it is plainly something else."""
    lines = first_lines(path)
    rows = [line for line in lines if not re.fullmatch(_COUNTED_ROW, line)]
    for pattern, kind in _OTHER_FILES.items():
        found = [line for line in rows if re.fullmatch(pattern, line.strip())]
        if 2 * len(found) > len(lines):
            raise MtvocabError(
                f"{path}: is no vocabulary: it looks like {kind}, with lines such as "
                f"{quote(found[0], 60)}. Give a vocabulary file or a subword model, or learn one "
                "from text with `mtvocab train`."
            )
