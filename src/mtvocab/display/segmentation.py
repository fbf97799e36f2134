"""Draws one sentence piece by piece, with its IDs."""

import itertools
import unicodedata
from dataclasses import dataclass
from html import escape

from tokenizers import Tokenizer

from mtvocab.display.tables import Table, visible
from mtvocab.specials import UNK_ID

# Translucent, so that they suit a light page and a dark one.
_COLOURS = ("#4c9be840", "#f2a93b48", "#4fbf7f40", "#b07fe040")
_PIECE = "display:inline-block;margin:2px 1px;padding:2px 5px;border-radius:4px;text-align:center;"
_UNKNOWN = "background:#e5484d30;outline:2px dashed #e5484d;outline-offset:-2px"


@dataclass(frozen=True, repr=False)
class Segmentation:
    """Holds the pieces and IDs of a sentence. An unknown piece is the text that it stands for."""

    pieces: tuple[str, ...]
    ids: tuple[int, ...]
    text: str

    def __repr__(self) -> str:
        pairs = zip(self.pieces, self.ids, strict=True)
        pieces = [f"<unk:{piece}>" if id_ == UNK_ID else piece for piece, id_ in pairs]
        return Table(["piece", *pieces], [["ID", *map(str, self.ids)]]).text()

    def _repr_html_(self) -> str:
        spans = []
        for piece, id_, colour in zip(self.pieces, self.ids, itertools.cycle(_COLOURS)):
            style, label = f"background:{colour}", str(id_)
            if id_ == UNK_ID:
                style, label = _UNKNOWN, f"&lt;unk&gt; {id_}"
            spans.append(
                f'<span style="{_PIECE}{style}">{escape(visible(piece))}<small dir="ltr" '
                f'style="display:block;opacity:.7;font-size:.7em">{label}</small></span>'
            )
        return f'<div dir="{self._direction()}" style="line-height:1.35">{"".join(spans)}</div>'

    def _direction(self) -> str:
        """Return the direction in which most of the letters are written, as HTML names it."""
        classes = [unicodedata.bidirectional(char) for char in self.text]
        return "rtl" if classes.count("R") + classes.count("AL") > classes.count("L") else "ltr"


def segment(backend: Tokenizer, text: str) -> Segmentation:
    """Cut `text` into pieces. `backend` must have no padding or truncation on."""
    encoding = backend.encode(text, add_special_tokens=False)
    pieces = (
        text[start:stop] if id_ == UNK_ID else token
        for token, id_, (start, stop) in zip(
            encoding.tokens, encoding.ids, encoding.offsets, strict=True
        )
    )
    return Segmentation(tuple(pieces), tuple(encoding.ids), text)
