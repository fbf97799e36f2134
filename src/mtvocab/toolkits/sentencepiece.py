"""SentencePiece: one model file holds the subwords and their IDs.

`formats/sentencepiece/` reads and writes that file, since our own folders have such models too.
Marian, fairseq and EOLE cut text with SentencePiece, and so use some of the functions here.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from mtvocab.core.vocabulary import Role, TokenizerData
from mtvocab.errors import MtvocabError, UsageError, option
from mtvocab.formats.agreement import Limit, word_of
from mtvocab.formats.manifest import exported_files
from mtvocab.formats.paths import is_sentencepiece_model
from mtvocab.formats.sentencepiece.reading import SentencePieceModel
from mtvocab.formats.sentencepiece.writing import Piece, subword_model
from mtvocab.opening import Encoder, open_tokenizer
from mtvocab.specials import SPECIAL_TOKENS, WORD_START
from mtvocab.toolkits.interface import (
    Converted,
    Exported,
    ExportJob,
    ImportOptions,
    Judged,
    Toolkit,
    ToolkitOptions,
    by_stem,
    tag_notes,
)
from mtvocab.toolkits.listing import Listing
from mtvocab.verifying.findings import (
    USE_ITS_OWN,
    Cause,
    Findings,
    Judge,
    Side,
    changed_since_export,
    other_cuts,
)

_KIND = "a SentencePiece model"

_ID_SETTINGS = ("pad_id", "unk_id", "bos_id", "eos_id")  # in the order of our specials

_MOST_PROBED = 6  # of the pieces that are out of place; each is joined with every token


class SentencePieceOptions(ImportOptions):
    """Holds the options of an import from SentencePiece."""

    tgt_model: Path | None = Field(None, description="a separate target model")


def export(job: ExportJob, options: ToolkitOptions) -> Exported:
    """Make a model of exactly our tokens."""
    files = model_files(job.data, "SentencePiece", ".model")
    next_step = f"Give SentencePiece {' and '.join(str(job.folder / name) for name in files)}"
    remarks = [*_how_to_frame(job.data), *fusing_notes(job.data, "SentencePiece")]
    return Exported(files, job.folder, next_step, remarks)


def model_files(data: TokenizerData, toolkit: str, suffix: str) -> dict[str, bytes]:
    """Return checked models of exactly our tokens, by file name."""
    return {
        stem + suffix: subword_model(vocabulary, toolkit, fillers=False).proto
        for stem, vocabulary in by_stem(data).items()
    }


def _how_to_frame(data: TokenizerData) -> list[str]:
    """Say what SentencePiece's caller has to do to frame a source as `data` does."""
    options = {"eos": "add_eos=True", "bos_eos": "add_bos=True and add_eos=True"}
    notes = tag_notes(data, "SentencePiece")
    if needed := options.get(data.framing.source):
        notes += [f"SentencePiece adds no special tokens by itself: encode sources with {needed}."]
    return notes


def fusing_notes(data: TokenizerData, toolkit: str) -> list[str]:
    """Say what the toolkit makes of unknown characters, unless bytes spell them all."""
    if all(side.backend.model.byte_fallback for side in data.vocabularies().values()):
        return []
    return [
        f"{toolkit} gives one <unk> for a run of unknown characters, where the tokenizer gives "
        "one for each. With byte fallback, no character is unknown."
    ]


def convert(path: Path, options: SentencePieceOptions) -> Converted:
    """Import a BPE or unigram model, or an export's folder."""
    files = _models_in(path)
    if options.tgt_model and len(files) > 1:
        given = option("tgt_model", str(options.tgt_model))
        raise UsageError(f"{path}: holds a target model already. Leave out {given}.")
    return Converted.of([import_model(file) for file in (*files, options.tgt_model) if file])


def import_model(path: Path) -> Judged:
    """Import a model alone, with its own IDs as `original_ids`."""
    model = SentencePieceModel.open(path)
    specials = model.special_ids()
    rows = {piece: id_ for id_, piece in enumerate(model.pieces) if id_ not in specials}
    tags = {piece.lstrip(WORD_START): rows[piece] for piece in model.tag_pieces() if piece in rows}
    listing = Listing(path, _KIND, rows, specials, tags=tags)
    vocabulary = listing.around(model.backend(list(rows)))
    limits = [*model.limits(vocabulary.backend), model.ties(vocabulary.backend)]
    if tags:
        limits.append(
            Limit(
                "a language tag typed in the text",
                "SentencePiece leaves a control symbol to its caller",
                lambda line: any(tag in line for tag in tags),
            )
        )
    return vocabulary, Judge(_run(model), other_cuts(path), limits)


