"""Knows the tokenizer classes of `transformers`: their language codes, and how to change one.

A stock class builds itself from its files, and ignores much of what is changed in memory. So a
tokenizer is edited the way it will be used: it is saved, its files are changed, its own class
loads them, and the result is compared with what was meant. `tokenizer_json.py` and `pieces.py`
change the files of the vocabulary, and this module does the rest.
"""

import atexit
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mtvocab.core.folder import TOKENIZER_CONFIG
from mtvocab.errors import MtvocabError, UsageError, quote
from mtvocab.formats.paths import local_file
from mtvocab.formats.token_lists import is_language_tag
from mtvocab.models.adapting import RowMap
from mtvocab.models.files import CONFIG, GENERATION_CONFIG, read_settings
from mtvocab.models.token_ids import token_ids
from mtvocab.opening import Opened, open_tokenizer
from mtvocab.settings import AUTO_TAGS, Settings, tags_for
from mtvocab.training.growing import Extension, NewText

_ADDED_TOKENS = "added_tokens.json"
_NAMED = "_mtvocab_named_by_configs"  # an attribute of an edited tokenizer, which is not saved
_SET_IN_MEMORY = ("name_or_path", "padding_side", "truncation_side")  # which saving can lose
_MUST_STAY = ("special_tokens_map", "chat_template", "model_max_length", "split_special_tokens")
_CONVERSATION = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]


def is_stock(opened: Opened) -> bool:
    return opened.source.library == "transformers"


def is_marian(opened: Opened) -> bool:
    return is_stock(opened) and opened.separate_target is not None


def is_m2m100(opened: Opened) -> bool:
    return hasattr(opened.native, "lang_token_to_id") and hasattr(opened.native, "sp_model")


def check(opened: Opened) -> None:
    """Refuse a stock tokenizer that needs remote code, or whose IDs an edit could not keep."""
    kind, ids = type(opened.native), opened.source.ids
    config = read_settings(opened.path / TOKENIZER_CONFIG) if opened.path else {}
    if "auto_map" in config or kind.__module__.startswith("transformers_modules"):
        raise MtvocabError(
            f"{opened.name}: this tokenizer needs remote code, which mtvocab never runs, so an "
            "edit of it could not be checked."
        )
    if sorted(ids.values()) != list(range(len(ids))):
        raise MtvocabError(
            f"The IDs of this {kind.__name__} have gaps or repeats, so an edit could not keep "
            "them. Start from a checkpoint whose IDs run from 0 without a gap."
        )


# Language codes and symbols


def codes_of(opened: Opened) -> list[str]:
    """Return the language codes that a tokenizer has, as its tokens spell them."""
    if is_marian(opened):
        return opened.native.supported_language_codes
    added = opened.native.get_added_vocab()
    if is_m2m100(opened):
        later = (token for token in added if token == _spelled(token, opened))
        return list(dict.fromkeys([*opened.native.lang_token_to_id, *later]))
    return [token for token in added if is_language_tag(token, bare_too=True)]


def _spelled(tag: str, opened: Opened) -> str:
    """Return a tag as the tokenizer's family spells it."""
    if is_marian(opened):
        return f">>{tag.strip('<>')}<<"
    has_underscores = is_m2m100(opened) or type(opened.native).__name__.startswith("Seamless")
    return f"__{tag.strip('_')}__" if has_underscores else tag


def settings_for(old: Opened, text: NewText, wanted: Extension) -> Settings:
    """Check the tags and symbols that are wanted, and return settings with only the new tags."""
    names = wanted.language_tags
    if names == AUTO_TAGS:
        names = tags_for(text.languages)  # which refuses text that has no language
        if is_marian(old) or hasattr(old.native, "src_lang"):
            names = tuple(sorted(text.languages))
    settings = wanted.settings([_spelled(name, old) for name in names])
    ids, added, codes = old.source.ids, old.native.get_added_vocab(), codes_of(old)
    tags = [tag for tag in settings.language_tags if tag not in codes]
    if taken := [tag for tag in tags if tag in ids and tag not in added]:
        raise UsageError(f"The tag {quote(taken[0])} is an ordinary token here. Respell it.")
    return settings.resolved(language_tags=[tag for tag in tags if tag not in ids])


