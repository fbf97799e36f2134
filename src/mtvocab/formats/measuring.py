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
from mtvocab.errors import quote, warn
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


def measured(
    vocabulary: Vocabulary, path: Path, texts: Sequence[Corpus]
) -> tuple[Vocabulary, list[str]]:
    """Compare an import of `path` with its reference, and warn of any difference.

    Return the vocabulary, and a sentence for each measurement that gave no warning. A difference
    on the probe lines stays with the vocabulary as its note.
    """
    if not isinstance(vocabulary, _Unmeasured):
        if texts:
            warn(f"{path}: your text is not used: there is no subword model to measure against.")
        return vocabulary, []
    plain = Vocabulary(**{each.name: getattr(vocabulary, each.name) for each in fields(Vocabulary)})
    path, owner, theirs, limits = vocabulary.reference
    if theirs is None:
        unmeasured = f"{path}: not measured against {owner}, which is not installed"
        if texts:
            warn(f"{unmeasured}. So your text is not used.")
        return plain, [] if texts else [unmeasured]

    ours = encoder(plain.backend, plain.original_ids)
    on_probes = Agreement(ours, theirs, limits).probe(probes_for(plain.backend))
    on_text = Agreement(ours, theirs, limits)
    for lines in all_lines(texts):
        on_text.compare(lines.to_pylist())

    results = []
    for agreement, kind in ((on_probes, "probe lines"), (on_text, "lines of your text")):
        if agreement.differing:
            warn(f"{path}: {_difference(agreement, kind, owner)}")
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
        f"Gives other IDs than {owner} on {agreement.differing:,} of {agreement.lines:,} {kind}, "
        f"such as {quote(examples, 160)}.{why}"
    )
