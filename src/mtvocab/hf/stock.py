"""Where we reach past the public interface of `transformers` and `datasets`.

Look here first when a new version of either breaks something. A test checks that each name exists.
"""

from typing import Any

from transformers import BatchEncoding, PreTrainedTokenizerFast

PRIVATE_HOOKS = {
    "transformers.PreTrainedTokenizerFast": {
        "_tokenizer": "overridden, to point at the vocabulary's owner",
        "_encode_plus": "overridden and called: every way of encoding ends there",
        "_decode": "overridden, to take what models emit",
        "_add_tokens": "overridden, to warn of what added tokens do",
        "_from_pretrained": "overridden: the stock one rebuilds the pipeline from the tokens alone",
    },
    "datasets.Dataset": {"_fingerprint": "read, for the keys of the cache"},
    "datasets.IterableDataset": {"_formatting": "read, to keep a stream's format"},
}


def encode_with(backend: Any, tokenizer: Any, *args: Any, **kwargs: Any) -> BatchEncoding:
    """The stock encoding, with `tokenizer`'s options and a backend that this call alone uses.

    It stores padding and truncation in the backend, where another thread would overwrite them.
    """
    call = object.__new__(PreTrainedTokenizerFast)
    vars(call).update(vars(tokenizer), _tokenizer=backend)
    return call._encode_plus(*args, **kwargs)
