import functools

import pytest
import torch
from transformers import (
    AutoModelForSeq2SeqLM,
    BartConfig,
    BertConfig,
    EncoderDecoderConfig,
    M2M100Config,
    MarianConfig,
    PegasusConfig,
    T5Config,
)

import architectures
from mtvocab import (
    MtvocabError,
    TranslationTokenizer,
    adapt_model,
    extend_tokenizer,
    shrink_tokenizer,
)
from support import multi30k, on_sample, sample, separate, tiny_model

IDS = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "decoder_start_token_id": 2}


def t5(**config):
    return AutoModelForSeq2SeqLM.from_config(T5Config(d_model=16, d_ff=16, num_layers=1, **config))


def two_berts(vocab_size, decoder_vocab_size, **_):
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    parts = (BertConfig(vocab_size=size, **small) for size in (vocab_size, decoder_vocab_size))
    config = EncoderDecoderConfig.from_encoder_decoder_configs(*parts, **IDS)
    return AutoModelForSeq2SeqLM.from_config(config)


MODELS = {
    "marian": (functools.partial(tiny_model, MarianConfig), "joint"),
    "marian-separate": (functools.partial(tiny_model, MarianConfig), "separate"),
    "marian-untied": (
        functools.partial(tiny_model, MarianConfig, tie_word_embeddings=False),
        "joint",
    ),
    "bart": (functools.partial(tiny_model, BartConfig), "joint"),
    "m2m100": (functools.partial(tiny_model, M2M100Config), "joint"),
    "pegasus": (functools.partial(tiny_model, PegasusConfig), "joint"),
    "t5": (t5, "joint"),
    "berts-separate": (two_berts, "separate"),
}


def pair_of(kind):
    return separate() if kind == "separate" else TranslationTokenizer(on_sample())


def model_for(make, pair):
    model = make(**pair.model_config()).eval()
    with torch.no_grad():
        for name, values in (*model.named_parameters(), *model.named_buffers()):
            if name.endswith("bias"):
                values.normal_(std=0.1)
    return model


@functools.cache
def edited(kind, edit):
    pair = pair_of(kind)
    for side in ("src", "tgt") if kind == "separate" else (None,):
        if edit == "extend":
            pair = pair.extend(multi30k("fr", "val"), 100, side=side, verbose=False)
        else:
            pair = pair.shrink(
                sample("de")[:20] + sample("en")[:20], side=side, verbose=False, only_used=True
            )
    return pair


def logits(model, pair, rows):
    sources, targets = zip(*rows, strict=True)
    batch = pair(sources, text_target=targets, padding=True, return_tensors="pt")
    with torch.no_grad():
        return model(**batch).logits


def assert_same_logits(model, old, new, folder):
    rows = [
        (de, en)
        for de, en in zip(sample("de")[:20], sample("en")[:20], strict=True)
        if (old.tokenize(de), old.target.tokenize(en))
        == (new.tokenize(de), new.target.tokenize(en))
    ]
    shared = [token for token in new.target.token_to_id if token in old.target.token_to_id]
    before = logits(model, old, rows)[..., old.target.convert_tokens_to_ids(shared)]
    assert new.adapt_model(model, old) is model
    model.save_pretrained(folder)
    for each in (model, AutoModelForSeq2SeqLM.from_pretrained(folder)):
        new.check_model(each)
        after = logits(each, new, rows)[..., new.target.convert_tokens_to_ids(shared)]
        torch.testing.assert_close(after, before)


@pytest.mark.parametrize("edit", ["extend", "shrink"])
@pytest.mark.parametrize("name", MODELS)
def test_the_logits_of_kept_tokens_stay(tmp_path, name, edit):
    make, kind = MODELS[name]
    model, old, new = model_for(make, pair_of(kind)), pair_of(kind), edited(kind, edit)
    matrices = len(list(model.parameters()))
    assert_same_logits(model, old, new, tmp_path)
    assert len(list(model.parameters())) == matrices  # what was tied still is
    model(**new(["Un chien"], text_target=["dog"], return_tensors="pt")).loss.backward()
    assert model.get_output_embeddings().weight.grad is not None


def test_from_joint_to_separate_and_back(tmp_path):
    joint, split = pair_of("joint"), split_in_two()
    model = model_for(MODELS["marian"][0], joint)
    assert_same_logits(model, joint, split, tmp_path / "separate")
    assert_same_logits(model, split, joint, tmp_path / "joint")
    with pytest.raises(MtvocabError, match="use Marian"):
        split.adapt_model(model_for(MODELS["bart"][0], joint), joint)


