"""`show`, the plots and the report."""

import itertools
import sys
from html.parser import HTMLParser

import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure

from mtvocab import MtvocabError, analyze_corpus, sweep
from mtvocab.display.tables import Table
from support import SAMPLE, bare, on_sample, sample, separate, succeed, trained, write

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


def test_show_marks_unknown_pieces():
    shown = on_sample().show("Hund 🦊<")
    assert list(shown.ids) == bare(on_sample(), "Hund 🦊<")
    assert "".join(shown.pieces) == "▁Hund▁🦊<"
    assert "<unk:🦊>" in repr(shown)
    assert "🦊<unk> 1<<unk> 1" in Page(shown._repr_html_()).text


def test_tokenizers_display_as_tables():
    assert "sourcetargetVocabulary size500400" in Page(separate()._repr_html_()).text


def test_columns_line_up_by_the_cells_that_a_terminal_gives_each_character():
    rows = [["山川", "1"], ["e\u0301", "2"], ["a\xa0", "3"]]
    assert Table(["", "n"], rows).text().splitlines()[1:] == [
        "山川   1",
        "e\u0301      2",
        "a\\xa0  3",
    ]


def test_ipython_shows_results_as_tables():
    stats = analyze_corpus(on_sample(), {"de": sample("de", "val")})
    shown, _ = DisplayFormatter().format(stats)
    assert shown == {"text/plain": str(stats), "text/html": stats._repr_html_()}


def test_plots_draw_the_data():
    stats = analyze_corpus(on_sample(), {"_a$": sample("de"), "$b$": sample("en")})
    frequencies = stats.plot_frequencies()
    assert frequencies.axes[0].lines[0].get_ydata().sum() == stats.texts["_a$"].total_tokens
    lengths = stats.plot_lengths()
    assert lengths.axes[0].patches[0].get_data().values.sum() == pytest.approx(1)
    overlap = stats.plot_overlap()
    assert overlap.axes[0].patches[1].get_width() == stats.comparisons["_a$"].shared_tokens
    result = sweep(sample("de"), sample("en"), [400, 800], val_src=sample("de", "val"))
    curves = result.plot()
    assert curves.axes[1].lines[0].get_ydata()[1] == result.rows[2].rare_share
    for figure in (frequencies, lengths, overlap, curves):
        assert isinstance(figure, Figure)
        assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(MtvocabError, match="two languages"):
        analyze_corpus(on_sample(), {"de": sample("de")}).plot_overlap()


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
    monkeypatch.delitem(sys.modules, "mtvocab.display.plots", raising=False)
    on_sample().save(tmp_path)
    result = succeed("report", tmp_path, SAMPLE / "val.de", "--out", tmp_path / "r.html")
    assert "no plots" in result.err
    assert "Sample sentences" in (tmp_path / "r.html").read_text()


def numbered(count):
    """Texts in two languages, with names too long for a legend."""
    return {
        f"a-rather-long-name-of-a-corpus-{n:03}.{language}": sample(language)[n : n + 9]
        for n in range(count // 2)
        for language in ("de", "en")
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [6, 200])
def test_many_texts_leave_room_for_the_plots(count):
    stats = analyze_corpus(on_sample(), numbered(count))
    lengths, overlap = stats.plot_lengths(), stats.plot_overlap()
    for figure in (lengths, stats.plot_frequencies(), overlap):
        figure.draw_without_rendering()
        boxes = [ax.get_position() for ax in figure.axes]
        assert sum(box.width * box.height for box in boxes) > 0.2
        for ax in figure.axes:
            spans = [
                label.get_window_extent() for label in ax.get_yticklabels() if label.get_text()
            ]
            assert not any(a.overlaps(b) for a, b in itertools.pairwise(spans))
    if count > 6:
        rows = [sum(len(ax.get_yticks()) for ax in figure.axes) for figure in (lengths, overlap)]
        assert rows == [count, count // 2]
        longest = max(text.length_percentiles["50"] for text in stats.texts.values())
        assert lengths.axes[0].patches[0].get_width() == longest


def test_a_report_on_20_files_warns_of_nothing(tmp_path):
    on_sample().save(tmp_path)
    files = [write(tmp_path / name, "\n".join(lines)) for name, lines in numbered(20).items()]
    assert succeed("report", tmp_path, *files, "--out", tmp_path / "r.html").err == ""
    page = Page((tmp_path / "r.html").read_text())
    assert (page.tags.count("svg"), page.tags.count("details")) == (3, 20)


def test_a_sweep_of_many_languages_draws_each_and_names_the_extremes():
    texts = {f"l{n}": [" ".join(sample("de")[: n + 1])] for n in range(9)}
    ax = sweep(texts, [150, 200], val=texts).plot().axes[0]
    assert len(ax.lines) == 9
    legend = [entry.get_text() for entry in ax.get_legend().get_texts()]
    assert legend == ["l8 (longest)", "l0 (shortest)", "7 others"]
