"""A tokenizer of ours as files for EOLE's transform `bpe`, to which the export does not write."""

import functools

from mtvocab.specials import SPECIAL_ROLES
from support import sample, trained, write


@functools.cache
def as_subword_nmt_cuts():
    """A tokenizer that parts words as subword-nmt does. It has the token `oui<U+00A0>!`."""
    settings = {"word_marker": "suffix", "unicode_form": "none", "split_punctuation": False}
    return trained(sample("de") + ["oui\xa0!"] * 20, 500, keep_unicode_spaces=True, **settings)


def config_with_codes(tok, folder):
    """Write the vocabulary and the codes, and return the keys under which EOLE has our IDs."""
    tokens = list(tok.token_to_id)
    rows = [t.removesuffix("</w>") if t.endswith("</w>") else f"{t}@@" for t in tokens[4:]]
    write(folder / "joint.vocab", "".join(f"{row}\t1\n" for row in tokens[:4] + rows))
    write(folder / "joint.codes", "\n".join(["#version: 0.2", *map(" ".join, tok.merges), ""]))
    return {
        "src_vocab": "joint.vocab",
        "share_vocab": True,
        **SPECIAL_ROLES,
        "decoder_start_token": "<bos>",
        "transforms": ["bpe"],
        "transforms_configs": {"bpe": {"src_subword_model": "joint.codes"}},
    }
