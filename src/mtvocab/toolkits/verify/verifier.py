"""The two comparisons that every toolkit gets: the ID of each token, and how text is cut.

They are kept apart, so that a shifted ID is not reported again for every line of text.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tokenizers import Tokenizer

from mtvocab.core.backend import tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.vocabulary import Role, TokenizerData, Vocabulary
from mtvocab.errors import quote
from mtvocab.formats.sentencepiece.writing import to_piece
from mtvocab.specials import SPECIAL_TOKENS, UNK_ID, WORD_END
from mtvocab.toolkits.self_check import probes
from mtvocab.toolkits.verdict import Difference, Verdict

Encode = Callable[[list[str]], Iterable[Sequence[int]]]  # lines to IDs, without special tokens

SIDES: dict[Role, str] = {"src": "source", "tgt": "target"}
_EXAMPLES = 3


class Cause(NamedTuple):
    place: str
    cause: str
    remedy: str = ""


@dataclass(frozen=True)
class Side:
    """One of their vocabularies, beside ours."""

    name: str
    vocabulary: Vocabulary
    ours: Sequence[str]  # our tokens by ID, as they spell them
    theirs: Mapping[str, int]

    def moved(self) -> list[int]:
        """Our IDs whose tokens have another ID there, or none."""
        return [id_ for id_, token in enumerate(self.ours) if self.theirs.get(token) != id_]

    def missing(self) -> list[str]:
        return [token for token in self.ours if token not in self.theirs]

    def extra(self) -> list[str]:
        ours = set(self.ours)
        return [token for token in self.theirs if token not in ours]


@dataclass
class _Cutting:
    """How their segmenter has fared so far."""

    side: Side
    encode: Encode
    explain: Callable[[str], Cause]  # why a line is cut otherwise
    fuses_unknowns: bool  # a run of unknown characters is one `<unk>` there
    lines: int = 0
    with_unknowns: int = 0  # lines that are not compared for that reason
    differing: int = 0
    examples: list[tuple[str, str]] = field(default_factory=list)  # a line, and how it differs

    def feed(self, lines: list[str]) -> None:
        ours, theirs = self.side.ours, self.side.theirs
        tokens = {id_: token for token, id_ in reversed(list(theirs.items()))}
        rows = zip(encoder(self.side.vocabulary.backend)(lines), self.encode(lines), strict=True)
        for line, (here, there) in zip(lines, rows, strict=True):
            if self.fuses_unknowns and UNK_ID in here:
                self.with_unknowns += 1
                continue
            self.lines += 1
            if [theirs[ours[id_]] for id_ in here] == list(there):
                continue
            self.differing += 1
            if len(self.examples) < _EXAMPLES:
                pieces = [ours[id_] for id_ in here], [tokens.get(id_, "?") for id_ in there]
                self.examples.append((line, _where_they_part(*pieces)))


class Verifier:
    """Collects what the checks of one `verify` find."""

    def __init__(self, data: TokenizerData) -> None:
        self.data = data
        self.differences: list[Difference] = []
        self.checked: list[str] = []
        self.unchecked: list[str] = []
        self.notes: list[str] = []
        self._cuttings: list[_Cutting] = []

    def roles(self, shared: bool) -> dict[Role, str]:
        """The sides to compare, with their names: one, if both have a joint vocabulary."""
        return {"src": "joint"} if shared and not self.data.separate_target else SIDES

    def differ(self, what: str, causes: Iterable[Cause]) -> None:
        self.differences += [Difference(what, *cause) for cause in causes]

    def compare_tokens(self, side: Side, place: str, causes: Iterable[Cause] = ()) -> None:
        """`causes` are what the toolkit's settings explain. Without any, the pattern tells."""
        moved, extra = side.moved(), side.extra()
        if moved:
            examples = ", ".join(
                f"{quote(side.ours[id_])} is {id_} here and "
                f"{side.theirs.get(side.ours[id_], 'absent')} there"
                for id_ in moved[:_EXAMPLES]
            )
            what = f"{len(moved):,} of {len(side.ours):,} {side.name} tokens: {examples}."
        elif extra:
            what = f"{len(extra):,} {side.name} tokens are only there: {quote(extra[:_EXAMPLES])}."
        else:
            self.checked.append(
                f"the IDs of all {len(side.ours):,} {side.name} tokens, in {place}."
            )
            return
        self.differ(what, list(causes) or [Cause(place, *_pattern(side))])

    def compare_cutting(
        self,
        side: Side,
        encode: Encode,
        explain: Callable[[str], Cause],
        their_words: Sequence[str] = (),
        *,
        fuses_unknowns: bool = False,
    ) -> None:
        """Start with our own probes and `their_words`. The user's text follows in `verdict`."""
        if side.missing():
            self.unchecked.append(f"how {side.name} text is cut, until it has all tokens.")
            return
        cutting = _Cutting(side, encode, explain, fuses_unknowns)
        cutting.feed([*probes(side.vocabulary), *their_words])
        self._cuttings.append(cutting)

    def verdict(self, other: str, text: Iterable[list[str]] = ()) -> Verdict:
        for lines in text:
            for cutting in self._cuttings:
                cutting.feed(lines)
        for cutting in self._cuttings:
            name = f"{cutting.lines:,} lines of {cutting.side.name} text"
            if cutting.with_unknowns:
                self.unchecked.append(
                    f"{cutting.with_unknowns:,} lines of {cutting.side.name} text that have <unk>: "
                    "a run of unknown characters gets only one there."
                )
            if not cutting.differing:
                self.checked.append(f"how {name} are cut.")
                continue
            examples = "; ".join(f"{quote(line, 50)} {how}" for line, how in cutting.examples)
            self.differ(
                f"{cutting.differing:,} of {name}: {examples}.",
                [cutting.explain(line) for line, _ in cutting.examples],
            )
        return Verdict(
            other,
            tuple(dict.fromkeys(self.differences)),
            tuple(dict.fromkeys(self.checked)),
            tuple(dict.fromkeys(self.unchecked)),
            tuple(dict.fromkeys(self.notes)),
        )


