"""Extends or shrinks a tokenizer of any kind, and carries its model over.

`extend`, `shrink` and `adapt` do the work, for the commands and for Python alike. The public
functions at the end of the module only turn their arguments into a call of one of those.
"""

import contextlib
import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import pyarrow as pa
from tokenizers import Tokenizer

import mtvocab
from mtvocab._support.arrays import Counts
from mtvocab._support.progress import announce
from mtvocab.analysis.tables import FEW
from mtvocab.core.folder import TOKENIZER, vocabulary_digest
from mtvocab.core.vocabulary import Role, is_ours
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import Corpus, Format, Reading
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.editing import effects, ours, pieces, stock, tokenizer_json
from mtvocab.editing.effects import HELD_OUT, Edit, Effect, HeldOut, Samples, Unseen
from mtvocab.errors import MtvocabError, MtvocabWarning, UsageError, warn, worded
from mtvocab.formats.loading import ForeignTokenizerError, load
from mtvocab.formats.paths import PathKind, kind_of, main_file
from mtvocab.models.adapting import adapt_rows, adapt_to_ours, require_adaptable
from mtvocab.models.fit import Needs
from mtvocab.opening import Opened, of_ours, open_tokenizer
from mtvocab.settings import AUTO_TAGS
from mtvocab.training.counting import Balance, LanguageCounts
from mtvocab.training.growing import Extension, Grown, NewText, Plan, grow, refuse_removed
from mtvocab.training.scripts import name_of_script, scripts_of
from mtvocab.training.shrinking import (
    Dropped,
    Inventory,
    Shrinking,
    count_ids,
    ids_in,
    tokens_to_drop,
)
from mtvocab.training.train import count_for_training

_STEERING_LINES = 100_000  # of each old language
_LITTLE_WENT = 0.9  # a shrinking that keeps this share of the tokens says how to go further
_SUFFERS = 0.05  # a language that needs this share more tokens gets a warning

_Tokenizer = TypeVar("_Tokenizer")
_Model = TypeVar("_Model")


def extend(
    old: Opened,
    side: Role | None,
    wanted: Extension,
    corpora: Sequence[Corpus],
    count: Callable[[Sequence[Corpus]], Mapping[str, LanguageCounts]],
    balance: Balance,
    *,
    old_text: Sequence[Corpus],
    held_out: HeldOut,
    tables: Sequence[Corpus] = (),
    verbose: bool,
) -> Edit:
    """Extend an `editable` tokenizer by the words that `count` finds in `corpora`.

    `tables` are the files of word counts that `count` adds, and are given here for the record.
    Without `verbose`, no progress is shown and nothing is measured.
    """
    old_lines = Samples(old_text, _STEERING_LINES).read()
    if old_text and not old_lines:
        raise MtvocabError("old_text is empty. Give sentences of the old languages, or none.")
    samples = Samples(corpora)
    languages = count(samples.corpora)
    wanted.check(has_text=bool(languages))
    kind = _kind_of(old)

    def extended_by(words: Mapping[str, LanguageCounts], spared: Mapping[str, pa.Array]) -> Opened:
        steering = pa.concat_arrays(list(spared.values())) if spared else None
        plan = kind.plan(old, side, NewText(words, balance, steering, verbose), wanted)
        refuse_removed(wanted.required_characters, plan.backends[0])
        return kind.extended(old, side, plan, grow(plan))

    new = _recorded(old, extended_by(languages, old_lines), side, "extend", [*corpora, *tables])

    unseen = []
    if verbose:
        trial, held = new, effects.last_lines(samples.lines())
        texts = {f"{name} ({HELD_OUT})": lines for name, lines in held.items()}
        texts |= {f"{k} (old, {HELD_OUT})": v for k, v in effects.last_lines(old_lines).items()}
        if texts and languages:
            rest = {**languages, **{name: languages[name].without(held[name]) for name in held}}
            with warnings.catch_warnings(action="ignore", category=MtvocabWarning):  # given above
                trial = extended_by(rest, effects.before_those(old_lines))
        unseen = [Unseen(trial, texts), Unseen(new, effects.held_out_lines(held_out))]

    before, after = edited_tokens(old, side), edited_tokens(new, side)
    sentences = [f"Added {len(after) - len(before):,} tokens, for {len(after):,} in all."]
    if after[: len(before)] == before:
        sentences[0] += " Every old ID is kept."
    else:
        sentences.append(pieces.why_ids_moved(old, new))
    if len(after) > len(before):
        sentences.append("A model has never seen the new tokens: it needs training to use them.")
    if wanted.add and not old_text:
        given = worded(command="--old-text", python="old_text")
        sentences.append(f"New tokens can change how old text is cut: {given} keeps that rare.")
    return _result(old, new, side, sentences, unseen)


