"""Defines the public functions that edit a tokenizer, and that carry a model over."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from mtvocab._support.progress import announce
from mtvocab.core.vocabulary import Role, data_of, is_ours
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import Corpus, Format, Reading
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.editing.edits import Edit, run_extension, run_shrinking
from mtvocab.editing.opening import editor_of
from mtvocab.errors import MtvocabError
from mtvocab.models.adapting import adapt_to_ours
from mtvocab.settings import AUTO_TAGS
from mtvocab.training.balance import Balance
from mtvocab.training.extension import Extension
from mtvocab.training.shrinking import Shrinking
from mtvocab.training.train import count_for_training

_Tokenizer = TypeVar("_Tokenizer")
_Model = TypeVar("_Model")


def extend_tokenizer(
    tokenizer: _Tokenizer,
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

    - `tokenizer`: one of ours, a stock one of `transformers`, or a `SentencePieceProcessor`. It
      stays as it is.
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
    - `old_text`: text of the languages that the tokenizer has already. The table says how much of
      it changes, and a unigram model leaves out the pieces that would change it.
    - `val`: held-out text, which is only measured.
    - `side`: `"src"` or `"tgt"`: which of two separate vocabularies to edit, or which of OPUS-MT's
      two models, where the default is both.
    - `verbose`: whether to show progress and the before-and-after table, on stderr.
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
    edit = run_extension(
        editor_of(tokenizer, side),
        wanted,
        _corpora(texts, columns, reading),
        lambda corpora: count_for_training(corpora, balance, progress=verbose),
        balance,
        old_text=_corpora(old_text, None, Reading("text" if format == "text" else None)),
        held_out={"validation": _corpora(val, columns, reading.for_held_out())},
        progress=verbose,
    )
    return _finished(edit, verbose)


def shrink_tokenizer(
    tokenizer: _Tokenizer,
    texts: Texts | None = None,
    vocab_size: int | None = None,
    *,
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
    >>> new = shrink_tokenizer(old, ["low low lot"], verbose=False)
    >>> new.tokenize("low lot") == old.tokenize("low lot")
    True

    - `tokenizer`: one of ours, a stock one of `transformers`, or a `SentencePieceProcessor`. It
      stays as it is.
    - `texts`: the text to keep, of both sides, in any form that `JointBPETokenizer.train` takes.
      Without it, one of our own tokenizers goes by its saved frequencies.
    - `vocab_size`: how many tokens to keep, the rarest going first. By default, all that the text
      needs, so that it is cut as before.
    - `keep_alphabet`: whether single characters stay even if the text lacks them.
    - `columns`: the columns of a table or dataset that hold the text.
    - `format`, `header`: how to read files, as for `JointBPETokenizer.train`.
    - `skip_bad_lines`: whether to leave out what cannot be read, with a warning.
    - `val`: held-out text, which is only measured.
    - `side`: `"src"` or `"tgt"`: which of two separate vocabularies to edit, or which of OPUS-MT's
      two models, where the default is both.
    - `verbose`: whether to show the before-and-after table, on stderr.
    """
    wanted = Shrinking.parse({"vocab_size": vocab_size, "keep_alphabet": keep_alphabet})
    reading = Reading(format, header, skip_bad_lines)
    old, corpora = editor_of(tokenizer, side), _corpora(texts, columns, reading)
    held_out = {"validation": _corpora(val, columns, reading.for_held_out())}
    edit = run_shrinking(old, wanted, corpora, held_out=held_out)
    return _finished(edit, verbose)


def adapt_model(
    model: _Model, old: Any, new: Any, *, start_from: Mapping[str, str] | None = None
) -> _Model:
    """Make a model that was trained with the tokenizer `old` fit `new`. In place; returns it.

    A token that both have keeps its rows. A new one starts from the mean of the rows of its old
    pieces, and a new language code from the mean of the old codes. Every ID in the configs follows.
    Make the optimizer afterwards: its state belongs to the old matrices.

    - `model`: a model of `transformers`, without adapters and not quantised.
    - `old`: the tokenizer that it was trained with. A model that does not fit it is refused.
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
    if is_ours(old) and is_ours(new):
        return adapt_to_ours(model, data_of(old), data_of(new), start_from)
    if type(old) is not type(new):
        raise MtvocabError(
            f"old is a {type(old).__name__} and new is a {type(new).__name__}, which frames text "
            "in another way. Make new from old, with extend_tokenizer or shrink_tokenizer."
        )
    return editor_of(new).adapt(model, editor_of(old), start_from or {})


def _corpora(texts: Texts | None, columns: GivenColumns | None, reading: Reading) -> list[Corpus]:
    return [] if texts is None else as_corpora(texts, columns, reading)


def _finished(edit: Edit, verbose: bool) -> Any:
    if verbose:
        announce(edit.summary())
    return edit.new.tokenizer