@pytest.mark.parametrize(
    ("pipeline", "token", "pieces"),
    [
        ("default", "▁chien", lambda tok: tok.tokenize("chien")),
        ("suffix", "▁chien", lambda tok: tok.tokenize("chien€")[:-1]),
    ],
)
def test_a_new_token_starts_from_the_mean_of_its_old_pieces(pipeline, token, pieces):
    old, new = TranslationTokenizer(on_sample(pipeline)), edited("joint", "extend")
    model = model_for(MODELS["marian"][0], old)
    ids = old.convert_tokens_to_ids(pieces(old))
    rows, bias = model.get_input_embeddings().weight[ids], model.final_logits_bias[0, ids]
    new.adapt_model(model, old)
    id_ = new.token_to_id[token]
    assert len(ids) > 1
    torch.testing.assert_close(model.get_input_embeddings().weight[id_], rows.mean(0))
    torch.testing.assert_close(model.final_logits_bias[0, id_], bias.mean())


def test_the_generation_config_follows():
    old, new = pair_of("joint"), edited("joint", "shrink")
    model = model_for(MODELS["bart"][0], old)
    kept, gone = new.original_ids[-1], max(set(range(800)) - set(new.original_ids))
    forced = new.original_ids[-2]
    model.generation_config.update(
        bad_words_ids=[[kept, 1], [gone]], suppress_tokens=[gone, kept], forced_bos_token_id=forced
    )
    config, last = new.adapt_model(model, old).generation_config, len(new) - 1
    assert (config.bad_words_ids, config.suppress_tokens) == ([[last, 1]], [last])
    assert config.forced_bos_token_id == last - 1


def test_a_model_that_does_not_fit_the_old_tokenizer_is_left_alone():
    new = edited("joint", "extend")
    model = model_for(MODELS["marian"][0], new)
    with pytest.raises(MtvocabError, match=r"(?s)old tokenizer.*900 rows for 800"):
        new.adapt_model(model, pair_of("joint"))
    new.check_model(model)


def split_in_two():
    return TranslationTokenizer(
        *(on_sample().shrink(sample(code), verbose=False, only_used=True) for code in ("de", "en"))
    )


def test_forced_words_follow():
    old, new = pair_of("joint"), edited("joint", "shrink")
    model = model_for(MODELS["bart"][0], old)
    kept, gone = new.original_ids[-1], max(set(range(800)) - set(new.original_ids))
    model.generation_config.force_words_ids = [[kept, 1], [[gone], [kept]], [gone]]
    model.generation_config.sequence_bias = {(kept,): 2.0, (gone, kept): 1.0}
    config, last = new.adapt_model(model, old).generation_config, len(new) - 1
    assert config.force_words_ids == [[last, 1], [[last]]]
    assert config.sequence_bias == [[[last], 2.0]]


def test_the_config_decides_whether_the_sides_are_shared(tmp_path):
    joint = pair_of("joint")
    model = model_for(MODELS["marian-untied"][0], joint)
    assert_same_logits(model, joint, split_in_two(), tmp_path)
    bart = model_for(functools.partial(MODELS["bart"][0], tie_word_embeddings=False), joint)
    with pytest.raises(MtvocabError, match="use Marian"):
        split_in_two().adapt_model(bart, joint)
    joint.check_model(bart)


@pytest.mark.parametrize("new", [split_in_two, lambda: edited("joint", "extend")])
def test_what_was_frozen_stays_frozen_and_checkpointing_stays_on(new):
    model = model_for(MODELS["marian"][0], pair_of("joint"))
    model.requires_grad_(False).get_decoder().layers.requires_grad_(True)
    model.gradient_checkpointing_enable()
    trainable = [name for name, values in model.named_parameters() if values.requires_grad]
    new().adapt_model(model, pair_of("joint"))
    assert [name for name, values in model.named_parameters() if values.requires_grad] == trainable
    assert model.get_encoder().gradient_checkpointing and model.get_decoder().gradient_checkpointing


