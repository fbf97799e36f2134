"""One self-contained HTML page: the verdict first, then tables, plots and sample sentences."""

import warnings
from html import escape

import numpy as np

from mtvocab.analysis.corpus import CorpusStats, short_names
from mtvocab.analysis.show import segment
from mtvocab.analysis.tables import visible
from mtvocab.analysis.text import RARE
from mtvocab.analysis.vocabulary import (
    FREQUENT_SHARE,
    frequent_tokens,
    vocabulary_stats,
    vocabulary_table,
)
from mtvocab.bundle import Bundle, Saved
from mtvocab.errors import MtvocabError, warn
from mtvocab.pipeline import merges_of

_SAMPLE_LENGTH = 300
_HEAD = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 54rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem }
h3 { margin-bottom: .4rem; font-size: 1rem }
p, li { overflow-wrap: anywhere }
.verdict { padding: .2rem 1.2rem; border-left: 5px solid #1fa37a; background: #1fa37a1c }
.verdict.warned { border-color: #e8890c; background: #e8890c1c }
.verdict h2 { margin: .8rem 0 0 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #8884; white-space: nowrap }
svg { display: block; width: 100%; max-width: 44rem; height: auto; margin: 1rem 0 }
svg text { font-family: inherit !important }
.sample { margin-bottom: 1.2rem }
.sample p { margin: 0 0 .2rem; opacity: .8 }
</style>
"""


def report_page(name: str, saved: Saved, stats: CorpusStats) -> str:
    title = escape(f"Vocabulary report: {name}")
    sections = [
        f"<title>{title}</title><h1>{title}</h1>",
        _verdict(saved, stats),
        f'<h2>Text</h2><div class="scroll">{stats._repr_html_()}</div>',
        f'<h2>Vocabulary</h2><div class="scroll">{vocabulary_table(saved).html()}</div>',
        f"<h2>Plots</h2>{_plots(stats)}",
        f"<h2>Sample sentences</h2>{_samples(saved, stats)}",
    ]
    return _HEAD + "\n".join(sections) + "\n</html>\n"


def _verdict(saved: Saved, stats: CorpusStats) -> str:
    problems = stats.warnings()
    headline = "The vocabulary covers this text"
    if problems:
        headline = f"{len(problems)} warning{'s' * (len(problems) > 1)} to look at before training"
    worst = max(text.unknown_rate for text in stats.texts.values())
    longest = max(text.length_percentiles["99"] for text in stats.texts.values())
    facts = [
        f"Up to {worst:.2%} of a file's tokens are unknown." if worst else "No token is unknown.",
        f"In every file, 99% of the sentences fit in {longest} tokens.",
    ]
    shares = {name: _frequent_share(b) for name, b in saved.bundles().items() if b.token_counts}
    if shares:
        each = " and ".join(f"{share:.0%} of the {name} tokens" for name, share in shares.items())
        facts.append(f"In training, {each} occurred at least {RARE} times.")
    if min(shares.values(), default=1) < FREQUENT_SHARE:
        facts.append(f"A rule of thumb asks for {FREQUENT_SHARE:.0%}: compare sizes with a sweep.")
    items = "".join(f"<li>{escape(problem)}</li>" for problem in problems)
    return (
        f'<section class="verdict{" warned" * bool(problems)}"><h2>{headline}</h2>'
        + f"<ul>{items}</ul>" * bool(problems)
        + f"<p>{escape(' '.join(facts))}</p></section>"
    )


def _frequent_share(bundle: Bundle) -> float:
    about, ids = vocabulary_stats(bundle.backend), bundle.backend.get_vocab()
    reserved = len(about.special_tokens) + len(about.language_tags) + about.byte_tokens
    parts = [ids[part] for merge in merges_of(bundle.backend) for part in merge]
    counts = np.sum(list(bundle.token_counts.values()), axis=0)
    return float(frequent_tokens(counts, reserved, parts).mean())


def _plots(stats: CorpusStats) -> str:
    try:
        from mtvocab.analysis.plots import inline_svgs
    except MtvocabError as error:
        warn(f"The report has no plots. {error}")
        return f"<p>{escape(str(error))}</p>"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        return "\n".join(inline_svgs(stats))


def _samples(saved: Saved, stats: CorpusStats) -> str:
    parts = []
    for label, (name, text) in zip(
        short_names(list(stats.texts)), stats.texts.items(), strict=True
    ):
        backend = saved.side(stats.sides.get(name, "src")).backend
        parts.append(f"<h3><bdi>{escape(label)}</bdi></h3>")
        for sample in text.samples:
            short = " ".join(sample[:_SAMPLE_LENGTH].split())
            pieces = segment(backend, short)._repr_html_()
            parts.append(
                f'<div class="sample"><p dir="auto">{escape(visible(short))}</p>{pieces}</div>'
            )
    return "\n".join(parts)
