"""Holds what both our tokenizer classes add to the stock one: guards, decoding and files.

Each keyword and attribute of `transformers` is either kept everywhere or refused. The functions at
the end of the module sort them.
"""

import difflib
import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from tokenizers import Tokenizer
from transformers import BatchEncoding, PreTrainedTokenizerFast
from transformers.tokenization_utils_base import LARGE_INTEGER
from transformers.utils.generic import to_py_obj

from mtvocab import specials
from mtvocab.analysis.vocabulary import Segmentation, segment, vocabulary_table
from mtvocab.codec.decoding import Decoder
from mtvocab.core import folder
from mtvocab.core.backend import Merge, merges_of, tags_of, tokens_of
from mtvocab.core.folder import HF_OPTIONS, NAMED_TOKENS
from mtvocab.core.standard import Framing, Template
from mtvocab.core.vocabulary import TokenizerData, padded_to_size
from mtvocab.corpus.corpora import not_text
from mtvocab.editing.edits import extend_tokenizer, shrink_tokenizer
from mtvocab.editing.ours import with_symbols
from mtvocab.errors import MtvocabError, UsageError, quote, suggest, warn
from mtvocab.formats import stock_folder
from mtvocab.formats.loading import load
from mtvocab.hf import stock
from mtvocab.hf.owner import Owner
from mtvocab.opening import of_ours
from mtvocab.settings import Settings
from mtvocab.specials import SPECIAL_ROLES

PathLike = str | os.PathLike[str]

_CALL_KEYWORDS = {
    *inspect.signature(PreTrainedTokenizerFast._encode_plus).parameters,
    "sanitize_control_tokens",
}
_OFFERED_KEYWORDS = sorted(
    {*inspect.signature(PreTrainedTokenizerFast.__call__).parameters, "tgt_lang"}
    - {"self", "kwargs"}
)


