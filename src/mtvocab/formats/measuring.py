"""Measures an import against the program whose file it was.

An importer attaches a `Reference` to each vocabulary that it can. `measured` then compares the two
on the probe lines and on the user's text, and says what it found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import NamedTuple

from mtvocab.core.vocabulary import Vocabulary
from mtvocab.corpus.corpora import Corpus, all_lines
from mtvocab.errors import MtvocabError, option, quote, warn
from mtvocab.formats.agreement import Agreement, Encode, Limit, encoder, limit_of
from mtvocab.formats.probes import probes_for


class Reference(NamedTuple):
    """Encodes lines as the program does from which a vocabulary was imported."""

    path: Path  # of the file that cuts the text
    owner: str  # the program, such as "SentencePiece"
    encode: Encode | None  # None if that program is not installed
    limits: Sequence[Limit] = ()


@dataclass(frozen=True)
class _Unmeasured(Vocabulary):
    """Carries an imported vocabulary and its `Reference` until `measured` compares the two."""

    reference: Reference = field(kw_only=True)


def with_reference(vocabulary: Vocabulary, reference: Reference) -> Vocabulary:
    """Return `vocabulary` together with what `measured` is to hold it against."""
    return _Unmeasured(**vars(vocabulary), reference=reference)


def refuse_inexact(place: object, problem: str, remedy: str = "", *, approximate: bool) -> None:
    """Refuse an import that has this problem, unless an `approximate` one was asked for."""
    if not approximate:
        way_out = f"{remedy}, or pass" if remedy else "To import it all the same, pass"
        raise MtvocabError(f"{place}: {problem} {way_out} {option('approximate')}.")


def measured(
    vocabulary: Vocabulary, texts: Sequence[Corpus], *, approximate: bool
) -> tuple[Vocabulary, list[str]]:
    """Compare an import with its reference, and refuse any difference unless it is `approximate`.

    Return the vocabulary, and a sentence for each measurement that found no difference. An accepted
    difference is a warning. One on the probe lines also stays with the vocabulary as its note.
    """
    if texts and not (isinstance(vocabulary, _Unmeasured) and vocabulary.reference.encode):
        warn("Your text is not used: there is no subword model to run on it, or no program for it.")
    if not isinstance(vocabulary, _Unmeasured):
        return vocabulary, []
    plain = Vocabulary(**{each.name: getattr(vocabulary, each.name) for each in fields(Vocabulary)})
    path, owner, theirs, limits = vocabulary.reference
    if theirs is None:
        return plain, [f"{path}: not measured against {owner}, which is not installed"]

    ours = encoder(plain.backend, plain.original_ids)
    on_probes = Agreement(ours, theirs, limits).probe(probes_for(plain.backend))
    on_text = Agreement(ours, theirs, limits)
    for lines in all_lines(texts):
        on_text.compare(lines.to_pylist())

    results = []
    for agreement, kind in ((on_probes, "probe lines"), (on_text, "lines of your text")):
        if agreement.differing:
            difference = _difference(agreement, kind, owner)
            refuse_inexact(path, difference, approximate=approximate)
            warn(difference)
        elif agreement.lines:
            results.append(f"{path}: {_sameness(agreement, kind, owner)}")
    if on_probes.differing:
        plain = replace(plain, note=_difference(on_probes, "probe lines", owner))
    return plain, results


def _sameness(agreement: Agreement, kind: str, owner: str) -> str:
    excused = "; ".join(limit.text for limit in agreement.limits_met)
    but = f", but other IDs to: {excused}" if excused else ""
    return f"gives the IDs of {owner} on all {agreement.lines:,} {kind}{but}"


def _difference(agreement: Agreement, kind: str, owner: str) -> str:
    examples = [example.line for example in agreement.examples]
    limit = limit_of(examples[0], agreement.limits)
    why = f" The first is {limit.text}: {limit.reason}." if limit else ""
    return (
        f"The import gives other IDs than {owner} on {agreement.differing:,} of "
        f"{agreement.lines:,} {kind}, such as {quote(examples, 160)}.{why}"
    )
