"""Compares a tokenizer with another toolkit's files, and makes a verdict of what was found.

Every toolkit gets three comparisons: the ID of each token, how text is cut, and what is put around
a sentence. They are kept apart, so that a shifted ID is not reported again for every line of text.
"""

import itertools
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

import pyarrow as pa

from mtvocab._support.files import read_text
from mtvocab.core.backend import tokens_of
from mtvocab.core.pipeline import recognise
from mtvocab.core.standard import Template, describe_framing
from mtvocab.core.vocabulary import Role, TokenizerData, Vocabulary
from mtvocab.errors import MtvocabError, MtvocabWarning, quote
from mtvocab.formats.agreement import (
    Agreement,
    Encode,
    Limit,
    Mismatch,
    encoder,
    limit_of,
    probe_lines,
    probes_for,
)
from mtvocab.formats.manifest import mixed_files
from mtvocab.formats.sentencepiece.writing import to_piece, without_spaces
from mtvocab.formats.token_lists import with_joiner
from mtvocab.opening import Encoder, Opened
from mtvocab.specials import SPECIAL_TOKENS, UNK_ID

SIDES: dict[Role, str] = {"src": "source", "tgt": "target"}
USE_ITS_OWN = "Use the tokenizer that the model was trained with."

_EXAMPLES = 3
_CAUSES_SHOWN = 5
_TOKENS_SHOWN = 4  # from where two cuts of a line part
_JOINERS = ("@@", "￭")  # how subword-nmt and OpenNMT mark a piece whose word goes on

_Files = TypeVar("_Files")


@dataclass(frozen=True)
class Difference:
    """Holds something that differs, with one of its causes."""

    what: str  # the first tokens or lines that differ
    place: str  # the file to change, with the line if there is one
    cause: str
    remedy: str


