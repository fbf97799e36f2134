"""Language tags: added tokens that text can match, which the decoder knows by name.

They are ordinary added tokens, because `split_special_tokens` would break up special ones.
"""

import re
from collections.abc import Sequence

from tokenizers import AddedToken, Regex, Tokenizer, decoders

from mtvocab.core.backend import any_of, component, steps_of, tags_marked_by, tags_of
from mtvocab.errors import MtvocabError, quote
from mtvocab.specials import WORD_START


def add_tags(backend: Tokenizer, tags: Sequence[str]) -> None:
    """Make `tags`, which are in the model's vocabulary, language tags."""
    if not tags:
        return
    known = list(dict.fromkeys([*tags_of(backend).values(), *tags]))
    backend.add_tokens([AddedToken(tag, single_word=True, normalized=False) for tag in tags])
    steps = [step for step in steps_of(backend.decoder) if not tags_marked_by(step)]
    by_type = {step["type"]: step for step in steps}
    # A tag swallows the space beside it, so it is decoded as if it had a word marker.
    if "BPEDecoder" in by_type:
        pattern, marker = rf"\A{any_of(known)}\K\z", by_type["BPEDecoder"]["suffix"]
    else:
        pattern, marker = rf"\A(?={any_of(known)}\z)", WORD_START if "Metaspace" in by_type else ""
    # Without a decoder, `tokenizers` puts spaces between the tokens.
    rest = [component("decoder", step) for step in steps] or [decoders.WordPiece(cleanup=False)]
    backend.decoder = decoders.Sequence([decoders.Replace(Regex(pattern), marker), *rest])


def code_of(tag: str) -> str:
    """Return the language that a tag names.

    >>> [code_of(tag) for tag in ("<2fr>", ">>fr<<", "__fr__", "<2zh-Hant>", "fra_Latn")]
    ['fr', 'fr', 'fr', 'zh-Hant', 'fra_Latn']
    """
    return re.sub(r"^[\W_]+2?|[\W_]+$", "", tag)


def find_tag(tags: dict[int, str], language: object) -> int:
    """Return the ID of the one tag for `language`, which is a tag or the code in one."""
    found = [id_ for id_, tag in tags.items() if tag == language]
    found = found or [id_ for id_, tag in tags.items() if code_of(tag) == language]
    if len(found) == 1:
        return found[0]
    if found:
        remedy = f"It could be {' or '.join(tags[id_] for id_ in found)}: give the tag itself."
    elif tags:
        known = ", ".join(f"{code_of(tag)} ({tag})" for tag in tags.values())
        remedy = f"Choose one of {known}, or add its tag with extend."
    else:
        remedy = "This tokenizer has no tags: train with language_tags='auto', or use extend."
    raise MtvocabError(f"{quote(language)} names no single language tag. {remedy}")


def tag_for(backend: Tokenizer, language: str) -> int:
    """Return the ID of the tag that `backend` has for `language`."""
    return find_tag(tags_of(backend), language)
