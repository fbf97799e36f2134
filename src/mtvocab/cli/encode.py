"""Defines `mtvocab encode` and `mtvocab decode`, which turn stdin into stdout, line for line."""

import random
import sys
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from mtvocab._support.arrays import concatenated, lists, offsets_of
from mtvocab._support.files import STDIN
from mtvocab._support.threads import map_promptly
from mtvocab.cli.command import Command, Folder
from mtvocab.codec.batches import prepend
from mtvocab.codec.dropout import DropoutSampler, check_dropout
from mtvocab.core.pipeline import tag_for
from mtvocab.core.vocabulary import Role, TokenizerData
from mtvocab.corpus.lines import read_blocks
from mtvocab.errors import MtvocabError, UsageError, quote
from mtvocab.opening import Encoder, open_tokenizer
from mtvocab.specials import IGNORED_LABEL

# Pieces are separated by spaces, so whitespace inside one, which only a foreign vocabulary can
# have, is written as its picture.
_PICTURES = str.maketrans(" \t\n\v\f\r", "␠␉␊␋␌␍")
_MAX_DIGITS = 18  # so that an ID fits into 64 bits
_ID = f"^([0-9]{{1,{_MAX_DIGITS}}}|{IGNORED_LABEL})$"


class LineFilter(Command):
    """Holds the options that `encode` and `decode` share."""

    dir: Folder
    pieces: bool = Field(False, description="tokens as text, not IDs")
    side: Role | None = Field(
        None,
        description="of two vocabularies (default: src to encode, tgt to decode)",
    )


class Encode(LineFilter):
    """Encode stdin to stdout, line for line, without <bos> and <eos>."""

    tgt_lang: str | None = Field(None, description="start each line with this language's tag")
    dropout: float = Field(0, ge=0, le=1, description="skip each merge with this probability")
    seed: int | None = Field(None, description="for the same dropout in every run")

    def run(self) -> None:
        if self.seed is not None and "dropout" not in self.model_fields_set:
            raise UsageError("--seed needs --dropout: without that, nothing is random.")
        if self.tgt_lang and self.side == "tgt":
            raise UsageError("--tgt-lang tags the source, so it does not go with --side tgt.")
        opened, role = open_tokenizer(self.dir), self.side or "src"
        encoder, saved = opened.of(role), opened.data and opened.data.tgt_lang
        language = (self.tgt_lang or saved) if role == "src" else None
        tag = tag_for(opened.as_ours("--tgt-lang").source.backend, language) if language else None
        numbers = pa.array(np.arange(len(encoder.tokens))).cast(pa.string())
        names = pc.binary_join_element_wise(_pieces(encoder) if self.pieces else numbers, "", " ")
        to_ids = (
            self._sampling(opened.as_ours("--dropout"), role) if self.dropout else encoder.encode
        )

        def encode(_: int, lines: pa.Array) -> pa.Array:
            return _spelled(to_ids(lines) if tag is None else prepend(to_ids(lines), tag), names)

        _convert_stdin(encode, threads=bool(opened.data) and not self.dropout)

    def _sampling(self, data: TokenizerData, role: Role) -> Callable[[pa.Array], pa.ListArray]:
        """Return a function that encodes lines with dropout, from one stream of random numbers."""
        check_dropout(self.dropout, backend := data.of(role).backend)
        sampler, draw = DropoutSampler(backend), random.Random(self.seed).randbytes
        return lambda lines: pa.array(
            sampler.sample(lines.to_pylist(), self.dropout, draw), pa.list_(pa.int32())
        )


