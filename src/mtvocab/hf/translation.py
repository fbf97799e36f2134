"""Defines `TranslationTokenizer`, which encodes sources and targets in the training format.

The stock call truncates, pads and frames, so every keyword of `transformers` keeps working. For
dropout, and for a tag in each row, that call gets one of the stand-in backends at the end.
"""

import copy
import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from tokenizers import Encoding, Tokenizer, models, pre_tokenizers
from transformers import BatchEncoding

from mtvocab.codec.decoding import Decoder
from mtvocab.codec.dropout import DropoutSampler, check_dropout
from mtvocab.core.backend import deep_copy, tags_of, tokens_of
from mtvocab.core.pipeline import find_tag, symbols_of
from mtvocab.core.standard import Framing, Template, post_processor
from mtvocab.core.vocabulary import Role, TokenizerData, Vocabulary, data_of
from mtvocab.editing.edits import adapt_model
from mtvocab.errors import MtvocabError, warn
from mtvocab.hf import stock
from mtvocab.hf.base import BaseTokenizer, check_texts, options_of
from mtvocab.hf.joint import JointBPETokenizer
from mtvocab.hf.owner import Owner
from mtvocab.models.fit import Needs, model_config, require_fit
from mtvocab.specials import EOS_ID, IGNORED_LABEL, PAD_ID, UNK_TOKEN

Tag = tuple[str, int]  # a language tag and its ID


