"""Another program's tokens with its IDs for them, on their way to becoming our vocabulary."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from mtvocab.core.renumbering import renumbered
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.errors import MtvocabError, damaged, quote
from mtvocab.formats.sniffing import byte_level, is_byte_level
from mtvocab.formats.subword_nmt import JOINER
from mtvocab.formats.token_lists import find_specials
from mtvocab.formats.vocabulary_rows import from_rows
from mtvocab.settings import MAX_VOCAB_SIZE
from mtvocab.specials import UNK_ID, WORD_END


@dataclass(frozen=True)
class Listing:
    path: Path
    kind: str  # of file, for messages: "a JSON vocabulary"
    rows: Mapping[str, int]  # the ordinary tokens, in ID order
    special_ids: Sequence[int | None]  # of padding, unknown, start and end, where it has them
    counts: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.special_ids[UNK_ID] is None:
            raise MtvocabError(
                f"{self.path}: is {self.kind}, but has no token for unknown text, such as <unk>. "
                "Add the special tokens, at the IDs that the model has for them."
            )
        if not self.rows:
            raise MtvocabError(
                f"{self.path}: is {self.kind}, but has only special tokens. Give all of it."
            )

    @classmethod
    def of(
        cls,
        path: Path,
        kind: str,
        ids: Mapping[str, int],
        specials: Sequence[str | None] | None = None,
    ) -> Self:
        """From every token's ID. Without `specials`, their usual spellings tell which they are."""
        for id_, times in Counter(ids.values()).items():
            if times > 1 or not 0 <= id_ < MAX_VOCAB_SIZE:
                tokens = [token for token, other in ids.items() if other == id_]
                raise damaged(path, f"the ID {id_} of {quote(tokens)} is repeated or out of range")
        specials = specials or find_specials(ids)
        in_order = sorted(ids, key=ids.__getitem__)
        rows = {token: ids[token] for token in in_order if token and token not in specials}
        return cls(
            path, kind, rows, [None if token is None else ids.get(token) for token in specials]
        )

    def around(self, backend: Tokenizer, note: str | None = None) -> Vocabulary:
        """`backend`, whose IDs from 4 on are the rows, with the way back to these IDs.

        A special that the listing lacks leads to its unknown token, as every new token does.
        """
        unknown = self.special_ids[UNK_ID]
        specials = [unknown if id_ is None else id_ for id_ in self.special_ids]
        old_ids = [id_ for id_ in (*specials, *self.rows.values()) if id_ is not None]
        frequencies = {}
        if self.counts and 0 < max(self.counts.values()) < 2**63:
            frequencies["text"] = by_id = np.zeros(max(old_ids) + 1, np.int64)
            by_id[list(self.rows.values())] = [self.counts.get(row, 0) for row in self.rows]
        return replace(renumbered(backend, old_ids, frequencies), note=note)

    def cut_by(self, model: Path | None, others: Collection[str] = ()) -> Vocabulary:
        """With the subword model that cut the text. `others` are rows that it need not give."""
        rows = list(self.rows)
        if not model and is_byte_level(rows):
            raise byte_level(self.path)
        if not model and 10 * sum(row.startswith("##") for row in rows) > len(rows):
            raise MtvocabError(
                f"{self.path}: is a WordPiece vocabulary, as BERT has, and does not say how text "
                "is split. Import its tokenizer.json."
            )
        if 10 * sum(row.endswith(WORD_END) for row in rows) > len(rows):
            rows = [r.removesuffix(WORD_END) if r.endswith(WORD_END) else r + JOINER for r in rows]
        # Without counts, go by Zipf's law: vocabularies list the commonest tokens first.
        ranks = enumerate(self.rows, 1)
        counts = [self.counts.get(row, len(rows) // rank) for rank, row in ranks]
        return self.around(*from_rows(self.path, rows, counts, model, others=others))
