"""One vocabulary, as a Hugging Face tokenizer that can train itself."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from mtvocab._support.progress import announce
from mtvocab.core.folder import HF_OPTIONS
from mtvocab.core.pipeline import build_backend, recognise
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.errors import MtvocabError, UsageError, suggest
from mtvocab.hf.base import BaseTokenizer
from mtvocab.settings import Settings
from mtvocab.training.balance import Balance
from mtvocab.training.train import count_for_training, train, warn_if_small


class JointBPETokenizer(BaseTokenizer):
    """A BPE tokenizer with `<pad>` 0, `<unk>` 1, `<bos>` 2 and `<eos>` 3.

    >>> tok = JointBPETokenizer(vocab_size=11)
    >>> tok.train(["low low lot"], verbose=False)
    >>> tok.merges
    [('l', 'o'), ('▁', 'lo')]
    >>> tok.tokenize("low"), tok.encode("low")
    (['▁lo', 'w'], [2, 10, 7, 3])
    >>> tok.decode([2, 10, 7, 3])
    'low'

    `docs/training.md` explains the settings. `options` are those of `transformers`, such as
    `model_max_length` and `padding_side`.
    """

    def __init__(
        self,
        vocab_size: int = 8000,
        min_frequency: int = 2,
        *,
        lowercase: bool = False,
        unicode_form: Literal["nfc", "nfkc", "none"] = "nfc",
        word_marker: Literal["prefix", "suffix"] = "prefix",
        split_punctuation: bool | None = None,
        byte_fallback: bool = False,
        character_coverage: float = 1.0,
        language_tags: Sequence[str] = (),
        exact: bool = False,
        **options: Any,
    ) -> None:
        given = locals()
        for key in options.keys() - set(HF_OPTIONS):
            known = [*Settings.model_fields, *HF_OPTIONS]
            raise UsageError(f"{key} is not an option. {suggest(key, known)}")
        settings = Settings.parse({key: given[key] for key in Settings.model_fields}).resolved()
        self._install(Vocabulary(build_backend(Settings()), settings), "bos_eos", options)

    @classmethod
    def _from_data(cls, data: TokenizerData, **options: Any) -> Self:
        if data.separate_target:
            raise MtvocabError(
                "These files hold separate source and target vocabularies. Open them with "
                "TranslationTokenizer.load; its .source and .target are JointBPETokenizers."
            )
        tok = cls.__new__(cls)
        tok._install(data.source, "bos_eos", {**data.options, **options})
        return tok

    @property
    def min_frequency(self) -> int | None:
        """`None` for a tokenizer whose files do not say."""
        settings: Settings | None = self._origin["settings"]
        return settings.min_frequency if settings else None

    def train(
        self,
        texts: Texts,
        verbose: bool = True,
        *,
        columns: Sequence[str] | None = None,
        weights: Mapping[str, float] | None = None,
        temperature: float = 1.0,
    ) -> None:
        """Learn the vocabulary in place, reading `texts` once.

        `texts` is an iterable of sentences, a `Path` or a list of them, a `Dataset` or an
        `IterableDataset` (with `columns`, unless it has a `translation` column), or a mapping from
        language to sentences or paths. `weights` and `temperature` balance the languages.
        """
        balance = Balance.parse({"weights": weights or {}, "temperature": temperature})
        sides = count_for_training(as_corpora(texts, columns), balance, progress=verbose)
        vocabulary = train(sides, self._settings(), balance, progress=verbose)
        self._install(vocabulary, "bos_eos", self._options())
        if verbose:
            sentences = sum(side.sentences or 0 for side in sides.values())
            how = "thinned" if vocabulary.thinned else "full"
            announce(f"Learned {len(self):,} tokens from the {how} counts of {sentences:,} lines.")
        warn_if_small(vocabulary)

    def train_new_from_iterator(  # type: ignore[override]
        self, text_iterator: Iterable[str | Sequence[str]], vocab_size: int, length: Any = None
    ) -> Self:
        """A new tokenizer with these settings. The stock method would bypass our guarantees."""
        settings = self._settings().resolved(vocab_size=vocab_size)
        tok = type(self)(**dict(settings), **self._options())
        batches = ([item] if isinstance(item, str) else item for item in text_iterator)
        tok.train(text for batch in batches for text in batch)
        return tok

    def _settings(self) -> Settings:
        settings: Settings | None = self._origin["settings"]
        return (
            settings
            or Settings.part_of(
                recognise(self._backend) or Settings(), vocab_size=len(self)
            ).resolved()
        )
