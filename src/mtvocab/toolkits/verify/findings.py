"""Collecting what the checks of one `verify` find, and making the verdict of it.

Every toolkit gets three comparisons: the ID of each token, how text is cut, and what is put around
a sentence. They are kept apart, so that a shifted ID is not reported again for every line of text.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mtvocab._support.files import read_text
from mtvocab.core.pipeline import tag_for
from mtvocab.core.standard import Framing, Template, describe_framing
from mtvocab.core.vocabulary import Role, TokenizerData
from mtvocab.errors import quote
from mtvocab.formats.agreement import Agreement, Encode, Limit, Mismatch, encoder, limit_of
from mtvocab.formats.probes import probes_for
from mtvocab.models.fit import Problem
from mtvocab.toolkits.manifest import mixed_files
from mtvocab.toolkits.verify.sides import SIDES, Side
from mtvocab.toolkits.verify.verdict import Difference, Verdict

_TOKENS_SHOWN = 4  # from where two cuts of a line part


class Cause(NamedTuple):
    """Why something differs. It is printed as `place: cause remedy`."""

    place: str  # the file to change, with the line if there is one
    cause: str
    remedy: str = ""

    def for_any_line(self, line: str) -> "Cause":
        """Serve as the `explain` of a `Cutter` that has only this one cause."""
        return self


class Cutter(NamedTuple):
    """Encodes lines as the other side does, to its own IDs."""

    name: str  # of the program that is meant, such as "SentencePiece"
    encode: Encode
    own_code: bool  # true if that program itself does the cutting, and not our reproduction of it
    explain: Callable[[str], Cause]  # why a line that no limit covers is cut otherwise
    limits: Sequence[Limit] = ()
    probes: Sequence[str] = ()  # further lines to try, such as tokens that only they have
    doubt: str = ""  # why other text may be cut otherwise, even if every compared line agrees


class _Cuts(NamedTuple):
    """Keeps a running comparison of how one side's text is cut."""

    name: str  # joint, source or target
    their_ids: Mapping[str, int]
    cutter: Cutter
    agreement: Agreement


class CheckLog:
    """Collects what differs, what is the same, and what could not be checked.

    Any difference makes the answer "other IDs". Without one it is "the same IDs", unless something
    was left out: then it is "no difference found".
    """

    def __init__(self) -> None:
        self.differences: list[Difference] = []
        self.checked: list[str] = []  # each completes "Checked: "
        self.notes: list[str] = []  # what changes no ID, but may not be meant
        self.unchecked: list[str] = []
        self._left_out: list[str] = []
        self._cuts: list[_Cuts] = []

    def differ(self, what: str, causes: Iterable[Cause]) -> None:
        """Record that `what` differs, once for each cause. Without a cause, nothing does."""
        self.differences += [Difference(what, *cause) for cause in causes]

    def leave_out(self, what: str, why: str) -> None:
        """Record that `what`, a few words for the first line, could not be checked."""
        self._left_out.append(what)
        self.unchecked.append(f"{what}: {why}")

    def compare_lines(
        self, name: str, ours: Encode, cutter: Cutter, their_ids: Mapping[str, int]
    ) -> None:
        """Compare `ours` with `cutter` on its probes. The user's text follows in `verdict`."""
        agreement = Agreement(ours, cutter.encode, cutter.limits).probe(list(cutter.probes))
        self._cuts.append(_Cuts(name, their_ids, cutter, agreement))

    def record_rows(self, place: Path, wrong: Sequence[Problem], *, any_known: bool) -> None:
        """Record how the rows of a model's embeddings fit, or that none of them were found."""
        if wrong:
            cause = "the model was built for another vocabulary."
            remedy = "Use the tokenizer that it was trained with, or carry it over: `adapt_model`."
            self.differ(f"{'; '.join(map(str, wrong))}.", [Cause(str(place), cause, remedy)])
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
        name, their_ids, cutter, agreement = cuts

        def explain(line: str) -> Cause:
            if limit := limit_of(line, cutter.limits):
                remedy = "Keep such text out, or cut all text with one of the two."
                return Cause(cutter.name, f"{limit.text} gets other IDs: {limit.reason}.", remedy)
            return cutter.explain(line)

        examples = "; ".join(_describe(example, their_ids) for example in agreement.examples)
        self.differ(
            f"{agreement.differing:,} of {agreement.lines:,} lines of {name} text: {examples}.",
            [explain(example.line) for example in agreement.examples],
        )

    def _record_same_cuts(self, cuts: _Cuts, has_text: bool) -> None:
        name, _, cutter, agreement = cuts
        lines = f"{agreement.lines:,} lines of {name} text"
        if cutter.own_code:
            self.checked.append(f"how {lines} are cut, by {cutter.name} itself.")
        else:
            why = f"only mtvocab's reproduction of it was run, which agrees on {lines}."
            self.leave_out(f"how {cutter.name} itself cuts text", why)
        if cutter.doubt:
            self.leave_out(f"all other {name} text", cutter.doubt)
        for limit in agreement.limits_met:
            if has_text:
                self.notes.append(
                    f"{limit.text} can get other IDs: {limit.reason}. No line of your text does."
                )
            else:
                why = f"it can get other IDs: {limit.reason}. Give your text, to see if yours does."
                self.leave_out(limit.text, why)


