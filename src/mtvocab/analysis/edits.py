"""What an edit did to a vocabulary, and to the text that it was made for."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from mtvocab.codec.bulk import BulkEncoder, weighted_counts
from mtvocab.core.backend import merges_of, tags_of, tokens_of
from mtvocab.core.pipeline import symbols_of
from mtvocab.core.vocabulary import Vocabulary
from mtvocab.display.tables import Table, visible
from mtvocab.errors import MtvocabError
from mtvocab.training import thinning
from mtvocab.training.counting import LanguageCounts

_SAMPLE_WORDS = 200_000  # of all languages together


def extension_summary(
    before: Vocabulary,
    after: Vocabulary,
    languages: Mapping[str, LanguageCounts],
    old_lines: Iterable[pa.Array] | None,
) -> str:
    old, new = before.backend, after.backend
    added = tokens_of(new)[old.get_vocab_size() :]
    merges = len(merges_of(new)) - len(merges_of(old))
    tags = [tag for tag in tags_of(new).values() if tag in added]
    symbols = [symbol for symbol in symbols_of(new) if symbol in added]
    kinds = {
        "Characters": f"{len(added) - merges - len(tags) - len(symbols):,}",
        "Merges": f"{merges:,}",
        "Language tags": visible(" ".join(tags)),
        "Symbols": visible(" ".join(symbols)),
    }
    lines = [
        f"Added {len(added):,} tokens, for {new.get_vocab_size():,} in all. Every old ID is kept.",
        *(f"  {kind}: {value}" for kind, value in kinds.items() if value),
    ]
    if languages:
        lines.append(_tokens_per_word(old, new, languages).text())
    if old_lines is not None:
        lines.append(
            f"{changed_share(old, new, old_lines):.1%} of the old lines are cut otherwise."
        )
    elif merges:
        lines.append(
            "New merges can change how old text is cut: old_text (--old-text) measures how much."
        )
    return "\n".join(lines)


def _tokens_per_word(
    old: Tokenizer, new: Tokenizer, languages: Mapping[str, LanguageCounts]
) -> Table:
    """On an even sample of each language's words."""
    encoders, rows = (BulkEncoder(old), BulkEncoder(new)), []
    for name, counted in languages.items():
        total = sum(int(part.counts.sum()) for part in counted.words)
        words, counts = thinning.thin(counted.words, total * len(languages) // _SAMPLE_WORDS + 1)
        tokens = [weighted_counts(e.encode(words), counts, e.vocab_size).sum() for e in encoders]
        rows.append([name, *(f"{n / max(counts.sum(), 1):.2f}" for n in tokens)])
    return Table(["Tokens per word", "before", "after"], rows)


def changed_share(old: Tokenizer, new: Tokenizer, blocks: Iterable[pa.Array]) -> float:
    """The share of lines that get other IDs."""
    encoders, changed, total = (BulkEncoder(old), BulkEncoder(new)), 0, 0
    for lines in blocks:
        before, after = (encoder.encode(lines) for encoder in encoders)
        lengths = before.value_lengths().to_numpy()
        same_length = lengths == after.value_lengths().to_numpy()
        one, other = (ids.filter(same_length).flatten().to_numpy() for ids in (before, after))
        rows = np.repeat(np.flatnonzero(same_length), lengths[same_length])
        changed += int(np.count_nonzero(~same_length)) + len(np.unique(rows[one != other]))
        total += len(lines)
    if not total:
        raise MtvocabError(
            "old_text is empty. Give sentences of the old languages, or leave it out."
        )
    return changed / total


def shrinking_summary(old: Vocabulary, new: Vocabulary) -> str:
    kept, total = new.backend.get_vocab_size(), old.backend.get_vocab_size()
    effect = "The text is cut as before." if new.token_counts else "Some words get more pieces."
    return f"Kept {kept:,} of {total:,} tokens. {effect}"