class TranslationTokenizer(BaseTokenizer):
    """Encodes sentence pairs for a model. A `Seq2SeqTrainer` gets it as its `processing_class`.

    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> TranslationTokenizer(tok)("low", text_target="lot")
    {'input_ids': [10, 7, 3], 'attention_mask': [1, 1, 1], 'labels': [10, 6, 3]}

    - `source`: the tokenizer of the source, and of the target too if the vocabulary is joint.
    - `target`: the tokenizer of the target, if it has its own.
    - `source_eos`: whether the source ends in `<eos>`, as the labels do. By default it does,
      unless `source` was loaded or imported from files that frame in another way.
    - `tgt_lang`: the language whose tag starts every source. By default there is no tag, unless
      `source` was saved with one.
    - `options`: those of `transformers`, such as `model_max_length`.

    The pair holds copies, as `pair.source` and `pair.target`, and an edit of either reaches it.
    Inherited members mean the source, except `decode` and `batch_decode`.
    """

    source: JointBPETokenizer
    target: JointBPETokenizer

    _KEYWORDS = ("source_eos", "tgt_lang")
    _dropout = 0.0
    _tgt_lang: str | None = None

    def __init__(
        self,
        source: JointBPETokenizer,
        target: JointBPETokenizer | None = None,
        *,
        source_eos: bool | None = None,
        tgt_lang: str | None = None,
        **options: Any,
    ) -> None:
        data = data_of(source)
        if target is not None and target is not source:
            data = replace(data, separate_target=data_of(target).target)
        self._assemble(data, source_eos, tgt_lang or data.tgt_lang, options)

    @classmethod
    def _from_data(cls, data: TokenizerData, **options: Any) -> Self:
        source_eos = options.pop("source_eos", None)
        pair = cls.__new__(cls)
        pair._assemble(data, source_eos, options.pop("tgt_lang", data.tgt_lang), options)
        return pair

    def _assemble(
        self,
        data: TokenizerData,
        source_eos: bool | None,
        tgt_lang: str | None,
        options: dict[str, Any],
    ) -> None:
        """Set up a new pair, with its own copies of the vocabularies of `data`."""
        self._framing, saved = data.framing, data.options
        if source_eos is not None:  # it also overrides what a stock tokenizer saved
            self._framing = Framing.of(source_eos=source_eos)
            saved = {key: value for key, value in saved.items() if not key.startswith("add_")}

        def side(vocabulary: Vocabulary) -> JointBPETokenizer:
            return JointBPETokenizer._from_data(TokenizerData(vocabulary, framing=self._framing))

        self.source = side(data.source)
        self.target = side(data.target) if data.separate_target else self.source
        self._configure({**saved, **options})
        self.tgt_lang = tgt_lang

    def _data(self) -> TokenizerData:
        self._refuse_backend_dropout()
        source = self.source._data().source
        target = None if self.target is self.source else self.target._data().source
        return TokenizerData(source, target, self._framing, options_of(self), self.tgt_lang)

    @property
    def _template(self) -> Template:
        return self._framing.source

    @property
    def _owner(self) -> Owner:  # type: ignore[override]
        return self.source._owner

    def _decoder(self) -> Decoder:
        return self.target._decoder()

    @property
    def source_eos(self) -> bool:
        """Whether the source ends in `<eos>`, as the labels do."""
        return self._template != "bare"

    @property
    def tgt_lang(self) -> str | None:
        """The language whose tag starts every source, unless a call names another."""
        return self._tgt_lang

    @tgt_lang.setter
    def tgt_lang(self, language: str | None) -> None:
        if language is not None:
            self._tag(language)  # which refuses an unknown one
        self._tgt_lang = language

    def _tag(self, language: object) -> Tag:
        """Return the tag of `language`, with its ID."""
        tags = self._owner.derived(tags_of)
        id_ = find_tag(tags, language)
        return tags[id_], id_

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        **kwargs: Any,
    ) -> BatchEncoding:
        """Make `input_ids` and `attention_mask` from `text`, and `labels` from `text_target`.

        `tgt_lang="fr"` starts each source with the tag for French, which truncation keeps. A list
        gives each source its own. With `text_target` alone, the labels come as `input_ids`, as in
        `transformers`.
        """
        target_length = kwargs.pop("max_target_length", None)
        if text_pair is not None and text_target is None:
            raise MtvocabError(
                "The second argument would be appended to the source. "
                "Pass the targets by name: pair(sources, text_target=targets)."
            )
        if text is not None or text_target is None:
            check_texts(text)
        if text_target is None:
            return super().__call__(text, **kwargs)

        check_texts(text_target, "text_target")
        if text is not None:
            _require_paired(text, text_target, kwargs.get("is_split_into_words", False))
        limit = {"max_length": target_length} if target_length else {}
        labels = super().__call__(text_target, text_pair_target, role="tgt", **kwargs | limit)
        if text is None:
            return labels
        batch = super().__call__(text, text_pair, **kwargs)
        batch["labels"] = labels["input_ids"]
        return batch

    def _encode_plus(  # type: ignore[override]
        self, text: Any, text_pair: Any = None, *, role: Role = "src", **kwargs: Any
    ) -> BatchEncoding:
        """Encode the sources or the targets of a call, as `role` says."""
        tensors = kwargs.pop("return_tensors", None)
        language = kwargs.pop("tgt_lang", self.tgt_lang)
        self._check_call(text, text_pair, kwargs)
        self._refuse_backend_dropout()
        owner = self.source._owner if role == "src" else self.target._owner
        backend, special = owner.view(), kwargs.pop("add_special_tokens", True)
        if self._dropout:
            backend, text = _for_dropout(owner, self._dropout, text, text_pair, kwargs)
        template = self._framing.source if role == "src" else self._framing.labels
        backend = self._framed(
            backend, template if special else "bare", language if role == "src" else None
        )
        batch = stock.encode_with(backend, self, text, text_pair, **kwargs)

        single = not batch["input_ids"] or isinstance(batch["input_ids"][0], int)
        columns = {k: [v] if single and k != "length" else v for k, v in batch.items()}
        if role == "tgt":
            _ignore_padding(columns["input_ids"])
        elif special:
            _fill_empty_rows(columns, kwargs.get("padding_side") or self.padding_side)
        return batch.convert_to_tensors(tensors, prepend_batch_axis=single)

    def _framed(self, backend: Tokenizer, template: Template, language: object) -> Any:
        """Return a backend that frames by `template`, after the tag of one or each `language`.

        As part of the template, a tag is out of truncation's reach.
        """
        if isinstance(language, Iterable) and not isinstance(language, str):
            return RowTagger(backend, template, list(map(self._tag, language)))
        tag = None if language is None else self._tag(language)
        backend.post_processor = post_processor(template, tag)
        return backend

    def _refuse_backend_dropout(self) -> None:
        if any(getattr(s._tokenizer.model, "dropout", None) for s in (self.source, self.target)):
            raise MtvocabError(
                "Dropout on the backend's model would reach neither the labels nor encode_dataset. "
                "Set it back to None, and use pair.with_dropout(p)."
            )

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return super().num_special_tokens_to_add(pair) + (1 if self.tgt_lang else 0)

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> Any:
        raise MtvocabError(
            "A TranslationTokenizer does not train. Train one JointBPETokenizer, or one for each "
            "side, and make a new TranslationTokenizer of them."
        )

    def model_config(self) -> dict[str, Any]:
        """Return the special IDs and the sizes, as keywords for `MarianConfig` or `BartConfig`."""
        return model_config(Needs.of(self._data()))

    def check_model(self, model: Any) -> None:
        """Raise an error that names each ID and size of `model` that does not fit."""
        require_fit(model, Needs.of(self._data()), "Build its config with **pair.model_config().")

    def adapt_model(self, model: Any, old: "TranslationTokenizer") -> Any:
        """Make `model`, which was trained with `old`, fit this tokenizer. In place; returns it.

        A token that both have keeps its rows. A new one starts from the mean of its old pieces'
        rows. Make the optimizer afterwards: its state belongs to the old matrices.
        """
        return adapt_model(model, old, self)

    def with_dropout(self, p: float) -> Self:
        """Return a copy that skips each merge with probability `p`, afresh in every call.

        It draws from Python's `random`, which `transformers.set_seed` seeds. Use it for the
        training split only. It is never saved.
        """
        check_dropout(p, self.source._tokenizer, self.target._tokenizer)
        pair = copy.deepcopy(self)
        pair._dropout = p
        return pair