class BaseTokenizer(PreTrainedTokenizerFast):
    """Keeps the stock interface, with fixed special tokens and a backend that an `Owner` holds."""

    PAD_TOKEN, UNK_TOKEN, BOS_TOKEN, EOS_TOKEN = SPECIAL_TOKENS = specials.SPECIAL_TOKENS
    pad_id, unk_id, bos_id, eos_id = range(4)

    # What `from_pretrained` fetches from the Hub.
    vocab_files_names = {  # noqa: RUF012
        "tokenizer_file": folder.TOKENIZER,
        "token_counts_file": folder.TOKEN_COUNTS,
        **{f"target_{name}": f"{folder.TARGET}/{name}" for name in folder.FILES},
        **{name: name for names in folder.MARIAN_FILES.values() for name in names},
        "model_config_file": folder.SUMMARY,  # which shows that there is a model
    }

    _KEYWORDS: ClassVar[tuple[str, ...]] = ()  # that `load` takes, beside those of `transformers`
    _framing: Framing  # of a pair
    _owner: Owner

    @property
    def _template(self) -> Template:
        """What a call puts around a text, or around a source."""
        raise NotImplementedError

    def _configure(self, given: Mapping[str, Any], known: Sequence[str] = ()) -> None:
        """Set the options of `transformers`, once there is an `_owner`.

        `datasets` hashes our `__dict__`, so it holds no path and nothing that is made lazily.
        """
        kept = accepted(given, self._template, [*self._KEYWORDS, *known])
        vars(self).pop("SPECIAL_TOKENS_ATTRIBUTES", None)  # or named tokens would be listed twice
        PreTrainedTokenizerFast.__init__(
            self, split_special_tokens=True, **specials.SPECIAL_ROLES, **kept
        )
        self.init_kwargs = {}  # `options_of` reads the current values instead

    def _data(self) -> TokenizerData:
        """Return the tokenizer as plain data, which later edits do not reach."""
        raise NotImplementedError

    @classmethod
    def _from_data(cls, data: TokenizerData, **options: Any) -> Self:
        """Make a tokenizer from plain data. `options` override those of `data`."""
        raise NotImplementedError

    def _is_trained(self) -> bool:
        return bool(self.vocab_size > len(self.SPECIAL_TOKENS))

    def _require_trained(self) -> None:
        if not self._is_trained():
            raise MtvocabError(
                "This tokenizer is not trained yet. Call tok.train(sentences), "
                "or open a saved one with JointBPETokenizer.load(path)."
            )

    # The vocabulary

    @property
    def _tokenizer(self) -> Tokenizer:
        return self._owner.backend

    @_tokenizer.setter
    def _tokenizer(self, backend: Tokenizer) -> None:
        self._owner.backend = backend

    @property
    def backend_tokenizer(self) -> Tokenizer:
        """The `tokenizers.Tokenizer`. An edit reaches every call, dataset and saved file."""
        return self._owner.lend(self._template)

    @property
    def token_to_id(self) -> dict[str, int]:
        """Every token's ID, in ID order."""
        return self._owner.derived(_token_to_id)

    @property
    def id_to_token(self) -> dict[int, str]:
        """Every ID's token."""
        return self._owner.derived(_id_to_token)

    @property
    def merges(self) -> list[Merge]:
        """The pairs that BPE joins, in the order in which it tries them."""
        return merges_of(self._tokenizer)

    @property
    def original_ids(self) -> list[int] | None:
        """After an import or an edit, each ID's old ID (that of `<unk>` for a new token)."""
        return padded_to_size(self._owner.origin, len(self)).original_ids

    # Edits

    extend = extend_tokenizer
    """`tok.extend(texts, add)` returns a tokenizer with more tokens: see `extend_tokenizer`."""

    shrink = shrink_tokenizer
    """`tok.shrink(texts)` returns a tokenizer with fewer tokens: see `shrink_tokenizer`."""

    def __setattr__(self, key: str, value: Any) -> None:
        """Refuse to change what is fixed, and give a newly named special token its ID at once."""
        name = key.removesuffix("_id")
        if is_fixed(name):
            by_id = name != key and value is not None
            token = self.convert_ids_to_tokens(value) if by_id else value
            require_fixed(name, token, self._template)
            if name not in (*specials.SPECIAL_ROLES, "split_special_tokens"):
                return
        super().__setattr__(key, value)  # type: ignore[no-untyped-call]
        if key in self.SPECIAL_TOKENS_ATTRIBUTES or key == "extra_special_tokens":
            # Loading would give them IDs, so they get those now.
            self.add_tokens(self._unnumbered(self.all_special_tokens), special_tokens=True)

    @property
    def add_bos_token(self) -> bool:
        return self._template == "bos_eos"

    @property
    def add_eos_token(self) -> bool:
        return self._template != "bare"

    def _unnumbered(self, tokens: Sequence[Any]) -> list[Any]:
        """Return those of `tokens` that have no ID yet."""
        return [token for token in tokens if self._tokenizer.token_to_id(str(token)) is None]

    def _add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        """Add special tokens as the stock method does, and the others as symbols.

        As the stock method adds them, decoding could not restore the spaces around them.
        """
        # Added again, a special token would match text, and a tag would stop matching it.
        reserved = {*self.SPECIAL_TOKENS, *tags_of(self._tokenizer).values()}
        tokens = [token for token in new_tokens if str(token) not in reserved]
        special = [t for t in tokens if special_tokens or getattr(t, "special", False)]
        size = len(self)
        if ordinary := [token for token in tokens if token not in special]:
            self._add_symbols(ordinary)
        if new := [str(token) for token in self._unnumbered(special)]:
            warn(
                f"{quote(new)}: no text ever gives the ID of a special token, and it comes on top "
                "of vocab_size. For a token that text gives, use language_tags or symbols."
            )
        self._owner.forget_derived()
        super()._add_tokens(special, special_tokens)
        return len(self) - size

    def _add_symbols(self, tokens: Sequence[Any]) -> None:
        """Make each of `tokens` a symbol, or refuse them all."""
        self._require_trained()
        names = list(dict.fromkeys(map(str, tokens)))
        try:
            for option in ("lstrip", "rstrip", "single_word"):
                if any(getattr(token, option, None) is True for token in tokens):
                    raise MtvocabError(f"A symbol is found wherever it stands. Leave out {option}.")
            self._owner.become(with_symbols(self._owner.snapshot(), names))
        except MtvocabError as error:
            raise MtvocabError(
                f"Cannot add {quote(names)}: text comes back whole only around a symbol, and these "
                f"cannot be symbols here. {error} To learn new words from text, use extend."
            ) from None

    # Text to IDs and back

    def _encode_plus(self, text: Any, text_pair: Any = None, **kwargs: Any) -> BatchEncoding:  # type: ignore[override]
        if kwargs.pop("tgt_lang", None) is not None:
            raise MtvocabError(
                "tgt_lang starts a source with a tag, and a JointBPETokenizer has no sources and "
                "targets. Call TranslationTokenizer(tok) instead."
            )
        self._check_call(text, text_pair, kwargs)
        return stock.encode_with(self._owner.view(), self, text, text_pair, **kwargs)

    def _check_call(self, text: Any, text_pair: Any, keywords: Mapping[str, Any]) -> None:
        """Refuse a call whose arguments are not text, or that has a misspelled keyword."""
        self._require_trained()
        check_texts(text)
        if isinstance(text_pair, bool):
            raise MtvocabError(
                "The second argument is a second text. "
                f"Pass the flag by name: add_special_tokens={text_pair}."
            )
        for key in keywords.keys() - _CALL_KEYWORDS:
            check_unknown(key, _OFFERED_KEYWORDS)

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return int(self._owner.view(self._template).num_special_tokens_to_add(pair))

    def _decoder(self) -> Decoder:
        self._require_trained()
        return self._owner.derived(Decoder)

    def decode(self, token_ids: Any, skip_special_tokens: bool = True, **kwargs: Any) -> Any:
        """Return the text of IDs, without special tokens or language tags. -100 counts as padding.

        Rows of IDs give a list of texts.
        """
        ids = _listed(token_ids["input_ids"] if isinstance(token_ids, Mapping) else token_ids)
        ids = [ids] if isinstance(ids, int) else ids
        if ids and not isinstance(_listed(ids[0]), int):
            return self._decoder().decode_rows([_listed(row) for row in ids], skip_special_tokens)
        return self._decoder().decode_rows([to_py_obj(ids)], skip_special_tokens)[0]

    def batch_decode(
        self, sequences: Any, skip_special_tokens: bool = True, *args: Any, **kwargs: Any
    ) -> list[str]:
        """Return the text of each row of IDs, as `decode` gives it."""
        texts = self.decode(sequences, skip_special_tokens) if len(sequences) else []
        return [texts] if isinstance(texts, str) else texts

    def _decode(self, token_ids: Any, skip_special_tokens: bool = True, *_: Any, **__: Any) -> Any:
        return self.decode(token_ids, skip_special_tokens)

    def show(self, text: str) -> Segmentation:
        """Return the tokens of `text` and their IDs. They show in colour in a notebook."""
        self._require_trained()
        return segment(of_ours(self._data()).source, text)

    def _repr_html_(self) -> str | None:
        return vocabulary_table(of_ours(self._data())).html() if self._is_trained() else None

    # Files

    def save(self, path: PathLike) -> None:
        """Save to a folder, or to one `.json` file. A model there never loses its tokenizer."""
        stock_folder.save(self._data(), Path(path).expanduser())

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
        """Save as `save` does, beside a model that you save too, and leave it `config.json`."""
        if filename_prefix:
            raise MtvocabError(
                "Files with a filename_prefix could not be loaded again. Save each tokenizer to a "
                "folder of its own."
            )
        if save_format not in (None, "hf"):
            raise MtvocabError(
                f"save_format cannot be {quote(save_format)}. For the files of another toolkit, "
                "use export_tokenizer."
            )
        path = Path(save_directory) / folder.TOKENIZER
        files = stock_folder.save(self._data(), path, with_a_model=True)
        if push_to_hub:
            self.push_to_hub(kwargs.pop("repo_id", path.parent.name), **kwargs)
        return tuple(map(str, files))

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Open what `load` opens, or a tokenizer on the Hub by its name."""
        path = Path(pretrained_model_name_or_path)
        if kwargs.get("subfolder") and path.is_dir():  # so that a missing one is named
            path /= kwargs.pop("subfolder")
            return super().from_pretrained(path, **kwargs) if path.is_dir() else cls.load(path)
        return super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)

    @classmethod
    def _from_pretrained(cls, files: Any, name: Any, *_: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        meant = from_pretrained_keywords(kwargs, cls._KEYWORDS)
        config = files.get("tokenizer_config_file")
        place = files.get("tokenizer_file") or files.get("vocab_file")
        return cls.load(place or (Path(config).parent if config else name), **meant)


def _token_to_id(backend: Tokenizer) -> dict[str, int]:
    return {token: id_ for id_, token in enumerate(tokens_of(backend))}


def _id_to_token(backend: Tokenizer) -> dict[int, str]:
    return dict(enumerate(tokens_of(backend)))


def _listed(ids: Any) -> Any:
    return ids if isinstance(ids, list) else to_py_obj(ids)


def check_texts(text: Any, name: str = "text") -> None:
    """Refuse anything but a string or a batch of them. The error calls the argument `name`."""
    if isinstance(text, list | tuple):
        for row, value in enumerate(text, 1):
            if not isinstance(value, str | list | tuple):
                raise not_text(f"{name} (one batch)", row, value)
    elif not isinstance(text, str):
        raise MtvocabError(f"{name} must be a string or a list of strings, not {quote(text)}.")


_NEAR_MISS = 0.75  # of likeness: `tgt_lng` is a slip for `tgt_lang`, and `src_lang` is none
_ALIASES = {"additional_special_tokens": "extra_special_tokens", "max_len": "model_max_length"}
_FOR_THE_TEMPLATE = (
    "The class decides which special tokens a sentence gets. To choose what a source ends in, use "
    "TranslationTokenizer(tok, source_eos=...); for none, call with add_special_tokens=False."
)
# The options that cannot be changed, with what to do instead.
_REMEDIES = {
    **dict.fromkeys(SPECIAL_ROLES, "<pad>, <unk>, <bos> and <eos> are always the IDs 0 to 3."),
    **dict.fromkeys(("add_bos_token", "add_eos_token", "post_processor"), _FOR_THE_TEMPLATE),
    "split_special_tokens": (
        "A special token that is typed in a sentence always stays text. For a token that text can "
        "give, train with symbols."
    ),
    "do_lower_case": "Train with lowercase=True instead.",
    "tokenizer_file": "Give that file as the path to load.",
}
# What `from_pretrained` and pipelines pass along, and what changes no ID.
_HARMLESS = {
    *("token", "cache_dir", "local_files_only", "trust_remote_code", "use_fast", "legacy"),
    *("config", "dtype", "torch_dtype", "device_map", "name_or_path", "verbose", "backend"),
    "clean_up_tokenization_spaces",
}


def fixed_values(template: Template) -> dict[str, Any]:
    """Return the options that cannot be changed, each with its one value."""
    return dict.fromkeys(_REMEDIES) | {
        **SPECIAL_ROLES,
        "add_bos_token": template == "bos_eos",
        "add_eos_token": template != "bare",
        "split_special_tokens": True,
    }


def require_fixed(key: str, value: Any, template: Template) -> None:
    """Refuse any `value` of the fixed option `key` but the one that it has."""
    wanted = fixed_values(template)[key]
    if (str(value) if key in SPECIAL_ROLES else value or None) != (wanted or None):
        raise UsageError(f"{key} cannot be {quote(value)}. {_REMEDIES[key]}")


def is_fixed(key: str) -> bool:
    """Say whether `key` is an option that cannot be changed."""
    return key in _REMEDIES


def accepted(given: Mapping[str, Any], template: Template, known: Iterable[str]) -> dict[str, Any]:
    """Return the keywords to pass to the stock constructor, and refuse those that have no effect.

    `known` are the caller's own keywords, which the error may suggest.
    """
    kept = {}
    for key, value in given.items():
        if is_fixed(key):
            require_fixed(key, value, template)
        elif _is_kept(key):
            kept[_ALIASES.get(key, key)] = value
        else:
            raise UsageError(f"{key} is not an option. {suggest(key, [*known, *HF_OPTIONS])}")
    return kept


def from_pretrained_keywords(given: Mapping[str, Any], own: Iterable[str]) -> dict[str, Any]:
    """Return the keywords of `from_pretrained` that mean something to us, such as our `own`.

    The stock method takes any keyword, so one that is like none of ours gives only a warning.
    """
    meant = {}
    for key, value in given.items():
        if is_fixed(key) or _is_kept(key) or key in own:
            meant[key] = value
        elif key in Settings.model_fields:
            raise UsageError(f"{key} is decided in training. Train again, or use extend or shrink.")
        elif key not in _HARMLESS and not key.startswith("_"):
            check_unknown(key, [*own, *HF_OPTIONS])
    return meant


def check_unknown(key: str, known: Iterable[str]) -> None:
    """Refuse a keyword that is nearly one of `known`, and warn that any other has no effect."""

    def shortened(name: str) -> str:
        return name.lower().replace("target", "tgt").replace("language", "lang")

    names = {shortened(name): name for name in known}
    if near := difflib.get_close_matches(shortened(key), names, n=1, cutoff=_NEAR_MISS):
        raise UsageError(f"{key} is not an option. Did you mean {names[near[0]]!r}?")
    warn(f"{key} means nothing to this tokenizer, and changes no ID.")


def _is_kept(key: str) -> bool:
    """Say whether `key` is an option that users may set, and that is saved."""
    return key in HF_OPTIONS or key in _ALIASES or (key.endswith("_token") and key[0] != "_")


def options_of(tokenizer: PreTrainedTokenizerFast) -> dict[str, Any]:
    """Return the options of `tokenizer` that differ from the stock defaults."""
    stock = PreTrainedTokenizerFast
    values = {key: getattr(tokenizer, key) for key in HF_OPTIONS if key != NAMED_TOKENS}
    values[NAMED_TOKENS] = {
        name: token
        for name, token in tokenizer.special_tokens_map.items()
        if name not in stock.SPECIAL_TOKENS_ATTRIBUTES
    }
    if values["model_max_length"] > LARGE_INTEGER:
        del values["model_max_length"]
    return {k: v for k, v in values.items() if v and v != getattr(stock, k, None)}
