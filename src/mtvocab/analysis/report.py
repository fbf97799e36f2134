"""One self-contained HTML page: the verdict first, then tables, plots and sample sentences."""

from collections.abc import Iterator

import numpy as np

from mtvocab.analysis.corpus import CorpusStats
from mtvocab.analysis.text import RARE
from mtvocab.analysis.vocabulary import (
    FREQUENT_SHARE,
    frequent_tokens,
    reserved_ids,
    vocabulary_table,
)
from mtvocab.core.backend import merges_of
from mtvocab.core.vocabulary import TokenizerData, Vocabulary
from mtvocab.display.corpus_tables import pair_warnings
from mtvocab.display.page import render_report
from mtvocab.display.segmentation import Segmentation, segment
from mtvocab.display.tables import FEW, short_names, visible
from mtvocab.errors import MtvocabError, warn

_SAMPLE_LENGTH = 300


def report_page(name: str, data: TokenizerData, stats: CorpusStats) -> str:
    return render_report(
        name=name,
        warnings=[*stats.warnings(), *pair_warnings(stats.as_dict())],
        facts=_facts(data, stats),
        tables={"Text": stats._tables(), "Vocabulary": [vocabulary_table(data)]},
        plots=_plots(stats),
        samples=dict(zip(short_names(list(stats.texts)), _samples(data, stats), strict=True)),
        many=len(stats.texts) > FEW,
    )


def _facts(data: TokenizerData, stats: CorpusStats) -> list[str]:
    worst = max(text.unknown_rate for text in stats.texts.values())
    longest = max(text.length_percentiles["99"] for text in stats.texts.values())
    facts = [
        f"Up to {worst:.2%} of a text's tokens are unknown." if worst else "No token is unknown.",
        f"In every text, 99% of the sentences fit in {longest} tokens.",
    ]
    shares = {name: _frequent_share(v) for name, v in data.vocabularies().items() if v.token_counts}
    if shares:
        each = " and ".join(f"{share:.0%} of the {name} tokens" for name, share in shares.items())
        facts.append(f"In training, {each} occurred at least {RARE} times.")
    if min(shares.values(), default=1) < FREQUENT_SHARE:
        facts.append(f"A rule of thumb asks for {FREQUENT_SHARE:.0%}: compare sizes with a sweep.")
    return facts


def _frequent_share(vocabulary: Vocabulary) -> float:
    ids, reserved = vocabulary.backend.get_vocab(), reserved_ids(vocabulary.backend)
    parts = [ids[part] for merge in merges_of(vocabulary.backend) for part in merge]
    counts = np.sum(list(vocabulary.token_counts.values()), axis=0)
    return float(frequent_tokens(counts, reserved, parts).mean())


def _plots(stats: CorpusStats) -> list[str]:
    try:
        from mtvocab.display.plots import inline_svg
    except MtvocabError as error:
        warn(f"The report has no plots. {error}")
        return []
    plots = [stats.plot_lengths, stats.plot_frequencies]
    return list(map(inline_svg, [*plots, stats.plot_overlap] if stats.comparisons else plots))


def _samples(data: TokenizerData, stats: CorpusStats) -> Iterator[list[tuple[str, Segmentation]]]:
    for name, text in stats.texts.items():
        backend = data.of(stats.sides.get(name, "src")).backend
        # The last sample is the one with an unknown token, if there is any.
        samples = text.samples[-1:] if len(stats.texts) > FEW else text.samples
        shortened = (" ".join(sample[:_SAMPLE_LENGTH].split()) for sample in samples)
        yield [(visible(sample), segment(backend, sample)) for sample in shortened]