class Decode(LineFilter):
    """Decode stdin to stdout, line for line, skipping special tokens."""

    def run(self) -> None:
        opened = open_tokenizer(self.dir)
        encoder = opened.of(self.side or "tgt")
        pieces = _pieces(encoder)

        def decode(done: int, lines: pa.Array) -> pa.Array:
            fields = _fields(lines)
            ids = (
                pc.index_in(fields.values, pieces)
                if self.pieces
                else _ids(fields.values, len(pieces))
            )
            if ids.null_count:
                raise self._bad_field(
                    fields, pc.index(ids.is_null(), True).as_py(), done, len(pieces)
                )
            rows = pa.ListArray.from_arrays(fields.offsets, ids)
            texts = encoder.decode(rows if opened.data else _without_padding(rows))
            # A model can emit the byte of a line feed, which must not shift later lines.
            has_feed = b"\n" in (texts.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
            return pc.replace_substring(texts, "\n", " ") if has_feed else texts

        _convert_stdin(decode, threads=bool(opened.data))

    def _bad_field(self, fields: pa.ListArray, index: int, done: int, size: int) -> MtvocabError:
        """Return the error for the field at `index`, in a block that follows `done` lines."""
        line = done + pc.list_parent_indices(fields)[index].as_py() + 1
        problem = (
            "a piece of this vocabulary. Check the tokenizer and --side"
            if self.pieces
            else f"a token ID, from 0 to {size - 1}. Check the tokenizer and --side. "
            "For pieces, pass --pieces"
        )
        return MtvocabError(
            f"stdin:{line}: {quote(fields.values[index].as_py())} is not {problem}."
        )


def _pieces(encoder: Encoder) -> pa.Array:
    """Return every token in ID order, as --pieces spells it."""
    return pa.array(token.translate(_PICTURES) for token in encoder.tokens)


def _spelled(ids: pa.ListArray, names: pa.Array) -> pa.Array:
    """Write each list of IDs as a line, given the name of each ID with a space after it.

    The names are gathered end to end, so they need only be cut into lines, and not joined.

    >>> _spelled(pa.array([[1, 0], [], [1]]), pa.array(["a ", "bc "])).to_pylist()
    ['bc a', '', 'bc']
    """
    fields = names.take(ids.values)
    starts = pa.py_buffer(offsets_of(fields)[ids.offsets.to_numpy()])
    return pc.ascii_rtrim(pa.StringArray.from_buffers(len(ids), starts, fields.buffers()[2]), " ")


def _without_padding(rows: pa.ListArray) -> pa.ListArray:
    """Drop the -100 that pads labels, which only our own decoder knows."""
    return pa.array([[id_ for id_ in row if id_ >= 0] for row in rows.to_pylist()], rows.type)


def _fields(lines: pa.Array) -> pa.ListArray:
    """Split each line at ASCII whitespace, with no empty field at either end."""
    split = pc.ascii_split_whitespace(lines)
    filled = pc.binary_length(split.values).to_numpy() > 0
    if filled.all():
        return split
    before = np.append(0, np.cumsum(filled))[split.offsets.to_numpy()]
    return lists(split.values.filter(filled), np.diff(before))


def _ids(fields: pa.Array, size: int) -> pa.Array:
    """Parse fields as the IDs of `size` tokens, with null where a field is not one."""
    short = pc.less_equal(pc.binary_length(fields), _MAX_DIGITS)
    if not pc.all(pc.and_(pc.ascii_is_decimal(fields), short)).as_py():  # the pattern is slower
        fields = pc.if_else(pc.match_substring_regex(fields, _ID), fields, None)
    ids = fields.cast(pa.int64())
    return ids if (pc.max(ids).as_py() or 0) < size else pc.if_else(pc.less(ids, size), ids, None)


def _convert_stdin(convert: Callable[[int, pa.Array], pa.Array], *, threads: bool) -> None:
    """Write each block of stdin as `convert` gives it, from (lines so far, the block's lines)."""

    def work(item: tuple[int, pa.Array]) -> pa.Buffer:
        return concatenated(convert(*item), "\n").as_buffer()

    def numbered() -> Iterator[tuple[int, pa.Array]]:
        done = 0
        for lines in read_blocks(STDIN, eager=True):
            yield done, lines
            done += len(lines)

    for text in map_promptly(work, numbered()) if threads else map(work, numbered()):
        sys.stdout.buffer.writelines([text, b"\n"])
        sys.stdout.buffer.flush()
