"""The pictures. Each function returns a matplotlib figure, and none touches pyplot's state."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from mtvocab.analysis.corpus import CorpusStats, short_names
from mtvocab.analysis.text import RARE
from mtvocab.analysis.vocabulary import FREQUENT_SHARE
from mtvocab.errors import MtvocabError

if TYPE_CHECKING:
    from mtvocab.analysis.sweep import SweepResult

try:
    import matplotlib as mpl
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter
except ImportError:
    raise MtvocabError('Plots need matplotlib: in the checkout, pip install ".[plot]".') from None

# Distinct for colour-blind readers, on light and dark pages.
_COLOURS = ("#2f86d6", "#e8890c", "#1fa37a", "#cc6bb0", "#8a8f98", "#d1495b")
_THOUSANDS = "{x:,.0f}"


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Without pyplot, a notebook would show a plain `Figure` as a line of text."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def _canvas(columns: int = 1, height: float = 3.2) -> tuple[Figure, list[Any]]:
    figure = _Figure(figsize=(4 + 2.8 * columns, height), layout="constrained")
    axes = list(figure.subplots(1, columns, squeeze=False)[0])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_prop_cycle(color=_COLOURS)
    return figure, axes


def _labels(names: list[str]) -> list[str]:
    return [name.replace("$", r"\$") for name in short_names(names)]  # or it would be maths


def lengths(stats: CorpusStats) -> Figure:
    figure, (ax,) = _canvas()
    # One freak sentence must not squeeze all the others into a corner.
    end = max(
        min(t.length_percentiles["100"], 2 * t.length_percentiles["99"])
        for t in stats.texts.values()
    )
    edges = np.arange(0, end + (width := end // 40 + 1) + 1, width)
    outlines = []
    for text in stats.texts.values():
        counts = text.length_counts
        shares, _ = np.histogram(np.arange(len(counts)), edges, weights=counts / counts.sum())
        outlines.append(ax.stairs(shares, edges - 0.5, linewidth=1.6))
        ax.stairs(shares, edges - 0.5, fill=True, alpha=0.15, color=outlines[-1].get_edgecolor())
    ax.set(title="Sentence lengths", xlabel="tokens", ylabel="share of sentences", xlim=(0, None))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(outlines, _labels(list(stats.texts)), frameon=False)
    return figure


def frequencies(stats: CorpusStats) -> Figure:
    figure, (ax,) = _canvas()
    for text in stats.texts.values():
        counts = np.sort(text.token_counts[text.token_counts > 0])[::-1]
        ax.loglog(np.arange(1, len(counts) + 1), counts, linewidth=1.6)
    ax.set(title="Token frequencies", xlabel="rank", ylabel="occurrences")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
        axis.set_minor_locator(NullLocator())
    ax.legend(ax.lines, _labels(list(stats.texts)), frameon=False)
    return figure


def overlap(stats: CorpusStats) -> Figure:
    pairs = list(stats.comparisons.items())[::2]
    if not pairs:
        raise MtvocabError("Overlap needs texts in two languages, such as val.de and val.en.")
    label = dict(zip(stats.texts, _labels(list(stats.texts)), strict=True))
    figure, (ax,) = _canvas(height=0.9 + 0.9 * len(pairs))
    for row, (name, comparison) in enumerate(pairs):
        other = comparison.other
        sizes = [
            comparison.own_tokens,
            comparison.shared_tokens,
            stats.comparisons[other].own_tokens,
        ]
        colours = [_COLOURS[0], _COLOURS[4], _COLOURS[1]]
        ax.barh(row, sizes, 0.35, np.cumsum(sizes) - sizes, color=colours)
        # Above the bar, at its ends and middle, so that a thin section keeps its label.
        captions = (f"{label[name]} alone", "both", f"{label[other]} alone")
        for place, align in enumerate(("left", "center", "right")):
            caption = f"{captions[place]}: {sizes[place]:,}"
            where = {"transform": ax.get_yaxis_transform(), "ha": align, "color": colours[place]}
            ax.text(place / 2, row - 0.26, caption, **where)
    ax.set(title="Tokens in use", yticks=[], ylim=(len(pairs) - 0.7, -0.6), xmargin=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    return figure


def sweep_curves(result: "SweepResult") -> Figure:
    figure, (length, rare) = _canvas(2, 3.6)
    for separate, kind, style in ((False, "joint", "o-"), (True, "separate", "s--")):
        if not (rows := [row for row in result.rows if row.separate == separate]):
            continue
        sizes = [row.size for row in rows]
        for side, colour in zip(rows[0].tokens_per_sentence, _COLOURS, strict=False):
            values = [row.tokens_per_sentence[side] for row in rows]
            length.plot(sizes, values, style, color=colour, markersize=4, label=f"{side}, {kind}")
        shares = [row.rare_share for row in rows]
        rare.plot(sizes, shares, style, color=_COLOURS[2], markersize=4, label=kind)
    rare.axhline(1 - FREQUENT_SHARE, color=_COLOURS[4], linestyle=":", label="rule of thumb")
    length.set(title="Tokens a sentence")
    rare.set(title=f"Tokens seen under {RARE} times", ylim=(0, 1))
    rare.yaxis.set_major_formatter(PercentFormatter(1))
    for ax in (length, rare):
        ax.set(xscale="log", xlabel="total vocabulary size")
        ax.set_xticks(sorted({row.size for row in result.rows}))
        ax.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.legend(frameon=False)
    return figure


def inline_svgs(stats: CorpusStats) -> list[str]:
    """The pictures of a corpus for a web page, in whatever colour its text has."""
    ink = "#010203"
    keys = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    style: Any = dict.fromkeys(keys, ink) | {"svg.fonttype": "none", "svg.hashsalt": "mtvocab"}
    pictures = []
    with mpl.rc_context(style):
        for draw in (lengths, frequencies, *[overlap] * bool(stats.comparisons)):
            svg = io.StringIO()
            no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            draw(stats).savefig(svg, format="svg", transparent=True, metadata=no_metadata)
            pictures.append(
                "<svg" + svg.getvalue().partition("<svg")[2].replace(ink, "currentColor")
            )
    return pictures
