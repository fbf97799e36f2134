"""Imports other toolkits' vocabularies as instances of our tokenizer classes."""

from typing import Any

from mtvocab.core.vocabulary import TokenizerData
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.hf.base import PathLike
from mtvocab.hf.joint import JointBPETokenizer
from mtvocab.hf.translation import TranslationTokenizer
from mtvocab.toolkits.exchange import read_tokenizer


def import_tokenizer(
    path: Any,
    model: PathLike | None = None,
    *,
    format: str | None = None,
    texts: Texts | None = None,
    **options: Any,
) -> JointBPETokenizer | TranslationTokenizer:
    """Turn another toolkit's tokenizer into one of ours, whose `original_ids` are its IDs.

    `path` is a file, a folder, a name on the Hub, or a tokenizer object of `transformers`,
    `tokenizers` or SentencePiece. The content tells the format; `format` names it, as
    `mtvocab import --from` does. `model` is the subword model of a vocabulary file. `options` are
    the toolkit's own, named as the flags are. With a target vocabulary, the result is a
    `TranslationTokenizer`.

    The import is measured against the toolkit's own segmenter where that is installed, on probe
    lines and on `texts` (sentences or `Path`s). A warning says so if they differ, and another
    names what the import drops. To edit a checkpoint under its own IDs, see `extend_tokenizer`
    and `shrink_tokenizer` instead.
    """
    given = {key: value for key, value in {"model": model, **options}.items() if value is not None}
    corpora = [] if texts is None else as_corpora(texts)
    return as_tokenizer(read_tokenizer(path, format, given, corpora).data)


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
    **options: Any,
) -> JointBPETokenizer | TranslationTokenizer:
    """Turn an EOLE vocabulary into a tokenizer whose `original_ids` are EOLE's IDs.

    `model` is its subword-nmt codes or SentencePiece model; without one, a subword vocabulary
    segments only approximately. The thresholds and sizes are those of the EOLE config. With
    `tgt_vocab`, the result is a `TranslationTokenizer`.
    """
    return import_tokenizer(
        path,
        model,
        format="eole",
        min_frequency=min_frequency or None,
        vocab_size=vocab_size,
        tgt_vocab=tgt_vocab,
        tgt_model=tgt_model,
        tgt_min_frequency=tgt_min_frequency or None,
        tgt_vocab_size=tgt_vocab_size,
        **options,
    )


def as_tokenizer(data: TokenizerData) -> JointBPETokenizer | TranslationTokenizer:
    """Return a `TranslationTokenizer` of two vocabularies, and a `JointBPETokenizer` of one."""
    kind = TranslationTokenizer if data.separate_target else JointBPETokenizer
    return kind._from_data(data)
