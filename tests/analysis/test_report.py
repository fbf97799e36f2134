import shutil
import sys
from html.parser import HTMLParser

import pytest

from support import SAMPLE, cli, files_in, on_sample, sample, shared, succeed, trained, write

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_text_stays_text(tmp_path):
    trained([SCRIPT] * 2 + sample("de"), 2000, split_punctuation=False).save(tmp_path / "<i>")
    corpus = write(tmp_path / "<img src=x>.de", f"{SCRIPT}\nمرحبا بالعالم\n")
    succeed("report", tmp_path / "<i>", corpus, SAMPLE / "val.en", "--out", tmp_path / "r.html")
    page = Page((tmp_path / "r.html").read_text())
    assert SCRIPT in page.text
    assert not {"script", "img", "i", "link"} & set(page.tags)
    assert page.tags.count("svg") == 3
    assert all(value[0] == "#" for key, value in page.attributes if key.endswith(("href", "src")))
    assert ("dir", "rtl") in page.attributes
    order = [page.text.index(part) for part in ("are unknown", "Rényi", "Plots", "Sample sent")]
    assert order == sorted(order)


def test_the_report_without_matplotlib(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "mtvocab.analysis.plots", raising=False)
    on_sample().save(tmp_path)
    result = succeed("report", tmp_path, SAMPLE / "val.de", "--out", tmp_path / "r.html")
    assert "no plots" in result.err
    assert "Sample sentences" in (tmp_path / "r.html").read_text()


def test_a_report_on_20_files_warns_of_nothing(tmp_path):
    on_sample().save(tmp_path)
    files = [
        write(
            tmp_path / f"a-rather-long-name-of-a-corpus-{n:03}.{language}",
            "\n".join(sample(language)[n : n + 9]),
        )
        for n in range(10)
        for language in ("de", "en")
    ]
    assert succeed("report", tmp_path, *files, "--out", tmp_path / "r.html").err == ""
    page = Page((tmp_path / "r.html").read_text())
    assert (page.tags.count("svg"), page.tags.count("details")) == (3, 20)


def test_reserved_tokens_do_not_count_as_rare_in_the_report(tmp_path):
    text, added = {"de": ["ab ba"] * 100}, {"language_tags": ["<2fr>"], "symbols": ["<b>"]}
    trained(text, 7).extend(text, add=1, **added, verbose=False).save(tmp_path)
    succeed("report", tmp_path, "-", "--out", tmp_path / "r.html", stdin="ab")
    assert "In training, 100% of the joint tokens" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("name", "unknown"), [("sp.model", "<unk><unk> 0"), ("hf", "ѣ<unk> 2")])
def test_samples_have_the_ids_of_somebody_elses_tokenizer(folder, tmp_path, name, unknown):
    succeed("report", folder / name, "-", "--out", tmp_path / "r.html", stdin="Ein Hund ѣ")
    html = (tmp_path / "r.html").read_text()
    assert "most often 'ѣ'" in Page(html).text and "In training" not in html
    assert unknown in Page(html).text
    assert html.count("dashed") == 1


@pytest.mark.filterwarnings("ignore:Recommended")
def test_a_report_can_stand_in_a_checkpoint_but_replaces_none_of_its_files(tmp_path):
    opus = shutil.copytree(
        shared("opus-mt-fr-en"), tmp_path / "opus", copy_function=shutil.copyfile
    )
    opus.chmod(0o755)
    before, page = files_in(opus), write(opus / "r.html", "an earlier report")
    arguments = ["report", opus, SAMPLE / "val.en", "--overwrite", "--out"]
    succeed(*arguments, page)
    assert "Vocabulary size53,017" in Page(page.read_text()).text
    assert cli(*arguments, opus / "source.spm").status == 1
    assert before.items() <= files_in(opus).items()