def shrink(
    old: Opened,
    side: Role | None,
    wanted: Shrinking,
    corpora: Sequence[Corpus],
    *,
    held_out: HeldOut,
    verbose: bool,
) -> Edit:
    """Shrink an `editable` tokenizer to `corpora`, or else by its saved frequencies.

    Without `verbose`, it measures only what can lead to an error or a warning.
    """
    kind, samples = _kind_of(old), Samples(corpora)
    inventory = kind.inventory(old, side)
    saved = ours.vocabulary(old, side).token_counts if old.data else {}
    counts = count_ids(samples.corpora, inventory) if corpora else saved
    if not counts:
        raise UsageError("This tokenizer has no saved frequencies. Give the text to shrink it to.")
    lines = samples.lines()
    dropped = tokens_to_drop(inventory, counts, lines, wanted)
    new = _recorded(old, kind.shrunk(old, side, dropped, counts), side, "shrink", corpora)
    if dropped.lossless and effects.changes_any(old, new, side, lines):
        raise MtvocabError(
            "Dropping the unused tokens changed how the text is cut, so this tokenizer does "
            "something that mtvocab does not follow. Nothing was changed or written."
        )

    unseen = []
    if verbose:
        trial, held = new, effects.last_lines(lines)
        scripts = scripts_of("".join(line for each in held.values() for line in each.to_pylist()))
        # Where whole scripts stay, it makes no difference whether the edit saw a line in them.
        if held and not (dropped.whole_scripts and scripts <= set(dropped.whole_scripts)):
            rest = {**counts, **{k: counts[k] - ids_in(v, inventory) for k, v in held.items()}}
            others = tokens_to_drop(inventory, rest, effects.before_those(lines), wanted)
            trial = new if others.tokens == dropped.tokens else kind.shrunk(old, side, others, rest)
        texts = {f"{name} ({HELD_OUT})": each for name, each in held.items()}
        unseen = [Unseen(trial, texts), Unseen(new, effects.held_out_lines(held_out))]
    sizes = len(inventory.tokens), len(edited_tokens(new, side))
    edit = _result(old, new, side, _what_is_kept(*sizes, dropped, wanted, bool(corpora)), unseen)

    if saved and (verbose or corpora):
        smaller = ours.vocabulary(new, side).backend
        of_training = effects.effects_by_frequency(ours.vocabulary(old, side), smaller)
        rows = {f"{name} (saved frequencies)": each for name, each in of_training.items()}
        edit = replace(edit, effects={**edit.effects, **rows})
        if corpora:
            _warn_of_languages(of_training)
    return edit


def _what_is_kept(
    size: int, kept: int, dropped: Dropped, wanted: Shrinking, has_text: bool
) -> list[str]:
    """Say how many of `size` tokens a shrinking has left, and what that means for a model."""
    text = "The given text" if has_text else "The text of the saved frequencies"
    if dropped.whole_scripts:
        names = " or ".join(map(name_of_script, dropped.whole_scripts))
        outcome = f"Any text in {names} script is cut as before, so a model needs no training."
    elif dropped.lossless:
        outcome = (
            f"{text} is cut as before. Other text can get more pieces, which a model reads and "
            "writes worse: for that, it needs training."
        )
    else:
        outcome = "Words get more pieces, in ways that a model has never seen: it needs training."
    sentences = [f"Kept {kept:,} of {size:,} tokens. {outcome}"]
    if kept > _LITTLE_WENT * size and not (wanted.vocab_size or wanted.only_used):
        given = worded(command="--vocab-size", python="vocab_size")
        sentences.append(
            f"Little could go, since few tokens are of another script. {given} goes further."
        )
    return sentences


