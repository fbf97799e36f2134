"""Turns IDs back into text, in the same way for the tokenizer classes and the command line.

It takes what models really emit: -100 is padding, an ID past the end is `<unk>`, and a character
that was cut off after some of its bytes spoils no other. Language tags count as special tokens.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from mtvocab.core.backend import describe, steps_of, tags_marked_by, tags_of, tokens_of
from mtvocab.core.pipeline import restore_marker
from mtvocab.errors import MtvocabError
from mtvocab.specials import BYTE_LIKE, IGNORED_LABEL, PAD_ID, TYPED_MARKER, UNK_ID, WORD_START

_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # how "surrogateescape" spells a byte of no character


class Decoder:
    """Decodes rows of IDs. Safe to share between threads.

    Our decoders spell each token on its own, so a text is the tokens' spellings end to end. Only
    the token at one edge is spelled otherwise, because its marker is no space: the first, or with
    a suffix marker the last. In bulk, that is some thirty times as fast as to call the decoder for
    each row, as we do with any other.
    """

    def __init__(self, backend: Tokenizer) -> None:
        self._backend, self._tokens = backend, tokens_of(backend)
        added, tags = backend.get_added_tokens_decoder(), tags_of(backend)
        for id_ in added:  # `tokenizers` decodes these in their normalised form
            self._tokens[id_] = str(backend.id_to_token(id_))
        self._special = {id_ for id_, token in added.items() if token.special} | tags.keys()
        marked = [tag for step in steps_of(backend.decoder) for tag in tags_marked_by(step)]
        steps = [step for step in steps_of(backend.decoder) if not tags_marked_by(step)]
        self._bytes = any(step["type"] == "ByteFallback" for step in steps)
        self._restores_marker = steps[-1:] == [describe(restore_marker())]
        steps = steps[:-1] if self._restores_marker else steps
        self._marker = _marker_of(steps) if set(marked) <= set(tags.values()) else None
        self._suffix = self._marker != WORD_START
        if self._marker:
            tokens = list(self._tokens)
            for id_, tag in tags.items():
                if tag in marked:
                    tokens[id_] = tag + self._marker if self._suffix else self._marker + tag
            self._inner = self._spelled(tokens, self._marker, " ")
            self._edge = self._spelled(tokens, self._marker, "")
            self._table = pa.array([*self._inner, *self._edge], pa.binary())

    def _spelled(self, tokens: Sequence[str], marker: str, space: str) -> list[bytes]:
        """Return the bytes of text that each token stands for, with `space` for its marker."""
        spelled = [token.replace(marker, space).encode() for token in tokens]
        for id_, token in enumerate(tokens if self._bytes else ()):
            if token.startswith("<0x") and BYTE_LIKE.fullmatch(token):
                spelled[id_] = bytes([_byte_of(token)])
        return spelled

    def decode_rows(self, rows: Iterable[Sequence[int]], skip_special: bool = True) -> list[str]:
        """Return the text of each row."""
        size, skipped = len(self._tokens), self._special if skip_special else ()
        texts = []
        for row in rows:
            if row and not 0 <= min(row) <= max(row) < size:
                row = [id_ if 0 <= id_ < size else _repaired(id_) for id_ in row]
            ids = [id_ for id_ in row if id_ not in skipped]
            texts.append(self._join(ids) if self._marker and ids else self._call_decoder(ids))
        return texts

    def _join(self, ids: list[int]) -> str:
        """Decode a row from the spellings of its tokens."""
        parts, edge = list(map(self._inner.__getitem__, ids)), -1 if self._suffix else 0
        parts[edge] = self._edge[ids[edge]]
        text = _text(b"".join(parts))
        return text.replace(TYPED_MARKER, WORD_START) if self._restores_marker else text

    def _call_decoder(self, ids: list[int]) -> str:
        """Decode a row with the backend's decoder.

        Runs of bytes are decoded here first: it would spoil a whole run for one bad byte.
        """
        if not self._bytes:
            return str(self._backend.decode(ids, skip_special_tokens=False))
        tokens: list[str] = []
        runs = itertools.groupby((self._tokens[id_] for id_ in ids), _is_byte)
        for is_byte, run in runs:
            tokens += [_text(bytes(map(_byte_of, run)))] if is_byte else run
        return str(self._backend.decoder.decode(tokens))

    def decode_lists(self, rows: pa.ListArray) -> pa.Array:
        """Return the text of each row of an Arrow array, without the special tokens."""
        ids, size = rows.flatten().to_numpy(), len(self._tokens)
        if not self._marker:
            return pa.array(self.decode_rows(rows.to_pylist()), pa.string())
        offsets = np.append(0, np.cumsum(rows.value_lengths().to_numpy()))
        if len(ids) and not 0 <= ids.min() <= ids.max() < size:
            _repaired(int(ids[ids != IGNORED_LABEL].min(initial=0)))  # refuses a negative one
            ids = np.where((ids >= 0) & (ids < size), ids, PAD_ID)
        is_special = np.zeros(size, bool)
        is_special[list(self._special)] = True
        skipped = np.flatnonzero(is_special[ids])
        ids, offsets = np.delete(ids, skipped), offsets - np.searchsorted(skipped, offsets)
        filled = np.diff(offsets) > 0
        edges = offsets[1:][filled] - 1 if self._suffix else offsets[:-1][filled]
        ids[edges] += size  # the second half of the table has the spellings for the edge
        # The bytes of a row's tokens lie side by side, so the join costs nothing.
        _, starts, data = self._table.take(ids).buffers()
        ends = pa.py_buffer(np.frombuffer(starts, np.int32)[offsets])
        texts = pa.BinaryArray.from_buffers(pa.binary(), len(rows), [None, ends, data])
        try:
            texts = pc.cast(texts, pa.string()) if self._bytes else texts.view(pa.string())
        except pa.ArrowInvalid:
            texts = pa.array(map(_text, texts.to_pylist()), pa.string())
        # To look for it first is many times as fast as to replace it in every row.
        if self._restores_marker and TYPED_MARKER.encode() in data.to_pybytes():
            return pc.replace_substring(texts, TYPED_MARKER, WORD_START)
        return texts


def _marker_of(steps: list[dict[str, Any]]) -> str | None:
    """Return the word marker, if these decoder steps do nothing but turn it into spaces."""
    match steps:
        case [{"type": "BPEDecoder", "suffix": str(suffix)}] if suffix != WORD_START:
            return suffix
        case [last] | [{"type": "ByteFallback"}, last]:
            ours = {"type": "Metaspace", "replacement": WORD_START, "prepend_scheme": "always"}
            return WORD_START if ours.items() <= last.items() else None
    return None


def _repaired(id_: int) -> int:
    """Return the ID that stands in for one outside the vocabulary, or refuse it."""
    if id_ < 0 and id_ != IGNORED_LABEL:
        raise MtvocabError(f"{id_} is not a token ID. Pad with {PAD_ID} or {IGNORED_LABEL}.")
    return PAD_ID if id_ == IGNORED_LABEL else UNK_ID


def _is_byte(token: str) -> bool:
    return bool(BYTE_LIKE.fullmatch(token))


def _byte_of(token: str) -> int:
    return int(token.removeprefix("<0x").removesuffix(">"), 16)


def _text(data: bytes) -> str:
    r"""Decode UTF-8, with a U+FFFD for each byte that belongs to no whole character.

    >>> _text("山川".encode()[:-1]) == "山\ufffd\ufffd"
    True
    """
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _STRAY_BYTE.sub("\ufffd", data.decode(errors="surrogateescape"))
