"""Times the bulk encoder with each of its shortcuts switched off.

Most differences are smaller than those between two runs. So all variants take turns on each block
of the text, in one process. A switch replaces private parts of `mtvocab.codec`, and fails if they
are gone.
"""

import contextlib
import json
import math
import random
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pyarrow as pa

from job import run
from mtvocab._support.arrays import regrouped, split_words
from mtvocab.codec import bulk, piece_encoder, splitter
from mtvocab.corpus.lines import read_blocks
from mtvocab.formats.loading import load


def _every_word(encoder, lines):
    words = split_words(lines)
    return regrouped(words, encoder._words.encode(words.values))


def _every_piece(encoder, cutter, words):
    pieces = cutter.split(words)
    return regrouped(pieces, encoder._piece_encoder.encode(pieces.flatten()))


def _piece_by_piece(encoder, pieces):
    return bulk._encode_each(encoder._tokenizer, pieces)


def _no(*_):
    return False


def _real_pre_tokenizer(cutter, words):
    return splitter._pre_tokenized(cutter._pre_tokenizer, words)


def _normalise_all(cutter, words):
    strings = splitter.joined(words, splitter._NORMALIZED_BYTES)
    return pa.array("".join(map(cutter._normalize_string, strings)).split("\n")[:-1], pa.string())


SWITCHES = {
    "distinct-words": patch.object(bulk.BulkEncoder, "encode", _every_word),
    "word-cache": patch.object(bulk, "WordCache", lambda encode: SimpleNamespace(encode=encode)),
    "ascii-words": patch.object(splitter.Splitter, "_normalized", _normalise_all),
    "normal-text": patch.object(splitter, "unicodedata", SimpleNamespace(is_normalized=_no)),
    "splitter": patch.object(splitter.Splitter, "_split_by_kind", _real_pre_tokenizer),
    "distinct-pieces": patch.object(bulk._WordEncoder, "_encode_by_piece", _every_piece),
    "cuts": patch.object(piece_encoder, "_WIDE_TEXT", math.inf),
    "long-words": patch.object(piece_encoder.PieceEncoder, "_as_long_words", _piece_by_piece),
}


def slowdowns(model, text, *names):
    """Return, as JSON, the processor time without each shortcut over the time with all."""
    backend = load(Path(model)).source.backend
    switches = {"all": contextlib.nullcontext()} | {name: SWITCHES[name] for name in names}
    encoders, seconds = {}, dict.fromkeys(switches, 0.0)
    for name, switch in switches.items():
        with switch:
            encoders[name] = bulk.BulkEncoder(backend)
    bulk.BulkEncoder(backend).encode(next(read_blocks(Path(text))))  # so that none pays for imports
    shuffled = random.Random(0).sample
    for lines in read_blocks(Path(text)):
        results = []
        for name in shuffled(list(switches), len(switches)):
            with switches[name]:
                start = time.process_time()
                results.append(encoders[name].encode(lines))
                seconds[name] += time.process_time() - start
        if not all(map(results[0].equals, results)):
            raise RuntimeError("A switch changed the IDs.")
    return json.dumps({name: seconds[name] / seconds["all"] for name in names})


if __name__ == "__main__":
    run(globals())
