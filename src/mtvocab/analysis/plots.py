"""Draws the plots. Each function returns a matplotlib figure, and none touches pyplot's state.

A few texts or languages get a colour each. Many get a row each, or one colour between the extremes.
"""

import io
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mtvocab._support.arrays import Counts
from mtvocab.analysis.tables import FEW, by_short_name, visible
from mtvocab.errors import MtvocabError

try:
    import matplotlib as mpl
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter
except ImportError:
    raise MtvocabError('Plots need matplotlib: in the checkout, pip install ".[plot]".') from None

# Distinct for colour-blind readers, on light and dark pages.
_COLOURS = ("#2f86d6", "#e8890c", "#1fa37a", "#cc6bb0", "#8a8f98", "#d1495b")
_BLUE, _ORANGE, _GREEN, _, _GREY, _ = _COLOURS
_THOUSANDS = "{x:,.0f}"
_LABEL_LENGTH = 24  # characters
_PANEL_ROWS, _MOST_PANELS = 40, 3
_WIDTH, _WIDE, _ROW_HEIGHT = 6.8, 9.6, 0.18  # inches: of one panel, of several, and of a text's row
_MOST_BARS = 40  # in a histogram
_CURVE_POINTS = 60  # for each of many texts
_CROWDED = 30  # so many grey curves are drawn fainter
_MOST_TICKS = 7  # on an axis of sizes


