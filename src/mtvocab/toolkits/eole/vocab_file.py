"""EOLE's vocabulary file, read exactly as EOLE reads it, and numbered as EOLE numbers it."""

import codecs
import numbers
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mtvocab._support.atomic import write_file
from mtvocab._support.files import decode, read_bytes
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.specials import SPECIAL_TOKENS
from mtvocab.vocab import Vocab

EOLE_SPECIALS: tuple[str, ...] = ("<blank>", "<unk>", "<s>", "</s>")  # in the order of our roles
EOLE_MAX_SIZE = 32_768  # its default `src_vocab_size`
ONLY_CR = "the file has CR but no LF between its rows, so EOLE takes it for one row"


def read_eole_vocab(path: str | os.PathLike[str], min_frequency: int = 0) -> Vocab:
    """The rows whose count is at least `min_frequency`, in file order; all, if there are no counts.

    Tokens are never cleaned. Only a byte order mark is dropped, which EOLE would keep.
    """
    lines = split_lines(decode(read_bytes(Path(path)).removeprefix(codecs.BOM_UTF8), str(path)))
    if not lines:
        raise MtvocabError(f"{path}:1: the file is empty (''). A vocabulary has a token a line.")
    if has_only_cr(lines):
        warn(f"{path}: {ONLY_CR}. `mtvocab check --fix` writes a repaired copy.")
    if not looks_counted(lines[0]):
        return Vocab(tuple(lines))
    tokens, counts = [], []
    for number, line in enumerate(lines, 1):
        try:
            token, count = parse_row(line)
        except ValueError as error:
            raise MtvocabError(
                f"{path}:{number}: {error}.\nLine 1 has a count, so every row needs a token and a "
                "count. `mtvocab check --fix` writes a repaired copy."
            ) from None
        if count >= min_frequency:
            tokens.append(token)
            counts.append(count)
    return Vocab(tuple(tokens), tuple(counts))


def split_lines(text: str) -> list[str]:
    r"""
    >>> split_lines("a\r\nb\u2028c\nd\r")
    ['a', 'b\u2028c', 'd']
    """
    if text and not text.endswith("\n"):
        text += "\n"
    return text.replace("\r\n", "\n").split("\n")[:-1]


def has_only_cr(lines: Sequence[str]) -> bool:
    return len(lines) == 1 and "\r" in lines[0]


def looks_counted(line: str) -> bool:
    """Whether a file that starts with this line is counted.

    >>> looks_counted("hello 100"), looks_counted("hello invalid")
    (True, False)
    """
    fields = line.split(None, 1)
    return "\t" in line or (len(fields) == 2 and fields[1].strip().isdigit())


def parse_row(line: str) -> tuple[str, int]:
    """One row of a counted file. The `ValueError` says what is wrong with it."""
    token, tab, text = line.rpartition("\t")
    if not tab:
        fields = line.split(None, 1)
        if len(fields) < 2:
            raise ValueError(f"the row {quote(line)} {'has no count' if fields else 'is blank'}")
        token, text = fields
    if not token:
        raise ValueError(f"the token in {quote(line)} is empty")
    try:
        if (count := int(text)) >= 0:
            return token, count
    except ValueError:
        pass
    raise ValueError(f"the count in {quote(line)} is not a nonnegative integer")


def write_eole_vocab(vocab: Vocab, path: str | os.PathLike[str]) -> None:
    """Write a counted file, or a token-only one if `vocab.counts` is `None`.

    A vocabulary that EOLE would not read back the same is refused, and nothing is written.
    """
    write_file(Path(path), vocab_bytes(vocab, str(path)))


def vocab_bytes(vocab: Vocab, name: str) -> bytes:
    if not vocab.tokens:
        raise MtvocabError(f"{name}: not written: EOLE rejects an empty vocabulary.")
    seen: set[str] = set()
    rows = []
    for index, token in enumerate(vocab.tokens):
        problem = _unwritable(vocab, index) or (
            "it is there twice, and EOLE would move it to the front" if token in seen else None
        )
        if problem:
            raise MtvocabError(f"{name}: cannot write token {index}, {quote(token)}: {problem}.")
        seen.add(token)
        rows.append(f"{token}\n" if vocab.counts is None else f"{token}\t{vocab.counts[index]:d}\n")
    return "".join(rows).encode()


def _unwritable(vocab: Vocab, index: int) -> str | None:
    token = vocab.tokens[index]
    if not isinstance(token, str) or not token:
        return "a token is a nonempty string. Remove it"
    if "\n" in token:
        return "a line feed would end its row. Remove it"
    if not token.isascii() and any("\ud800" <= char <= "\udfff" for char in token):
        return "UTF-8 cannot hold a lone surrogate. Remove it"
    if index == 0 and token.startswith("\ufeff"):
        return "it would be taken for a byte order mark. Put another token first"
    if vocab.counts is not None:
        count = vocab.counts[index]
        if not isinstance(count, numbers.Integral) or count < 0:
            return f"its count {quote(count)} is not a nonnegative integer"
    elif token.endswith("\r"):
        return "its CR would be taken for part of the line end. Write counts too"
    elif index == 0 and looks_counted(token):
        return "as the first line, it would make the file look counted. Write counts too"
    return None


def specials_in_use(tokens: Sequence[str]) -> tuple[str, ...]:
    """The spellings that the EOLE config must have had: ours if the file lists them all."""
    present = set(tokens)
    ours = present.issuperset(SPECIAL_TOKENS) and not present.issuperset(EOLE_SPECIALS)
    return SPECIAL_TOKENS if ours else EOLE_SPECIALS


def eole_order(
    tokens: Sequence[str], specials: Sequence[str] = EOLE_SPECIALS, wanted: Sequence[str] = ()
) -> list[str]:
    """The tokens by EOLE's IDs: what the file lacks, repeated rows, then the rest.

    It can lack specials, and the tokens `wanted` by transforms.

    >>> eole_order(["a", "b", "<s>", "b"])
    ['<unk>', '<blank>', '</s>', 'b', 'a', '<s>']
    """
    pad, unk, bos, eos = specials
    rows = Counter(tokens)
    missing = [token for token in dict.fromkeys([unk, pad, bos, eos, *wanted]) if token not in rows]
    return missing + [token for token, _ in rows.most_common()]
