"""`extend` and `shrink`, for both tokenizer classes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from mtvocab._support.progress import announce
from mtvocab.analysis.edits import extension_summary, shrinking_summary
from mtvocab.core.renumbering import edited, role_to_edit
from mtvocab.core.vocabulary import Role
from mtvocab.corpus.columns import GivenColumns
from mtvocab.corpus.corpora import all_lines
from mtvocab.corpus.inputs import Texts, as_corpora
from mtvocab.hf.base import BaseTokenizer
from mtvocab.settings import AUTO_TAGS
from mtvocab.training.balance import Balance
from mtvocab.training.extension import Extension, extend
from mtvocab.training.shrinking import Shrinking, shrink
from mtvocab.training.train import count_for_training


class Editable(BaseTokenizer):
    def extend(
        self,
        texts: Texts | None = None,
        add: int | None = None,
        *,
        language_tags: Sequence[str] | Literal["auto"] = (),
        symbols: Sequence[str] = (),
        required_characters: Iterable[str] = (),
        columns: GivenColumns | None = None,
        skip_bad_lines: bool = False,
        weights: Mapping[str, float] | None = None,
        temperature: float = 1.0,
        min_frequency: int | None = None,
        character_coverage: float | None = None,
        exact: bool = False,
        old_text: Texts | None = None,
        side: Role | None = None,
        verbose: bool = True,
    ) -> Self:
        """A new tokenizer with more tokens, in which every old token keeps its ID.

        `texts` and the keywords are as for training. `add` tokens are learned from them, new
        characters included; without it, only the characters. Tags and symbols come on top. New
        merges can change how old text is cut, and the summary says how much of `old_text` is.
        `side` picks one of two separate vocabularies.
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
        wanted, data = Extension.parse(values), self._data()
        balance = Balance.parse({"weights": weights or {}, "temperature": temperature})
        role = role_to_edit(data, side)
        old_lines = None if old_text is None else all_lines(as_corpora(old_text))
        corpora = [] if texts is None else as_corpora(texts, columns, skip_bad_lines=skip_bad_lines)
        languages = count_for_training(corpora, balance, progress=verbose)
        old = data.of(role)
        new = extend(old, languages, wanted, balance, progress=verbose)
        if verbose or old_lines is not None:
            announce(extension_summary(old, new, languages, old_lines))
        return self._from_data(edited(data, role, new))

    def shrink(
        self,
        texts: Texts | None = None,
        vocab_size: int | None = None,
        *,
        keep_alphabet: bool = True,
        columns: GivenColumns | None = None,
        skip_bad_lines: bool = False,
        side: Role | None = None,
        verbose: bool = True,
    ) -> Self:
        """A new tokenizer with fewer tokens, in the same order.

        It drops what `texts` do not need, so that they are cut as before; or the rarest tokens,
        down to `vocab_size`. Without `texts` it goes by the frequencies of training. Reserved
        tokens always stay, and so does the alphabet unless `keep_alphabet=False`. `side` picks
        one of two separate vocabularies.
        """
        wanted = Shrinking.parse({"vocab_size": vocab_size, "keep_alphabet": keep_alphabet})
        role = role_to_edit(data := self._data(), side)
        corpora = [] if texts is None else as_corpora(texts, columns, skip_bad_lines=skip_bad_lines)
        new = shrink(old := data.of(role), corpora, wanted)
        if verbose:
            announce(shrinking_summary(old, new))
        return self._from_data(edited(data, role, new))
