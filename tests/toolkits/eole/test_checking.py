import pytest

from mtvocab import Vocab, read_eole_vocab
from support import cli, shared, succeed, write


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
