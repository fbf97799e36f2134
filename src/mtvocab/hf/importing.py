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
    approximate: bool = False,
    **options: Any,
) -> JointBPETokenizer | TranslationTokenizer:
    """Turn another toolkit's tokenizer into one of ours, whose `original_ids` are its IDs.

    The result is a `JointBPETokenizer` or, with a target vocabulary, a `TranslationTokenizer`. To
    edit a checkpoint under its own IDs, use `extend_tokenizer` and `shrink_tokenizer` instead.

    - `path`: a file, a folder, a name on the Hub, or a tokenizer object of `transformers`,
      `tokenizers` or SentencePiece.
    - `model`: the subword model that goes with a vocabulary file.
    - `format`: whose file it is, as for `mtvocab import --from`. By default the content tells.
    - `texts`: sentences or `Path`s. The import is measured on them and on probe lines, against the
      toolkit's own segmenter where that is installed.
    - `approximate`: whether to accept a tokenizer that gives some text other IDs than its toolkit.
    - `options`: the toolkit's own, named as the flags of `mtvocab import` are.

    >>> from tokenizers import Tokenizer, models
    >>> theirs = models.BPE({"a": 0, "b": 1, "ab": 2, "[UNK]": 3}, [("a", "b")], unk_token="[UNK]")
    >>> tok = import_tokenizer(Tokenizer(theirs))
    >>> tok.token_to_id["ab"], tok.original_ids[6]
    (6, 2)
    """
    given = {key: value for key, value in {"model": model, **options}.items() if value is not None}
    given["approximate"] = approximate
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

    - `path`: a trained model's folder, a config, or a vocabulary file. The first two tell the rest.
    - `model`: the subword-nmt codes or the SentencePiece model. A vocabulary of subwords is
      refused without one, unless you pass `approximate=True`.
    - `min_frequency`, `vocab_size`: the config's `src_words_min_frequency` and `src_vocab_size`.
      The size is by default EOLE's, 32,768, and all rows for a file that mtvocab exported.
    - `tgt_vocab`: the target's vocabulary file, with which the result is a `TranslationTokenizer`.
    - `tgt_model`, `tgt_min_frequency`, `tgt_vocab_size`: as above, for the target.

    >>> from tempfile import TemporaryDirectory
    >>> from mtvocab import export_eole
    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> with TemporaryDirectory() as folder:
    ...     import_eole(export_eole(tok, folder)).tokenize("low")
    ['▁lo', 'w']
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