def adapt(
    model: Any, old: Opened, new: Opened, side: Role | None, start_from: Mapping[str, str]
) -> Any:
    """Make `model`, which was trained with `old`, fit `new`. The two are of the same kind."""
    if old.data and new.data:
        return adapt_to_ours(model, old.data, new.data, start_from)
    require_adaptable(model, needs_of(old))
    is_json = _kind_of(old) is tokenizer_json
    cut = tokenizer_json.cutter(old, new) if is_json else pieces.cutter(old, new, side)
    rows = stock.row_map(old, new, cut, start_from)
    return adapt_rows(model, rows, rows)


def needs_of(opened: Opened) -> Needs:
    """Return what a tokenizer needs of a model that is to be carried over."""
    if opened.data:
        return Needs.of(opened.data)
    if stock.is_stock(opened):
        return Needs.of_stock(opened.native)
    raise UsageError(
        "A lone SentencePiece model does not say how a network numbers its pieces. To carry "
        "a network over, edit the checkpoint that holds both."
    )


def edited_tokens(opened: Opened, side: Role | None) -> list[str]:
    """Return the tokens of the vocabulary that is edited, in ID order."""
    return opened.of(side or "src").tokens


def _recorded(
    old: Opened, new: Opened, side: Role | None, edit: str, corpora: Sequence[Corpus]
) -> Opened:
    """Note in `new` what it was made from. A lone SentencePiece model has no place for that."""
    files = [path for corpus in corpora if (path := Path(corpus.name)).is_file()]
    # The sizes of the files are recorded, and not their names: people upload this.
    how = {"edit": edit, "text": [{"bytes": file.stat().st_size} for file in files]}
    if old.data:
        made_from = {"parent_digest": vocabulary_digest(ours.vocabulary(old, side).backend), **how}
        vocabulary = replace(ours.vocabulary(new, side), made_from=made_from)
        return replace(new, data=ours.with_vocabulary(new, side, vocabulary))
    if stock.is_stock(old):
        digest = hashlib.sha256(json.dumps(old.source.tokens).encode()).hexdigest()
        new.native.init_kwargs["made_from"] = {"parent_digest": digest, **how}
    return new


def _result(
    old: Opened, new: Opened, side: Role | None, sentences: list[str], unseen: Sequence[Unseen]
) -> Edit:
    """Put together the result of either edit."""
    if old.data and ours.vocabulary(old, side).original_ids:
        sentences.append(
            "Its original_ids lead to the tokenizer before this edit. Those that lead further "
            "back are [old.original_ids[i] for i in new.original_ids]."
        )
    sizes = len(edited_tokens(old, side)), len(edited_tokens(new, side))
    found: dict[str, Effect] = {}
    for tokenizer, texts in unseen:
        found |= effects.measure(old, tokenizer, side, texts)
    return Edit(new, sentences, {"Tokens": sizes}, found, unseen)


def _warn_of_languages(of_training: Mapping[str, Effect]) -> None:
    """Warn if a shrinking has hurt languages that the vocabulary was trained on."""
    growth = {name: each.growth for name, each in of_training.items() if each.growth > _SUFFERS}
    worst = sorted(growth, key=growth.__getitem__, reverse=True)
    amounts = [f"{name!r} {growth[name]:.0%} more" for name in worst[:FEW]]
    amounts += [f"and {len(worst) - FEW} other languages too"] if len(worst) > FEW else []
    if amounts:
        warn(
            f"By the saved frequencies, text of the training now needs more tokens: "
            f"{', '.join(amounts)}. A model translates such text badly until it is fine-tuned. To "
            "keep a language, give its text too: a joint vocabulary serves both sides."
        )


# The kinds of tokenizer


class Kind(Protocol):
    """Lists the functions of a module that reads and writes one kind of tokenizer."""

    def check(self, old: Opened, side: Role | None) -> None:
        """Refuse a tokenizer of this kind that cannot be edited."""

    def plan(self, old: Opened, side: Role | None, text: NewText, wanted: Extension) -> Plan:
        """Read the tokenizer for an extension."""

    def extended(
        self, old: Opened, side: Role | None, plan: Plan, grown: Sequence[Grown]
    ) -> Opened:
        """Write the grown models into a copy of the tokenizer."""

    def inventory(self, old: Opened, side: Role | None) -> Inventory:
        """Read the tokenizer for a shrinking."""

    def shrunk(
        self, old: Opened, side: Role | None, dropped: Dropped, counts: Mapping[str, Counts]
    ) -> Opened:
        """Write a copy of the tokenizer without the dropped tokens."""


