"""Defines `JointBPETokenizer`: one vocabulary, as a Hugging Face tokenizer that trains itself."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from mtvocab._support.progress import announce
from mtvocab.core.pipeline import build_backend, recognise
from mtvocab.core.standard import Framing, Template
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import Format, Reading
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError, warn
from mtvocab.hf.base import BaseTokenizer, options_of
from mtvocab.hf.owner import Owner
from mtvocab.settings import Settings
from mtvocab.training.counting import Balance
from mtvocab.training.train import count_for_training, train, warn_if_small, what_is_lost


class JointBPETokenizer(BaseTokenizer):
    """Learns and applies a BPE vocabulary, with `<pad>` 0, `<unk>` 1, `<bos>` 2 and `<eos>` 3.

    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> tok.merges
    [('l', 'o'), ('▁', 'lo')]
    >>> tok.tokenize("low"), tok.encode("low")
    (['▁lo', 'w'], [2, 10, 7, 3])
    >>> tok.decode([2, 10, 7, 3])
    'low'

    - `vocab_size`: the most tokens to have, everything included.
    - `min_frequency`: how often a pair must occur to be merged.
    - `lowercase`, `unicode_form`: how text is normalised before it is cut.
    - `word_marker`: `"prefix"` spells a word `▁Hund`, and `"suffix"` spells it `Hund</w>`.
    - `split_punctuation`: whether letters, digits and the rest never merge with each other. By
      default it is on with the prefix marker, and off with the suffix marker.
    - `split_digits`: whether each digit is a token of its own.
    - `byte_fallback`: whether an unknown character becomes its bytes, and not `<unk>`. By default
      it does, with the prefix marker and a `vocab_size` from 1,000 up.
    - `keep_unicode_spaces`: whether no-break and other Unicode spaces come back from `decode`. By
      default they do, unless `unicode_form` is `"nfkc"`.
    - `character_coverage`: the share of the text that the alphabet covers.
    - `required_characters`: characters that are in the alphabet even if the text lacks them.
    - `max_token_length`: in characters, without the word marker. By default there is no limit.
    - `language_tags`: tags such as `<2de>`, or `"auto"` for one for each language of the text.
    - `symbols`: strings such as `<b>` that are one token wherever they stand.
    - `exact`: whether never to thin the counts of a large text.
    - `options`: those of `transformers`, such as `model_max_length` and `padding_side`.
    """

    _tgt_lang: str | None
    _has_model: bool

    def __init__(
        self,
        vocab_size: int = 8000,
        min_frequency: int = 2,
        *,
        lowercase: bool = False,
        unicode_form: Literal["nfc", "nfkc", "none"] = "nfc",
        word_marker: Literal["prefix", "suffix"] = "prefix",
        split_punctuation: bool | None = None,
        split_digits: bool = False,
        byte_fallback: bool | None = None,
        keep_unicode_spaces: bool | None = None,
        character_coverage: float = 1.0,
        required_characters: Iterable[str] = (),
        max_token_length: int | None = None,
        language_tags: Sequence[str] | Literal["auto"] = (),
        symbols: Sequence[str] = (),
        exact: bool = False,
        **options: Any,
    ) -> None:
        settings = {
            "vocab_size": vocab_size,
            "min_frequency": min_frequency,
            "lowercase": lowercase,
            "unicode_form": unicode_form,
            "word_marker": word_marker,
            "split_punctuation": split_punctuation,
            "split_digits": split_digits,
            "byte_fallback": byte_fallback,
            "keep_unicode_spaces": keep_unicode_spaces,
            "character_coverage": character_coverage,
            "required_characters": required_characters,
            "max_token_length": max_token_length,
            "language_tags": language_tags,
            "symbols": symbols,
            "exact": exact,
        }
        self._owner = Owner(Vocabulary(build_backend(Settings()), Settings.for_training(settings)))
        self._forget_use()
        self._configure(options, known=list(settings))

    @classmethod
    def _from_data(cls, data: TokenizerData, **options: Any) -> Self:
        if data.separate_target:
            raise MtvocabError(
                "These files hold separate source and target vocabularies. Open them with "
                "TranslationTokenizer.load; its .source and .target are JointBPETokenizers."
            )
        tok = cls.__new__(cls)
        tok._owner = Owner(data.source)
        tok._framing, tok._tgt_lang, tok._has_model = data.framing, data.tgt_lang, data.has_model
        tok._configure({**data.options, **options})
        return tok

    def _data(self) -> TokenizerData:
        self._require_trained()
        # The files of a model's tokenizer must go on saying what that model learned.
        return TokenizerData(
            self._owner.snapshot(),
            framing=self._framing,
            options=options_of(self),
            tgt_lang=self._tgt_lang,
            is_pair=self._has_model,
            has_model=self._has_model,
        )

    def _forget_use(self) -> None:
        """Start without what loaded files say of a pair, since no model knows this vocabulary."""
        self._framing, self._tgt_lang, self._has_model = Framing(), None, False

    @property
    def _template(self) -> Template:
        return "bos_eos"

    @property
    def min_frequency(self) -> int | None:
        """The setting that it was trained with, or `None` if its files do not say."""
        settings = self._owner.origin.settings
        return settings.min_frequency if settings else None

    def train(
        self,
        texts: Texts,
        verbose: bool = True,
        *,
        columns: GivenColumns | None = None,
        format: Format | None = None,
        header: bool | None = None,
        weights: Mapping[str, float] | None = None,
        temperature: float = 1.0,
        skip_bad_lines: bool = False,
    ) -> None:
        """Learn the vocabulary in place, reading `texts` once.

        - `texts`: an iterable of sentences, a `Path` or a list of them, a `Dataset`, an
          `IterableDataset`, a Spark `DataFrame`, or a mapping from language to sentences or paths.
        - `verbose`: whether to show progress and the result, on stderr.
        - `columns`: the columns of a table that hold the text, as names, numbers from 1, or a
          mapping from language to either. A `translation` column is found without it.
        - `format`: a table's format, if its ending does not say. Between tabs, `"tsv"` keeps quotes
          and `"csv"` takes them off. `"text"` accepts text that does not look like sentences.
        - `header`: whether a table has one, where its first rows leave that open.
        - `weights`: how many times each language or file counts. By default, once.
        - `temperature`: above 1, small languages count for more.
        - `skip_bad_lines`: whether to leave out what cannot be read, with a warning.
        """
        balance = Balance.parse({"weights": weights or {}, "temperature": temperature})
        if self._is_trained():
            warn(
                "Training again replaces every token, so no model that was trained with the old "
                "ones will fit. To add to a vocabulary and keep its IDs, use extend."
            )
        corpora = as_corpora(texts, columns, Reading(format, header, skip_bad_lines))
        languages = count_for_training(corpora, balance, progress=verbose)
        asked = self._settings()
        vocabulary = train(languages, asked, balance, progress=verbose).vocabulary
        options, self._owner = options_of(self), Owner(vocabulary)
        self._forget_use()
        self._configure(options)
        if verbose:
            size, lines = len(self), sum(counts.sentences or 0 for counts in languages.values())
            how = "thinned" if vocabulary.thinned else "full"
            announce(f"Learned {size:,} tokens from the {how} counts of {lines:,} lines.")
        warn_if_small(vocabulary)
        if (lost := what_is_lost([vocabulary])) and asked.byte_fallback is None:
            warn(lost)
        elif lost and verbose:
            announce(lost)

    def train_new_from_iterator(  # type: ignore[override]
        self,
        text_iterator: Iterable[str | Sequence[str]],
        vocab_size: int,
        length: Any = None,
        **others: Any,
    ) -> Self:
        """Train and return a new tokenizer with the settings of this one, and `vocab_size`."""
        if given := [key for key, value in others.items() if value is not None]:
            raise MtvocabError(
                f"{given[0]} cannot be used here: the special tokens and the trainer are fixed. "
                "Train a JointBPETokenizer(language_tags=[...], symbols=[...]) instead."
            )
        settings = Settings.part_of(self._settings(), vocab_size=vocab_size)
        tok = type(self)(**settings.model_dump(exclude={"escapes_marker"}), **options_of(self))
        batches = ([item] if isinstance(item, str) else item for item in text_iterator)
        tok.train(text for batch in batches for text in batch)
        return tok

    def _settings(self) -> Settings:
        """Return the settings for training again: the saved ones, or else those of the pipeline."""
        text = recognise(self._tokenizer) or Settings()
        return self._owner.origin.settings or Settings.part_of(text, vocab_size=len(self))