# What each column of a batch holds for an `<eos>`.
_LONE_EOS = {
    "input_ids": EOS_ID,
    "attention_mask": 1,
    "special_tokens_mask": 1,
    "token_type_ids": 0,
    "offset_mapping": (0, 0),
}


def _fill_empty_rows(columns: dict[str, Any], padding_side: str) -> None:
    """Give an empty source an `<eos>`: a model cannot attend to nothing."""
    place = slice(-1, None) if padding_side == "left" else slice(1)
    for index, row in enumerate(columns["input_ids"]):
        if not any(row):
            for key in columns.keys() & _LONE_EOS.keys():
                columns[key][index][place] = [_LONE_EOS[key]]
            if "length" in columns:
                columns["length"][index] = len(row)


def _ignore_padding(rows: list[list[int]]) -> None:
    """Replace the padding of labels, in place, with the value that the loss skips."""
    for row in rows:
        if PAD_ID in row:
            row[:] = [IGNORED_LABEL if id_ == PAD_ID else id_ for id_ in row]


def _require_paired(text: Any, text_target: Any, pretokenized: bool) -> None:
    """Refuse sources and targets that differ in number."""

    def size(text: Any) -> str:
        single = isinstance(text, str) or (pretokenized and all(isinstance(w, str) for w in text))
        return "one sentence" if single else f"a list of {len(text)}"

    if size(text) != size(text_target):
        raise MtvocabError(
            f"Sources and targets do not pair up: text is {size(text)}, "
            f"but text_target is {size(text_target)}. Give one target for each source."
        )