def verify(findings: Findings, path: Path) -> str:
    """Check a model, or an export's folder, by running SentencePiece on it."""
    for role, name, file in findings.roles_with(_models_in(path)):
        check_model(findings, role, name, file, range(len(SPECIAL_TOKENS)))
    if findings.here.data:
        findings.notes += _how_to_frame(findings.here.data)
    return "an export for SentencePiece" if path.is_dir() else _KIND


def check_model(
    findings: Findings,
    role: Role,
    name: str,
    path: Path,
    asked: Collection[int],
    *,
    older_library: bool = False,
) -> None:
    """Compare one side with a model that numbers its own pieces.

    `asked` are our IDs of the specials that the toolkit asks the model for. `older_library` says
    that the toolkit runs an older SentencePiece, which still gives the characters marked as unused.
    """
    model = SentencePieceModel.open(path)
    theirs = _run(model)
    specials = list(SPECIAL_TOKENS)
    for ours, id_ in enumerate(model.special_ids()):
        if id_ is not None and (ours in asked or specials[ours] not in theirs.ids):
            specials[ours] = model.pieces[id_]
        elif ours in asked and specials[ours] in theirs.ids and findings.here.data:
            what = f"{specials[ours]} is no special token there."
            cause = f"SentencePiece gives -1 for {_ID_SETTINGS[ours]}."
            findings.differ(what, [Cause(str(path), cause, "Export again.")])
    side = findings.side(role, name, theirs.ids).respelled(specials)
    findings.compare_tokens(side, str(path), changed_since_export(path))
    if older_library and any(len(piece) == 1 for piece in model.scores_of(Piece.UNUSED)):
        why = f"{path} has unused characters, on which the versions of SentencePiece disagree."
        findings.leave_out(f"how {name} text is cut", why)
    else:
        compare_with_model(findings, side, model, judge_of(model, side, theirs))


def judge_of(
    model: SentencePieceModel, side: Side, theirs: Encoder, limits: Sequence[Limit] = ()
) -> Judge:
    """Return the judge whose encoder, `theirs`, cuts text with `model`."""
    if not side.vocabulary:
        return Judge(theirs, other_cuts(model.path, USE_ITS_OWN))
    cause = next(changed_since_export(model.path), other_cuts(model.path))
    return Judge(theirs, cause, [*limits, *model.limits(side.backend)])


def compare_with_model(
    findings: Findings,
    side: Side,
    model: SentencePieceModel,
    judge: Judge,
    explain: Callable[[str], Cause | None] | None = None,
) -> None:
    """Compare how text is cut, also on the words that only this model would cut otherwise.

    Those are the pieces that we lack. And two merges in another order show only in a word where
    they compete, which ordinary probe lines may lack, so such words are made up.
    """
    # Their single characters can be a hundred thousand, and no merge shows in one.
    only_theirs = {piece for piece in model.pieces if piece[1:]}.difference(side.ours)
    probes = sorted(word for word in map(word_of, only_theirs) if len(word.strip()) > 1)
    doubt = ""
    if side.vocabulary and (misplaced := model.misplaced_pieces(side.backend, side.ours)):
        doubt = f"its SentencePiece model ranks {misplaced[0]!r} otherwise, which may show on some."
        probes += _overlaps(misplaced[:_MOST_PROBED], side.ours)
    findings.compare_cuts(side, judge, probes=probes, doubt=doubt, explain=explain)


def _overlaps(pieces: Sequence[str], tokens: Sequence[str]) -> Iterator[str]:
    """Yield the words in which one of `pieces` and one of `tokens` compete for a character.

    >>> list(_overlaps(["ab"], ["bc", "▁xa", "de"]))
    ['abc', 'xab']
    """
    for piece, token in itertools.product(pieces, tokens):
        for left, right in ((piece, token), (token, piece)):
            shared = (n for n in range(1, len(right)) if left.endswith(right[:n]))
            yield from (word_of(left + right[n:]) for n in shared)


def _run(model: SentencePieceModel) -> Encoder:
    """Return SentencePiece's own encoder for a model."""
    return replace(open_tokenizer(model.processor).source, library=model.owner)


def _models_in(path: Path) -> list[Path]:
    """Return the model that `path` is, or the source's and the target's in an export's folder."""
    if files := exported_files(path, "sentencepiece") if path.is_dir() else [path]:
        return files
    raise MtvocabError(f"{path}: is a folder. Name the model file in it.")


TOOLKIT = Toolkit(
    title="SentencePiece",
    file_kind=_KIND,
    owns=lambda path: is_sentencepiece_model(path) or bool(exported_files(path, "sentencepiece")),
    convert=convert,
    import_options=SentencePieceOptions,
    verify=verify,
    export=export,
)