def require_symbols(new: Opened, symbols: Sequence[str]) -> None:
    """Refuse a symbol that is not one token everywhere, or that changes the spaces nearby."""
    for symbol in symbols:
        text = f"a{symbol}a {symbol} a{symbol}{symbol}"
        ids = new.native.encode(text, add_special_tokens=False)
        back = new.native.decode(ids, clean_up_tokenization_spaces=False).strip()
        if ids.count(new.source.ids.get(symbol)) != text.count(symbol) or back != text:
            raise MtvocabError(
                f"A {new.name} cannot keep the symbol {quote(symbol)} whole with the spaces "
                f"around it: {quote(text)} comes back as {quote(back)}. Respell it if a character "
                "changed; else leave it to be cut like other text."
            )


# What a shrinking must keep


def needed_tokens(old: Opened) -> set[str]:
    """Return the tokens that the model needs whatever the text.

    Those are the added tokens and codes, the tokens that the checkpoint's configs name, and those
    of the text that is put around a user's own: task prefixes and chat templates.
    """
    stock, texts = old.native, list[str]()
    templates = stock.chat_template or {}
    for template in [templates] if isinstance(templates, str) else templates.values():
        texts += _text_of_template(template, stock)
    own = {*stock.get_added_vocab(), *codes_of(old), *stock.all_special_tokens}
    return own | _tokens_of(texts, old) | _named_by_configs(old)


def _tokens_of(texts: list[str], opened: Opened) -> set[str]:
    return {opened.source.tokens[id_] for ids in opened.source.encode_lines(texts) for id_ in ids}


def _named_by_configs(opened: Opened) -> set[str]:
    """Return the tokens of the IDs and the task prefixes in the checkpoint's configs.

    After an edit, the configs on disk have the IDs of before. So the tokenizer remembers them.
    """
    stock, tokens = opened.native, opened.source.tokens
    if hasattr(stock, _NAMED):
        return set(getattr(stock, _NAMED))
    # A tokenizer does not know the `cache_dir` that it was loaded with, but it knows its files.
    places = [stock.name_or_path, *(str(Path(file).parent) for file in _files_of(stock))]
    configs = []
    for name in (CONFIG, GENERATION_CONFIG):
        if file := next(filter(None, (local_file(place, name) for place in places)), None):
            configs.append(read_settings(file))
    tasks = [task for c in configs for task in (c, *(c.get("task_specific_params") or {}).values())]
    prefixes = [task["prefix"] for task in tasks if task.get("prefix")]
    ids = {id_ for config in configs for _, id_ in token_ids(config)}
    return {tokens[id_] for id_ in ids if 0 <= id_ < len(tokens)} | _tokens_of(prefixes, opened)


def _files_of(stock: Any) -> Iterator[str]:
    """Yield the paths of the files that a stock tokenizer was loaded from, as far as it knows."""
    for key, value in (stock.init_kwargs | vars(stock)).items():
        if key.endswith(("_file", "_spm")) and isinstance(value, str):
            yield value