def _for_dropout(
    owner: Owner, p: float, text: Any, text_pair: Any, keywords: Mapping[str, Any]
) -> tuple[Tokenizer, Any]:
    """Return the backend and the text with which the stock call gives IDs with dropout.

    The sampler cuts the text, and the backend only looks the tokens up. That loses their places
    in the text, so a call that needs those gets the unseeded dropout of `tokenizers`.
    """
    beyond_the_sampler = {
        "offsets": keywords.get("return_offsets_mapping"),
        "a second text": text_pair,
        "split_special_tokens=False": keywords.get("split_special_tokens") is False,
    }
    if wanted := " and ".join(name for name, given in beyond_the_sampler.items() if given):
        _refuse_symbols(owner, list(_strings_in([text, text_pair or []])), wanted)
        warn(f"With {wanted}, dropout does not follow the seed.")
        backend = deep_copy(owner.view())
        backend.model.dropout = p
        return backend, text
    rows = owner.derived(DropoutSampler).sample(list(_strings_in(text)), p, random.randbytes)
    lookup = owner.derived(_TokenLookup)
    return lookup.backend(), _with_strings(text, map(lookup.spell, rows))


def _refuse_symbols(owner: Owner, texts: list[str], wanted: str) -> None:
    """Refuse text with a symbol, which the dropout of `tokenizers` would break into characters."""
    symbols = set(owner.derived(symbols_of))
    for encoding in owner.view("bare").encode_batch(texts) if symbols else ():
        if found := symbols.intersection(encoding.tokens):
            raise MtvocabError(
                f"With {wanted}, dropout would break up the symbol {min(found)!r}. "
                "Make this call with pair.with_dropout(0)."
            )


def _strings_in(text: Any) -> Iterator[str]:
    """Yield the strings of a call's text: a sentence, a batch, or a batch of lists of words."""
    if isinstance(text, str):
        yield text
    else:
        yield from itertools.chain.from_iterable(map(_strings_in, text))


def _with_strings(text: Any, strings: Iterator[str]) -> Any:
    """Return `text` in the same shape, with each string replaced by the next of `strings`."""
    if isinstance(text, str):
        return next(strings)
    return type(text)(_with_strings(item, strings) for item in text)


class _TokenLookup:
    """Writes IDs as text, and makes a backend that reads that text as the same IDs."""

    def __init__(self, backend: Tokenizer) -> None:
        self._tokens = tokens_of(backend)
        self._model = models.WordLevel(backend.get_vocab(), UNK_TOKEN)
        used = set("".join(self._tokens))
        self._between = next(char for char in map(chr, itertools.count()) if char not in used)

    def spell(self, ids: list[int]) -> str:
        return self._between.join([self._tokens[id_] for id_ in ids])

    def backend(self) -> Tokenizer:
        backend = Tokenizer(self._model)
        backend.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(self._between)
        return backend


class RowTagger:
    """Stands in for a backend in one call, and starts each row of the batch with its own tag.

    A template has one tag, so the rows of each tag are encoded on their own.
    """

    _backend: Tokenizer
    _template: Template
    _tags: Sequence[Tag]

    def __init__(self, backend: Tokenizer, template: Template, tags: Sequence[Tag]) -> None:
        vars(self).update(_backend=backend, _template=template, _tags=tags)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._backend, name, value)

    def encode_batch(self, texts: Sequence[Any], **options: Any) -> list[Encoding]:
        if len(texts) != len(self._tags):
            raise MtvocabError(
                f"tgt_lang has {len(self._tags)} languages for {len(texts)} sources. "
                "Give one language for each source, or a single string for all."
            )
        rows_by_tag = defaultdict(list)
        for row, tag in enumerate(self._tags):
            rows_by_tag[tag].append(row)
        by_row: dict[int, Encoding] = {}
        for tag, rows in rows_by_tag.items():
            self._backend.post_processor = post_processor(self._template, tag)
            group = self._backend.encode_batch([texts[row] for row in rows], **options)
            by_row.update(zip(rows, group, strict=True))
        encodings = [by_row[row] for row in range(len(texts))]
        self._pad_to_longest(encodings)
        return encodings

    def _pad_to_longest(self, encodings: list[Encoding]) -> None:
        """Finish padding to the longest row, which the backend did only within each group."""
        padding = self._backend.padding
        if padding and padding["length"] is None:
            how = {key: padding[key] for key in ("direction", "pad_id", "pad_type_id", "pad_token")}
            longest = max(map(len, encodings), default=0)
            for encoding in encodings:
                encoding.pad(longest, **how)
