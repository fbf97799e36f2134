"""The export to CTranslate2, and the import of one of its vocabulary files."""

import copy
import functools
import importlib.util
import json

import ctranslate2
import pytest
import torch
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    BartConfig,
    MarianConfig,
    MBartConfig,
    set_seed,
)

from mtvocab import (
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    export_tokenizer,
    import_tokenizer,
    verify,
)
from support import cli, files_in, on_sample, sample, separate, succeed, trained, write
from toolkit_support import their_ids

DE, EN = sample("de", "val")[:6], sample("en", "val")[:6]
MARKED = ["<2de> Ein <b>Hund</b>｟1｠ läuft 山.", ">>en<< ｟1｠<b>"]
TINY = {
    "d_model": 32,
    "max_position_embeddings": 128,
    "encoder_layers": 2,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 64,
}


def random_model(config_class, pair, **settings):
    """Biases and norms start as 0 and 1, where a conversion could forget them unnoticed."""
    set_seed(0)
    model = AutoModelForSeq2SeqLM.from_config(config_class(**TINY | pair.model_config() | settings))
    with torch.no_grad():
        for weights in (*model.parameters(), model.final_logits_bias):
            if weights.requires_grad or weights is model.final_logits_bias:
                weights.add_(0.2 * torch.randn_like(weights))
    return model.eval()


@functools.cache
def marked():
    settings = {"language_tags": ["<2de>", ">>en<<"], "symbols": ["<b>", "</b>", "｟1｠"]}
    return trained(sample("de") + sample("en"), 800, byte_fallback=True, **settings)


def pair_of(kind, source_eos=False):
    sides = {"joint": [on_sample()], "separate": [separate().source, separate().target]}
    return TranslationTokenizer(*sides.get(kind) or [marked()], source_eos=source_eos)


def deviation(folder, model, pair, **options):
    """The greatest difference in log-probability, with CTranslate2 fed from its folder alone."""
    sources, targets = DE + MARKED, EN + MARKED
    served = TranslationTokenizer.load(folder)
    results = ctranslate2.Translator(str(folder), **options).score_batch(
        [served.tokenize(line) for line in sources],
        [served.target.tokenize(line) for line in targets],
    )
    batch = pair(sources, text_target=targets, padding=True, return_tensors="pt")
    logits, labels = model(**batch).logits.transpose(1, 2), batch["labels"]
    ours = -torch.nn.functional.cross_entropy(logits, labels, reduction="none")[labels >= 0]
    theirs = torch.tensor([score for result in results for score in result.log_probs])
    return (ours - theirs).abs().max().item()


MODELS = [
    (MarianConfig, "joint"),
    (MarianConfig, "separate"),
    (MarianConfig, "marked"),
    (BartConfig, "joint"),
    (BartConfig, "marked"),
]


@pytest.mark.parametrize("source_eos", [False, True])
@pytest.mark.parametrize(("config_class", "kind"), MODELS)
def test_log_probabilities_equal_the_originals(tmp_path, config_class, kind, source_eos):
    pair = pair_of(kind, source_eos)
    model = random_model(config_class, pair, scale_embedding=source_eos)
    export_tokenizer(pair, tmp_path, to="ctranslate2", model=model)
    assert deviation(tmp_path, model, pair) < 1e-4


@pytest.mark.parametrize(("config_class", "kind"), MODELS)
def test_an_adapted_model_converts_after_each_edit(tmp_path, config_class, kind):
    pair = pair_of(kind, source_eos=True)
    model = random_model(config_class, pair)
    french = ["Le chien court très vite à côté du château."] * 3
    for edit in (
        lambda tok: tok.extend(french, add=15, language_tags=["<2fr>"], symbols=["{0}"]),
        lambda tok: tok.shrink(EN + french, only_used=True),
    ):
        sides = [pair.source, pair.target] if kind == "separate" else [pair.source]
        old, pair = pair, TranslationTokenizer(*map(edit, sides), source_eos=True)
        assert len(pair) != len(old)
        export_tokenizer(pair, tmp_path, to="ctranslate2", model=pair.adapt_model(model, old))
        assert deviation(tmp_path, model, pair) < 1e-4


