"""Training and bulk encoding, with and without `keep_unicode_spaces`."""

from functools import partial

import models
from corpora import Corpus, once

NO_BREAK_SPACE = "\xa0".encode()


def with_and_without(bench):
    """Time both on `100mb`, and on a copy with a no-break space in every second line.

    About as many lines of French news have one.
    """
    plain = bench.corpus("100mb")
    folder = plain.folder.with_name(f"{plain.folder.name}-no-break")
    for text in (plain, Corpus(once(folder, partial(_write_copy, plain)))):
        entries = {
            "mtvocab": models.ours(text),
            "mtvocab `--no-keep-unicode-spaces`": models.ours(
                text, "plain", "--no-keep-unicode-spaces"
            ),
        }
        trainings = {name: model.train for name, model in entries.items()}
        bench.race(f"Training {models.SIZE:,} tokens on {text}", trainings)
        encodings = {name: model.count_tokens(text.both) for name, model in entries.items()}
        bench.race(f"Bulk encoding of {text}", encodings, megabytes=text.megabytes)


def _write_copy(plain, folder):
    folder.mkdir(exist_ok=True)
    for path in (plain.src, plain.tgt, plain.both):
        with path.open("rb") as lines, (folder / path.name).open("wb") as out:
            for number, line in enumerate(lines):
                out.write(NO_BREAK_SPACE.join(line.rsplit(b" ", 1)) if number % 2 else line)
