"""Each private part of a dependency does, in the stock class, what `hf/stock.py` says it does.

The test of a part is named for it.
"""

import ast
import json
import re

import pyarrow as pa
import pydantic
import pytest
from datasets import Dataset
from datasets.formatting import TableFormatter, get_formatter
from tokenizers import normalizers
from transformers import MarianConfig, PreTrainedTokenizerFast
from transformers.tokenization_utils_base import LARGE_INTEGER

from mtvocab import JointBPETokenizer, TranslationTokenizer
from mtvocab.core.backend import deep_copy
from mtvocab.hf.stock import PRIVATE_PARTS
from support import ROOT, on_sample, tiny_model

NAMES = {path.rpartition(".")[2] for path in PRIVATE_PARTS}
# `namedtuple` and `os` spell these public names with an underscore.
STANDARD_LIBRARY = {"_asdict", "_exit", "_fields", "_make", "_replace"}


def backend_of(pipeline="default"):
    return deep_copy(on_sample(pipeline)._tokenizer)


def stock():
    return PreTrainedTokenizerFast(tokenizer_object=backend_of())


def all_end_in(hook, *uses):
    """Whether each use of a stock tokenizer reaches a subclass's `hook`."""

    class Reached(Exception):
        pass

    def reached(*_, **__):
        raise Reached

    tok = stock()
    tok.__class__ = type("Overriding", (PreTrainedTokenizerFast,), {hook: reached})
    for use in uses:
        with pytest.raises(Reached):
            use(tok)
    return True


def test_every_part_has_a_test():
    assert [name for name in NAMES if f"test_{name.strip('_').lower()}" not in globals()] == []


def test_every_private_name_in_the_source_is_ours_or_listed():
    used, ours = set(), set()
    for path in (ROOT / "src").rglob("*.py"):
        text = path.read_text()
        used.update(re.findall(r'(?:attr\([\w.]+, |vars\([\w.]+\)(?:\.\w+\(|\[))"(\w+)"', text))
        for node in ast.walk(ast.parse(text)):
            match node:
                case ast.FunctionDef(name) | ast.Name(name, ast.Store()):
                    ours.add(name)
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    ours.add(name)
                case ast.Attribute(_, name) | ast.alias(name):
                    used.add(name)
    overridden = {
        name
        for kind in {*JointBPETokenizer.__mro__, *TranslationTokenizer.__mro__}
        for name in vars(kind)
        if kind.__module__.startswith("mtvocab") and hasattr(PreTrainedTokenizerFast, name)
    }
    private = {name for name in (used - ours) | overridden if re.match("_[a-z]", name)}
    assert private - STANDARD_LIBRARY <= NAMES
    assert {"_fingerprint", "_tied_weights_keys", "_decode"} <= private  # the search finds them


def test_tokenizer():
    tok = stock()
    tok._tokenizer = backend_of("suffix")
    assert tok.tokenize("Ein Hund") == on_sample("suffix").tokenize("Ein Hund")
    assert tok.get_vocab() == on_sample("suffix").get_vocab()


def test_encode_plus():
    assert all_end_in(
        "_encode_plus",
        lambda tok: tok("a"),
        lambda tok: tok(["a"], ["b"]),
        lambda tok: tok(text_target="a"),
        lambda tok: tok.encode("a"),
        lambda tok: tok.tokenize("a"),
    )
    tok, backend = stock(), backend_of()

    class Shouting:
        def __getattr__(self, name):
            return getattr(backend, name)

        def encode_batch(self, texts, **options):
            return backend.encode_batch([text.upper() for text in texts], **options)

    tok._tokenizer = Shouting()
    assert tok._encode_plus("hund")["input_ids"] == on_sample().encode("HUND")


def test_decode():
    """We also override `decode`, so the hook is for callers that go round that."""
    assert all_end_in("_decode", lambda tok: tok.decode([5]), lambda tok: tok.batch_decode([[5]]))


def test_add_tokens():
    assert all_end_in(
        "_add_tokens",
        lambda tok: tok.add_tokens("[x]"),
        lambda tok: tok.add_special_tokens({"mask_token": "<mask>"}),
    )


def test_from_pretrained(tmp_path):
    class Overriding(PreTrainedTokenizerFast):
        vocab_files_names = {"counts": "token_counts.parquet"}  # noqa: RUF012

        @classmethod
        def _from_pretrained(cls, files, name, *_, **keywords):
            return files, name, keywords

    on_sample().save(tmp_path)
    files, name, keywords = Overriding.from_pretrained(tmp_path, source_eos=True)
    assert files["tokenizer_file"] == str(tmp_path / "tokenizer.json")
    assert files["counts"] == str(tmp_path / "token_counts.parquet")
    assert (name, keywords["source_eos"]) == (str(tmp_path), True)


def test_tied_weights_keys():
    def model(shared):
        sizes = {"vocab_size": 9, "pad_token_id": 0, "decoder_start_token_id": 2}
        return tiny_model(MarianConfig, share_encoder_decoder_embeddings=shared, **sizes)

    joint, separate = model(True), model(False)
    expected = separate.get_expanded_tied_weights_keys(all_submodels=True)
    assert joint.get_expanded_tied_weights_keys(all_submodels=True) != expected
    for part in (joint, joint.base_model):
        vars(part).pop("_tied_weights_keys", None)
    assert joint.get_expanded_tied_weights_keys(all_submodels=True) == expected


def test_large_integer():
    assert stock().model_max_length > LARGE_INTEGER > 2**31


def test_fingerprint():
    a, again, b = (Dataset.from_dict({"text": [text, "c"]}) for text in "aab")
    assert a._fingerprint == again._fingerprint
    assert len({each._fingerprint for each in (a, b, a.select([1]), a.with_transform(dict))}) == 4


def test_formatting():
    stream = Dataset.from_dict({"ids": [[1]]}).to_iterable_dataset()
    assert not stream._formatting or stream._formatting.format_type is None
    assert stream.with_format("numpy")._formatting.format_type == "numpy"


def test_get_formatter():
    assert get_formatter("numpy").format_batch(pa.table({"ids": [[1, 2]]}))["ids"].shape == (1, 2)
    kinds = ("arrow", "pandas", "numpy", None)
    whole_tables = [kind for kind in kinds if isinstance(get_formatter(kind), TableFormatter)]
    assert whole_tables == ["arrow", "pandas"]


def test_getstate():
    backend = backend_of()
    backend.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    saved = json.loads(backend.to_str())
    for part in ("normalizer", "pre_tokenizer", "model", "decoder", "post_processor"):
        assert json.loads(getattr(backend, part).__getstate__()) == saved[part]


def test_setstate():
    class Model(pydantic.BaseModel):
        size: int = 1

    model = Model.__new__(Model)
    model.__setstate__(Model().__getstate__() | {"__dict__": {"size": 2}})
    assert model.model_dump() == {"size": 2}


def test_from_arrow_type():
    types = pytest.importorskip("pyspark.sql.pandas.types")
    assert types.from_arrow_type(pa.list_(pa.int32())).simpleString() == "array<int>"
