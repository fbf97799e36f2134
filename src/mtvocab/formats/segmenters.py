"""Opens the subword model that cuts text for a vocabulary file, whichever program made it."""

from pathlib import Path

from mtvocab._support.files import read_bytes
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sniffing import refuse_companion, starts_as_model
from mtvocab.formats.subword_nmt import JOINER, Codes

# Either has `owner`, the name of its program; `cut`, which runs that program if `runs_itself`;
# and `backend`, our reproduction of it.
Segmenter = SentencePieceModel | Codes


def open_segmenter(path: Path, joiner: str = JOINER) -> Segmenter:
    """Open a SentencePiece model or a codes file. `joiner` marks the pieces that codes cut."""
    if starts_as_model(data := read_bytes(path)):
        return SentencePieceModel(data, path)
    refuse_companion(path)
    return Codes(path, joiner)
