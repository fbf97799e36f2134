"""A source and a target vocabulary as one Hugging Face tokenizer, in the training format."""

import copy
import functools
from typing import Any, Self

from tokenizers import models
from transformers import BatchEncoding

from mtvocab._support.threads import in_new_thread
from mtvocab.core.vocabulary import TokenizerData, data_of
from mtvocab.errors import MtvocabError, quote
from mtvocab.hf.base import BaseTokenizer, check_texts
from mtvocab.hf.joint import JointBPETokenizer
from mtvocab.hf.models import check_model, model_config
from mtvocab.specials import EOS_ID, IGNORED_LABEL, PAD_ID


class _Framed(BaseTokenizer):
    """One side in the training format: BPE-dropout if it is on, and never an empty row."""

    def _encode_plus(
        self, text: Any, *args: Any, return_tensors: Any = None, **kwargs: Any
    ) -> BatchEncoding:
        encode = functools.partial(super()._encode_plus, text, *args, **kwargs)
        # Rust keeps a random generator for each thread. Forked DataLoader workers would inherit
        # the main thread's, and draw the same numbers in every epoch.
        batch: BatchEncoding = in_new_thread(encode) if self._dropout else encode()
        single = not batch["input_ids"] or isinstance(batch["input_ids"][0], int)
        columns = {key: [value] if single else value for key, value in batch.items()}
        self._finish_rows(columns, kwargs)
        return batch.convert_to_tensors(return_tensors, prepend_batch_axis=single)

    def _finish_rows(self, columns: dict[str, Any], kwargs: dict[str, Any]) -> None:
        raise NotImplementedError

    @property
    def _dropout(self) -> float:
        return getattr(self._backend.model, "dropout", None) or 0.0


class _Labels(_Framed):
    """Target + `<eos>`, padded with what the loss ignores."""

    def __init__(self, data: TokenizerData) -> None:
        self._install(data.target, "eos", data.options)

    def _finish_rows(self, columns: dict[str, Any], kwargs: dict[str, Any]) -> None:
        for row in columns["input_ids"]:
            if PAD_ID in row:
                row[:] = [IGNORED_LABEL if id_ == PAD_ID else id_ for id_ in row]


