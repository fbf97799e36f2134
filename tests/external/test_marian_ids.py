"""The very IDs that Marian reads, held against `verify`'s answers and against imports.

Marian prints no IDs, but it prints each token's score. In a model whose output layer is only a bias
that grows with the ID, the score tells the ID. An error aborts Marian's process, so each question
starts a new one.
"""

import functools
import subprocess

import numpy as np
import pytest
from sentencepiece import SentencePieceProcessor

from external.model_changes import Case
from external.random_changes import ERROR, OTHER, SAME, Tally, answer_of, generators
from mtvocab import export_tokenizer, import_tokenizer
from support import bare, environment, ntrex, run, trained, write
from toolkit_support import their_ids

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]

TINY = """--type transformer --dim-emb 4 --transformer-dim-ffn 4 --transformer-heads 1
--enc-depth 1 --dec-depth 1 --after 1u --seed 1"""
ROWS, STEP = 1000, 0.01
BIAS = np.arange(ROWS, dtype=np.float32)[None] * STEP


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    """Ask for the IDs of lines, with the end that Marian adds; `None` if it aborts."""
    folder, program = tmp_path_factory.mktemp("marian"), environment("marian") / "pymarian"
    common = ["--cpu-threads", "1", "--workspace", "64", "--train-sets", "text", "text"]
    write(folder / "v.txt", "\n".join(["</s>", "<unk>", *map(str, range(2, ROWS)), ""]))
    write(folder / "text", "2 3\n")
    run(program, "train", *TINY.split(), *common, "--vocabs", "v.txt", "v.txt", cwd=folder)
    weights = dict(np.load(folder / "model.npz"))
    weights["decoder_ff_logit_out_Wt"] *= 0

    def ask(vocabulary, lines):
        size = rows_for(vocabulary)
        fitted = {key: each[:size] if len(each) == ROWS else each for key, each in weights.items()}
        np.savez(folder / "telling.npz", **fitted | {"decoder_ff_logit_out_b": BIAS[:, :size]})
        write(folder / "text", "".join(f"{line}\n" for line in lines))
        scoring = ["score", "--model", "telling.npz", "--word-scores", "--alignment", "soft"]
        command = [program, *scoring, *common, "--vocabs", vocabulary, vocabulary]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
        if done.returncode:
            return None
        rows = []
        for line in done.stdout.decode().splitlines():
            _, alignment, scores = line.split("|||")
            logits = np.array(scores.split()[1:], float) + np.log(np.exp(BIAS[:, :size]).sum())
            rows.append(np.rint(logits / STEP).astype(int).tolist())
            assert len(alignment.split()[0].split(",")) == len(rows[-1])  # the source is as long
        return rows

    return ask


def rows_for(vocabulary):
    """Marian wants exactly one row for each piece of a model, and pads any other vocabulary."""
    try:
        return len(pieces_of(vocabulary))
    except RuntimeError:
        return ROWS


def pieces_of(path):
    processor = SentencePieceProcessor(str(path))
    return processor.id_to_piece(list(range(len(processor))))


def test_random_changes(marian, tmp_path):
    @functools.cache
    def agreed(original):
        """The questions on which the unchanged export gives our IDs."""
        lines = case.questions()
        rows = zip(lines, marian(original / "joint.spm", lines), bare(case.tok, lines), strict=True)
        return [line for line, there, here in rows if there == [*here, 3]]

    tally = Tally("Marian")
    for rng in generators(quick=6):
        case = Case(rng, tmp_path, "marian")
        pair, change, model = case.pair(), case.change_model("joint.spm"), case.folder / "joint.spm"
        lines = [*agreed(case.original), *case.rivals, *(case.text or [])]
        if (theirs := marian(model, lines)) is None:
            truth = ERROR
        else:
            # No text gives some tokens. Marian has SentencePiece spell them when it emits them.
            same_pieces = pieces_of(model) == pieces_of(case.original / "joint.spm")
            ours = [[*row, 3] for row in bare(case.tok, lines)]  # Marian frames in its own way
            truth = SAME if same_pieces and theirs == ours else OTHER
        answer = answer_of(pair, case.verified("joint.spm"), case.text)
        tally.add(f"{change}, on {case.text}"[:300], answer, truth)
    tally.check()


def test_the_defaults_carry_no_break_spaces(marian, tmp_path):
    tok = trained(ntrex("fr"), 1000)
    assert "\xa0" in tok.vocab
    model = export_tokenizer(tok, tmp_path, to="marian") / "joint.spm"
    assert marian(model, ntrex("fr")) == [[*row, 3] for row in bare(tok, ntrex("fr"))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.yml", "eos: 0\nUNK: 1\na: 2\n</s>: 3\n"),
        ("v.json", '{"eos": 0, "UNK": 1, "a": 2}'),
        ("v.yml", "a: 2\nb: 3\n"),
        ("v.yml", "a: 2\n</s>: 3\n<unk>: 4\n"),
        ("v.yml", "a: 0\n</s>: 2\n"),
    ],
)
def test_an_import_finds_the_specials_where_marian_does(marian, tmp_path, name, content):
    tok = import_tokenizer(write(tmp_path / name, content))
    [ids] = their_ids(tok, ["a other b"])
    assert marian(tmp_path / name, ["a other b"]) == [[*ids, tok.original_ids[3]]]
