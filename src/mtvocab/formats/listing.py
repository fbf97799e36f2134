"""Turns another program's list of tokens and IDs into our vocabulary, with the way back."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from mtvocab.core.backend import tags_of
from mtvocab.core.renumbering import renumbered
from mtvocab.core.tags import add_tags
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.formats.sniffing import byte_level, is_byte_level
from mtvocab.formats.subword_nmt import JOINER
from mtvocab.formats.token_lists import find_specials
from mtvocab.formats.vocabulary_rows import from_rows
from mtvocab.settings import MAX_VOCAB_SIZE
from mtvocab.specials import UNK_ID, WORD_END

_MAX_COUNT = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Listing:
    """The tokens of another program, its owner, with the owner's IDs for them."""

    path: Path
    kind: str  # of file, for messages: "a JSON vocabulary"
    rows: Mapping[str, int]  # the ordinary tokens, in ID order
    special_ids: Sequence[int | None]  # of padding, unknown, start and end, where it has them
    counts: Mapping[str, int] = field(default_factory=dict)  # how often each row occurred
    tags: Mapping[str, int] = field(default_factory=dict)  # as typed in a sentence; rows or not

    @classmethod
    def of(
        cls,
        path: Path,
        kind: str,
        ids: Mapping[str, int],
        specials: Sequence[str | None] | None = None,
    ) -> Self:
        """Make a listing from every token's ID. Without `specials`, their spellings tell."""
        require_distinct_ids(ids, path)
        specials = specials or find_specials(ids)
        in_order = sorted(ids, key=ids.__getitem__)
        rows = {token: ids[token] for token in in_order if token and token not in specials}
        special_ids = [None if token is None else ids.get(token) for token in specials]
        listing = cls(path, kind, rows, special_ids)
        listing._require_tokens()
        return listing

    def cut_by(
        self, model: Path | None, *, others: Collection[str] = (), exported: bool = False
    ) -> Vocabulary:
        """Return the vocabulary that cuts text as `model`, codes or SentencePiece's, does.

        Without a model, words are looked up whole, and subwords are approximated. `others` are
        rows that need not come from the model. `exported` says that we wrote the rows.
        """
        self._require_tokens()
        rows = list(self.rows)
        # Without counts, go by Zipf's law: vocabularies list the commonest tokens first.
        counts = [self.counts.get(row, len(rows) // rank) for rank, row in enumerate(rows, 1)]
        return self.around(
            *from_rows(self.path, rows, counts, model, exported=exported, others=others)
        )

    def around(self, backend: Tokenizer, note: str | None = None) -> Vocabulary:
        """Return the vocabulary of `backend`, whose IDs from 4 on are the rows, and add the tags.

        Its `original_ids` lead to the owner's IDs. A token that the owner lacks, special or not,
        leads to the owner's unknown token.
        """
        add_tags(backend, list(self.tags))
        old_ids = [*self.special_ids, *self.rows.values()]
        old_ids += [None] * (backend.get_vocab_size() - len(old_ids))
        for id_, tag in tags_of(backend).items():
            old_ids[id_] = self.tags.get(tag, old_ids[id_])
        known_ids = [self.unknown_id if id_ is None else id_ for id_ in old_ids]

        frequencies = {}
        if 0 < max(self.counts.values(), default=0) <= _MAX_COUNT:
            frequencies["text"] = by_id = np.zeros(max(known_ids) + 1, np.int64)
            for token, id_ in (*self.tags.items(), *self.rows.items()):
                by_id[id_] = self.counts.get(token, 0)
        return replace(renumbered(backend, known_ids, frequencies), note=note)

    @property
    def unknown_id(self) -> int:
        """The owner's ID for unknown text."""
        if (id_ := self.special_ids[UNK_ID]) is None:
            raise MtvocabError(
                f"{self.path}: is {self.kind}, but has no token for unknown text, such as <unk>. "
                "Add the special tokens, at the IDs that the model has for them."
            )
        return id_

    def as_subwords(self, model: Path | None) -> Self:
        """Respell rows that end words in `</w>` as codes do, and refuse rows that we cannot cut."""
        rows = list(self.rows)
        if not model and is_byte_level(rows):
            raise byte_level(self.path)
        if not model and 10 * sum(row.startswith("##") for row in rows) > len(rows):
            raise MtvocabError(
                f"{self.path}: is a WordPiece vocabulary, as BERT has, and does not say how text "
                "is split. Import its tokenizer.json."
            )
        if 10 * sum(row.endswith(WORD_END) for row in rows) <= len(rows):
            return self
        new = {r: r.removesuffix(WORD_END) if r.endswith(WORD_END) else r + JOINER for r in rows}
        counts = {new[row]: count for row, count in self.counts.items() if row in new}
        return replace(self, rows={new[row]: self.rows[row] for row in rows}, counts=counts)

    def _require_tokens(self) -> None:
        if not self.rows:
            raise MtvocabError(
                f"{self.path}: is {self.kind}, but has only special tokens. Give the whole file."
            )


def require_distinct_ids(ids: Mapping[str, int], path: Path) -> None:
    """Refuse a file in which two tokens share an ID, or an ID is negative or too large."""
    for id_, times in Counter(ids.values()).items():
        if times > 1 or not 0 <= id_ < MAX_VOCAB_SIZE:
            tokens = [token for token, other in ids.items() if other == id_]
            raise damaged(path, f"the ID {id_} of {quote(tokens)} is repeated or out of range")
