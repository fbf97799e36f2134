import itertools

import pytest
from matplotlib.figure import Figure

from mtvocab import MtvocabError, analyze_corpus, sweep
from support import on_sample, sample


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


def test_a_sweep_of_many_languages_draws_each_and_names_the_extremes():
    texts = {f"l{n}": [" ".join(sample("de")[: n + 1])] for n in range(9)}
    ax = sweep(texts, [150, 200], val=texts).plot().axes[0]
    assert len(ax.lines) == 9
    legend = [entry.get_text() for entry in ax.get_legend().get_texts()]
    assert legend == ["l8 (longest)", "l0 (shortest)", "7 others"]
