import pytest
from sentencepiece import SentencePieceTrainer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

from support import on_sample, sample, trained


@pytest.fixture(scope="module")
def tok():
    """Its tokens are l, o, t, w, ▁, lo and ▁lo."""
    return trained(["low low lot"], 11)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    on_sample().save(folder := tmp_path_factory.mktemp("tok"))
    return folder


def sentencepiece_model(path, lines, size):
    with path.open("wb") as model:
        SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=model, vocab_size=size, minloglevel=2
        )


def learned(model, trainer):
    backend = Tokenizer(model)
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    backend.train_from_iterator(sample("de"), trainer)
    return backend


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Tokenizers whose unknown tokens have the IDs 1, 0 and 2, and two models of English."""
    folder = tmp_path_factory.mktemp("tokenizers")
    on_sample().save(folder / "ours")
    sentencepiece_model(folder / "sp.model", sample("de"), 300)
    for size in (250, 300):
        sentencepiece_model(folder / f"en{size}.model", sample("en"), size)
    options = {"vocab_size": 400, "special_tokens": ["[A]", "[B]", "[UNK]"], "show_progress": False}
    bpe = learned(models.BPE(unk_token="[UNK]"), trainers.BpeTrainer(**options))
    PreTrainedTokenizerFast(tokenizer_object=bpe, unk_token="[UNK]").save_pretrained(folder / "hf")
    bpe.save(str(folder / "bpe.json"))
    unigram = learned(models.Unigram(), trainers.UnigramTrainer(**options, unk_token="[UNK]"))
    unigram.save(str(folder / "unigram.json"))
    return folder
