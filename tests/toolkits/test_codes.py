import io

import pytest
from subword_nmt.apply_bpe import BPE

from mtvocab import MtvocabError, import_eole, import_tokenizer, verify
from support import on_sample, sample, succeed, write
from toolkit_support import codes, counted_codes, cut, piece_counts, their_ids


@pytest.mark.parametrize("content", [codes, counted_codes])
def test_codes_alone_cut_as_their_owner_does(tmp_path, content):
    tok = import_tokenizer(path := write(tmp_path / "c", content()))
    assert "Codes number nothing" in succeed("import", path, "--out", tmp_path / "tok").out
    assert tok.original_ids is None
    letters = set(codes().partition("\n")[2])
    lines = [word for word in " ".join(sample("de", "val")).split() if letters.issuperset(word)]
    expected = [[p[:-2] if p.endswith("@@") else p + "</w>" for p in row] for row in cut(lines)]
    assert len(lines) > 100
    assert [tok.tokenize(line) for line in lines] == expected


def test_fastbpe_codes_as_the_model_of_a_vocabulary(tmp_path):
    rows = [token for token, _ in piece_counts()]
    tok = import_eole(
        write(tmp_path / "v", "\n".join(rows)), write(tmp_path / "c", counted_codes())
    )
    expected = [[rows.index(piece) + 4 for piece in row] for row in cut(sample("de")[:50])]
    assert their_ids(tok, sample("de")[:50]) == expected


def test_the_command_says_whether_it_could_measure(tmp_path):
    done = succeed("import", write(tmp_path / "a", codes()), "--out", tmp_path / "x")
    assert "gives the IDs of subword-nmt on all" in done.out
    assert "original_ids" not in done.out
    done = succeed("import", write(tmp_path / "b", "d o 9\ndo g</w> 7\n"), "--out", tmp_path / "y")
    assert "not measured against fastBPE, which is not installed" in done.out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("d o\ng </w>\n", "Older codes end words differently"),
        ("#version: 0.2\nd o\ndo\n", ":3: 'do' is not two symbols"),
        ("d o 9\ndo g\ndo t 3\n", ":2: 'do g' is not two symbols and a count"),
        ("#version: 0.2\nĠ t\nĠ a\nh e\n", "byte-level BPE"),
    ],
)
def test_bad_codes(tmp_path, content, message):
    with pytest.raises(MtvocabError, match=message):
        import_tokenizer(write(tmp_path / "c", content))


FRENCH = "#version: 0.2\no u\nou i\noui \xa0\noui\xa0 !</w>\n"


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
def test_a_no_break_space_is_a_character_as_it_is_to_subword_nmt(tmp_path):
    path, line = write(tmp_path / "c", FRENCH), "oui\xa0! \xa0oui\xa0!"
    assert BPE(io.StringIO(FRENCH)).segment(line) == "oui\xa0! \xa0@@ oui\xa0!"
    tok = import_tokenizer(path)
    assert tok.tokenize(line) == ["oui\xa0!</w>", "\xa0", "oui\xa0!</w>"]
    assert tok.decode(tok.encode(line)) == line
    assert "are cut, by subword-nmt itself" in str(verify(tok, path, texts=[line]))


def test_verify_has_subword_nmt_cut_the_raw_text(tmp_path):
    tok = on_sample("suffix")
    path = write(tmp_path / "c", "\n".join(["#version: 0.2", *map(" ".join, tok.merges)]))
    assert verify(tok, path, texts=["ein\xa0hund"]).answer == "other IDs"


@pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")
def test_verify_says_when_the_owner_is_not_installed(tmp_path):
    path = write(tmp_path / "c", counted_codes())
    tok = import_tokenizer(path)
    assert "not checked: the IDs; how fastBPE itself cuts text" in str(verify(tok, path))
    assert not verify(tok, write(path, "".join(counted_codes().splitlines(True)[:100])))