def _kind_of(opened: Opened) -> Kind:
    """Return the module that reads and writes this tokenizer."""
    if opened.data:
        return ours
    if opened.source.backend is not None:
        return tokenizer_json
    if not stock.is_stock(opened) or stock.is_marian(opened) or stock.is_m2m100(opened):
        return pieces
    raise MtvocabError(
        f"A {type(opened.native).__name__} cannot be edited: it keeps its vocabulary neither in a "
        "tokenizer.json, nor as OPUS-MT and M2M100 do. Keep it as it is, or train a new vocabulary."
    )


def editable(opened: Opened, side: Role | None) -> Opened:
    """Return a tokenizer as the edits take it, or refuse it before any work is done."""
    opened = _with_a_class(opened)
    if side is not None and not opened.separate_target:
        raise UsageError("The vocabulary is joint, so an edit reaches both sides. Leave side out.")
    if stock.is_stock(opened):
        stock.check(opened)
    _kind_of(opened).check(opened, side)
    return opened


def _with_a_class(opened: Opened) -> Opened:
    """Open a bare `tokenizer.json` with a class that can save it. Any other tokenizer has one.

    That is its checkpoint's class, or ours if its special tokens allow, or else the generic one.
    """
    path = opened.path
    if not isinstance(opened.native, Tokenizer):
        return opened
    if path and path.name == TOKENIZER and kind_of(path.parent) is PathKind.CHECKPOINT:
        return open_tokenizer(path.parent)
    if path:
        with contextlib.suppress(ForeignTokenizerError):  # it has special tokens of its own
            return replace(of_ours(load(path), opened.name), path=path)
    from transformers import PreTrainedTokenizerFast

    given = (
        {"tokenizer_file": str(main_file(path))} if path else {"tokenizer_object": opened.native}
    )
    return replace(open_tokenizer(PreTrainedTokenizerFast(**given)), name=opened.name, path=path)


# The functions that users call


def extend_tokenizer(
    tokenizer: _Tokenizer | str | os.PathLike[str],
    texts: Texts | None = None,
    add: int | None = None,
    *,
    language_tags: Sequence[str] | Literal["auto"] = (),
    symbols: Sequence[str] = (),
    required_characters: Iterable[str] = (),
    columns: GivenColumns | None = None,
    format: Format | None = None,
    header: bool | None = None,
    skip_bad_lines: bool = False,
    weights: Mapping[str, float] | None = None,
    temperature: float = 1.0,
    min_frequency: int | None = None,
    character_coverage: float | None = None,
    exact: bool = False,
    old_text: Texts | None = None,
    val: Texts | None = None,
    side: Role | None = None,
    verbose: bool = True,
) -> _Tokenizer:
    """Return a new tokenizer of the same class with more tokens. The old tokens keep their IDs.

    >>> from mtvocab import JointBPETokenizer
    >>> old = JointBPETokenizer(vocab_size=11)
    >>> old.train(["low low lot"], verbose=False)
    >>> new = extend_tokenizer(old, ["owl owl"], add=1, verbose=False)
    >>> old.tokenize("owl"), new.tokenize("owl")
    (['▁', 'o', 'w', 'l'], ['▁', 'ow', 'l'])

    - `tokenizer`: a tokenizer of mtvocab, `transformers`, `tokenizers` or SentencePiece; or the
      folder, file or Hub name of one. It stays as it is.
    - `texts`: the text to learn from, in any form that `JointBPETokenizer.train` takes.
    - `add`: how many tokens to learn, new characters included. Without it, only the characters.
    - `language_tags`: new tags or language codes, on top of `add`. `"auto"` gives one to each
      language of `texts` that has none.
    - `symbols`: new strings that are one token wherever they stand, on top of `add`.
    - `required_characters`: new characters, whether or not the text has them.
    - `columns`: the columns of a table or dataset that hold the text.
    - `format`, `header`: how to read files, as for `JointBPETokenizer.train`.
    - `skip_bad_lines`: whether to leave out what cannot be read, with a warning.
    - `weights`: how many times each language or file counts. By default, once.
    - `temperature`: above 1, small languages count for more.
    - `min_frequency`: how often a pair must occur to be merged. By default as in training, or 2.
    - `character_coverage`: the share of the text's characters to cover. By default as in training,
      or all.
    - `exact`: whether never to thin the counts of a large text.
    - `old_text`: text of the languages that the tokenizer has already. Tokens that would change
      it are left out, and the table says how much still changes.
    - `val`: held-out text, which is only measured.
    - `side`: `"src"` or `"tgt"`: which of two separate vocabularies to edit, or which of OPUS-MT's
      two models, where the default is both.
    - `verbose`: whether to show progress, and to measure and show the before-and-after table, on
      stderr.
    """
    values: dict[str, Any] = {
        "add": add,
        "language_tags": AUTO_TAGS if (language_tags,) == AUTO_TAGS else language_tags,
        "symbols": symbols,
        "required_characters": list(required_characters),
        "min_frequency": min_frequency,
        "character_coverage": character_coverage,
        "exact": exact,
    }
    wanted = Extension.parse(values)
    balance = Balance.parse({"weights": weights or {}, "temperature": temperature})
    reading = Reading(format, header, skip_bad_lines)
    edit = extend(
        editable(open_tokenizer(tokenizer), side),
        side,
        wanted,
        _corpora(texts, columns, reading),
        lambda corpora: count_for_training(corpora, balance, progress=verbose),
        balance,
        old_text=_corpora(old_text, None, Reading("text" if format == "text" else None)),
        held_out={"validation": _corpora(val, columns, reading.for_held_out())},
        verbose=verbose,
    )
    return _handed_back(edit, tokenizer, verbose)


