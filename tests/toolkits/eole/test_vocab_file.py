"""Reading, writing and checking EOLE's vocabulary file."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mtvocab import MtvocabError, Vocab, export_eole, read_eole_vocab, write_eole_vocab
from support import cli, files_in, on_sample, shared, succeed, write


@pytest.mark.parametrize(
    ("content", "tokens", "counts"),
    [
        ("a\t2\r\nb\t0", ["a", "b"], [2, 0]),
        ("\ufeffa\t2\n", ["a"], [2]),
        ("a\t2\rb\t1\r", ["a", "b"], [2, 1]),
        ("a\rb", ["a", "b"], None),
        ("a\n\ufeffb\n\0\n", ["a", "\ufeffb", "\0"], None),
        ("hello 100\nb\t1\n  c   3 \n", ["hello", "b", "c"], [100, 1, 3]),
        (" a\tb\xa0\t2\n\u2028\x85\r\t1\n", [" a\tb\xa0", "\u2028\x85\r"], [2, 1]),
        ("hello invalid\nb\t1\n\n e\u0301 \n", ["hello invalid", "b\t1", "", " e\u0301 "], None),
    ],
)
def test_reading(tmp_path, content, tokens, counts):
    assert read_eole_vocab(write(tmp_path / "v", content)) == Vocab(tokens, counts)


def test_min_frequency(tmp_path):
    assert read_eole_vocab(write(tmp_path / "v", "a\t2\nb\t1\nc\t9\n"), 2).tokens == ("a", "c")
    assert read_eole_vocab(write(tmp_path / "v", "a\nb\n"), 2).tokens == ("a", "b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", ":1: the file is empty"),
        ("Haus\tviele\n", r":1: the count in 'Haus\tviele' is not"),
        ("a\t1\nb\t-1\n", r":2: the count in 'b\t-1'"),
        ("a\t1\n\t7\n", r":2: the token in '\t7' is empty"),
        ("a\t1\n\nb\t1\n", ":2: the row '' is blank"),
        ("a 1\nb\u200b\n", r":2: the row 'b\u200b' has no count"),
        ("a 1\nb c 1\n", ":2: the count in 'b c 1'"),
        ("a\t2\rb\t1\r\n", ": the file has CR but no LF between its rows"),
        (b"a\t1\n\xfc\t1\n", ":2: not UTF-8"),
    ],
)
def test_errors_give_path_line_and_row(tmp_path, content, message):
    with pytest.raises(MtvocabError, match=re.escape(f"{tmp_path / 'v'}{message}")):
        read_eole_vocab(write(tmp_path / "v", content), min_frequency=5)


@given(st.lists(st.text("a1 \t\r\n\u2028\ufeff", max_size=3), max_size=4), st.booleans())
@example(["a\tb", "\u2028", "x\r"], True)
def test_a_vocabulary_reads_back_or_is_refused(tmp_path_factory, tokens, counted):
    path = tmp_path_factory.mktemp("eole") / "v"
    vocab = Vocab(tokens, range(len(tokens)) if counted else None)
    try:
        write_eole_vocab(vocab, path)
    except MtvocabError:
        assert not path.exists()
    else:
        assert read_eole_vocab(path) == vocab


def test_the_written_bytes(tmp_path):
    write_eole_vocab(Vocab(["a b", "ü\t"], [2, 0]), tmp_path / "counted")
    write_eole_vocab(Vocab(["a b", "c 1"]), tmp_path / "bare")
    assert (tmp_path / "counted").read_bytes() == "a b\t2\nü\t\t0\n".encode()
    assert (tmp_path / "bare").read_bytes() == b"a b\nc 1\n"


@pytest.mark.parametrize(
    ("vocab", "message"),
    [
        (Vocab(["a", ""]), "token 1, '': a token is a nonempty string"),
        (Vocab(["a\nb"], [1]), r"'a\nb': a line feed"),
        (Vocab(["a", "b", "a"]), "token 2, 'a': it is there twice"),
        (Vocab(["hello 100"]), "'hello 100': as the first line"),
        (Vocab(["a", "b\r"]), r"'b\r': its CR"),
        (Vocab(["a"], [1.5]), "its count 1.5"),
        (Vocab(["\ud800"]), "surrogate"),
    ],
)
def test_refusals_name_the_token_and_keep_the_old_file(tmp_path, vocab, message):
    path = write(tmp_path / "v", "old\n")
    with pytest.raises(MtvocabError, match=re.escape(message)):
        write_eole_vocab(vocab, path)
    assert path.read_text() == "old\n"


@pytest.mark.parametrize("toolkit", ["eole", "fairseq"])
def test_an_import_reads_cr_as_lf(tmp_path, toolkit):
    for name, end in {"lf": "\n", "cr": "\r"}.items():
        path = write(tmp_path / "v", f"der 9{end}Hund 2{end}")
        succeed("import", path, "--from", toolkit, "--out", tmp_path / name)
    assert files_in(tmp_path / "cr") == files_in(tmp_path / "lf")


def test_files_that_eole_takes_for_one_line_are_neither_verified_nor_exported(tmp_path):
    on_sample().save(tmp_path / "tok")
    config = export_eole(on_sample(), tmp_path / "eole")
    (path,) = config.parent.glob("*.vocab")
    write(path, path.read_bytes().replace(b"\n", b"\r"))
    for other in (config, path):
        result = cli("verify", tmp_path / "tok", other)
        assert (result.status, "CR but no LF" in result.err) == (1, True)

    text = write(tmp_path / "text", "Ein Hund.\rEine Katze.\r")
    corpus = ["--corpus", f"{text},{text}"]
    result = cli("export", tmp_path / "tok", "--to", "eole", *corpus, "--out", tmp_path / "out")
    assert (result.status, "CR but no LF" in result.err) == (1, True)


def test_the_file_that_eole_wrote_and_cannot_read(tmp_path):
    result = cli("check", shared("eole/words.vocab"))
    assert result.status == 1
    assert "counted, 7,775 rows" in result.out
    assert ":689: error: the token in '\\t7' is empty" in result.out
    fixed = succeed("check", shared("eole/words.vocab"), "--fix", "--out", tmp_path / "v")
    assert "Line 689: removed the row" in fixed.out
    assert len(read_eole_vocab(tmp_path / "v")) == 7774
    assert "EOLE can read this file" in succeed("check", tmp_path / "v").out


def test_every_problem_at_once(tmp_path):
    path = write(tmp_path / "v", "\ufeffa 3\nb\tx\n\nc\t1\na\t2\n<s>\t1\n")
    result = cli("check", path)
    assert result.status == 1
    for finding in [
        ":1: warning: EOLE takes the byte order mark",
        ":1: warning: ambiguous first line",
        ":2: error: the count",
        ":3: error: the row '' is blank",
        ":5: warning: 'a' is a duplicate of line 1",
        "<unk> 0, <blank> 1, </s> 2, <s> 6",
    ]:
        assert finding in result.out


@pytest.mark.parametrize(
    ("content", "status", "repaired"),
    [
        ("\ufeffa 3\nb\tx\n\nc\t1\na\t2\n", 1, Vocab(["a", "b", "c"], [5, 0, 1])),
        ("route 66\nb\nc d\n", 1, Vocab(["route 66", "b", "c d"], [0, 0, 0])),
        ("\na\t2\nb\t1\n", 0, Vocab(["a", "b"], [2, 1])),
        (
            "the 9\n\xa0 57\n10\xa0km 3\n\u3000\n",
            1,
            Vocab(["the", "\xa0", "10\xa0km", "\u3000"], [9, 57, 3, 0]),
        ),
        ("a\nb\na\n\n", 0, Vocab(["a", "b"])),
        ("a\t2\rb\t1\r", 0, Vocab(["a", "b"], [2, 1])),
    ],
)
def test_repairs(tmp_path, content, status, repaired):
    path = write(tmp_path / "v", content)
    assert cli("check", path).status == status
    succeed("check", path, "--fix", "--out", tmp_path / "fixed")
    assert read_eole_vocab(tmp_path / "fixed") == repaired
    assert path.read_bytes() == content.encode()


@pytest.mark.parametrize("content", [b"", b"gr\xfcn\t1\n"])
def test_what_cannot_be_repaired(tmp_path, content):
    result = cli("check", write(tmp_path / "v", content), "--fix", "--out", tmp_path / "fixed")
    assert (result.status, ":1: error:" in result.out) == (1, True)
    assert not (tmp_path / "fixed").exists()
