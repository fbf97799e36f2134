"""Laying another toolkit's vocabulary beside ours, token by token."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mtvocab.core.backend import tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.vocabulary import Role, Vocabulary
from mtvocab.errors import quote
from mtvocab.formats.sentencepiece.writing import to_piece, without_spaces
from mtvocab.specials import SPECIAL_TOKENS, UNK_ID, WORD_END

SIDES: dict[Role, str] = {"src": "source", "tgt": "target"}

_EXAMPLES = 3
_JOINERS = ("@@", "￭")  # how subword-nmt and OpenNMT mark a piece whose word goes on


@dataclass(frozen=True)
class Side:
    """Pairs the other toolkit's source or target vocabulary with ours."""

    name: str  # joint, source or target
    vocabulary: Vocabulary
    ours: Sequence[str]  # our tokens by ID, as they spell them
    theirs: Mapping[str, int]

    def moved(self) -> list[int]:
        """Return our IDs whose tokens have another ID there, or none."""
        return [id_ for id_, token in enumerate(self.ours) if self.theirs.get(token) != id_]

    def missing(self) -> list[str]:
        """Return our tokens that they lack."""
        return [token for token in self.ours if token not in self.theirs]

    def extra(self) -> list[str]:
        """Return their tokens that we lack."""
        ours = set(self.ours)
        return [token for token in self.theirs if token not in ours]

    def difference(self) -> str | None:
        """Say in a sentence how the two numberings differ, if they do."""
        return numbering_difference(self.name, list(enumerate(self.ours)), self.theirs)

    def likely_cause(self) -> tuple[str, str]:
        """Guess from the pattern of a difference what caused it. Return that, and its remedy."""
        moved, missing, extra = self.moved(), self.missing(), self.extra()
        unknown = self.theirs.get(self.ours[UNK_ID])
        if [self.theirs.get(token, unknown) for token in self.ours] == self.vocabulary.original_ids:
            return (
                "the tokenizer was imported or edited from this numbering.",
                "Its original_ids lead here: reorder a checkpoint's rows with them.",
            )
        if not missing and not extra and max(moved) < len(SPECIAL_TOKENS):
            return (
                "only the special tokens are in another order; every ID from 4 on is the same.",
                "To move a model here, import this file and reorder its rows with original_ids.",
            )
        if not missing and not extra:
            return (
                "it has the same tokens in another order.",
                "Export again, or import it and reorder the model's rows with original_ids.",
            )
        if not moved or (len(missing) == len(moved) and not extra):
            return (
                f"it has {len(self.theirs):,} tokens, not {len(self.ours):,}, and the rest agree.",
                "It is from another run, or one of the two was extended: export or save it again.",
            )
        return (
            f"it is another vocabulary, which lacks {len(missing):,} of these tokens and has "
            f"{len(extra):,} others{f', such as {quote(extra[:_EXAMPLES])}' if extra else ''}.",
            "Verify against the tokenizer that it was made from, or export again.",
        )


def numbering_difference(
    name: str, here: Sequence[tuple[int, str]], there: Mapping[str, int]
) -> str | None:
    """Say in a sentence how two numberings differ, if they do. `here` has IDs with their tokens.

    >>> numbering_difference("joint", [(0, "a"), (1, "b")], {"a": 0})
    "1 of 2 joint tokens: 'b' is 1 here and absent there."
    """
    if moved := [(id_, token) for id_, token in here if there.get(token) != id_]:
        examples = ", ".join(
            f"{quote(token)} is {id_} here and {there.get(token, 'absent')} there"
            for id_, token in moved[:_EXAMPLES]
        )
        return f"{len(moved):,} of {len(here):,} {name} tokens: {examples}."
    tokens = {token for _, token in here}
    if extra := [token for token in there if token not in tokens]:
        return f"{len(extra):,} {name} tokens are only there: {quote(extra[:_EXAMPLES])}."
    return None


def in_their_spelling(
    vocabulary: Vocabulary, theirs: Mapping[str, int], specials: Sequence[str] = SPECIAL_TOKENS
) -> list[str]:
    """Return our tokens with the word marker that suits `theirs`: `d</w>` may be `d▁` or `d`."""
    backend = vocabulary.backend
    tokens = tokens_of(backend)[len(SPECIAL_TOKENS) :]
    spellings = [tokens]
    if settings := recognise(backend):
        pieces = [to_piece(token, settings) for token in tokens]
        spellings = [pieces, list(map(without_spaces, pieces)), tokens]
    if getattr(backend.model, "end_of_word_suffix", None):
        whole = {token.content for token in backend.get_added_tokens_decoder().values()}
        spellings += [
            [token if token in whole else _with_joiner(token, joiner) for token in tokens]
            for joiner in _JOINERS
        ]
    return [*specials, *max(spellings, key=lambda spelled: len(theirs.keys() & spelled))]


def _with_joiner(token: str, joiner: str) -> str:
    return token.removesuffix(WORD_END) if token.endswith(WORD_END) else token + joiner