def test_spare_rows_are_dropped(tmp_path):
    old, new = pair_of("joint"), edited("joint", "extend")
    model = model_for(MODELS["bart"][0], old)
    model.resize_token_embeddings(len(old), pad_to_multiple_of=64, mean_resizing=False)
    assert_same_logits(model, old, new, tmp_path)
    assert len(model.get_input_embeddings().weight) == len(new)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [
        *(f"{family}ForCausalLM" for family in ("Gemma2", "Gemma3", "Gemma4", "Llama")),
        *(f"{family}ForCausalLM" for family in ("Mistral", "Mixtral", "Qwen2", "Qwen3Moe")),
        *(f"{family}ForConditionalGeneration" for family in ("M2M100", "MBart", "NllbMoe")),
        *(f"{family}ForConditionalGeneration" for family in ("T5Gemma", "T5Gemma2")),
        *("DeepseekV4ForCausalLM", "MarianMTModel", "MobileBertForMaskedLM"),
        *("Phi4MultimodalForCausalLM", "SeamlessM4Tv2ForTextToText"),
    ],
)
@pytest.mark.external
def test_a_family_is_right_after_saving_and_loading(name, tmp_path):
    (old, new), model = architectures.tokenizers(), architectures.tiny(name)
    before = architectures.run(model, old).logits
    architectures.assert_carried_over(adapt_model(model, old, new), before, had_loss=True)
    model.save_pretrained(tmp_path)
    architectures.assert_carried_over(type(model).from_pretrained(tmp_path), before, had_loss=True)


def test_a_model_that_scores_otherwise_is_refused_and_left_as_it_was():
    (old, new), model = architectures.tokenizers(), architectures.tiny("LlamaForCausalLM")
    table = torch.rand(len(old), 1)  # a row for each token, which nothing tells of
    model.model.embed_tokens.register_forward_hook(lambda _, ids, out: out + table[ids[0]])
    before, settings = architectures.run(model, old).logits, model.config.to_dict()
    state = torch.get_rng_state()
    with pytest.raises(MtvocabError, match="gives the tokens that stay other scores"):
        adapt_model(model.train(), old, new)
    assert (model.training, torch.get_rng_state().equal(state)) == (True, True)
    assert (model.config.to_dict(), model.vocab_size) == (settings, len(old))
    assert model.generation_config.eos_token_id == old.eos_token_id
    assert architectures.run(model.eval(), old).logits.equal(before)


def test_gemma_3n_is_refused_for_its_second_table_of_another_size():
    with pytest.raises(MtvocabError, match="vocab_size_per_layer_input is 262,144"):
        adapt_model(architectures.tiny("Gemma3nForCausalLM"), *architectures.tokenizers())


def test_a_table_of_language_codes_follows_and_gains_the_new_code():
    old = extend_tokenizer(architectures.tokenizers()[0], language_tags=["__deu__"], verbose=False)
    new = shrink_tokenizer(old, ["A dog"], only_used=True, verbose=False)
    new = extend_tokenizer(new, language_tags=["__gsw__"], verbose=False)
    model = architectures.tiny("SeamlessM4Tv2ForTextToText")
    adapt_model(model, architectures.tokenizers()[0], old)
    model.generation_config.text_decoder_lang_to_code_id = {"deu": len(old) - 1}
    table = adapt_model(model, old, new).generation_config.text_decoder_lang_to_code_id
    assert table == {code: new.convert_tokens_to_ids(f"__{code}__") for code in ("deu", "gsw")}


@pytest.mark.parametrize(
    ("rows", "settings"),
    [(-4, {}), (1000, {}), (0, {"eos_token_id": [architectures.SIZE - 29, 50]})],
    ids=["special tokens without rows", "spare rows", "an ordinary stop token"],
)
def test_sound_checkpoints_are_taken(rows, settings):
    (old, new), model = architectures.tokenizers(), architectures.tiny("LlamaForCausalLM")
    model.resize_token_embeddings(len(old) + rows, mean_resizing=False)
    model.generation_config.update(**settings)
    assert adapt_model(model, old, new).config.vocab_size == len(new)


def test_a_translation_model_may_have_two_ends():
    (old, new), model = architectures.tokenizers(), architectures.tiny("MarianMTModel")
    model.generation_config.eos_token_id = [old.eos_token_id, len(old) - 1]
    ends = adapt_model(model, old, new).generation_config.eos_token_id
    assert new.convert_ids_to_tokens(ends) == [old.eos_token, architectures.SPECIAL[-1]]


def test_a_bias_of_another_size_does_not_fit():
    pair = pair_of("joint")
    model = tiny_model(MarianConfig, **pair.model_config())
    model.resize_token_embeddings(len(pair), pad_to_multiple_of=64, mean_resizing=False)
    with pytest.raises(MtvocabError, match="final_logits_bias has 800 values for 832 rows"):
        pair.check_model(model)
