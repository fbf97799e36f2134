"""Models that cannot be carried over are refused, and nothing is written."""

import json
import resource
import signal

import pytest
from transformers import MarianConfig

from mtvocab import MtvocabError, TranslationTokenizer
from support import cli, on_sample, tiny_model, write


@pytest.fixture
def saved(tmp_path):
    pair = TranslationTokenizer(on_sample())
    pair.save(tmp_path / "old")
    return pair, tiny_model(MarianConfig, **pair.model_config())


def refusal(tmp_path):
    arguments = ["--vocab-size", 300, "--with-model", "--out", tmp_path / "new"]
    result = cli("shrink", tmp_path / "old", *arguments)
    assert result.status == 1
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    return result.err


def test_adapters_must_be_merged_first(saved, tmp_path):
    from peft import LoraConfig, get_peft_model

    pair, model = saved
    adapted, new = (
        get_peft_model(model, LoraConfig(target_modules=["q_proj"])),
        pair.shrink(None, 300),
    )
    pair.check_model(adapted)
    with pytest.raises(MtvocabError, match="Merge the adapters first"):
        new.adapt_model(adapted, pair)
    adapted.save_pretrained(tmp_path / "old")
    assert "Merge the adapters first" in refusal(tmp_path)
    new.check_model(new.adapt_model(adapted.merge_and_unload(), pair))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"decoder_layers": 2}, "its weights lack ['model.decoder.layers.1."),
        ({"quantization_config": {"quant_method": "gptq", "bits": 4}}, "is quantised"),
        ({"architectures": ["OurOwnModel"]}, "needs remote code"),
    ],
)
def test_a_checkpoint_that_would_not_come_back_whole(saved, tmp_path, settings, said):
    saved[1].save_pretrained(tmp_path / "old")
    config = tmp_path / "old" / "config.json"
    write(config, json.dumps(json.loads(config.read_text()) | settings))
    assert said in refusal(tmp_path)


def test_a_disk_without_room_for_the_weights(saved, tmp_path):
    saved[1].save_pretrained(tmp_path / "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        message = refusal(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "The model cannot be written" in message
