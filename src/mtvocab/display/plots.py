"""The pictures. Each function returns a matplotlib figure, and none touches pyplot's state."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mtvocab._support.arrays import Counts
from mtvocab.display.tables import short_names
from mtvocab.errors import MtvocabError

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


def lengths(length_counts: Mapping[str, Counts], end: int) -> Figure:
    figure, (ax,) = _canvas()
    edges = np.arange(0, end + (width := end // 40 + 1) + 1, width)
    outlines = []
    for counts in length_counts.values():
        shares, _ = np.histogram(np.arange(len(counts)), edges, weights=counts / counts.sum())
        outlines.append(ax.stairs(shares, edges - 0.5, linewidth=1.6))
        ax.stairs(shares, edges - 0.5, fill=True, alpha=0.15, color=outlines[-1].get_edgecolor())
    ax.set(title="Sentence lengths", xlabel="tokens", ylabel="share of sentences", xlim=(0, None))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(outlines, _labels(list(length_counts)), frameon=False)
    return figure


def frequencies(token_counts: Mapping[str, Counts]) -> Figure:
    figure, (ax,) = _canvas()
    for by_id in token_counts.values():
        counts = np.sort(by_id[by_id > 0])[::-1]
        ax.loglog(np.arange(1, len(counts) + 1), counts, linewidth=1.6)
    ax.set(title="Token frequencies", xlabel="rank", ylabel="occurrences")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
        axis.set_minor_locator(NullLocator())
    ax.legend(ax.lines, _labels(list(token_counts)), frameon=False)
    return figure


def overlap(pairs: Mapping[tuple[str, str], Sequence[int]]) -> Figure:
    """For each two texts, the tokens of the first alone, of both, and of the second alone."""
    figure, (ax,) = _canvas(height=0.9 + 0.9 * len(pairs))
    for row, (names, sizes) in enumerate(pairs.items()):
        name, other = _labels(list(names))
        colours = [_COLOURS[0], _COLOURS[4], _COLOURS[1]]
        ax.barh(row, sizes, 0.35, np.cumsum(sizes) - sizes, color=colours)
        # Above the bar, at its ends and middle, so that a thin section keeps its label.
        captions = (f"{name} alone", "both", f"{other} alone")
        for place, align in enumerate(("left", "center", "right")):
            caption = f"{captions[place]}: {sizes[place]:,}"
            where = {"transform": ax.get_yaxis_transform(), "ha": align, "color": colours[place]}
            ax.text(place / 2, row - 0.26, caption, **where)
    ax.set(title="Tokens in use", yticks=[], ylim=(len(pairs) - 0.7, -0.6), xmargin=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    return figure


def sweep_curves(
    lengths: Mapping[str, Mapping[int, Mapping[str, float]]],
    rare_shares: Mapping[str, Mapping[int, float]],
    rare_count: int,
    rare_limit: float,
) -> Figure:
    """Both go by kind (joint, separate) and then by size; `lengths` then by language."""
    figure, (length, rare) = _canvas(2, 3.6)
    for (kind, by_size), style in zip(lengths.items(), ("o-", "s--"), strict=False):
        sizes = list(by_size)
        for language, colour in zip(by_size[sizes[0]], _COLOURS, strict=False):
            values, label = [row[language] for row in by_size.values()], f"{language}, {kind}"
            length.plot(sizes, values, style, color=colour, markersize=4, label=label)
        shares = list(rare_shares[kind].values())
        rare.plot(sizes, shares, style, color=_COLOURS[2], markersize=4, label=kind)
    rare.axhline(rare_limit, color=_COLOURS[4], linestyle=":", label="rule of thumb")
    length.set(title="Tokens a sentence")
    rare.set(title=f"Tokens seen under {rare_count} times", ylim=(0, 1))
    rare.yaxis.set_major_formatter(PercentFormatter(1))
    for ax in (length, rare):
        ax.set(xscale="log", xlabel="total vocabulary size")
        ax.set_xticks(sorted(set().union(*lengths.values())))
        ax.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.legend(frameon=False)
    return figure


def inline_svg(draw: Callable[[], Figure]) -> str:
    """A picture for a web page, in whatever colour its text has."""
    ink, svg = "#010203", io.StringIO()
    keys = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    style: Any = dict.fromkeys(keys, ink) | {"svg.fonttype": "none", "svg.hashsalt": "mtvocab"}
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        draw().savefig(svg, format="svg", transparent=True, metadata=no_metadata)
    return "<svg" + svg.getvalue().partition("<svg")[2].replace(ink, "currentColor")
