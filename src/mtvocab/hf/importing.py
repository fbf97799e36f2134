"""Imported vocabularies, as instances of the tokenizer classes."""

from pathlib import Path

from mtvocab.bundle import Saved
from mtvocab.formats.eole_import import Eole
from mtvocab.hf.base import PathLike
from mtvocab.hf.joint import JointBPETokenizer
from mtvocab.hf.translation import TranslationTokenizer


def import_eole(
    path: PathLike,
    model: PathLike | None = None,
    *,
    min_frequency: int = 0,
    vocab_size: int | None = None,
    tgt_vocab: PathLike | None = None,
    tgt_model: PathLike | None = None,
    tgt_min_frequency: int = 0,
    tgt_vocab_size: int | None = None,
) -> JointBPETokenizer | TranslationTokenizer:
    """Turn an EOLE vocabulary into a tokenizer whose `original_ids` are EOLE's IDs.

    `model` is its subword-nmt codes or SentencePiece model; without one, a subword vocabulary
    segments only approximately. The thresholds and sizes are those of the EOLE config. With
    `tgt_vocab`, the result is a `TranslationTokenizer`.
    """
    options = {key: value for key, value in locals().items() if key != "path"}
    return as_tokenizer(Eole.parse(options).convert(Path(path)))


def as_tokenizer(saved: Saved) -> JointBPETokenizer | TranslationTokenizer:
    kind = TranslationTokenizer if saved.separate_target else JointBPETokenizer
    return kind._from_saved(saved)
