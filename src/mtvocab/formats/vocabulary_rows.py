"""The former way to call `Listing.cut_by`, until the import from EOLE has moved."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab.formats.listing import Listing
from mtvocab.formats.measuring import measured
from mtvocab.specials import SPECIAL_TOKENS


def from_rows(
    path: Path, rows: Sequence[str], counts: Sequence[int], model: Path | None, *, exported: bool
) -> tuple[Tokenizer, str | None]:
    """Return a backend whose IDs from 4 on are `rows` and then any added pieces, and its caveat."""
    ids = {row: id_ for id_, row in enumerate(rows, len(SPECIAL_TOKENS))}
    by_row = dict(zip(rows, counts, strict=True))
    listing = Listing(path, "a vocabulary", ids, range(len(SPECIAL_TOKENS)), by_row)
    vocabulary, _ = measured(listing.cut_by(model, exported=exported), path, [])
    return vocabulary.backend, vocabulary.note
