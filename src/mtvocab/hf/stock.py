"""Lists the private parts of our dependencies that we rely on, in any layer.

Look here first when a new version of a dependency breaks something. `tests/hf/test_stock.py` checks
on the stock classes that each part still does what is said here, and that none is missing.
"""

from typing import Any

from transformers import BatchEncoding, PreTrainedTokenizerFast

# Each part, with what we take it to do. Some have public names, but are not documented.
PRIVATE_PARTS = {
    "transformers.PreTrainedTokenizerFast._tokenizer": (
        "Holds the backend. `hf.base` overrides it, to point at the `Owner`."
    ),
    "transformers.PreTrainedTokenizerFast._encode_plus": (
        "Ends every way of encoding, and calls the backend's `encode_batch`. `hf.base` overrides "
        "it, `encode_with` calls it, and `hf.translation` stands in for the backend."
    ),
    "transformers.PreTrainedTokenizerFast._decode": (
        "Ends every way of decoding. `hf.base` overrides it, to take what models emit."
    ),
    "transformers.PreTrainedTokenizerFast._add_tokens": (
        "Ends every way of adding tokens. `hf.base` overrides it, to add them as symbols."
    ),
    "transformers.PreTrainedTokenizerFast._from_pretrained": (
        "Gets the paths of the files that were fetched. `hf.base` overrides it, because the stock "
        "one rebuilds the pipeline from the tokens alone."
    ),
    "transformers.PreTrainedModel._tied_weights_keys": (
        "Names the weights that are tied. A Marian model with a joint vocabulary sets its own, and "
        "`models.adapting` removes that when it gives each side an embedding."
    ),
    "transformers.tokenization_utils_base.LARGE_INTEGER": (
        "Lies below the `model_max_length` that means no limit. `hf.base` saves none above it."
    ),
    "datasets.Dataset._fingerprint": (
        "Changes with the rows. `hf.mapping` makes the keys of the cache from it."
    ),
    "datasets.IterableDataset._formatting": "Holds a stream's format, which `hf.mapping` keeps.",
    "datasets.formatting.get_formatter": (
        "Gives the code of a format. `hf.resampling` applies it after dropout, unless it is a "
        "`TableFormatter`, with which `datasets` itself reads the stored rows."
    ),
    "tokenizers.normalizers.Normalizer.__getstate__": (
        "Gives the JSON of a part of a pipeline, as in `tokenizer.json`. `core.backend` reads it."
    ),
    "pyspark.sql.pandas.types.from_arrow_type": (
        "Gives Spark's type for one of Arrow's. `hf.spark` declares the new columns with it."
    ),
}


def encode_with(backend: Any, tokenizer: Any, *args: Any, **kwargs: Any) -> BatchEncoding:
    """Run the stock encoding, with the options of `tokenizer` and a backend for this call alone.

    It stores padding and truncation in the backend, where another thread would overwrite them.
    """
    call = object.__new__(PreTrainedTokenizerFast)
    vars(call).update(vars(tokenizer), _tokenizer=backend)
    return call._encode_plus(*args, **kwargs)
