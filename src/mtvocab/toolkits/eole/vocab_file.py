"""Reads and writes EOLE's vocabulary file as EOLE reads it, and orders its rows likewise."""

import numbers
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mtvocab._support.files import read_bytes, whole_text
from mtvocab._support.output import write_file
from mtvocab.errors import MtvocabError, quote
from mtvocab.specials import SPECIAL_TOKENS
from mtvocab.vocab import Vocab

EOLE_SPECIALS: tuple[str, ...] = ("<blank>", "<unk>", "<s>", "</s>")  # in the order of our IDs
EOLE_MAX_SIZE = 32_768  # the default of `src_vocab_size` and `tgt_vocab_size`
BYTE_ORDER_MARK = "\ufeff"
ONLY_CR = "the file has CR but no LF between its rows, so EOLE takes it for one row"


def read_eole_vocab(path: str | os.PathLike[str], min_frequency: int = 0) -> Vocab:
    """Return the rows of the EOLE vocabulary file `path` whose count is at least `min_frequency`.

    They keep the file's order. A file without counts gives all its rows. Tokens are never cleaned:
    only a byte order mark is dropped, and CR ends the rows of a file that has no LF. EOLE itself
    does neither, so repair such a file for it with `mtvocab check --fix`.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_eole_vocab(Vocab(["der", "Hund"], counts=[9, 1]), f"{folder}/de.vocab")
    ...     read_eole_vocab(f"{folder}/de.vocab", min_frequency=2)
    Vocab(tokens=('der',), counts=(9,))
    """
    lines = split_rows(whole_text(read_bytes(Path(path)), str(path)))
    if not lines:
        raise MtvocabError(f"{path}:1: the file is empty (''). List one token on each line.")
    if has_only_cr(lines):  # and then one LF at its end
        raise MtvocabError(f"{path}: {ONLY_CR}. `mtvocab check --fix` writes a repaired copy.")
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


def split_rows(text: str) -> list[str]:
    r"""Split text at LF and CRLF, and at nothing else.

    >>> split_rows("a\r\nb\u2028c\nd\r")
    ['a', 'b\u2028c', 'd']
    """
    if text and not text.endswith("\n"):
        text += "\n"
    return text.replace("\r\n", "\n").split("\n")[:-1]


def has_only_cr(lines: Sequence[str]) -> bool:
    """Return whether EOLE finds only one row in a file, with CRs that were meant to end rows."""
    return len(lines) == 1 and "\r" in lines[0]


def looks_counted(line: str) -> bool:
    """Return whether EOLE expects a count in every row of a file that starts with this line.

    >>> looks_counted("hello 100"), looks_counted("hello invalid")
    (True, False)
    """
    fields = line.split(None, 1)
    return "\t" in line or (len(fields) == 2 and fields[1].strip().isdigit())


def parse_row(line: str) -> tuple[str, int]:
    """Return the token and count of a row, or raise a `ValueError` that says what is wrong."""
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
    r"""Write `vocab` to the file `path`: with counts, or tokens only if `vocab.counts` is `None`.

    A vocabulary that EOLE would not read back the same is refused, and nothing is written.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_eole_vocab(Vocab(["der", "Hund"], counts=[9, 1]), f"{folder}/de.vocab")
    ...     Path(folder, "de.vocab").read_text()
    'der\t9\nHund\t1\n'
    """
    write_file(Path(path), vocab_bytes(vocab, str(path)))


def vocab_bytes(vocab: Vocab, name: str) -> bytes:
    """Return the content of a vocabulary file, which errors call `name`."""
    if not vocab.tokens:
        raise MtvocabError(f"{name}: not written: EOLE rejects an empty vocabulary.")
    seen: set[str] = set()
    rows = []
    for index, token in enumerate(vocab.tokens):
        problem = _why_unwritable(vocab, index) or (
            "it is there twice, and EOLE would move it to the front" if token in seen else None
        )
        if problem:
            raise MtvocabError(f"{name}: cannot write token {index}, {quote(token)}: {problem}.")
        seen.add(token)
        rows.append(f"{token}\n" if vocab.counts is None else f"{token}\t{vocab.counts[index]:d}\n")
    return "".join(rows).encode()


def _why_unwritable(vocab: Vocab, index: int) -> str | None:
    """Return why a row would not read back the same, with the remedy; `None` if it would."""
    token = vocab.tokens[index]
    if not isinstance(token, str) or not token:
        return "a token is a nonempty string. Remove it"
    if "\n" in token:
        return "a line feed would end its row. Remove it"
    if not token.isascii() and any("\ud800" <= char <= "\udfff" for char in token):
        return "UTF-8 cannot hold a lone surrogate. Remove it"
    if has_only_cr(vocab.tokens):
        return "in the only row, its CR would be taken for a line end. Add another token"
    if index == 0 and token.startswith(BYTE_ORDER_MARK):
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
    """Guess how EOLE's config spelled the specials: as we do, if the file lists all of ours."""
    present = set(tokens)
    ours = present.issuperset(SPECIAL_TOKENS) and not present.issuperset(EOLE_SPECIALS)
    return SPECIAL_TOKENS if ours else EOLE_SPECIALS


def unknown_first(specials: Sequence[str]) -> list[str]:
    """Return the specials, given in the order of our IDs, in the order in which EOLE adds them."""
    pad, unk, bos, eos = specials
    return [unk, pad, bos, eos]


def eole_order(tokens: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the tokens in the order of EOLE's IDs, given the rows of its file.

    First come the `wanted` tokens that the file lacks: specials, and what transforms add. Then
    come the repeated rows, and then the rest.

    >>> eole_order(["a", "b", "<s>", "b"], unknown_first(EOLE_SPECIALS))
    ['<unk>', '<blank>', '</s>', 'b', 'a', '<s>']
    """
    rows = Counter(tokens)
    missing = [token for token in dict.fromkeys(wanted) if token not in rows]
    return missing + [token for token, _ in rows.most_common()]