def encoder(backend: Tokenizer, original_ids: Sequence[int] | None = None) -> Encode:
    def encode(lines: list[str]) -> list[list[int]]:
        rows = [row.ids for row in backend.encode_batch_fast(lines, add_special_tokens=False)]
        return [[original_ids[id_] for id_ in row] for row in rows] if original_ids else rows

    return encode


def in_their_spelling(
    vocabulary: Vocabulary, theirs: Mapping[str, int], specials: Sequence[str] = SPECIAL_TOKENS
) -> list[str]:
    """Our tokens, with the word marker that suits `theirs` best: `d</w>` may be `d▁` or `d`."""
    backend = vocabulary.backend
    tokens = tokens_of(backend)[len(SPECIAL_TOKENS) :]
    spellings = [tokens]
    if settings := recognise(backend):
        spellings.insert(0, [to_piece(token, settings) for token in tokens])
    if getattr(backend.model, "end_of_word_suffix", None):
        whole = {token.content for token in backend.get_added_tokens_decoder().values()}
        spellings += [
            [
                t.removesuffix(WORD_END) if t.endswith(WORD_END) or t in whole else t + joiner
                for t in tokens
            ]
            for joiner in ("@@", "￭")
        ]
    return [*specials, *max(spellings, key=lambda spelled: len(theirs.keys() & spelled))]


def _pattern(side: Side) -> tuple[str, str]:
    """The likely cause of a difference in numbering, and its remedy."""
    moved, missing, extra = side.moved(), side.missing(), side.extra()
    theirs = [side.theirs.get(token, side.theirs.get(side.ours[UNK_ID])) for token in side.ours]
    if theirs == side.vocabulary.original_ids:
        return (
            "the tokenizer was imported or edited from this numbering.",
            "Its original_ids lead here: reorder a checkpoint's rows with them.",
        )
    if not missing and not extra and max(moved) < len(SPECIAL_TOKENS):
        return (
            "only the special tokens are in another order; every ID from 4 on is the same.",
            "Swap their rows when a model moves between the two.",
        )
    if not missing and not extra:
        return (
            "it has the same tokens in another order.",
            "Export again, or import it and reorder the model's rows with original_ids.",
        )
    if not moved or (len(missing) == len(moved) and not extra):
        return (
            f"it has {len(side.theirs):,} tokens, not {len(side.ours):,}, and the rest agree.",
            "It is from another run, or one of the two was extended: export or save it again.",
        )
    return (
        f"it is another vocabulary, which lacks {len(missing):,} of these tokens and has "
        f"{len(extra):,} others{f', such as {quote(extra[:_EXAMPLES])}' if extra else ''}.",
        "Verify against the tokenizer that it was made from, or export again.",
    )


def _where_they_part(here: list[str], there: list[str]) -> str:
    """
    >>> _where_they_part(["a", "bc"], ["a", "b", "c"])
    "has ['bc'] here and ['b', 'c'] there"
    """
    pairs = itertools.zip_longest(here, there)
    first = next((index for index, (one, other) in enumerate(pairs) if one != other), 0)
    return f"has {quote(here[first : first + 4])} here and {quote(there[first : first + 4])} there"
