"""Holding `verify`'s answers against a real toolkit's, over seeded random changes of an export.

    tally = Tally("Marian")
    for rng in generators(quick=20):
        change = ...  # copy the export, change it with `rng`, and say how in a few words
        text = hard_lines(rng, tok)
        tally.add(change, answer_of(tok, folder, text), truth=...)  # from the toolkit's own code
    tally.check()

The toolkit has to be asked about every token as well as the text, or a true "other IDs" looks
false. `MTVOCAB_CHANGES=300 pytest -m external -s` makes that many changes, and prints the counts.
"""

import os
import random
from collections import Counter

from mtvocab import MtvocabError, verify
from mtvocab.formats.agreement import SPACES
from support import sample

SAME, OTHER, UNSURE = "the same IDs", "other IDs", "no difference found"
ERROR = "an error"  # as an answer, `verify` refused the files; as the truth, the toolkit did

_AWKWARD = [*SPACES, *"▁İΣǅﬁ好🦊\u0301(1", "🦊🦊", "<eos>", "</s>", "<unk>", "<0x41>", "</w>", "@@"]


def generators(quick):
    """A seeded generator for each change: `quick` of them, or as many as MTVOCAB_CHANGES says."""
    return [random.Random(seed) for seed in range(int(os.environ.get("MTVOCAB_CHANGES", quick)))]


def hard_lines(rng, tok, count=3):
    """Sentences with odd characters, tags or symbols put in at random places."""
    whole = [token.content for token in tok.added_tokens_decoder.values()]
    lines = rng.sample(sample("de", "val"), count)
    for index, line in enumerate(lines):
        place = rng.choice([0, len(line), line.index(" "), rng.randrange(len(line))])
        lines[index] = line[:place] + rng.choice(rng.choice([_AWKWARD, whole])) + line[place:]
    return lines


def answer_of(tok, path, texts=None):
    try:
        return verify(tok, path, texts=texts).answer
    except MtvocabError:
        return ERROR


class Tally:
    def __init__(self, toolkit):
        self.toolkit = toolkit
        self.counts = Counter()
        self.false = []

    def add(self, change, answer, truth):
        """`truth` is SAME, OTHER or ERROR."""
        assert truth in (SAME, OTHER, ERROR)
        self.counts[truth, answer] += 1
        case = f"{self.counts.total() - 1}: {change}: verify says {answer}; the truth is {truth}"
        if answer == UNSURE and truth != SAME:
            print(case)
        elif answer != UNSURE and (answer == SAME) != (truth == SAME):
            self.false.append(case)

    def check(self):
        """Print the counts. No answer may be false, and few of those that differ may be unsure."""
        print(f"\n{self.toolkit}: {self.counts.total()} changes")
        for (truth, answer), count in sorted(self.counts.items()):
            print(f"  the toolkit gives {truth}, and verify says {answer}: {count}")
        assert not self.false, "\n".join(self.false)
        differing = Counter()
        for (truth, answer), count in self.counts.items():
            differing[answer] += count if truth != SAME else 0
        assert 0 < differing.total() < self.counts.total(), "the changes are all of one kind"
        assert differing[UNSURE] <= differing.total() / 10