@dataclass(frozen=True)
class Verdict:
    """Holds what `verify` found. It is true if nothing differs, and prints as a report."""

    other: str  # what was verified
    differences: tuple[Difference, ...]  # one for each cause
    checked: tuple[str, ...]
    unchecked: tuple[str, ...]  # what could not be checked, and why
    notes: tuple[str, ...]  # what changes no ID, but may not be meant
    left_out: tuple[str, ...] = ()  # what could not be checked, in a few words each

    @property
    def answer(self) -> Literal["the same IDs", "other IDs", "no difference found"]:
        """The answer of the first line. It is the last of the three if anything is unchecked."""
        if self.differences:
            return "other IDs"
        return "no difference found" if self.unchecked else "the same IDs"

    def __bool__(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        but = f", but not checked: {'; '.join(self.left_out)}" if self and self.left_out else ""
        lines = [f"{self.other}: {self.answer}{but}."]
        by_effect: dict[str, list[Difference]] = {}
        for difference in self.differences:
            by_effect.setdefault(difference.what, []).append(difference)
        for what, causes in by_effect.items():
            lines.append(f"Differs: {what}")
            for found in causes[:_CAUSES_SHOWN]:
                lines.append(f"  {found.place}: {found.cause} {found.remedy}".rstrip())
            if len(causes) > _CAUSES_SHOWN:
                lines.append(f"  And {len(causes) - _CAUSES_SHOWN:,} more causes.")
        lines += [f"Checked: {text}" for text in self.checked]
        lines += [f"Not checked: {text}" for text in self.unchecked]
        lines += [f"Note: {text}" for text in self.notes]
        return "\n".join(lines)


class Cause(NamedTuple):
    """Says why something differs. It is printed as `place: cause remedy`."""

    place: str  # the file to change, with the line if there is one
    cause: str
    remedy: str = ""


class Judge(NamedTuple):
    """Holds the other side's encoder, with what a comparison needs to know about it.

    `verify` holds a tokenizer against it, and an import holds its result against it.
    """

    encoder: Encoder
    cause: Cause  # why a line that no limit covers would be cut otherwise
    limits: Sequence[Limit] = ()
    own_code: bool = True  # false if the encoder is only our reproduction of that program


def as_encoder(program: str, ids: Mapping[str, int], encode: Encode) -> Encoder:
    """Return the encoder of a program that numbers pieces. It decodes to those pieces."""

    def to_ids(lines: pa.Array) -> pa.ListArray:
        return pa.array(list(encode(lines.to_pylist())), pa.list_(pa.int32()))

    def to_pieces(rows: pa.ListArray) -> pa.Array:
        return pa.array([" ".join(made.tokens[id_] for id_ in row) for row in rows.to_pylist()])

    made = Encoder(program, ids, to_ids, to_pieces, unknown_id=None, special_ids=())
    return made


@dataclass(frozen=True)
class Side:
    """Pairs the other toolkit's source or target vocabulary with the tokenizer's."""

    name: str  # joint, source or target
    encoder: Encoder  # the tokenizer's
    vocabulary: Vocabulary | None  # unless it is somebody else's tokenizer
    ours: Sequence[str]  # its tokens by ID, as they spell them; an ID without a token has ""
    theirs: Mapping[str, int]

    @property
    def backend(self) -> Any:
        """The tokenizer's backend. Each of ours has one."""
        return self.vocabulary.backend if self.vocabulary else self.encoder.backend

    def respelled(self, specials: Sequence[str] = SPECIAL_TOKENS) -> Self:
        """Give our tokens their `specials`, and their word marker: `d</w>` may be `d▁` or `d`.

        Somebody else's tokens stay as they are.
        """
        if not self.vocabulary:
            return self
        tokens = list(self.ours[len(SPECIAL_TOKENS) :])
        spellings = [tokens]
        if settings := recognise(self.backend):
            pieces = [to_piece(token, settings) for token in tokens]
            spellings = [pieces, list(map(without_spaces, pieces)), tokens]
        if getattr(self.backend.model, "end_of_word_suffix", None):
            whole = {token.content for token in self.backend.get_added_tokens_decoder().values()}
            spellings += [
                [token if token in whole else with_joiner(token, joiner) for token in tokens]
                for joiner in _JOINERS
            ]
        best = max(spellings, key=lambda spelled: len(self.theirs.keys() & spelled))
        return replace(self, ours=[*specials, *best])

    def size(self) -> int:
        """Return how many tokens we have."""
        return sum(map(bool, self.ours))

    def moved(self) -> list[int]:
        """Return our IDs whose tokens have another ID there, or none."""
        numbered = enumerate(self.ours)
        return [id_ for id_, token in numbered if token and self.theirs.get(token) != id_]

    def missing(self) -> list[str]:
        """Return our tokens that they lack."""
        return [token for token in self.ours if token and token not in self.theirs]

    def extra(self) -> list[str]:
        """Return their tokens that we lack, in the order of their IDs."""
        return sorted(self.theirs.keys() - set(self.ours), key=lambda t: (self.theirs[t], t))

    def difference(self) -> str | None:
        """Say in a sentence how the two numberings differ, if they do."""
        if moved := self.moved():
            examples = ", ".join(
                f"{quote(self.ours[id_])} is {id_} here and "
                f"{self.theirs.get(self.ours[id_], 'absent')} there"
                for id_ in moved[:_EXAMPLES]
            )
            return f"{len(moved):,} of {self.size():,} {self.name} tokens: {examples}."
        if extra := self.extra():
            return f"{len(extra):,} {self.name} tokens are only there: {quote(extra[:_EXAMPLES])}."
        return None

    def likely_cause(self) -> tuple[str, str]:
        """Guess from the pattern of a difference what caused it. Return that, and its remedy."""
        if not self.vocabulary:
            return "it is another vocabulary, or one of the two was edited.", USE_ITS_OWN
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


@dataclass(frozen=True)
class _Cuts:
    """Keeps a running comparison of how one side's text is cut."""

    name: str  # joint, source or target
    judge: Judge
    agreement: Agreement
    doubt: str
    explain: Callable[[str], Cause | None] | None


class Findings:
    """Collects what differs, what is the same, and what could not be checked.

    Any difference makes the answer "other IDs". Without one it is "the same IDs", unless something
    was left out: then it is "no difference found".
    """

    def __init__(self, here: Opened, other: Path) -> None:
        self.here = here  # the tokenizer
        self._other = other
        self.differences: list[Difference] = []
        self.checked: list[str] = []  # each completes "Checked: "
        self.notes: list[str] = []  # what changes no ID, but may not be meant
        self.unchecked: list[str] = []
        self._left_out: list[str] = []
        self._cuts: list[_Cuts] = []

    def require_ours(self) -> TokenizerData:
        """Return the tokenizer as one of ours, for a toolkit that can hold no other's IDs."""
        if self.here.data is None:
            raise MtvocabError(
                f"{self._other}: a pretrained tokenizer is verified against a checkpoint, a "
                "tokenizer.json, a CTranslate2 model or a SentencePiece model, and this is none of "
                "them. For another toolkit's files, `mtvocab import` the tokenizer and verify the "
                "result."
            )
        return self.here.data

    def roles(self, shared: bool) -> dict[Role, str]:
        """Return the sides to compare, with their names: one, if both have a joint vocabulary."""
        return {"src": "joint"} if shared and not self.here.separate_target else SIDES

    def roles_with(self, files: Sequence[_Files]) -> Iterator[tuple[Role, str, _Files]]:
        """Yield those sides with their `files`: joint ones, or the source's and the target's."""
        for role, name in self.roles(shared=len(files) == 1).items():
            yield role, name, files[0 if role == "src" else -1]

    def side(self, role: Role, name: str, theirs: Mapping[str, int]) -> Side:
        """Lay the IDs that they give beside those of the tokenizer."""
        ours, data = self.here.of(role), self.here.data
        return Side(name, ours, data.of(role) if data else None, ours.tokens, theirs)

    def differ(self, what: str, causes: Iterable[Cause]) -> None:
        """Record that `what` differs, once for each cause. Without a cause, nothing does."""
        self.differences += [Difference(what, *cause) for cause in causes]

    def leave_out(self, what: str, why: str) -> None:
        """Record that `what`, a few words for the first line, could not be checked."""
        self._left_out.append(what)
        self.unchecked.append(f"{what}: {why}")

    def compare_tokens(self, side: Side, place: str, causes: Iterable[Cause] = ()) -> None:
        """Compare the ID of every token. `causes` are those that the toolkit's settings suggest."""
        if what := side.difference():
            self.differ(what, list(causes) or [Cause(place, *side.likely_cause())])
        else:
            self.checked.append(f"the IDs of all {side.size():,} {side.name} tokens, in {place}.")

    def compare_cuts(
        self,
        side: Side,
        judge: Judge,
        *,
        probes: Iterable[str] = (),
        doubt: str = "",
        explain: Callable[[str], Cause | None] | None = None,
    ) -> None:
        """Compare how our probe lines are cut. The user's text follows in `verdict`.

        `probes` are further lines to try. `doubt` says why other text may be cut otherwise, even
        if every compared line agrees. `explain` may know a better cause for a line than `judge`.
        """
        if side.missing():
            self.leave_out(f"how {side.name} text is cut", "it has to have all tokens first.")
            return
        their_id = [side.theirs.get(token, id_) for id_, token in enumerate(side.ours)]

        def ours(lines: list[str]) -> list[list[int]]:
            return [[their_id[id_] for id_ in row] for row in side.encoder.encode_lines(lines)]

        usual = probes_for(side.backend) if side.backend else probe_lines(side.encoder.tokens)
        agreement = Agreement(ours, judge.encoder.encode_lines, judge.limits)
        self._cuts.append(
            _Cuts(side.name, judge, agreement.probe([*usual, *probes]), doubt, explain)
        )

    def compare_tag(self, adds_tag: bool, cause: Cause) -> None:
        """Compare the start of a source, given whether a model gets the tag of `tgt_lang`."""
        language = self.require_ours().tgt_lang
        if language and adds_tag:
            self.checked.append(f"the tag of {quote(language)} before each source.")
        elif language:
            what = f"a source starts with the tag of tgt_lang {quote(language)} here, not there."
            self.differ(what, [cause])

    def record_rows(self, place: Path, wrong: Sequence[str], *, any_known: bool) -> None:
        """Record how the rows of a model's embeddings fit, or that none of them were found."""
        if wrong:
            cause = "the model was built for another vocabulary."
            remedy = "Use the tokenizer that it was trained with, or carry it over: `adapt_model`."
            self.differ(f"{'; '.join(wrong)}.", [Cause(str(place), cause, remedy)])
        elif any_known:
            self.checked.append("the number of rows in the model's embeddings.")
        else:
            self.leave_out("the model's rows", f"{place} has no embeddings in a known format.")

    def check_export_is_whole(self, path: Path, harmless: Collection[str] = ()) -> bool:
        """Return whether an export's folder, or one file in it, is as its manifest lists it.

        If it is not, that is recorded as a difference. Files that are named as `harmless` may have
        changed, because the caller checks all that they say.
        """
        folder = path if path.is_dir() else path.parent
        changed = [name for name in mixed_files(folder) if path.is_dir() or name == path.name]
        if mixed := [name for name in changed if name not in harmless]:
            cause = "an export was interrupted, or files were replaced or changed since."
            what = f"{quote(mixed, 200)} are not from the same run as the rest of the export."
            self.differ(what, [Cause(str(folder), cause, "Export again.")])
        elif changed:
            self.notes.append(f"{quote(changed, 200)} were changed or removed after the export.")
        return not mixed

    def verdict(self, other: str, text: Iterable[list[str]] = ()) -> Verdict:
        """Compare the cuts on each batch of lines in `text` too, and sum everything up."""
        has_text = False
        for lines in text:
            has_text = True
            for cuts in self._cuts:
                cuts.agreement.compare(lines)
        if has_text and not self._cuts:
            self.notes.append("your text was not used: there are no two ways to cut it to compare.")
        for cuts in self._cuts:
            if cuts.agreement.differing:
                self._record_other_cuts(cuts)
            else:
                self._record_same_cuts(cuts, has_text)
        parts = (self.checked, self.unchecked, self.notes, self._left_out)
        once_each = (tuple(dict.fromkeys(part)) for part in parts)
        return Verdict(other, tuple(dict.fromkeys(self.differences)), *once_each)

    def _record_other_cuts(self, cuts: _Cuts) -> None:
        name, judge, agreement = cuts.name, cuts.judge, cuts.agreement

        def explain(line: str) -> Cause:
            if limit := limit_of(line, judge.limits):
                remedy = "Keep such text out, or cut all text with one of the two."
                cause = f"{limit.text} gets other IDs: {limit.reason}."
                return Cause(judge.encoder.library, cause, remedy)
            return (cuts.explain and cuts.explain(line)) or judge.cause

        examples = "; ".join(
            _describe(example, judge.encoder.ids) for example in agreement.examples
        )
        self.differ(
            f"{agreement.differing:,} of {agreement.lines:,} lines of {name} text: {examples}.",
            [explain(example.line) for example in agreement.examples],
        )

    def _record_same_cuts(self, cuts: _Cuts, has_text: bool) -> None:
        name, program, agreement = cuts.name, cuts.judge.encoder.library, cuts.agreement
        lines = f"{agreement.lines:,} lines of {name} text"
        if cuts.judge.own_code:
            self.checked.append(f"how {lines} are cut, by {program} itself.")
        else:
            why = f"only mtvocab's reproduction of it was run, which agrees on {lines}."
            self.leave_out(f"how {program} itself cuts text", why)
        if cuts.doubt:
            self.leave_out(f"all other {name} text", cuts.doubt)
        for limit in agreement.limits_met:
            if has_text:
                self.notes.append(
                    f"{limit.text} can get other IDs: {limit.reason}. No line of your text does."
                )
            else:
                why = f"it can get other IDs: {limit.reason}. Give your text, to see if yours does."
                self.leave_out(limit.text, why)


def other_framing(here: Template, there: Template) -> str:
    """Say in a sentence that a source is framed in two ways."""
    return f"a source is `{describe_framing(here)}` here, and `{describe_framing(there)}` there."


def changed_since_export(path: Path) -> Iterator[Cause]:
    """Yield a cause if the file is part of an export, and no longer what that export wrote."""
    if path.name in mixed_files(path.parent):
        cause = "it was changed, or is from another run than the rest of the export."
        yield Cause(str(path), cause, "Export again.")


def place_in_json(path: Path, key: str) -> str:
    """Return the place of a `Cause`: the file, with the first line that has this key."""
    before, found, _ = (read_text(path) if path.is_file() else "").partition(f'"{key}"')
    line = before.count("\n") + 1
    return f"{path}:{line}" if found else str(path)


def _describe(mismatch: Mismatch, their_ids: Mapping[str, int]) -> str:
    """Show a line, and both sides' tokens from where they part."""
    tokens = {id_: token for token, id_ in reversed(list(their_ids.items()))}
    pairs = itertools.zip_longest(mismatch.ours, mismatch.theirs)
    first = next(index for index, (ours, theirs) in enumerate(pairs) if ours != theirs)
    here, there = (
        quote([tokens.get(id_, "?") for id_ in ids[first : first + _TOKENS_SHOWN]])
        for ids in (mismatch.ours, mismatch.theirs)
    )
    return f"{quote(mismatch.line, 50)} has {here} here and {there} there"


def other_cuts(place: object, remedy: str = "Export again.") -> Cause:
    """Return the usual reason why the file at `place` cuts text otherwise."""
    return Cause(str(place), "it has other merges, or normalises otherwise.", remedy)


def verify_imported(
    findings: Findings,
    path: Path,
    toolkit: str,
    convert: Callable[[], TokenizerData],
    judge: Judge | None = None,
) -> str:
    """Compare with the import of `path` from `toolkit`, whose `original_ids` are that file's IDs.

    Without a `judge` that runs the toolkit's own code, the import cuts the text too, and the
    answer says so. Return what the path was read as.
    """
    findings.require_ours()
    if not findings.check_export_is_whole(path):
        return "an export"
    # The import's warnings are about a tokenizer that the user never gets.
    with warnings.catch_warnings(action="ignore", category=MtvocabWarning):
        imported = convert()
    for role, name in findings.roles(imported.separate_target is None).items():
        theirs, by_id = imported.of(role), dict[int, str]()
        for id_, token in zip(theirs.original_ids or (), tokens_of(theirs.backend), strict=True):
            by_id.setdefault(id_, token)  # the pieces that an import appends share `<unk>`'s ID
        ids = {token: id_ for id_, token in sorted(by_id.items())}
        side = findings.side(role, name, ids).respelled()
        findings.compare_tokens(side, str(path))
        if judge:
            findings.compare_cuts(side, judge)
        elif theirs.note:
            findings.leave_out(f"how {name} text is cut", theirs.note)
        else:
            copy = as_encoder(toolkit, ids, encoder(theirs.backend, theirs.original_ids))
            findings.compare_cuts(side, Judge(copy, other_cuts(path), own_code=False))
    return f"read as {toolkit}'s"
