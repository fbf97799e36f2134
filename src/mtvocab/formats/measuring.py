"""An import, measured against the program whose file it was."""

import logging
import math
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab.core.backend import tags_of, tokens_of
from mtvocab.errors import quote, warn
from mtvocab.formats.probes import probe_lines

Encode = Callable[[list[str]], Sequence[list[int]]]  # the owner's pieces for lines, as our IDs

log = logging.getLogger(__name__)

_MOST_TOKENS = 20_000  # of a larger vocabulary, an even sample is tried


def measure(
    backend: Tokenizer, path: Path, owner: str, theirs: Encode, avoid: Collection[str] = ()
) -> str | None:
    """Warn if the two differ on any probe, and return that caveat.

    Whitespace is normalised first, and lines that hold any of `avoid` are left out.
    """
    tokens = tokens_of(backend)
    probes = probe_lines(
        tokens[:: math.ceil(len(tokens) / _MOST_TOKENS)], tags_of(backend).values()
    )
    lines = [" ".join(line.split()) for line in probes if not any(text in line for text in avoid)]
    ours = backend.encode_batch_fast(lines, add_special_tokens=False)
    rows = zip(lines, ours, theirs(lines), strict=True)
    differing = [line for line, one, other in rows if one.ids != other]
    if not differing:
        log.info(f"{path}: gives the IDs of {owner} on all {len(lines):,} probe lines")
        return None
    note = (
        f"Gives other IDs than {owner} on {len(differing):,} of {len(lines):,} probe lines, such "
        f"as {quote(sorted(differing, key=len)[:3])}."
    )
    warn(f"{path}: {note}")
    return note
