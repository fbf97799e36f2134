"""Holds what the editors of all stock tokenizers share: rewriting, checking and adapting.

A stock class builds itself from its files, and ignores much of what is changed in memory. So a
tokenizer is edited the way it will be used: it is saved, its files are changed, its own class
loads them, and the result is compared with what was meant.
"""

import atexit
import hashlib
import json
import re
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from mtvocab.core.folder import TOKENIZER_CONFIG
from mtvocab.core.vocabulary import Role
from mtvocab.editing.editor import Editor
from mtvocab.errors import MtvocabError, UsageError, quote
from mtvocab.formats.paths import local_file
from mtvocab.formats.token_lists import is_language_tag
from mtvocab.models.adapting import RowMap, adapt_rows, require_adaptable, starting_rows
from mtvocab.models.files import CONFIG, GENERATION_CONFIG, read_settings
from mtvocab.models.fit import Needs
from mtvocab.models.token_ids import token_ids
from mtvocab.opening import stock_ids
from mtvocab.settings import AUTO_TAGS, Settings, tags_for
from mtvocab.training.extension import Extension
from mtvocab.training.growing import NewText

_ADDED_TOKENS = "added_tokens.json"
_SET_IN_MEMORY = ("name_or_path", "padding_side", "truncation_side")  # which saving can lose
_MUST_STAY = ("special_tokens_map", "chat_template", "model_max_length", "split_special_tokens")
_CONVERSATION = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]