@pytest.mark.parametrize("activation", ["relu", "swish", "gelu_new", "quick_gelu"])
def test_activations(tmp_path, activation):
    pair = pair_of("joint")
    model = random_model(MarianConfig, pair, activation_function=activation)
    export_tokenizer(pair, tmp_path, to="ctranslate2", model=model)
    assert deviation(tmp_path, model, pair) < 1e-4


@pytest.mark.parametrize("beams", [1, 4])
def test_a_checkpoint_translates_as_generate_does(tmp_path, beams):
    pair = pair_of("separate", source_eos=True)
    model = random_model(MarianConfig, pair, forced_eos_token_id=None)
    model.save_pretrained(tmp_path / "model")
    pair.save_pretrained(tmp_path / "model")
    succeed("export", tmp_path / "model", "--to", "ctranslate2", "--out", tmp_path / "out")

    results = ctranslate2.Translator(str(tmp_path / "out")).translate_batch(
        [pair.tokenize(line) for line in DE], beam_size=beams, max_decoding_length=8
    )
    batch = pair(DE, padding=True, return_tensors="pt")
    output = model.generate(**batch, num_beams=beams, max_new_tokens=8, early_stopping=beams > 1)
    theirs = [pair.target.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
    assert theirs == output[:, 1:].tolist()
    assert AutoTokenizer.from_pretrained(tmp_path / "out")(DE).input_ids == pair(DE).input_ids


@pytest.mark.parametrize("quantization", ["int8", "int16", "float16", "int8_bfloat16"])
def test_quantisation_is_smaller_and_close_and_leaves_the_model_alone(tmp_path, quantization):
    pair = pair_of("joint")
    model = random_model(MarianConfig, pair).train()
    before = copy.deepcopy(model.state_dict())
    sizes = {}
    for kind in ("float32", quantization):
        export_tokenizer(pair, tmp_path, to="ctranslate2", model=model, quantization=kind)
        sizes[kind] = (tmp_path / "model.bin").stat().st_size
    assert model.training
    assert all(torch.equal(before[name], now) for name, now in model.state_dict().items())
    assert sizes[quantization] < 0.7 * sizes["float32"]
    assert 0 < deviation(tmp_path, model.eval(), pair, compute_type="float32") < 0.2


def test_a_quantisation_that_ruins_the_model_needs_to_be_asked_for(tmp_path):
    pair = pair_of("joint")
    model = random_model(MarianConfig, pair, activation_function="relu")
    layer = model.get_decoder().layers[0]
    with torch.no_grad():  # a unit that never fires, whose weights take up all of int8's range
        layer.fc1.bias[0], layer.fc2.weight[:, 0] = -1e3, 1e3
    options = {"to": "ctranslate2", "model": model, "quantization": "int8"}
    with pytest.raises(MtvocabError, match=r"in int8, log-probabilities .* approximate=True"):
        export_tokenizer(pair, tmp_path, **options)
    assert files_in(tmp_path) == {}
    assert verify(pair, export_tokenizer(pair, tmp_path, approximate=True, **options))


def test_a_half_precision_model_is_converted_as_float32(tmp_path):
    pair = pair_of("joint")
    model = random_model(BartConfig, pair).bfloat16()
    export_tokenizer(pair, tmp_path, to="ctranslate2", model=model)
    assert model.dtype == torch.bfloat16
    assert deviation(tmp_path, model.float(), pair) < 1e-4


def test_exporting_again_leaves_no_vocabulary_of_the_other_kind(tmp_path):
    for kind, folder in (("separate", "a"), ("joint", "a"), ("joint", "b")):
        pair = pair_of(kind)
        export_tokenizer(pair, tmp_path / folder, "ctranslate2", random_model(MarianConfig, pair))
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")


def test_what_is_not_kept_is_named(tmp_path):
    model = random_model(MarianConfig, pair_of("joint"))
    model.generation_config.num_beams = 5
    with pytest.warns(MtvocabWarning) as caught:
        export_tokenizer(pair_of("joint"), tmp_path, to="ctranslate2", model=model)
    messages = " ".join(str(warning.message) for warning in caught)
    assert "num_beams=5 (there: beam_size)" in messages


@pytest.mark.parametrize(
    ("saved_by", "framing"),
    [
        (lambda tok: TranslationTokenizer(tok), (False, True)),
        (lambda tok: TranslationTokenizer(tok, source_eos=False), (False, False)),
        (lambda tok: tok, (True, True)),
    ],
)
def test_a_joint_tokenizer_frames_as_the_models_folder_does(tmp_path, saved_by, framing):
    tok, folder = on_sample(), tmp_path / "model"
    model = random_model(MarianConfig, TranslationTokenizer(tok))
    with pytest.raises(MtvocabError, match="does not say which special tokens"):
        export_tokenizer(tok, tmp_path / "out", to="ctranslate2", model=model)
    model.save_pretrained(folder)
    saved_by(tok).save_pretrained(folder)
    for given in (folder, type(model).from_pretrained(folder)):
        export_tokenizer(tok, tmp_path / "out", to="ctranslate2", model=given)
        config = json.loads((tmp_path / "out" / "config.json").read_text())
        assert (config["add_source_bos"], config["add_source_eos"]) == framing
    succeed("verify", folder, tmp_path / "out")
    other = TranslationTokenizer(tok, source_eos=not framing[1])
    with pytest.raises(MtvocabError, match="what the model learned"):
        export_tokenizer(other, tmp_path / "other", to="ctranslate2", model=folder)


def with_a_changed_layer(pair):
    model = random_model(MarianConfig, pair)
    model.get_encoder().layers[1].self_attn.scaling *= 2
    return model


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda pair: None, "Pass it, or its folder, as model="),
        (lambda pair: random_model(MBartConfig, pair), "MBart starts its decoder"),
        (lambda pair: random_model(BartConfig, pair, vocab_size=900), "900 rows for 800 tokens"),
        (lambda pair: random_model(BartConfig, pair, decoder_start_token_id=3), "is 3, not 2"),
        (lambda pair: random_model(BartConfig, pair, activation_function="mish"), "'mish'"),
        (with_a_changed_layer, "log-probabilities differ"),
    ],
)
def test_a_model_that_would_translate_otherwise_is_refused(tmp_path, make, message):
    pair = pair_of("joint")
    with pytest.raises(MtvocabError, match=message):
        export_tokenizer(pair, tmp_path / "out", to="ctranslate2", model=make(pair))
    assert not (tmp_path / "out").exists()


