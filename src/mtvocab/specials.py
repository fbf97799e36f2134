"""Defines the tokens whose spelling and place are fixed, and the characters that part words."""

import re

PAD_TOKEN, UNK_TOKEN, BOS_TOKEN, EOS_TOKEN = SPECIAL_TOKENS = ("<pad>", "<unk>", "<bos>", "<eos>")
PAD_ID, UNK_ID, BOS_ID, EOS_ID = range(4)

# The keywords under which `transformers` and EOLE both take them.
SPECIAL_ROLES = dict(
    zip(("pad_token", "unk_token", "bos_token", "eos_token"), SPECIAL_TOKENS, strict=True)
)

IGNORED_LABEL = -100  # what PyTorch's losses skip

WORD_START = "▁"
WORD_END = "</w>"
# `tokenizers` starts merging from single characters. So where a vocabulary has `</w>` as a token
# of its own, this private character stands in for it.
END_SYMBOL = "\U0010fffd"
# Another private character. It marks text that must match no token, and tokens that must match
# no text.
ESCAPE = "\U0010fffc"
# Stands in for a ▁ that is typed in the text, which would otherwise come back as a space. Unicode
# reserves it for use inside programs, so no text holds it.
TYPED_MARKER = "\ufdd0"

# These always part words. So does the rest of Unicode's whitespace, unless `keep_unicode_spaces`
# is set: the no-break, thin and ideographic spaces, and three rare line breaks.
ASCII_WHITESPACE = " \t\n\v\f\r"
UNICODE_WHITESPACE = (
    "\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f"
    "\u3000\u0085\u2028\u2029"
)

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
# Matches every token that the ByteFallback decoder takes for a byte. Rust's integer parser, which
# it uses, allows a plus sign.
BYTE_LIKE = re.compile("<0x[0-9A-Fa-f+][0-9A-Fa-f]>")

# What the config of a model must say.
MODEL_TOKEN_IDS = {
    "pad_token_id": PAD_ID,
    "bos_token_id": BOS_ID,
    "eos_token_id": EOS_ID,
    "decoder_start_token_id": BOS_ID,
    "forced_eos_token_id": EOS_ID,
}
