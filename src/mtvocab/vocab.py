"""Defines `Vocab`, the rows of a vocabulary file: a list of tokens, with no way to cut text."""

from dataclasses import dataclass

from mtvocab.errors import MtvocabError


@dataclass(frozen=True)
class Vocab:
    """Holds a file's `tokens` in their order, and their `counts` if the file has any.

    >>> len(Vocab(["der", "Hund"], counts=[9, 1]))
    2
    """

    tokens: tuple[str, ...]
    counts: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "tokens", tuple(self.tokens))
        if self.counts is not None:
            object.__setattr__(self, "counts", tuple(self.counts))
            if len(self.counts) != len(self.tokens):
                raise MtvocabError(
                    f"There are {len(self.tokens)} tokens but {len(self.counts)} counts. "
                    "Give one count for each token, or none."
                )

    def __len__(self) -> int:
        return len(self.tokens)
