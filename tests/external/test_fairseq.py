"""Exports and imports against fairseq's own `Dictionary`, and against fastBPE."""

import json
import sys
from pathlib import Path

import pytest

from mtvocab import export_tokenizer, import_tokenizer
from support import bare, environment, held_out, multi30k, on_multi30k, run, sample, trained, write
from toolkit_support import LINES, codes, counted_codes, cut, piece_counts, processor, their_ids

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")]


def fairseq(dictionary, rows_of_pieces):
    driver = Path(__file__).with_name("fairseq_driver.py")
    wheel = environment("fairseq").parent / "wheel"
    lines = json.dumps([" ".join(row) for row in rows_of_pieces])
    return json.loads(run(sys.executable, driver, wheel, dictionary, input=lines))


def edited():
    tok = trained(sample("de"), 700, symbols=["<s>"], split_digits=True, byte_fallback=True)
    return tok.extend(sample("en"), add=99, language_tags=["<2en>"]).shrink(LINES)


@pytest.mark.parametrize("make", [on_multi30k, lambda: on_multi30k("suffix"), edited])
def test_the_dictionary_gives_our_ids_from_4_on(tmp_path, make):
    tok, lines = make(), [*held_out()[::5], "<2en> a <s>dog</s> <eos> 1990"]
    export_tokenizer(tok, tmp_path, to="fairseq")
    pieces = processor((tmp_path / "joint.model").read_bytes()).encode(lines, out_type=str)
    theirs = fairseq(tmp_path / "dict.txt", pieces)
    assert (theirs["size"], theirs["specials"]) == (len(tok), [1, 3, 0, 2])
    assert theirs["rows"] == [[3 if id_ == 1 else id_ for id_ in row] for row in bare(tok, lines)]


def test_an_import_has_the_dictionarys_ids(tmp_path):
    rows = [f"{token} {count}" for token, count in piece_counts()]
    again = [f"{row} #fairseq:overwrite" for row in ("<unk> 0", "</s> 0", rows[0])]
    path = write(tmp_path / "v", "\n".join([*rows, *again, "madeupword0000 0", ""]))
    tok = import_tokenizer(path, write(tmp_path / "codes", codes()))
    theirs = fairseq(path, cut(LINES))
    assert (their_ids(tok, LINES), tok.original_ids[:4]) == (theirs["rows"], theirs["specials"])
    assert len(set(tok.original_ids)) == theirs["size"]


def test_fastbpe_cuts_as_its_import_does(tmp_path, monkeypatch, caplog):
    monkeypatch.syspath_prepend(next(environment("fairseq").parent.glob("lib/*/site-packages")))
    path, lines = write(tmp_path / "codes", counted_codes()), multi30k("de", "test")
    theirs = __import__("fastBPE").fastBPE(str(path)).apply(lines)
    monkeypatch.setitem(sys.modules, "fastBPE", sys.modules.pop("fastBPE"))  # forgotten afterwards
    ids = {"<unk>": 0}
    expected = [[ids.setdefault(piece, len(ids)) for piece in row.split()] for row in theirs]
    with caplog.at_level("INFO", "mtvocab"):
        tok = import_tokenizer(write(tmp_path / "vocab.json", json.dumps(ids)), path)
    assert their_ids(tok, lines) == expected
    assert "gives the IDs of fastBPE on all" in caplog.text
