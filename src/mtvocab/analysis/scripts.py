"""Tells whether a text is in a script that puts no spaces between words.

A "word" of such a text is a whole clause, so tables leave its tokens per word out.
"""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

JUDGED_LINES = 200  # at the start of a text
_JUDGED_LENGTH = 200  # characters of each
_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_UNSPACED = "|".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS)


def is_unspaced(lines: Sequence[str]) -> bool:
    """Say whether most letters of the first lines are of a script without spaces.

    >>> is_unspaced(["BBC 报道了这件事。"]), is_unspaced(["Der Berg heißt 山."])
    (True, False)
    """
    sample = pa.scalar("".join(line[:_JUDGED_LENGTH] for line in lines[:JUDGED_LINES]))
    unspaced = pc.count_substring_regex(sample, _UNSPACED).as_py()
    return bool(2 * unspaced > pc.count_substring_regex(sample, r"\pL").as_py())