def test_folders_that_cannot_serve(tmp_path, monkeypatch):
    def error(out=tmp_path / "out"):
        result = cli("export", folder, "--to", "ctranslate2", "--out", out, "--overwrite")
        assert result.status == 1
        return result.err

    pair, folder = pair_of("joint"), tmp_path / "model"
    pair.save(folder)
    assert "holds no model" in error()
    random_model(MarianConfig, pair).save_pretrained(folder)
    assert "Export to another folder" in error(out=folder)
    with pytest.raises(MtvocabError, match="saved with another vocabulary"):
        export_tokenizer(on_sample("raw"), tmp_path / "out", "ctranslate2", folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"decoder_layers": 2}))
    assert "its weights lack" in error()
    (folder / "model.safetensors").write_bytes(b"cut short")
    assert "its model does not load" in error()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert '".[ctranslate2]"' in error()


pytestmark = pytest.mark.filterwarnings("ignore::mtvocab.MtvocabWarning")


@pytest.mark.parametrize(
    ("name", "format_"), [("target_vocabulary.txt", None), ("renamed", "ctranslate2")]
)
def test_a_missing_unknown_token_comes_last(tmp_path, name, format_):
    tok = import_tokenizer(write(tmp_path / name, "<blank>\n<s>\n</s>\na\nb\n"), format=format_)
    assert tok.original_ids == [0, 5, 1, 2, 3, 4]
    assert their_ids(tok, ["a b c"]) == [[3, 4, 5]]


def test_a_repeated_token_keeps_its_place_and_its_first_id(tmp_path):
    rows = "<s>\n<pad>\n</s>\n<unk>\na\na\nb\n"
    tok = import_tokenizer(write(tmp_path / "shared_vocabulary.txt", rows))
    assert tok.original_ids == [1, 3, 0, 2, 4, 5, 6]
    assert their_ids(tok, ["a b"]) == [[4, 6]]