def shrink_tokenizer(
    tokenizer: _Tokenizer | str | os.PathLike[str],
    texts: Texts | None = None,
    vocab_size: int | None = None,
    *,
    only_used: bool = False,
    keep_alphabet: bool = True,
    columns: GivenColumns | None = None,
    format: Format | None = None,
    header: bool | None = None,
    skip_bad_lines: bool = False,
    val: Texts | None = None,
    side: Role | None = None,
    verbose: bool = True,
) -> _Tokenizer:
    """Return a new tokenizer of the same class with fewer tokens, in the same order.

    Special and added tokens, language codes, symbols, bytes, and what a chat template or a task
    prefix needs always stay.

    >>> from mtvocab import JointBPETokenizer
    >>> old = JointBPETokenizer(vocab_size=12)
    >>> old.train(["low low lot"], verbose=False)
    >>> new = shrink_tokenizer(old, ["lot"], vocab_size=11, verbose=False)
    >>> new.tokenize("lot") == old.tokenize("lot"), len(new)
    (True, 11)

    - `tokenizer`: a tokenizer of mtvocab, `transformers`, `tokenizers` or SentencePiece; or the
      folder, file or Hub name of one. It stays as it is.
    - `texts`: the text to keep, of both sides, in any form that `JointBPETokenizer.train` takes.
      Without it, one of our own tokenizers goes by its saved frequencies.
    - `vocab_size`: how many tokens to keep: those that the text uses, and then the likeliest in its
      languages. By default, all of the text's scripts, so that any text in them is cut as before.
    - `only_used`: whether to keep only what the text uses, although other text will suffer.
    - `keep_alphabet`: whether single characters stay even if the text lacks them.
    - `columns`: the columns of a table or dataset that hold the text.
    - `format`, `header`: how to read files, as for `JointBPETokenizer.train`.
    - `skip_bad_lines`: whether to leave out what cannot be read, with a warning.
    - `val`: held-out text, which is only measured.
    - `side`: `"src"` or `"tgt"`: which of two separate vocabularies to edit, or which of OPUS-MT's
      two models, where the default is both.
    - `verbose`: whether to measure and show the before-and-after table, on stderr.
    """
    values = {"vocab_size": vocab_size, "only_used": only_used, "keep_alphabet": keep_alphabet}
    wanted = Shrinking.parse(values)
    reading = Reading(format, header, skip_bad_lines)
    old, corpora = editable(open_tokenizer(tokenizer), side), _corpora(texts, columns, reading)
    held_out = {"validation": _corpora(val, columns, reading.for_held_out())}
    edit = shrink(old, side, wanted, corpora, held_out=held_out, verbose=verbose)
    return _handed_back(edit, tokenizer, verbose)


