"""The tokens whose spelling and place are fixed."""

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
# To `tokenizers` a symbol is one character, so a private one plays a standalone `</w>`.
END_SYMBOL = "\U0010fffd"
# Another, for text that must match no token and for tokens that must match no text.
ESCAPE = "\U0010fffc"

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
# All that the ByteFallback decoder takes for a byte: Rust's integer parser allows a plus sign.
BYTE_LIKE = re.compile("<0x[0-9A-Fa-f+][0-9A-Fa-f]>")

# What the config of a model must say.
MODEL_TOKEN_IDS = {
    "pad_token_id": PAD_ID,
    "bos_token_id": BOS_ID,
    "eos_token_id": EOS_ID,
    "decoder_start_token_id": BOS_ID,
    "forced_eos_token_id": EOS_ID,
}
