"""Imported vocabularies, as instances of the tokenizer classes."""

from pathlib import Path

from mtvocab.core.vocabulary import TokenizerData
from mtvocab.hf.base import PathLike
from mtvocab.hf.joint import JointBPETokenizer
from mtvocab.hf.translation import TranslationTokenizer
from mtvocab.toolkits.eole.importing import ImportOptions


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
    source = {"model": model, "min_frequency": min_frequency, "vocab_size": vocab_size}
    target = {"tgt_vocab": tgt_vocab, "tgt_model": tgt_model, "tgt_vocab_size": tgt_vocab_size}
    options = source | target | {"tgt_min_frequency": tgt_min_frequency}
    return as_tokenizer(ImportOptions.parse(options).convert(Path(path)))


def as_tokenizer(data: TokenizerData) -> JointBPETokenizer | TranslationTokenizer:
    kind = TranslationTokenizer if data.separate_target else JointBPETokenizer
    return kind._from_data(data)