class StockEditor(Editor):
    """Edits a tokenizer of `transformers`, and keeps its class, special tokens and framing."""

    def __init__(self, stock: Any, side: Role | None) -> None:
        self._stock, self._side, self._ids = stock, side, stock_ids(stock)
        self.tokens = sorted(self._ids, key=self._ids.__getitem__)
        if sorted(self._ids.values()) != list(range(len(self._ids))):
            raise MtvocabError(
                f"The IDs of this {type(stock).__name__} have gaps or repeats, so an edit could "
                "not keep them. Start from a checkpoint whose IDs run from 0 without a gap."
            )

    @property
    def tokenizer(self) -> Any:
        return self._stock

    # For an extension

    def _settings(self, wanted: Extension, text: NewText) -> Settings:
        """Check what is wanted, and return it with only the tags and symbols that are new."""
        names = wanted.language_tags
        if names == AUTO_TAGS:
            tags_for(text.languages)  # which refuses text that has no language
            names = tuple(map(self._tag_for_language, sorted(text.languages)))
        settings = wanted.settings(list(map(self._spelled, names)))
        tags = [tag for tag in settings.language_tags if tag not in self._codes()]
        if taken := [tag for tag in tags if tag in self._ids and tag not in self._added()]:
            raise UsageError(f"The tag {quote(taken[0])} is an ordinary token here. Respell it.")
        return settings.resolved(language_tags=[tag for tag in tags if tag not in self._ids])

    def _tag_for_language(self, language: str) -> str:
        """Return the tag that `language_tags="auto"` gives to a language."""
        return language if hasattr(self._stock, "src_lang") else f"<2{language}>"

    def _spelled(self, tag: str) -> str:
        """Return a tag as this family spells it."""
        return tag

    def _codes(self) -> list[str]:
        """Return the language codes that the tokenizer has."""
        return [token for token in self._added() if is_language_tag(token, bare_too=True)]

    def _added(self) -> dict[str, int]:
        return self._stock.get_added_vocab()

    def _require_symbols(self, symbols: Sequence[str]) -> None:
        """Refuse a symbol that is not one token everywhere, or that changes the spaces nearby."""
        stock = self._stock
        for symbol in symbols:
            text = f"a{symbol}a {symbol} a{symbol}{symbol}"
            ids = stock.encode(text, add_special_tokens=False)
            back = stock.decode(ids, clean_up_tokenization_spaces=False).strip()
            if ids.count(self._ids.get(symbol)) != text.count(symbol) or back != text:
                raise MtvocabError(
                    f"A {type(stock).__name__} cannot keep the symbol {quote(symbol)} whole with "
                    f"the spaces around it: {quote(text)} comes back as {quote(back)}. Respell it "
                    "if a character changed; else leave it to be cut like other text."
                )

    # For a shrinking

    def _needed_tokens(self) -> set[str]:
        """Return the tokens that the model needs whatever the text: see `_prompts` too."""
        named = (id_ for settings in self._model_settings() for _, id_ in token_ids(settings))
        prompts = (self._stock.encode(text, add_special_tokens=False) for text in self._prompts())
        ids = {*named, *(id_ for row in prompts for id_ in row)}
        tokens = {self.tokens[id_] for id_ in ids if 0 <= id_ < len(self.tokens)}
        return {*tokens, *self._added(), *self._codes(), *self._stock.all_special_tokens}

    def _prompts(self) -> Iterator[str]:
        """Yield the text that is put around a user's own: task prefixes and chat templates."""
        for config in self._model_settings():
            tasks = [config, *(config.get("task_specific_params") or {}).values()]
            yield from (task["prefix"] for task in tasks if task.get("prefix"))
        templates = self._stock.chat_template or {}
        for template in [templates] if isinstance(templates, str) else templates.values():
            yield from _text_of_template(template, self._stock)

    def _model_settings(self) -> list[dict[str, Any]]:
        """Return the configs of the checkpoint that the tokenizer was loaded from, if at hand."""
        files = (local_file(self._stock.name_or_path, n) for n in (CONFIG, GENERATION_CONFIG))
        return [read_settings(file) for file in files if file]

    # For both

    def _rewritten(
        self, tokens: Sequence[str], write: Callable[[Path], None], new_codes: Sequence[str] = ()
    ) -> Self:
        """Return the editor of the tokenizer whose vocabulary files `write` has changed.

        It is meant to have `tokens`, of which `new_codes` become special tokens.
        """
        old, folder = self._stock, Path(tempfile.mkdtemp(prefix="mtvocab-"))
        # A tokenizer over SentencePiece opens its files again whenever it is copied or pickled.
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        old.save_pretrained(folder)
        write(folder)
        self._renumber_config(folder, {token: id_ for id_, token in enumerate(tokens)}, new_codes)
        stock = type(old).from_pretrained(folder)
        if stock.is_fast:
            shutil.rmtree(folder)
        for name in _SET_IN_MEMORY:
            setattr(stock, name, getattr(old, name))
        self.require_same_setup(stock, tokens)
        return type(self)(stock, self._side)

    def _renumber_config(self, folder: Path, ids: Mapping[str, int], codes: Sequence[str]) -> None:
        config = read_settings(folder / TOKENIZER_CONFIG)
        if added := config.get("added_tokens_decoder"):
            config["added_tokens_decoder"] = {ids[row["content"]]: row for row in added.values()}
        if codes:
            config["extra_special_tokens"] = [*map(str, self._stock.extra_special_tokens), *codes]
        write_json(folder / TOKENIZER_CONFIG, config)
        if added := read_settings(folder / _ADDED_TOKENS):
            write_json(folder / _ADDED_TOKENS, {token: ids[token] for token in added})

    def require_same_setup(self, other: Any, tokens: Sequence[str]) -> None:
        """Refuse `other` unless it has `tokens`, and is in all else like this tokenizer."""
        old = self._stock
        facts = {
            "class": (type(old), type(other)),
            "IDs": ({token: id_ for id_, token in enumerate(tokens)}, stock_ids(other)),
            "framing": (_framing(old), _framing(other)),
            **{name: (getattr(old, name), getattr(other, name)) for name in _MUST_STAY},
        }
        if changed := [name for name, (meant, found) in facts.items() if meant != found]:
            raise self._does_not_load(" and ".join(changed))

    def _does_not_load(self, what: str) -> MtvocabError:
        return MtvocabError(
            f"A {type(self._stock).__name__} does not load the edited files as they were meant: it "
            f"changes the {what}. Nothing was written. If you changed this tokenizer in memory, "
            "save it, load it again, and edit that one."
        )

    def record(self, parent: Self, edit: Mapping[str, Any]) -> None:
        digest = hashlib.sha256(json.dumps(parent.tokens).encode()).hexdigest()
        self._stock.init_kwargs["made_from"] = {"parent_digest": digest, **edit}

    # For the model

    def require_adaptable(self, model: Any) -> None:
        require_adaptable(model, Needs.of_stock(self._stock))

    def adapt(self, model: Any, old: Self, start_from: Mapping[str, str]) -> Any:
        old.require_adaptable(model)
        old_ids = {token: id_ for id_, token in enumerate(old._rows())}
        chosen = starting_rows(start_from, old_ids, self.tokens)
        old_codes = [old_ids[code] for code in old._codes()]
        codes = {*self._codes(), *self._stock.all_special_tokens}

        def old_pieces(token: str) -> list[int]:
            if token in chosen:
                return chosen[token]
            return old_codes if token in codes and old_codes else old._cut_token(token, self)

        rows = RowMap(old_ids, self._rows(), old_pieces)
        return adapt_rows(model, rows, rows)

    def _rows(self) -> Sequence[str]:
        """Return a name for each row that the model should have."""
        return self.tokens

    @abstractmethod
    def _cut_token(self, token: str, new: Self) -> list[int]:
        """Return the IDs into which this tokenizer cuts a token that only `new` has."""


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")


def _framing(stock: Any) -> list[str]:
    """Return the tokens that a tokenizer puts around a source."""
    return stock.convert_ids_to_tokens(stock("")["input_ids"])


def _text_of_template(template: str, stock: Any) -> Iterator[str]:
    """Yield what a chat template makes of some conversations, and then each of its strings.

    The strings cover what those conversations do not reach, such as the use of tools.
    """
    import jinja2

    system = {"role": "system", "content": "a"}
    for chat in (_CONVERSATION, [system, *_CONVERSATION]):
        try:
            yield stock.apply_chat_template(
                chat, chat_template=template, tokenize=False, add_generation_prompt=True
            )
        except jinja2.TemplateError:  # some refuse a system message
            continue
    for _, kind, text in jinja2.Environment().lex(template):
        if kind in ("data", "string"):
            yield re.sub(r"\\n", "\n", text[1:-1]) if kind == "string" else text
