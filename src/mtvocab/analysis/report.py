"""Makes the report: one self-contained HTML page of verdict, tables, plots and sample sentences."""

import re
from importlib.resources import files

import numpy as np

from mtvocab.analysis.corpus import CorpusStats
from mtvocab.analysis.meter import RARE_BELOW, TextStats
from mtvocab.analysis.pairs import fault_warnings
from mtvocab.analysis.tables import FEW, by_short_name, visible
from mtvocab.analysis.vocabulary import (
    Segmentation,
    frequent_tokens,
    reserved_ids,
    segment,
    vocabulary_table,
)
from mtvocab.core.backend import merges_of
from mtvocab.core.vocabulary import ROLES, Vocabulary
from mtvocab.errors import MtvocabError, warn
from mtvocab.opening import Encoder, Opened

_SAMPLE_LENGTH = 300  # characters
_WHITESPACE = re.compile(r"\s+", re.ASCII)  # other spaces can be tokens


def report_page(name: str, tokenizer: Opened, stats: CorpusStats) -> str:
    """Return the page. Its template escapes every value but our own tables and pictures."""
    import jinja2

    template = files("mtvocab.analysis").joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    texts, many = by_short_name(stats.texts), len(stats.texts) > FEW
    return environment.from_string(template).render(
        name=name,
        warnings=[*stats.warnings(), *fault_warnings(stats._all_pairs())],
        facts=_facts(tokenizer, stats),
        tables={"Text": stats._tables(), "Vocabulary": [vocabulary_table(tokenizer)]},
        plots=_plots(stats),
        samples={label: _samples(tokenizer, text, many) for label, text in texts.items()},
        many=many,
    )


def _facts(tokenizer: Opened, stats: CorpusStats) -> list[str]:
    """Return the sentences that stand under the verdict."""
    worst = max(text.unknown_rate for text in stats.texts.values())
    longest = max(text.length_percentiles["99"] for text in stats.texts.values())
    kept = min(text.round_trip_rate for text in stats.texts.values())
    facts = [
        f"Up to {worst:.2%} of a text's tokens are unknown." if worst else "No token is unknown.",
        f"In every text, 99% of the sentences fit in {longest} tokens.",
        "Every line comes back from decoding unchanged."
        if kept == 1
        else f"In the worst text, {kept:.2%} of the lines come back from decoding unchanged.",
    ]
    ours = tokenizer.data.vocabularies() if tokenizer.data else {}
    shares = {
        name: _frequent_share(vocabulary, tokenizer.of(role))
        for (name, vocabulary), role in zip(ours.items(), ROLES, strict=False)
        if vocabulary.token_counts
    }
    if shares:
        each = " and ".join(f"{share:.0%} of the {name} tokens" for name, share in shares.items())
        facts.append(f"In training, {each} occurred at least {RARE_BELOW} times.")
    return facts


def _frequent_share(vocabulary: Vocabulary, encoder: Encoder) -> float:
    """Return the share of the tokens that were frequent in the training text."""
    parts = [encoder.ids[part] for merge in merges_of(vocabulary.backend) for part in merge]
    counts = np.sum(list(vocabulary.token_counts.values()), axis=0)
    return float(frequent_tokens(counts, reserved_ids(encoder), parts).mean())


def _plots(stats: CorpusStats) -> list[str]:
    """Return the plots as SVG; none, with a warning, if matplotlib is missing."""
    try:
        from mtvocab.analysis.plots import inline_svg
    except MtvocabError as error:
        warn(f"The report has no plots. {error}")
        return []
    plots = [stats.plot_lengths, stats.plot_frequencies]
    return list(map(inline_svg, [*plots, stats.plot_overlap] if stats.comparisons else plots))


def _samples(tokenizer: Opened, text: TextStats, only_one: bool) -> list[tuple[str, Segmentation]]:
    """Return the sample sentences of a text, each with its pieces."""
    encoder = tokenizer.of(text.side or "src")
    # The last sample is the one with an unknown token, if there is any.
    samples = text.samples[-1:] if only_one else text.samples
    shortened = (_WHITESPACE.sub(" ", sample[:_SAMPLE_LENGTH]).strip(" ") for sample in samples)
    return [(visible(sample), segment(encoder, sample)) for sample in shortened]
