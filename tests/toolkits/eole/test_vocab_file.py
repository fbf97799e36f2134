import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mtvocab import MtvocabError, Vocab, export_eole, read_eole_vocab, write_eole_vocab
from support import cli, files_in, on_sample, succeed, write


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