def _text_of_template(template: str, stock: Any) -> Iterator[str]:
    """Yield what a chat template makes of some conversations, and then each of its strings.

    The strings cover what those conversations do not reach, such as the use of tools. A template
    can join them, so they also come joined.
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
    strings = [
        re.sub(r"\\n", "\n", text[1:-1]) if kind == "string" else text
        for _, kind, text in jinja2.Environment().lex(template)
        if kind in ("data", "string")
    ]
    yield from (*strings, *map("".join, itertools.pairwise(strings)), "".join(strings))


# Changing the files


def saved_copy(old: Opened) -> Path:
    """Save the tokenizer to a temporary folder, in which its files can be changed."""
    folder = Path(tempfile.mkdtemp(prefix="mtvocab-"))
    # A tokenizer over SentencePiece opens its files again whenever it is copied or pickled.
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    old.native.save_pretrained(folder)
    return folder


def load_changed(
    old: Opened, folder: Path, tokens: Sequence[str], new_codes: Sequence[str]
) -> Opened:
    """Load a `saved_copy` whose vocabulary files now hold `tokens`, after mending its configs.

    `new_codes` become special tokens.
    """
    ids = {token: id_ for id_, token in enumerate(tokens)}
    config = read_settings(folder / TOKENIZER_CONFIG)
    if added := config.get("added_tokens_decoder"):
        config["added_tokens_decoder"] = {ids[row["content"]]: row for row in added.values()}
    if new_codes:
        config["extra_special_tokens"] = [*map(str, old.native.extra_special_tokens), *new_codes]
    write_json(folder / TOKENIZER_CONFIG, config)
    if added := read_settings(folder / _ADDED_TOKENS):
        write_json(folder / _ADDED_TOKENS, {token: ids[token] for token in added})

    stock = type(old.native).from_pretrained(folder)
    if stock.is_fast:
        shutil.rmtree(folder)
    for name in _SET_IN_MEMORY:
        setattr(stock, name, getattr(old.native, name))
    setattr(stock, _NAMED, sorted(_named_by_configs(old)))
    require_same_setup(old, new := open_tokenizer(stock), ids)
    return new


def require_same_setup(meant: Opened, loaded: Opened, ids: Mapping[str, int]) -> None:
    """Refuse `loaded` unless it has `ids`, and is in all else like `meant`."""
    one, other = meant.native, loaded.native
    facts = {
        "class": (type(one), type(other)),
        "IDs": (ids, loaded.source.ids),
        "framing": (_framing(one), _framing(other)),
        **{name: (getattr(one, name), getattr(other, name)) for name in _MUST_STAY},
    }
    if changed := [name for name, (wanted, found) in facts.items() if wanted != found]:
        raise does_not_load(meant, " and ".join(changed))


def does_not_load(meant: Opened, what: str) -> MtvocabError:
    """Return the error for a class that changes `what` when it loads the edited files."""
    return MtvocabError(
        f"A {type(meant.native).__name__} does not load the edited files as they were meant: it "
        f"changes the {what}. Nothing was written. If you changed this tokenizer in memory, "
        "save it, load it again, and edit that one."
    )


def write_json(path: Path, content: Any, *, indent: int | None = None) -> None:
    """Write JSON on one line, or with an `indent` as a file that people read and edit."""
    text = json.dumps(content, ensure_ascii=False, indent=indent)
    path.write_text(text + "\n" if indent else text, encoding="utf-8")


def _framing(stock: Any) -> list[str]:
    """Return the tokens that a tokenizer puts around a source."""
    return stock.convert_ids_to_tokens(stock("")["input_ids"])


# The model's rows


def row_map(
    old: Opened, new: Opened, cut: Callable[[str], list[int]], start_from: Mapping[str, str]
) -> RowMap:
    """Say where each row comes from: a new code from the old codes, any other token from `cut`."""
    old_ids = {token: id_ for id_, token in enumerate(_rows(old))}
    old_codes = [old_ids[code] for code in codes_of(old)]
    codes = {*codes_of(new), *new.native.all_special_tokens}

    def old_pieces(token: str) -> list[int]:
        return old_codes if token in codes and old_codes else cut(token)

    return RowMap(old_ids, _rows(new), old_pieces, start_from)


def _rows(opened: Opened) -> list[str]:
    """Return a name for each row that the model should have."""
    # CTranslate2's converter expects these rows, with which fairseq rounded M2M100's size up.
    spare = opened.native.num_madeup_words if is_m2m100(opened) else 0
    return [*opened.source.tokens, *(f"madeupword {number}" for number in range(spare))]