class _NotebookFigure(Figure):
    """Shows itself as a picture. Without pyplot, a notebook shows a plain `Figure` as text."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def _canvas(columns: int = 1, height: float = 3.2, **options: Any) -> tuple[Figure, list[Any]]:
    """Return a figure in our style, and its panels, which stand side by side."""
    figure = _NotebookFigure(
        figsize=(_WIDTH if columns == 1 else _WIDE, height), layout="constrained"
    )
    axes = list(figure.subplots(1, columns, squeeze=False, **options)[0])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_prop_cycle(color=_COLOURS)
    return figure, axes


def _canvas_of_rows(
    title: str, labels: Sequence[str], unit: str
) -> tuple[Figure, list[tuple[Any, slice]]]:
    """Return a figure with a row for each label, and its panels with the rows that each holds."""
    columns = min(math.ceil(len(labels) / _PANEL_ROWS), _MOST_PANELS)
    each = math.ceil(len(labels) / columns)
    figure, axes = _canvas(columns, 1.3 + _ROW_HEIGHT * each, sharex=True)
    figure.suptitle(title)
    panels = [(ax, slice(n * each, (n + 1) * each)) for n, ax in enumerate(axes)]
    for ax, rows in panels:
        ax.set_yticks(range(len(labels[rows])), labels[rows], fontsize=9)
        ax.set(ylim=(each - 0.4, -0.6), xlabel=unit, axisbelow=True)
        ax.tick_params(axis="y", length=0)
        ax.grid(axis="x", color=_GREY, alpha=0.25)
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    return figure, panels


def _legend_below(figure: Figure) -> None:
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False)


def _labels(names: Iterable[str]) -> dict[str, str]:
    """Return for each name a label that leaves room for the plot."""

    def label(name: str) -> str:
        half = _LABEL_LENGTH // 2
        short = name if len(name) <= _LABEL_LENGTH else f"{name[: half - 1]}…{name[-half:]}"
        return visible(short).replace("$", r"\$")  # or it would be maths

    return {name: label(short) for short, name in by_short_name({n: n for n in names}).items()}


def _styles(
    ranks: Mapping[str, float], least: str, most: str
) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """Return the style of each name's curve, and the legend.

    Of many names, only the lowest and highest in `ranks` stand out, as `least` and `most`.
    """
    labels = _labels(ranks)
    if len(ranks) <= FEW:
        return {name: {"color": c} for name, c in zip(ranks, _COLOURS, strict=False)}, labels
    low, *others, high = sorted(ranks, key=ranks.__getitem__)
    faint = {"color": _GREY, "alpha": 0.6 if len(others) < _CROWDED else 0.2, "lw": 1, "zorder": 1}
    styles = dict.fromkeys(others, faint) | {high: {"color": _ORANGE}, low: {"color": _BLUE}}
    legend = {high: f"{labels[high]} ({most})", low: f"{labels[low]} ({least})"}
    return styles, legend | {others[0]: f"{len(others)} others"}


def lengths(length_counts: Mapping[str, Counts], end: int) -> Figure:
    """Draw a histogram of each text's sentence lengths, up to `end` tokens."""
    figure, (ax,) = _canvas()
    edges = np.arange(0, end + (width := end // _MOST_BARS + 1) + 1, width)
    outlines = []
    for counts in length_counts.values():
        shares, _ = np.histogram(np.arange(len(counts)), edges, weights=counts / counts.sum())
        outlines.append(ax.stairs(shares, edges - 0.5, linewidth=1.6))
        ax.stairs(shares, edges - 0.5, fill=True, alpha=0.15, color=outlines[-1].get_edgecolor())
    ax.set(title="Sentence lengths", xlabel="tokens", ylabel="share of sentences", xlim=(0, None))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(outlines, _labels(length_counts).values(), frameon=False)
    return figure


def length_ranges(percentiles: Mapping[str, Mapping[str, int]]) -> Figure:
    """Draw a bar for each text, the longest first, from its percentiles "50", "95" and "99"."""
    names = sorted(percentiles, key=lambda name: percentiles[name]["50"], reverse=True)
    figure, panels = _canvas_of_rows("Sentence lengths", list(_labels(names).values()), "tokens")
    bands = {"median": ("50", 1.0), "95% within": ("95", 0.45), "99% within": ("99", 0.2)}
    for ax, rows in panels:
        starts = np.zeros(len(names[rows]))
        for label, (percent, alpha) in bands.items():
            ends = np.array([percentiles[name][percent] for name in names[rows]])
            style = {"color": _BLUE, "alpha": alpha, "label": label}
            ax.barh(range(len(ends)), ends - starts, 0.7, starts, **style)
            starts = ends
    _legend_below(figure)
    return figure


def frequencies(token_counts: Mapping[str, Counts]) -> Figure:
    """Draw each text's token frequencies against their ranks, on logarithmic axes."""
    figure, (ax,) = _canvas()
    ranked = {name: np.sort(by_id[by_id > 0])[::-1] for name, by_id in token_counts.items()}
    distinct = {name: len(counts) for name, counts in ranked.items()}
    styles, legend = _styles(distinct, "fewest distinct", "most distinct")
    curves = {}
    for name, counts in ranked.items():
        ranks = np.arange(1, len(counts) + 1)
        if len(ranked) > FEW:  # or the page would hold every token of every text
            ranks = np.unique(np.geomspace(1, len(counts), _CURVE_POINTS).round().astype(int))
        (curves[name],) = ax.plot(ranks, counts[ranks - 1], **styles[name])
    ax.set(title="Token frequencies", xlabel="rank", ylabel="occurrences")
    ax.set(xscale="log", yscale="log")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
        axis.set_minor_locator(NullLocator())
    ax.legend([curves[name] for name in legend], legend.values(), frameon=False)
    return figure


def overlap(pairs: Mapping[tuple[str, str], Sequence[int]]) -> Figure:
    """Draw a bar for each two texts: the tokens of the first alone, both, and the second alone."""
    labels, colours = _labels(name for pair in pairs for name in pair), (_BLUE, _GREY, _ORANGE)
    if 2 * len(pairs) > FEW:
        names = [labels[first] for first, _ in pairs]
        return _overlap_rows(names, np.array(list(pairs.values())), colours)
    figure, (ax,) = _canvas(height=0.9 + 0.9 * len(pairs))
    for row, ((first, second), sizes) in enumerate(pairs.items()):
        ax.barh(row, sizes, 0.35, np.cumsum(sizes) - sizes, color=colours)
        # Above the bar, at its ends and middle, so that a thin section keeps its label.
        captions = (f"{labels[first]} alone", "both", f"{labels[second]} alone")
        for place, align in enumerate(("left", "center", "right")):
            caption = f"{captions[place]}: {sizes[place]:,}"
            where = {"transform": ax.get_yaxis_transform(), "ha": align, "color": colours[place]}
            ax.text(place / 2, row - 0.26, caption, **where)
    ax.set(title="Tokens in use", yticks=[], ylim=(len(pairs) - 0.7, -0.6), xmargin=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    return figure


def _overlap_rows(names: Sequence[str], sizes: Counts, colours: Sequence[str]) -> Figure:
    """Draw `overlap` for many pairs of texts, with a thin row for each."""
    figure, panels = _canvas_of_rows("Tokens in use", names, "distinct tokens")
    starts = np.cumsum(sizes, axis=1) - sizes
    for ax, rows in panels:
        for part, label in enumerate(("this text alone", "both", "its counterpart alone")):
            widths, style = sizes[rows, part], {"color": colours[part], "label": label}
            ax.barh(range(len(widths)), widths, 0.7, starts[rows, part], **style)
    _legend_below(figure)
    return figure


def sweep_curves(
    lengths: Mapping[str, Mapping[int, Mapping[str, float]]],
    rare_shares: Mapping[str, Mapping[int, float]],
    rare_count: int,
    recommended: int | None,
) -> Figure:
    """Draw sentence lengths and the share of rare tokens against size.

    Both are keyed by kind (joint, separate) and then by size, and `lengths` then by language.
    """
    figure, (length, rare) = _canvas(2, 3.6)
    joint = lengths["joint"]
    styles, legend = _styles(joint[max(joint)], "shortest", "longest")
    entries = {}
    for kind, by_size in lengths.items():
        sizes, line = list(by_size), {"joint": "o-", "separate": "s--"}[kind]
        curves = {}
        for language, style in styles.items():
            values = [row[language] for row in by_size.values()]
            (curves[language],) = length.plot(sizes, values, line, markersize=3.5, **style)
        for language, label in legend.items():
            entries[curves[language]] = f"{label}, {kind}" if len(lengths) > 1 else label
        shares = list(rare_shares[kind].values())
        rare.plot(sizes, shares, line, color=_GREEN, markersize=3.5, label=kind)
    if recommended:
        rare.axvline(recommended, color=_GREY, linestyle=":", label="recommended")
    length.set(title="Tokens per sentence")
    length.legend(entries, entries.values(), frameon=False)
    rare.set(title=f"Tokens seen under {rare_count} times", ylim=(0, 1))
    rare.yaxis.set_major_formatter(PercentFormatter(1))
    rare.legend(frameon=False)
    for ax in (length, rare):
        ax.set(xscale="log", xlabel="total vocabulary size")
        ax.set_xticks(list(joint)[:: math.ceil(len(joint) / _MOST_TICKS)])
        ax.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
        ax.xaxis.set_minor_locator(NullLocator())
    return figure


def inline_svg(draw: Callable[[], Figure]) -> str:
    """Return a plot as SVG for a web page, with axes and labels in the page's text colour."""
    # matplotlib needs a real colour, so an unlikely one stands in for CSS's `currentColor`.
    ink, svg = "#010203", io.StringIO()
    keys = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    style: Any = dict.fromkeys(keys, ink) | {"svg.fonttype": "none", "svg.hashsalt": "mtvocab"}
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        draw().savefig(svg, format="svg", transparent=True, metadata=no_metadata)
    return "<svg" + svg.getvalue().partition("<svg")[2].replace(ink, "currentColor")
