"""The rows of a vocabulary file as a backend, with the subword model that cut them or without."""

from collections.abc import Collection, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab._support.files import read_bytes
from mtvocab.errors import MtvocabError, quote, warn
from mtvocab.formats import without_model
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sniffing import refuse_companion, starts_as_model
from mtvocab.formats.subword_nmt import JOINER, Codes
from mtvocab.specials import WORD_START

_ONMT_JOINER = "￭"
_MARKED_SHARE = 0.02  # a word vocabulary has a stray marker or two; a subword one, thousands
_APPROXIMATE = (
    "Imported without its subword model, so the segmentation is approximate: "
    "many sentences get other pieces than the model gives."
)


def from_rows(
    path: Path,
    rows: Sequence[str],
    counts: Sequence[int],
    model: Path | None,
    *,
    exported: bool = False,
    others: Collection[str] = (),
) -> tuple[Tokenizer, str | None]:
    """A backend whose IDs from 4 on are `rows` and then any added pieces, and its caveat.

    `exported` says that we wrote the rows, and so in the order of their merges. `others` are rows
    that need not come from `model`.
    """
    marker = _marker(path, rows)
    if model:
        return _with_model(model.expanduser(), rows, marker, others)
    if marker is None:
        return without_model.from_words(rows), None
    warn(f"{path}: {_APPROXIMATE} Give the model too.")
    if marker == WORD_START and exported:
        return without_model.from_merge_order(rows), _APPROXIMATE
    joiner = None if marker == WORD_START else marker
    return without_model.from_frequencies(rows, counts, joiner), _APPROXIMATE


def _with_model(
    path: Path, rows: Sequence[str], marker: str | None, others: Collection[str]
) -> tuple[Tokenizer, str | None]:
    if starts_as_model(data := read_bytes(path)):
        model = SentencePieceModel(data, path)
        backend = model.backend(rows, others)
        return backend, model.measure(backend, rows)
    refuse_companion(path)
    codes = Codes(path)
    backend = codes.backend(rows, others, _ONMT_JOINER if marker == _ONMT_JOINER else JOINER)
    return backend, codes.measure(backend)


def _marker(path: Path, rows: Sequence[str]) -> str | None:
    """How the rows mark subwords; `None` for whole words."""
    marked = {
        WORD_START: sum(WORD_START in row for row in rows),
        JOINER: sum(row.endswith(JOINER) for row in rows),
        _ONMT_JOINER: sum(_ONMT_JOINER in row for row in rows),
    }
    marker = max(marked, key=marked.__getitem__)
    # Only those modes split punctuation off, and even without subwords they mark where.
    telltales = [row for row in rows if row.startswith((_ONMT_JOINER, "｟mrk_")) and len(row) > 1]
    if telltales and (marker == _ONMT_JOINER or telltales[0][0] != _ONMT_JOINER):
        raise MtvocabError(
            f"{path}: tokens such as {quote(telltales[:3])} come from onmt_tokenize in aggressive "
            "or conservative mode, or with case markup. `tokenizers` cannot reproduce how it "
            "splits text, so the IDs would differ. Keep tokenizing with pyonmttok, or train anew."
        )
    return marker if marked[marker] > _MARKED_SHARE * len(rows) else None
