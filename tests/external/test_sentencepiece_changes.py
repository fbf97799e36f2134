"""`verify`'s answers, held against SentencePiece's own over random changes of an export."""

import functools

import pytest
from sentencepiece import SentencePieceProcessor

from external.model_changes import Case
from external.random_changes import ERROR, OTHER, SAME, Tally, answer_of, generators
from support import bare

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]


def numbering(processor):
    roles = [processor.pad_id(), processor.unk_id(), processor.bos_id(), processor.eos_id()]
    return roles, processor.id_to_piece(list(range(len(processor))))


def truth_of(case, agreed):
    try:
        theirs = SentencePieceProcessor(str(case.folder / "joint.model"))
    except (OSError, RuntimeError):
        return ERROR
    lines = [*agreed, *case.rivals, *(case.text or [])]
    original = SentencePieceProcessor(str(case.original / "joint.model"))
    same = numbering(theirs) == numbering(original) and theirs.encode(lines) == bare(
        case.tok, lines
    )
    return SAME if same else OTHER


def test_random_changes(tmp_path):
    @functools.cache
    def agreed(original):
        """The questions on which the unchanged export gives our IDs."""
        lines = case.questions()
        theirs = SentencePieceProcessor(str(original / "joint.model")).encode(lines)
        rows = zip(lines, theirs, bare(case.tok, lines), strict=True)
        return [line for line, there, here in rows if there == here]

    tally = Tally("SentencePiece")
    for rng in generators(quick=20):
        case = Case(rng, tmp_path, "sentencepiece")
        change = case.change_model("joint.model")
        answer = answer_of(case.tok, case.verified("joint.model"), case.text)
        tally.add(f"{change}, on {case.text}"[:300], answer, truth_of(case, agreed(case.original)))
    tally.check()