class Findings(CheckLog):
    """Adds to the log the comparisons with one of our own tokenizers, which is `data`."""

    def __init__(self, data: TokenizerData) -> None:
        super().__init__()
        self.data = data

    def roles(self, shared: bool) -> dict[Role, str]:
        """Return the sides to compare, with their names: one, if both have a joint vocabulary."""
        return {"src": "joint"} if shared and not self.data.separate_target else SIDES

    def compare_tokens(self, side: Side, place: str, causes: Iterable[Cause] = ()) -> None:
        """Compare the ID of every token. `causes` are those that the toolkit's settings suggest."""
        if what := side.difference():
            self.differ(what, list(causes) or [Cause(place, *side.likely_cause())])
        else:
            self.checked.append(
                f"the IDs of all {len(side.ours):,} {side.name} tokens, in {place}."
            )

    def compare_cuts(self, side: Side, cutter: Cutter) -> None:
        """Compare how our probe lines are cut, and the cutter's own."""
        if side.missing():
            self.leave_out(f"how {side.name} text is cut", "it has to have all tokens first.")
            return
        backend = side.vocabulary.backend
        ours = encoder(backend, [side.theirs[token] for token in side.ours])
        probes = [*probes_for(backend), *cutter.probes]
        self.compare_lines(side.name, ours, cutter._replace(probes=probes), side.theirs)

    def compare_source_end(self, adds_eos: bool, cause: Cause) -> None:
        """Compare what frames a source with a trained model, which appends its end token or not."""
        here, there = self.data.framing.source, Framing.of(source_eos=adds_eos).source
        if here == there:
            self.checked.append("how a source ends.")
        elif self.data.is_pair:
            self.differ(other_framing(here, there), [cause])
        else:  # a JointBPETokenizer is only the vocabulary
            self.notes.append(f"as a pair's, {other_framing(here, there)} {cause.remedy}")

    def compare_tag(self, adds_tag: bool, cause: Cause) -> None:
        """Compare the start of a source, given whether a model gets the tag of `tgt_lang`."""
        language = self.data.tgt_lang
        if language and adds_tag:
            self.checked.append(f"the tag of {quote(language)} before each source.")
        elif language:
            what = f"a source starts with the tag of tgt_lang {quote(language)} here, not there."
            self.differ(what, [cause])


def other_framing(here: Template, there: Template, what: str = "a source is") -> str:
    """Say in a sentence that two templates differ."""
    return f"{what} `{describe_framing(here)}` here, and `{describe_framing(there)}` there."


def framing_notes(data: TokenizerData, toolkit: str, *, adds_eos: bool) -> list[str]:
    """Say how a toolkit frames sources when it trains a model, if `data` does otherwise."""
    here, there = data.framing.source, Framing.of(source_eos=adds_eos).source
    if here == there:
        return []
    return [
        f"{toolkit} trains on sources as `{describe_framing(there)}`, where this tokenizer gives "
        f"`{describe_framing(here)}`. To feed such a model from Python, load the tokenizer with "
        f"source_eos={adds_eos}."
    ]


def tag_notes(data: TokenizerData, toolkit: str) -> list[str]:
    """Say that a toolkit will not start each source with the tag of a saved `tgt_lang`."""
    if not data.tgt_lang:
        return []
    backend = data.source.backend
    tag = backend.id_to_token(tag_for(backend, data.tgt_lang))
    return [
        f"{toolkit} does not add the tag of tgt_lang by itself. Put {quote(tag)} and a space "
        "before each source."
    ]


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