class TranslationTokenizer(_Framed):
    """What a `Seq2SeqTrainer` gets as its `processing_class`.

    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> TranslationTokenizer(tok)("low", text_target="lot")
    {'input_ids': [10, 7], 'attention_mask': [1, 1], 'labels': [10, 6, 3]}

    Give one tokenizer for a joint vocabulary, or two. They are copied, as `source` and `target`.
    Inherited members mean the source, except `decode` and `batch_decode`. `source_eos=True` ends
    the source with `<eos>` too. `options` are those of `transformers`, such as `model_max_length`.
    """

    source: JointBPETokenizer
    target: JointBPETokenizer

    def __init__(
        self,
        source: JointBPETokenizer,
        target: JointBPETokenizer | None = None,
        *,
        source_eos: bool = False,
        **options: Any,
    ) -> None:
        data = data_of(source)
        if target is not None and target is not source:
            data = TokenizerData(data.source, data_of(target).target, options=data.options)
        self._assemble(data, source_eos, options)

    @classmethod
    def _from_data(cls, data: TokenizerData, **options: Any) -> Self:
        pair = cls.__new__(cls)
        pair._assemble(data, options.pop("source_eos", data.template == "eos"), options)
        return pair

    def _assemble(self, data: TokenizerData, source_eos: bool, options: dict[str, Any]) -> None:
        self._install(data.source, "eos" if source_eos else "bare", {**data.options, **options})
        self.source = self.target = JointBPETokenizer._from_data(TokenizerData(data.source))
        if data.separate_target:
            self.target = JointBPETokenizer._from_data(TokenizerData(data.target))
        self._labels = _Labels(TokenizerData(data.target, options=self._label_options()))

    def _label_options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _SHARED_WITH_LABELS}

    def __setattr__(self, key: str, value: Any) -> None:
        super().__setattr__(key, value)  # type: ignore[no-untyped-call]
        if key in _SHARED_WITH_LABELS and "_labels" in self.__dict__:
            setattr(self._labels, key, value)

    def _data(self) -> TokenizerData:
        target = None if self.target is self.source else self.target._vocabulary()
        return TokenizerData(self._vocabulary(), target, self._template, self._options())

    @property
    def source_eos(self) -> bool:
        return self._template == "eos"

    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        text_target: Any = None,
        text_pair_target: Any = None,
        **kwargs: Any,
    ) -> BatchEncoding:
        """`input_ids` and `attention_mask` from `text`, and `labels` from `text_target`.

        With `text_target` alone, the labels come as `input_ids`, as in `transformers`.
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
            pretokenized = kwargs.get("is_split_into_words", False)
            sources, targets = _size(text, pretokenized), _size(text_target, pretokenized)
            if sources != targets:
                raise MtvocabError(
                    f"Sources and targets do not pair up: text is {sources}, "
                    f"but text_target is {targets}. Give one target for each source."
                )
        limit = {"max_length": target_length} if target_length else {}
        labels = self._labels(text_target, text_pair_target, **kwargs | limit)
        if text is None:
            return labels
        batch = super().__call__(text, text_pair, **kwargs)
        batch["labels"] = labels["input_ids"]
        return batch

    def _finish_rows(self, columns: dict[str, Any], kwargs: dict[str, Any]) -> None:
        """Give an empty source an `<eos>`: a model cannot attend to nothing."""
        if not kwargs.get("add_special_tokens", True):
            return
        left = (kwargs.get("padding_side") or self.padding_side) == "left"
        place = slice(-1, None) if left else slice(1)
        for index, row in enumerate(columns["input_ids"]):
            if not any(row):
                for key, value in _LONE_EOS.items():
                    if key in columns:
                        columns[key][index][place] = [value]

    def _decode(self, *args: Any, **kwargs: Any) -> str:
        return self.target._decode(*args, **kwargs)

    def _add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        if "source" in self.__dict__:
            for other in [self.source, *[self._labels] * (self.target is self.source)]:
                other._add_tokens(new_tokens, special_tokens)
        return super()._add_tokens(new_tokens, special_tokens)

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> Any:
        raise MtvocabError(
            "Train JointBPETokenizers, then make a new TranslationTokenizer of them."
        )

    def model_config(self) -> dict[str, Any]:
        """The token IDs and vocabulary sizes, as keywords for `MarianConfig` or `BartConfig`."""
        return model_config(len(self), None if self.target is self.source else len(self.target))

    def check_model(self, model: Any) -> None:
        """Raise an error that names each ID and size of `model` that does not fit."""
        check_model(model, len(self), None if self.target is self.source else len(self.target))

    def with_dropout(self, p: float) -> Self:
        """A copy that skips each merge with probability `p`, afresh in every call.

        Use it for the training split only. It cannot be seeded, and it is never data.
        """
        if not isinstance(p, int | float) or not 0 <= p <= 1:
            raise MtvocabError(f"Dropout is a probability from 0 to 1, not {quote(p)}. Try 0.1.")
        pair = copy.deepcopy(self)
        for model in (pair._backend.model, pair._labels._backend.model):
            if not isinstance(model, models.BPE):
                raise MtvocabError(f"A {type(model).__name__} model has no merges to drop.")
            model.dropout = p or None
        return pair


_SHARED_WITH_LABELS = ("model_max_length", "padding_side", "truncation_side")
_LONE_EOS = {
    "input_ids": EOS_ID,
    "attention_mask": 1,
    "special_tokens_mask": 1,
    "token_type_ids": 0,
    "offset_mapping": (0, 0),
}


def _size(text: Any, pretokenized: bool) -> str:
    single = isinstance(text, str) or (pretokenized and all(isinstance(w, str) for w in text))
    return "one sentence" if single else f"a list of {len(text)}"
