"""`mtvocab encode` and `mtvocab decode`: stdin to stdout, line for line."""

import sys

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from tokenizers import Tokenizer

from mtvocab._support.arrays import concatenated
from mtvocab._support.files import STDIN
from mtvocab._support.threads import map_ahead
from mtvocab.cli.command import Command, Folder
from mtvocab.codec.bulk import BulkEncoder
from mtvocab.codec.decoding import decode_rows
from mtvocab.core.backend import tokens_of
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.lines import read_blocks
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.formats.loading import load
from mtvocab.specials import IGNORED_LABEL

# Pieces are separated by spaces, so whitespace inside one, which only a foreign vocabulary can
# have, is written as its picture.
_PICTURES = str.maketrans(" \t\r\n", "␠␉␍␊")


class Filter(Command):
    dir: Folder
    pieces: bool = Field(False, description="tokens as text, not IDs")
    side: Role | None = Field(None, description="which of two separate vocabularies to use")

    def backend(self, default: Role) -> Tokenizer:
        data = load(self.dir)
        if data.separate_target and not self.side:
            warn(f"{self.dir} has two vocabularies; using {default}. Choose one with --side.")
        return data.of(self.side or default).backend


class Encode(Filter):
    """Encode stdin to stdout, line for line, without <bos> and <eos>."""

    def run(self) -> None:
        backend = self.backend("src")
        encoder = BulkEncoder(backend)
        names = pa.array(_pieces(backend) if self.pieces else map(str, range(encoder.vocab_size)))

        def encode(lines: pa.Array) -> pa.Buffer:
            ids = encoder.encode(lines)
            rows = pc.binary_join(
                pa.ListArray.from_arrays(ids.offsets, names.take(ids.values)), " "
            )
            return concatenated(rows, "\n").as_buffer()

        for text in (map if sys.stdin.isatty() else map_ahead)(encode, read_blocks(STDIN)):
            _write(text)


class Decode(Filter):
    """Decode stdin to stdout, line for line, skipping special tokens."""

    def run(self) -> None:
        backend = self.backend("tgt")
        ids = {piece: id_ for id_, piece in enumerate(_pieces(backend))}
        number = 0
        for lines in read_blocks(STDIN):
            rows = []
            for line in lines.to_pylist():
                number += 1
                fields = [field for field in line.replace("\t", " ").split(" ") if field]
                try:
                    rows.append([ids[field] if self.pieces else _id(field) for field in fields])
                except KeyError as error:
                    problem = (
                        "a piece of this vocabulary. Check the tokenizer and --side"
                        if self.pieces
                        else "a token ID. For pieces, pass --pieces"
                    )
                    raise MtvocabError(
                        f"stdin:{number}: {quote(error.args[0])} is not {problem}."
                    ) from None
            # A model can emit the byte of a line feed, which must not shift later lines.
            texts = (text.replace("\n", " ") for text in decode_rows(backend, rows))
            _write("\n".join(texts).encode())


def _pieces(backend: Tokenizer) -> list[str]:
    return [token.translate(_PICTURES) for token in tokens_of(backend)]


def _id(field: str) -> int:
    if not (field.isdecimal() and len(field) < 20) and field != str(IGNORED_LABEL):
        raise KeyError(field)
    return int(field)


def _write(lines: bytes) -> None:
    sys.stdout.buffer.writelines([lines, b"\n"])
    sys.stdout.buffer.flush()
