"""What the two tokenizer classes add to the stock one: our saving, loading and decoding."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast
from transformers.tokenization_utils_base import LARGE_INTEGER

from mtvocab import specials
from mtvocab.analysis.vocabulary import vocabulary_table
from mtvocab.codec.decoding import decode_rows
from mtvocab.core import folder
from mtvocab.core.backend import Merge, Template, deep_copy, merges_of, tokens_of, view
from mtvocab.core.renumbering import grown
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.corpora import not_text
from mtvocab.display.segmentation import Segmentation, segment
from mtvocab.errors import MtvocabError, UsageError, quote, suggest
from mtvocab.formats.loading import load

PathLike = str | os.PathLike[str]

# Kept outside the instances: a lazy attribute would change their `datasets` fingerprint.
_LOOKUPS: WeakKeyDictionary[object, tuple[dict[str, int], dict[int, str]]] = WeakKeyDictionary()


class BaseTokenizer(PreTrainedTokenizerFast):
    PAD_TOKEN, UNK_TOKEN, BOS_TOKEN, EOS_TOKEN = SPECIAL_TOKENS = specials.SPECIAL_TOKENS
    pad_id, unk_id, bos_id, eos_id = range(4)

    # What `from_pretrained` fetches from the Hub.
    vocab_files_names = {  # noqa: RUF012
        "tokenizer_file": folder.TOKENIZER,
        "token_counts_file": folder.TOKEN_COUNTS,
        **{f"target_{name}": f"{folder.TARGET}/{name}" for name in folder.FILES},
    }

    def _install(
        self, vocabulary: Vocabulary, template: Template, options: Mapping[str, Any]
    ) -> None:
        """Become `vocabulary`.

        `datasets` hashes our `__dict__`, so it holds no path and nothing that is made lazily.
        """
        for key in options.keys() - set(folder.HF_OPTIONS):
            raise UsageError(f"{key} is not an option. {suggest(key, folder.HF_OPTIONS)}")
        PreTrainedTokenizerFast.__init__(
            self,
            tokenizer_object=view(vocabulary.backend, template),
            split_special_tokens=True,
            **specials.SPECIAL_ROLES,
            **options,
        )
        self.init_kwargs = {}  # `_options` reads the current values instead
        _LOOKUPS.pop(self, None)
        self._template = template
        self._origin = {f.name: getattr(vocabulary, f.name) for f in fields(Vocabulary)[1:]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._backend.encode_special_tokens = True  # a pickled backend forgets this

    @property
    def _backend(self) -> Tokenizer:
        return self.backend_tokenizer

    def _require_trained(self) -> None:
        if len(self) == len(self.SPECIAL_TOKENS):
            raise MtvocabError(
                "This tokenizer is not trained yet. Call tok.train(sentences), "
                "or open a saved one with JointBPETokenizer.load(path)."
            )

    def _options(self) -> dict[str, Any]:
        """The `transformers` settings that differ from the defaults."""
        values = {key: getattr(self, key) for key in folder.HF_OPTIONS}
        if values["model_max_length"] > LARGE_INTEGER:
            del values["model_max_length"]
        return {k: v for k, v in values.items() if v and v != getattr(BaseTokenizer, k, None)}

    def _vocabulary(self) -> Vocabulary:
        self._require_trained()
        return grown(Vocabulary(deep_copy(self._backend), **self._origin))

    def _data(self) -> TokenizerData:
        return TokenizerData(self._vocabulary(), None, self._template, self._options())

    @classmethod
    def _from_data(cls, data: TokenizerData, **options: Any) -> Self:
        raise NotImplementedError

    # The vocabulary

    @property
    def token_to_id(self) -> dict[str, int]:
        return self._lookups()[0]

    @property
    def id_to_token(self) -> dict[int, str]:
        return self._lookups()[1]

    def _lookups(self) -> tuple[dict[str, int], dict[int, str]]:
        if self not in _LOOKUPS or len(_LOOKUPS[self][0]) != len(self):  # tokens can be added
            by_id = dict(enumerate(tokens_of(self._backend)))
            _LOOKUPS[self] = {token: id_ for id_, token in by_id.items()}, by_id
        return _LOOKUPS[self]

    @property
    def merges(self) -> list[Merge]:
        return merges_of(self._backend)

    @property
    def original_ids(self) -> list[int] | None:
        """After an import or a conversion, each ID's old ID (that of `<unk>` for a new piece)."""
        ids: list[int] | None = self._origin["original_ids"]
        return ids and ids + [ids[self.unk_id]] * (len(self) - len(ids))

    # Text to IDs and back

    def _encode_plus(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        self._require_trained()
        check_texts(text)
        return super()._encode_plus(text, *args, **kwargs)

    def decode(self, token_ids: Any, skip_special_tokens: bool = True, **kwargs: Any) -> Any:
        """Text without special tokens or language tags. -100 counts as padding."""
        return super().decode(token_ids, skip_special_tokens, **kwargs)

    def batch_decode(
        self, sequences: Any, skip_special_tokens: bool = True, *args: Any, **kwargs: Any
    ) -> list[str]:
        return super().batch_decode(sequences, skip_special_tokens, *args, **kwargs)

    def _decode(self, token_ids: Any, skip_special_tokens: bool = True, *_: Any, **__: Any) -> str:
        self._require_trained()
        ids = token_ids["input_ids"] if isinstance(token_ids, dict) else token_ids
        rows = [[ids] if isinstance(ids, int) else ids]
        return decode_rows(self._backend, rows, skip_special_tokens=skip_special_tokens)[0]

    def show(self, text: str) -> Segmentation:
        """The pieces of `text` with their IDs: in colour in a notebook, as a table elsewhere."""
        return segment(self._vocabulary().backend, text)

    def _repr_html_(self) -> str | None:
        trained = len(self) > len(self.SPECIAL_TOKENS)
        return vocabulary_table(self._data()).html() if trained else None

    # Files

    def save(self, path: PathLike) -> None:
        """Save to a folder, or to one `.json` file. Only our own files are replaced."""
        folder.save(self._data(), Path(path).expanduser())

    @classmethod
    def load(cls, path: PathLike, **options: Any) -> Self:
        """Open a saved folder, a BPE `tokenizer.json`, or a pure-Python tokenizer's JSON."""
        return cls._from_data(load(Path(path).expanduser()), **options)

    def save_pretrained(
        self,
        save_directory: PathLike,
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        save_format: str | None = None,
        **kwargs: Any,
    ) -> tuple[str, ...]:
        """Like `save`, but leaves the name `config.json` to the model."""
        if filename_prefix:
            raise MtvocabError("Nothing can load files with a filename_prefix. Use another folder.")
        path = Path(save_directory) / folder.TOKENIZER
        files = folder.save(self._data(), path, summary=False)
        if push_to_hub:
            self.push_to_hub(kwargs.pop("repo_id", path.parent.name), **kwargs)
        return tuple(map(str, files))

    @classmethod
    def _from_pretrained(cls, files: Any, name: Any, *_: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        # The stock code would rebuild the pipeline from the vocabulary alone.
        options = {key: kwargs[key] for key in kwargs.keys() & {*folder.HF_OPTIONS, "source_eos"}}
        return cls.load(files.get("tokenizer_file") or files.get("vocab_file") or name, **options)


def check_texts(text: Any, name: str = "text") -> None:
    if isinstance(text, list | tuple):
        for row, value in enumerate(text, 1):
            if not isinstance(value, str | list | tuple):
                raise not_text(f"{name} (one batch)", row, value)
    elif not isinstance(text, str):
        raise MtvocabError(f"{name} must be a string or a list of strings, not {quote(text)}.")
