"""Does what `Dataset.map` does with a `TranslationTokenizer`, but with the bulk encoder."""

from dataclasses import replace
from typing import Any, Literal

import datasets

from mtvocab.core.vocabulary import data_of
from mtvocab.corpus.records import is_dataset, is_frame
from mtvocab.errors import MtvocabError, quote
from mtvocab.hf.mapping import (
    Directions,
    directions_of,
    map_dataset,
    map_stream,
    one_direction,
    text_schema,
)
from mtvocab.hf.pairs import PairEncoder
from mtvocab.hf.translation import TranslationTokenizer


def encode_dataset(
    dataset: Any,
    pair: TranslationTokenizer,
    *,
    src: str = "src",
    tgt: str = "tgt",
    tgt_lang: str | None = None,
    directions: Directions | None = None,
    max_length: int | None = None,
    too_long: Literal["truncate", "drop"] | None = None,
    drop_empty: bool = False,
    max_ratio: float | None = None,
) -> Any:
    """Return a dataset with `input_ids`, `attention_mask` and `labels` added to each row.

    - `dataset`: a `Dataset`, an `IterableDataset`, a dict of such splits, or a Spark `DataFrame`.
      The result is of the same kind.
    - `pair`: the tokenizer. With `pair.with_dropout(p)`, rows are cut afresh each time that they
      are read; of a dict of splits, only those of `train`.
    - `src`, `tgt`: the names of two flat columns, or of two languages in a `translation` column.
    - `tgt_lang`: the language whose tag starts each source. By default, that of `pair`, or else
      the tag that the column `tgt` is named for, if there is one.
    - `directions`: in place of those three, pairs such as `[("de", "en"), ("en", "fr")]`, or
      `"all"`. Each makes a tagged row, with the columns `src`, `tgt`, `src_lang` and `tgt_lang`.
    - `max_length`: the most tokens of a side. By default, `pair.model_max_length`.
    - `too_long`: whether a longer pair is truncated or dropped. A warning says how many were. By
      default, training pairs are dropped, since half a translation teaches a model to stop early.
      A split that is named otherwise than `train` keeps its rows, truncated.
    - `drop_empty`: whether to drop the pairs with an empty side.
    - `max_ratio`: drop the pairs in which one side has over so many times the tokens of the other.

    >>> from datasets import Dataset
    >>> from mtvocab import JointBPETokenizer
    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> text = Dataset.from_dict({"src": ["low"], "tgt": ["lot"]})
    >>> encode_dataset(text, TranslationTokenizer(tok))[0]["labels"]
    [10, 6, 3]
    """
    if not isinstance(pair, TranslationTokenizer):
        data_of(pair)  # which refuses a tokenizer that is not ours, and says what to use for it
        raise MtvocabError(
            f"encode_dataset needs a TranslationTokenizer, not a {type(pair).__name__}. "
            "Pass TranslationTokenizer(tok)."
        )
    if too_long not in ("truncate", "drop", None):
        raise MtvocabError(f"too_long is 'truncate' or 'drop', not {too_long!r}.")
    if max_ratio is not None and not (isinstance(max_ratio, int | float) and max_ratio >= 1):
        raise MtvocabError(f"max_ratio is a number, 1 or more, not {quote(max_ratio)}. Try 3.")
    if directions is not None and (tgt_lang or (src, tgt) != ("src", "tgt")):
        raise MtvocabError(
            "directions already names the columns and the tags. Leave out src, tgt and tgt_lang."
        )
    base = replace(
        _encoder_for(pair, src, tgt, tgt_lang or pair.tgt_lang, max_length),
        expands=directions is not None,
        drop_empty=drop_empty,
        max_ratio=max_ratio,
    )

    def encode(split: Any, name: str | None, dropout: float) -> Any:
        drop_long = too_long == "drop" if too_long else _is_for_training(split, name)
        encoder = replace(base, dropout=dropout, drop_long=drop_long)
        if is_frame(split):
            from mtvocab.hf.spark import encode_frame  # it imports pyspark

            return encode_frame(split, encoder, directions)
        if not is_dataset(split):
            raise MtvocabError(
                f"Expected a Dataset, an IterableDataset or a dict of them, not {quote(split)}. "
                "load_parallel(src, tgt) makes one from two text files."
            )
        if directions is not None:
            encoder.directions = directions_of(directions, base.source, text_schema(split))
        mapping = map_stream if isinstance(split, datasets.IterableDataset) else map_dataset
        return mapping(split, encoder, name or "dataset")

    if not isinstance(dataset, dict):
        return encode(dataset, None, pair._dropout)
    if pair._dropout and "train" not in dataset:
        raise MtvocabError(
            f"Dropout is for the split named 'train', but there are only {list(dataset)}. "
            "Encode the training split on its own."
        )
    dropout = {"train": pair._dropout}
    return type(dataset)({n: encode(split, n, dropout.get(n, 0)) for n, split in dataset.items()})


def _is_for_training(split: Any, name: str | None) -> bool:
    """Say whether a split is one to train on. It is, unless it has a name without "train"."""
    own_name = split.split if is_dataset(split) else None
    return "train" in str(name or own_name or "train").lower()


def _encoder_for(
    pair: TranslationTokenizer, src: str, tgt: str, tgt_lang: str | None, max_length: int | None
) -> PairEncoder:
    """Return an encoder with the vocabularies and options of `pair`, for one direction."""
    data = pair._data()
    max_length = data.options.get("model_max_length") if max_length is None else max_length
    if max_length is not None and (not isinstance(max_length, int) or max_length < 2):
        raise MtvocabError(f"max_length is a number of tokens, 2 or more, not {quote(max_length)}.")
    if max_length is not None and max_length <= pair.num_special_tokens_to_add():
        raise MtvocabError(f"max_length {max_length} leaves no room for text. Raise it.")
    return PairEncoder(
        data.source.backend,
        data.target.backend,
        [one_direction(src, tgt, tgt_lang, data.source.backend)],
        framing=data.framing,
        max_length=max_length,
        from_left=pair.truncation_side == "left",
        input_names=tuple(pair.model_input_names),
        dropout=pair._dropout,
    )