def adapt_model(
    model: _Model, old: Any, new: Any, *, start_from: Mapping[str, str] | None = None
) -> _Model:
    """Make a model that was trained with the tokenizer `old` fit `new`. In place; returns it.

    A token that both have keeps its rows. A new one starts from the mean of the rows of its old
    pieces, and a new language code from the mean of the old codes. Every ID in the configs follows.
    The old and the new model then run on one probe: unless they agree, the model is left as it was.
    Make the optimizer afterwards: its state belongs to the old matrices.

    - `model`: a model of `transformers`, without adapters and not quantised.
    - `old`: the tokenizer that it was trained with, or its folder or Hub name. A model that does
      not fit it is refused.
    - `new`: two of our own tokenizers can be any; a stock one must be of the class of `old`.
    - `start_from`: for some new tokens or codes, the old one whose rows each starts from, as in
      `{"ukr_Cyrl": "rus_Cyrl"}`.

    >>> from transformers import MarianConfig, MarianMTModel
    >>> from mtvocab import JointBPETokenizer, TranslationTokenizer
    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> old = TranslationTokenizer(tok)
    >>> small = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    >>> model = MarianMTModel(MarianConfig(**small, **old.model_config()))
    >>> new = extend_tokenizer(old, ["owl owl"], add=1, verbose=False)
    >>> adapt_model(model, old, new).config.vocab_size
    12
    """
    before, after = (_with_a_class(open_tokenizer(each)) for each in (old, new))
    if not (before.data and after.data):
        if type(before.native) is not type(after.native):
            raise MtvocabError(
                f"new ({after.name}) is of another class than old ({before.name}), so it frames "
                "text in another way. Make new from old, with extend_tokenizer or shrink_tokenizer."
            )
        before, after = editable(before, None), editable(after, None)
    return adapt(model, before, after, None, start_from or {})


class TokenChanges(NamedTuple):
    """Holds what an edit did to the tokens and their IDs.

    - `added`: each new token, with its ID.
    - `dropped`: each token that is gone, with the ID that it had.
    - `new_ids`: for the old ID of each token that stays, its new ID.
    """

    added: dict[str, int]
    dropped: dict[str, int]
    new_ids: dict[int, int]


def changes_between(old: Opened, new: Opened, side: Role | None) -> TokenChanges:
    """Compare the tokens of two tokenizers, each in ID order."""
    before, after = ({t: n for n, t in enumerate(edited_tokens(e, side))} for e in (old, new))
    return TokenChanges(
        {token: id_ for token, id_ in after.items() if token not in before},
        {token: id_ for token, id_ in before.items() if token not in after},
        {id_: after[token] for token, id_ in before.items() if token in after},
    )


def token_changes(old: Any, new: Any, *, side: Role | None = None) -> TokenChanges:
    """Return the tokens that an edit added and dropped, and the new IDs of those that stay.

    >>> from mtvocab import JointBPETokenizer
    >>> old = JointBPETokenizer(vocab_size=11)
    >>> old.train(["low low lot"], verbose=False)
    >>> token_changes(old, extend_tokenizer(old, ["owl owl"], add=1, verbose=False)).added
    {'ow': 11}

    - `old`, `new`: the tokenizers before and after, or the folders, files or Hub names of them.
    - `side`: `"tgt"` for the second of two separate vocabularies.
    """
    return changes_between(open_tokenizer(old), open_tokenizer(new), side)


def _corpora(texts: Texts | None, columns: GivenColumns | None, reading: Reading) -> list[Corpus]:
    return [] if texts is None else as_corpora(texts, columns, reading)


def _handed_back(edit: Edit, given: Any, verbose: bool) -> Any:
    """Show the edit, and return its tokenizer as an object of the class that `given` has."""
    if verbose:
        announce(str(edit))
    new, data = edit.new.native, edit.new.data
    if data:
        # Our classes lie in a higher layer, so they are reached by their public names.
        saved_as = mtvocab.TranslationTokenizer if data.is_pair else mtvocab.JointBPETokenizer
        return (given if is_ours(given) else saved_as)._from_data(data)
    if not isinstance(given, Tokenizer):
        return new
    backend = new.backend_tokenizer  # whose padding and truncation the stock class has turned off
    if given.truncation:
        backend.enable_truncation(**given.truncation)
    if padding := given.padding:
        backend.enable_padding(**padding | {"pad_id": new.pad_token_id})
    return backend
