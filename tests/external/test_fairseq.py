"""Exports, imports and `verify` against fairseq's own `Dictionary`, and against fastBPE."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest
from sentencepiece import SentencePieceProcessor

from external.model_changes import Case
from external.random_changes import ERROR, OTHER, SAME, Tally, answer_of, generators
from mtvocab import export_tokenizer, import_tokenizer
from support import (
    bare,
    environment,
    held_out,
    multi30k,
    ntrex,
    on_multi30k,
    sample,
    succeed,
    trained,
    write,
)
from toolkit_support import LINES, codes, counted_codes, cut, piece_counts, processor, their_ids

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]

FAIRSEQ_IDS = {0: 1, 1: 3, 2: 0, 3: 2}  # of our specials


@pytest.fixture(scope="module")
def fairseq():
    """Ask one long-lived process about a dictionary and rows of pieces. Its rows end in </s>."""
    driver = Path(__file__).with_name("fairseq_driver.py")
    command = [sys.executable, driver, environment("fairseq").parent / "wheel"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:

        def ask(dictionary, rows):
            question = [str(dictionary), [" ".join(row) for row in rows]]
            print(json.dumps(question), file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield ask


def in_fairseqs_order(rows):
    return [[FAIRSEQ_IDS.get(id_, id_) for id_ in row] for row in rows]


def ended(rows):
    return [[*row, 2] for row in rows]


def edited():
    tok = trained(sample("de"), 700, symbols=["<b>"], split_digits=True, byte_fallback=True)
    return tok.extend(sample("en"), add=99, language_tags=["<2en>"]).shrink(LINES, only_used=True)


@pytest.mark.parametrize("make", [on_multi30k, lambda: on_multi30k("suffix"), edited])
def test_the_dictionary_gives_our_ids_from_4_on(fairseq, tmp_path, make):
    tok, lines = make(), [*held_out()[::5], "<2en> a <s>dog</s> <b> <eos> 1990"]
    export_tokenizer(tok, tmp_path, to="fairseq")
    pieces = processor((tmp_path / "joint.model").read_bytes()).encode(lines, out_type=str)
    theirs = fairseq(tmp_path / "dict.txt", pieces)
    assert (len(theirs["symbols"]), theirs["specials"]) == (len(tok), [1, 3, 0, 2])
    assert theirs["rows"] == ended(in_fairseqs_order(bare(tok, lines)))
    assert fairseq(write(tmp_path / "copy", theirs["copy"]), pieces)["rows"] == theirs["rows"]


def test_its_own_copy_of_a_dictionary_with_a_second_special_does_not_load(fairseq, tmp_path):
    """That is why the export refuses the token `<s>`."""
    theirs = fairseq(write(tmp_path / "v", "<s> 1 #fairseq:overwrite\n"), [])
    assert fairseq(write(tmp_path / "copy", theirs["copy"]), []) is None


@pytest.mark.parametrize("language", ["fr", "de"])
def test_the_defaults_carry_no_break_spaces(fairseq, tmp_path, language):
    """fairseq cannot find a token with such a space, so it gets a stand-in, or else bytes."""
    assert fairseq(write(tmp_path / "v", "\xa0! 1\n! 1\n"), [["\xa0!"]])["rows"] == [[5, 2]]
    tok, lines = trained(ntrex("fr") if language == "fr" else sample("de"), 1000), ntrex("fr")
    assert ("\xa0" in tok.vocab) == (language == "fr")
    export_tokenizer(tok, tmp_path, to="fairseq")
    pieces = processor((tmp_path / "joint.model").read_bytes()).encode(lines, out_type=str)
    assert fairseq(tmp_path / "dict.txt", pieces)["rows"] == ended(bare(tok, lines))


def test_an_import_has_the_dictionarys_ids(fairseq, tmp_path):
    rows = [f"{token} {-rank}" for rank, (token, _) in enumerate(piece_counts())]
    again = [f"{row} #fairseq:overwrite" for row in ("<unk> -0", "</s> 0", rows[0])]
    path = write(tmp_path / "v", "\n".join([*rows, *again, "madeupword0000 0", ""]))
    tok = import_tokenizer(path, write(tmp_path / "codes", codes()))
    theirs = fairseq(path, cut(LINES))
    assert ended(their_ids(tok, LINES)) == theirs["rows"]
    pad, unknown, start, end = theirs["specials"]
    assert tok.original_ids[:4] == [pad, unknown, end, end]
    assert {*tok.original_ids, start} == set(range(len(theirs["symbols"])))


def change_dictionary(rng, path):
    rows = path.read_text().split("\n")[:-1]
    one, other = rng.sample(range(len(rows)), 2)
    token, ending = rows[one].rpartition(" ")[0], "\n"
    harmless = ["a count set", "a negative count", "CRLF", "spaces at the ends"]
    harmful = ["added", "removed", "swapped", "repeated", "overwritten", "blank", "BOM", "padded"]
    how = rng.choice([*harmless, *harmless, *harmful])
    if how in ("a count set", "a negative count"):
        rows[one] = f"{token} {rng.randrange(99) * (1 if how == 'a count set' else -1)}"
    elif how in ("CRLF", "spaces at the ends"):
        ending = "\r\n" if how == "CRLF" else "  \n"
    elif how == "removed":
        del rows[one]
    elif how == "swapped":
        rows[one], rows[other] = rows[other], rows[one]
    elif how == "BOM":
        rows[0] = "\ufeff" + rows[0]
    else:
        new = {"added": "жж 1", "repeated": rows[one], "blank": "", "padded": "madeupword0000 0"}
        row = new.get(how, f"{rng.choice([token, '</s>', '<unk>'])} 1 #fairseq:overwrite")
        rows.insert(rng.choice([other, len(rows)]), row)
    write(path, "".join(row + ending for row in rows))
    return f"dictionary: {how}"


def test_random_changes(fairseq, tmp_path):
    def ask(folder, lines):
        try:
            model = SentencePieceProcessor(str(folder / "joint.model"))
        except RuntimeError:
            return None
        return fairseq(folder / "dict.txt", model.encode(lines, out_type=str))

    @functools.cache
    def unchanged(original):
        """Its symbols, and the questions on which it gives our IDs."""
        lines = case.questions()
        theirs = ask(original, lines)
        ours = ended(in_fairseqs_order(bare(case.tok, lines)))
        rows = zip(lines, theirs["rows"], ours, strict=True)
        return theirs["symbols"], [line for line, there, here in rows if there == here]

    tally = Tally("fairseq")
    for rng in generators(quick=8):
        case = Case(rng, tmp_path, "fairseq", ["bytes-tags", "bytes-tags", "default"])
        pair, kind = case.pair(), rng.random()
        if kind < 0.5:
            change = change_dictionary(rng, case.folder / "dict.txt")
        else:
            change = (
                case.change_file("dict.txt") if kind < 0.6 else case.change_model("joint.model")
            )
        symbols, agreed = unchanged(case.original)
        lines = [*agreed, *case.rivals, *(case.text or [])]
        if (theirs := ask(case.folder, lines)) is None:
            truth = ERROR
        else:
            ours = ended(in_fairseqs_order(bare(case.tok, lines)))  # it frames in its own way
            truth = SAME if (theirs["symbols"], theirs["rows"]) == (symbols, ours) else OTHER
        answer = answer_of(pair, case.folder, case.text)
        tally.add(f"{change}, on {case.text}"[:300], answer, truth)
    tally.check()


def test_fastbpe_cuts_as_its_import_does(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(next(environment("fairseq").parent.glob("lib/*/site-packages")))
    path = write(tmp_path / "codes", counted_codes())
    lines = [*multi30k("de", "test"), "10\xa0% oui\u202f!"]
    theirs = __import__("fastBPE").fastBPE(str(path)).apply(lines)
    monkeypatch.setitem(sys.modules, "fastBPE", sys.modules.pop("fastBPE"))  # forgotten afterwards
    ids = {"<unk>": 0}
    expected = [[ids.setdefault(piece, len(ids)) for piece in row.split(" ")] for row in theirs]
    vocabulary = write(tmp_path / "vocab.json", json.dumps(ids))
    assert their_ids(import_tokenizer(vocabulary, path), lines) == expected
    printed = succeed("import", vocabulary, "--model", path, "--out", tmp_path / "tok").out
    assert "gives the IDs of fastBPE on all" in printed
