"""Models that cannot be carried over are refused, and nothing is written."""

import json
import resource
import signal

import pytest
import torch
from safetensors.torch import load_file
from transformers import MarianConfig

from mtvocab import MtvocabError, TranslationTokenizer
from support import cli, on_sample, succeed, tiny_model, write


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


def test_weights_that_the_class_does_not_use_are_copied_or_refused(saved, tmp_path):
    def save_with(name, tensor):
        saved[1].save_pretrained(
            tmp_path / "old", state_dict=saved[1].state_dict() | {name: tensor}
        )

    save_with("second_head.weight", torch.ones(800, 64))
    assert "does not use the weights ['second_head.weight']" in refusal(tmp_path)
    save_with("pooler.weight", pooler := torch.rand(64, 64))
    succeed(
        "shrink", tmp_path / "old", "--vocab-size", 300, "--with-model", "--out", tmp_path / "new"
    )
    assert load_file(tmp_path / "new" / "model.safetensors")["pooler.weight"].equal(pooler)


def test_a_token_that_the_settings_name_is_not_dropped(saved):
    pair, model = saved
    model.generation_config.forced_bos_token_id = 799
    with pytest.raises(MtvocabError, match="forced_bos_token_id is 799, a token that the new"):
        pair.shrink(["Hund"], verbose=False, only_used=True).adapt_model(model, pair)
    pair.check_model(model)
