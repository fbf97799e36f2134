"""Makes the report: one self-contained HTML page of verdict, tables, plots and sample sentences."""

import re
from collections.abc import Iterator
from importlib.resources import files

import numpy as np

from mtvocab.analysis.corpus import CorpusStats
from mtvocab.analysis.text import RARE_BELOW
from mtvocab.analysis.vocabulary import (
    frequent_tokens,
    reserved_ids,
    vocabulary_table,
)
from mtvocab.core.backend import merges_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.display.corpus_tables import pair_warnings
from mtvocab.display.segmentation import Segmentation, segment
from mtvocab.display.tables import FEW, short_names, visible
from mtvocab.errors import MtvocabError, warn

_SAMPLE_LENGTH = 300  # characters
_WHITESPACE = re.compile(r"\s+", re.ASCII)  # other spaces can be tokens


def report_page(name: str, data: TokenizerData, stats: CorpusStats) -> str:
    """Return the page. Its template escapes every value but our own tables and pictures."""
    import jinja2

    template = files("mtvocab.display").joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    return environment.from_string(template).render(
        name=name,
        warnings=[*stats.warnings(), *pair_warnings(stats.as_dict())],
        facts=_facts(data, stats),
        tables={"Text": stats._tables(), "Vocabulary": [vocabulary_table(data)]},
        plots=_plots(stats),
        samples=dict(zip(short_names(list(stats.texts)), _samples(data, stats), strict=True)),
        many=len(stats.texts) > FEW,
    )


def _facts(data: TokenizerData, stats: CorpusStats) -> list[str]:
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
    shares = {name: _frequent_share(v) for name, v in data.vocabularies().items() if v.token_counts}
    if shares:
        each = " and ".join(f"{share:.0%} of the {name} tokens" for name, share in shares.items())
        facts.append(f"In training, {each} occurred at least {RARE_BELOW} times.")
    return facts


def _frequent_share(vocabulary: Vocabulary) -> float:
    """Return the share of the tokens that were frequent in the training text."""
    ids, reserved = vocabulary.backend.get_vocab(), reserved_ids(vocabulary.backend)
    parts = [ids[part] for merge in merges_of(vocabulary.backend) for part in merge]
    counts = np.sum(list(vocabulary.token_counts.values()), axis=0)
    return float(frequent_tokens(counts, reserved, parts).mean())


def _plots(stats: CorpusStats) -> list[str]:
    """Return the plots as SVG; none, with a warning, if matplotlib is missing."""
    try:
        from mtvocab.display.plots import inline_svg
    except MtvocabError as error:
        warn(f"The report has no plots. {error}")
        return []
    plots = [stats.plot_lengths, stats.plot_frequencies]
    return list(map(inline_svg, [*plots, stats.plot_overlap] if stats.comparisons else plots))


def _samples(data: TokenizerData, stats: CorpusStats) -> Iterator[list[tuple[str, Segmentation]]]:
    """Yield the sample sentences of each text, each with its pieces."""
    for name, text in stats.texts.items():
        backend = data.of(stats.sides.get(name, "src")).backend
        # The last sample is the one with an unknown token, if there is any.
        samples = text.samples[-1:] if len(stats.texts) > FEW else text.samples
        shortened = (_WHITESPACE.sub(" ", sample[:_SAMPLE_LENGTH]).strip(" ") for sample in samples)
        yield [(visible(sample), segment(backend, sample)) for sample in shortened]
