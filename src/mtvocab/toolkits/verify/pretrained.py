"""Somebody else's tokenizer, run by its own library, and its comparison with another such."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import sentencepiece

from mtvocab._support.files import read_bytes
from mtvocab.errors import MtvocabError, damaged
from mtvocab.formats.agreement import Encode
from mtvocab.formats.checkpoints import stock_tokenizer
from mtvocab.formats.probes import probe_lines, probes_for
from mtvocab.formats.sniffing import is_sentencepiece_model
from mtvocab.opening import stock_ids
from mtvocab.toolkits.verify.findings import Cause, CheckLog, Cutter
from mtvocab.toolkits.verify.sides import numbering_difference

AUTO_TOKENIZER = "AutoTokenizer"
_ANY_WORD = "a"


class SideEncoder(NamedTuple):
    """Holds the IDs and the call with which a tokenizer encodes its sources, or its targets."""

    ids: Mapping[str, int]  # in the order of the IDs
    encode: Encode


@dataclass(frozen=True)
class Pretrained:
    """Stands for a stock tokenizer of `transformers`, or a lone SentencePiece model."""

    library: str  # which runs it
    source: SideEncoder
    target: SideEncoder | None = None  # only OPUS-MT's class cuts targets in another way
    stock: Any = None  # the tokenizer, if it is one of `transformers`
    path: Path | None = None  # what it was opened from, if nobody can have changed it since

    @classmethod
    def open(cls, path: Path) -> Self:
        """Open a checkpoint's folder or a SentencePiece model."""
        if path.is_dir():
            return cls.of_stock(stock_tokenizer(path), path)
        try:
            processor = sentencepiece.SentencePieceProcessor(model_proto=read_bytes(path))
        except RuntimeError as error:
            raise damaged(path, f"SentencePiece cannot load it ({error})") from None
        ids = {processor.id_to_piece(id_): id_ for id_ in range(len(processor))}
        return cls("SentencePiece", SideEncoder(ids, processor.encode), path=path)

    @classmethod
    def of_stock(cls, stock: Any, path: Path | None = None) -> Self:
        """Wrap a tokenizer of `transformers`."""
        source, target = SideEncoder(_by_id(stock_ids(stock)), _calling(stock, "text")), None
        if hasattr(stock, "spm_target"):
            ids = _by_id(stock.target_encoder) if stock.separate_vocabs else source.ids
            target = SideEncoder(ids, _calling(stock, "text_target"))
        return cls(AUTO_TOKENIZER, source, target, stock, path)

    @property
    def backend(self) -> Any:
        """Its `tokenizers.Tokenizer`, or `None` if another library cuts its text."""
        return getattr(self.stock, "backend_tokenizer", None)

    def frame(self, keyword: str = "text") -> tuple[list[int], list[int]]:
        """Return the IDs that a call puts before a source, or a `text_target`, and after it."""
        encoded = self.stock(**{keyword: _ANY_WORD}, return_special_tokens_mask=True)
        ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
        start = added.index(0) if 0 in added else 0
        after = zip(ids[start:], added[start:], strict=True)
        return ids[:start], [id_ for id_, is_added in after if is_added]


def compare_pretrained(log: CheckLog, here: Pretrained, there: Pretrained, place: Path) -> None:
    """Compare the tokens of two tokenizers, how they cut text, and what they put around it."""
    sides = {"joint": (here.source, there.source)}
    if here.target or there.target:
        targets = (here.target or here.source, there.target or there.source)
        sides = {"source": sides["joint"], "target": targets}
    remedy = "Use the tokenizer that the model was trained with."
    for name, (ours, theirs) in sides.items():
        numbered = [(id_, token) for token, id_ in ours.ids.items()]
        if what := numbering_difference(name, numbered, theirs.ids):
            cause = "it is another vocabulary, or one of the two was edited."
            log.differ(what, [Cause(str(place), cause, remedy)])
            continue
        log.checked.append(f"the IDs of all {len(ours.ids):,} {name} tokens, in {place}.")
        other_cuts = Cause(str(place), "it has other merges, scores or normalisation.", remedy)
        probes = probes_for(here.backend) if here.backend else probe_lines(list(ours.ids))
        cutter = Cutter(there.library, theirs.encode, True, other_cuts.for_any_line, probes=probes)
        log.compare_lines(name, ours.encode, cutter, theirs.ids)
    if here.stock is not None and there.stock is not None:
        cause = "it has another class, src_lang or post-processor."
        compare_frames(log, here.frame(), there.frame(), Cause(str(place), cause, remedy))


def compare_frames(
    log: CheckLog, here: tuple[list[int], ...], there: tuple[list[int], ...], cause: Cause
) -> None:
    """Compare the IDs that two tokenizers put before and after a source."""
    if here == there:
        log.checked.append("the special tokens around a source.")
    else:
        ours, theirs = (f"{before} before and {after} after it" for before, after in (here, there))
        log.differ(f"a source gets the IDs {ours} here, and {theirs} there.", [cause])


def compare_with_sentencepiece(log: CheckLog, pretrained: Pretrained, path: Path) -> str:
    """Compare with the SentencePiece model at `path`, and refuse any other kind of file."""
    if not is_sentencepiece_model(path):
        raise MtvocabError(
            f"{path}: a pretrained tokenizer is verified against a checkpoint's folder, a "
            "CTranslate2 model or a SentencePiece model, and this is none of them. For another "
            "toolkit's files, `mtvocab import` the tokenizer and verify the result."
        )
    compare_pretrained(log, pretrained, Pretrained.open(path), path)
    return "a SentencePiece model"


def _by_id(ids: Mapping[str, int]) -> dict[str, int]:
    return {token: ids[token] for token in sorted(ids, key=ids.__getitem__)}


def _calling(stock: Any, keyword: str) -> Encode:
    """Return a function that calls `stock` as its users do, with the lines as `keyword`."""
    options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
    return lambda lines: stock(**{keyword: lines}, **options)["input_ids"] if lines else []
