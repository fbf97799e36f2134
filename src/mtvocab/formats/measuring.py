"""Measuring an import against the program whose file it was."""

import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from mtvocab.errors import quote, warn
from mtvocab.formats.agreement import Agreement, Encode, Limit, encoder
from mtvocab.formats.probes import probes_for
from mtvocab.specials import WORD_START

log = logging.getLogger(__name__)

_NOT_FOLLOWED = (
    Limit(
        "text with other spaces than single plain ones",
        "the import parts words at all whitespace",
        lambda line: line != " ".join(line.split()),
    ),
    Limit(
        f"text that holds {WORD_START!r} or NUL",
        "the import reads them otherwise",
        lambda line: WORD_START in line or "\0" in line,
    ),
)


def measure(
    backend: Tokenizer,
    path: Path,
    owner: str,
    theirs: Encode,
    avoid: Collection[str] = (),
    *,
    limits: Sequence[Limit] = _NOT_FOLLOWED,
    text: Iterable[list[str]] = (),
) -> str | None:
    """Compare `backend` with its owner. If they differ, warn, and return that caveat.

    `theirs` gives the owner's pieces as our IDs. The two are compared on the probe lines, except
    those that `limits` cover or that hold any of `avoid`, and on each batch of lines in `text`.
    """
    avoided = Limit(
        f"text that holds one of {quote(sorted(avoid))}",
        "it is ordinary text to mtvocab",
        lambda line: any(string in line for string in avoid),
    )
    agreement = Agreement(encoder(backend), theirs, [*limits, avoided]).probe(probes_for(backend))
    for lines in text:
        agreement.compare(lines)
    if not agreement.differing:
        exceptions = "".join(f", but not on {limit.text}" for limit in agreement.limits_met)
        log.info(
            f"{path}: gives the IDs of {owner} on all {agreement.lines:,} probe lines{exceptions}"
        )
        return None
    note = (
        f"Gives other IDs than {owner} on {agreement.differing:,} of {agreement.lines:,} probe "
        f"lines, such as {quote([example.line for example in agreement.examples], 160)}."
    )
    warn(f"{path}: {note}")
    return note
