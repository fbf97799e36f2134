"""Runs an extension or a shrinking, and finds out what it cost."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtvocab.analysis.edit_tables import effects_table, sizes_table
from mtvocab.analysis.edits import Effect, effect_on
from mtvocab.analysis.tables import FEW
from mtvocab.corpus.corpora import Corpus
from mtvocab.editing.editor import Editor
from mtvocab.editing.samples import Sample, Samples
from mtvocab.errors import MtvocabError, warn, worded
from mtvocab.training import thinning
from mtvocab.training.balance import Balance
from mtvocab.training.counting import LanguageCounts
from mtvocab.training.extension import Extension
from mtvocab.training.growing import NewText
from mtvocab.training.shrinking import Shrinking

MEASURED_LINES = 10_000  # of each text
_STEERING_LINES = 100_000  # of each old language
_SUFFERS = 0.05  # a language that needs this share more tokens gets a warning

HeldOut = Mapping[str, Sequence[Corpus]]  # by the name of the split, such as "validation"
Count = Callable[[Sequence[Corpus]], Mapping[str, LanguageCounts]]


@dataclass(frozen=True)
class Edit:
    """Holds a tokenizer before and after an edit, and what the edit does to each text."""

    old: Editor
    new: Editor
    headline: Sequence[str]  # sentences
    effects: Mapping[str, Effect]

    def summary(self, model_sizes: Mapping[str, tuple[float, float]] | None = None) -> str:
        """Return the before-and-after tables. `model_sizes` are further rows of the first."""
        sizes = {"Tokens": (len(self.old.tokens), len(self.new.tokens)), **(model_sizes or {})}
        tables = [sizes_table(sizes), effects_table(self.effects)]
        parts = ["\n".join([*self.headline, *self.new.notes]), *(table.text() for table in tables)]
        return "\n\n".join(filter(None, parts))


def run_extension(
    old: Editor,
    wanted: Extension,
    corpora: Sequence[Corpus],
    count: Count,
    balance: Balance,
    *,
    old_text: Sequence[Corpus],
    held_out: HeldOut,
    other_inputs: Sequence[Corpus] = (),
    progress: bool,
) -> Edit:
    """Extend `old` by the words that `count` finds in `corpora`, and in `other_inputs`."""
    old_lines = Samples(old_text, _STEERING_LINES).read()
    if old_text and not old_lines:
        raise MtvocabError("old_text is empty. Give sentences of the old languages, or none.")
    samples = Samples(corpora, MEASURED_LINES)
    languages = count(samples.corpora)
    wanted.check(has_text=bool(languages))
    steering = pa.concat_arrays(list(old_lines.values())) if old_lines else None
    new = old.extended(NewText(languages, balance, steering, progress), wanted)
    new.record(old, _made_by("extend", [*corpora, *other_inputs]))

    texts = samples.lines()
    only_counted = [name for name in languages if name not in texts]
    texts |= {f"{name} (counted words)": _some_words(languages[name]) for name in only_counted}
    texts |= {f"{name} (old)": _thinned(lines) for name, lines in old_lines.items()}
    added = len(new.tokens) - len(old.tokens)
    headline = [f"Added {added:,} tokens, for {len(new.tokens):,} in all."]
    if list(new.tokens[: len(old.tokens)]) == list(old.tokens):
        headline[0] += " Every old ID is kept."
    if wanted.add and not old_text:
        given = worded(command="--old-text", python="old_text")
        headline.append(f"New tokens can change how old text is cut: {given} measures how much.")
    return Edit(old, new, headline, _effects(old, new, texts | _held_out_lines(held_out)))


def run_shrinking(
    old: Editor, wanted: Shrinking, corpora: Sequence[Corpus], *, held_out: HeldOut
) -> Edit:
    """Shrink `old` to `corpora`, or else by its saved frequencies."""
    samples = Samples(corpora, MEASURED_LINES)
    new, lossless = old.shrunk(samples.corpora, wanted)
    new.record(old, _made_by("shrink", corpora))
    effects = _effects(old, new, samples.lines())
    if lossless and any(effect.lines_changed for effect in effects.values()):
        raise MtvocabError(
            "Dropping the unused tokens changed how the text is cut, so this tokenizer does "
            "something that mtvocab does not follow. Nothing was changed or written."
        )

    of_training = old.effects_by_frequency(new)
    suffering = {name: e.growth for name, e in of_training.items() if e.growth > _SUFFERS}
    if corpora and suffering:
        _warn_of_languages(suffering)
    effects |= _effects(old, new, _held_out_lines(held_out))
    effects |= {f"{name} (saved frequencies)": each for name, each in of_training.items()}
    text = "The given text" if corpora else "The text of the saved frequencies"
    outcome = (
        f"{text} is cut as before; other text may not be."
        if lossless
        else "Some words get more pieces, in ways that a model has never seen: fine-tune it."
    )
    headline = f"Kept {len(new.tokens):,} of {len(old.tokens):,} tokens. {outcome}"
    return Edit(old, new, [headline], effects)


def _warn_of_languages(growth: Mapping[str, float]) -> None:
    worst = sorted(growth, key=growth.__getitem__, reverse=True)
    amounts = [f"{name!r} {growth[name]:.0%} more" for name in worst[:FEW]]
    amounts += [f"and {len(worst) - FEW} other languages too"] if len(worst) > FEW else []
    warn(
        f"By the saved frequencies, text of the training now needs more tokens: "
        f"{', '.join(amounts)}. A model translates such text badly until it is fine-tuned. To keep "
        "a language, give its text too: a joint vocabulary serves both sides."
    )


def _held_out_lines(held_out: HeldOut) -> dict[str, pa.Array]:
    return {
        f"{name} ({split})": lines
        for split, corpora in held_out.items()
        for name, lines in Samples(corpora, MEASURED_LINES).read().items()
    }


def _effects(old: Editor, new: Editor, texts: Mapping[str, pa.Array]) -> dict[str, Effect]:
    """Measure each text with each of the ways in which the tokenizers cut."""
    ids = {token: id_ for id_, token in enumerate(new.tokens)}
    new_ids = np.array([ids.get(token, -1) for token in old.tokens])
    before, after = old.cutters(), new.cutters()
    return {
        f"{name}, as {side}" if side else name: effect_on(lines, before[side], after[side], new_ids)
        for name, lines in texts.items()
        for side in before
    }


def _thinned(lines: pa.Array) -> pa.Array:
    (sample := Sample(MEASURED_LINES)).add(lines)
    return sample.lines


def _some_words(language: LanguageCounts) -> pa.Array:
    """Return an even sample of counted words, each as a line, and as if after another word."""
    total = sum(int(part.counts.sum()) for part in language.words)
    words, counts = thinning.thin(language.words, total // MEASURED_LINES + 1)
    repeated = words.take(np.repeat(np.arange(len(words)), counts))
    return pc.binary_join_element_wise("", repeated, " ")


def _made_by(edit: str, corpora: Sequence[Corpus]) -> dict[str, object]:
    """Describe an edit by the sizes of its files, and not their names: people upload this."""
    files = [path for corpus in corpora if (path := Path(corpus.name)).is_file()]
    return {"edit": edit, "text": [{"bytes": file.stat().st_size} for file in files]}
