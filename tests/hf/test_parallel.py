import pytest

from mtvocab import MtvocabError, MtvocabWarning, load_parallel
from mtvocab.corpus import lines
from support import SAMPLE, sample, write


@pytest.mark.filterwarnings("error::mtvocab.MtvocabWarning")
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


def test_any_number_of_files(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 500)
    text = {"en": sample("en", "val"), "fr": ["Un chien."] * 30, "de": sample("de", "val")}
    files = {name: write(tmp_path / name, "\n".join(rows)) for name, rows in text.items()}
    assert load_parallel(files).to_dict() == text
    with pytest.raises(MtvocabError, match=r"en has 30 lines, but .*cs has 1\."):
        load_parallel({**files, "cs": write(tmp_path / "cs", "Pes.")})


def test_the_cache_tells_the_columns_of_one_file_apart(tmp_path):
    path = write(tmp_path / "a.tsv", "A.\tB.\tC.\n")
    assert load_parallel(path, columns=[1, 2])[0] == {"src": "A.", "tgt": "B."}
    assert load_parallel(path, columns=[3, 2])[0] == {"src": "C.", "tgt": "B."}
    assert load_parallel(path, columns={"de": 3, "en": 2})[0] == {"de": "C.", "en": "B."}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([{}], {}, "A mapping names every file"),
        ([{"de": "a"}], {"columns": ["x"]}, "without tgt or columns"),
        ([{"de": ["a", "b"]}], {}, "the path of one file"),
        (["a", "b"], {"columns": [1, 2]}, "two different names"),
        (["a", "b"], {"header": True}, "header is for one table"),
        (["a", "b"], {"format": "csv"}, "is for one table"),
    ],
)
def test_mistakes(arguments, options, message):
    with pytest.raises(MtvocabError, match=message):
        load_parallel(*arguments, **options)


def test_cr_line_ends_align_with_lf(tmp_path):
    de, en = write(tmp_path / "de", "eins\rzwei\r"), write(tmp_path / "en", "one\ntwo\n")
    assert load_parallel(de, en).to_dict() == {"src": ["eins", "zwei"], "tgt": ["one", "two"]}


def test_the_cache_hides_no_refusal(tmp_path):
    path = write(tmp_path / "a", "Ein Hu@@ nd\n")
    assert load_parallel(path, path, format="text")[0]["src"] == "Ein Hu@@ nd"
    with pytest.raises(MtvocabError, match="already cut"):
        load_parallel(path, path)


def test_units_that_are_left_out_are_counted_on_every_run(tmp_path):
    de, en = (f'<tuv xml:lang="{code}"><seg>{code}.</seg></tuv>' for code in ("de", "en"))
    path = write(tmp_path / "a.tmx", f"<tmx><tu>{de}</tu><tu>{de}{en}</tu></tmx>")
    for _ in ("read", "cached"):
        with pytest.warns(MtvocabWarning, match="lack a translation: 1,"):
            table = load_parallel(path, columns=["de", "en"])
        assert table.to_dict() == {"de": ["de."], "en": ["en."]}
