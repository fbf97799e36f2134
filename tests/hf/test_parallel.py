import pytest

from mtvocab import MtvocabError, load_parallel
from mtvocab.corpus import lines
from support import SAMPLE, sample, write


def test_lines_stay_aligned(tmp_path):
    src = write(tmp_path / "de", "\ufeffeins\u2028zwei\r\n\r\na\rb")
    tgt = write(tmp_path / "en", "one\nempty\n\n")
    assert load_parallel(src, tgt).to_dict() == {
        "src": ["eins\u2028zwei", "", "a\rb"],
        "tgt": ["one", "empty", ""],
    }


def test_blocks_of_different_lengths(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 500)
    dataset = load_parallel(SAMPLE / "test.de", str(SAMPLE / "test.en"), columns=("de", "en"))
    assert dataset.to_dict() == {"de": sample("de", "test"), "en": sample("en", "test")}


def test_the_cache_follows_the_content(tmp_path):
    path = write(tmp_path / "a", "old\n")
    before = load_parallel(path, path)._fingerprint
    assert load_parallel(path, write(tmp_path / "b", "old\n"))._fingerprint == before
    assert load_parallel(path, write(path, "new\n"))[0] == {"src": "new", "tgt": "new"}


def test_different_line_counts():
    with pytest.raises(MtvocabError, match=r"has 30 lines, but .* has 360"):
        load_parallel(SAMPLE / "val.de", SAMPLE / "train.en")
