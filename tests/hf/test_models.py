"""Real Marian and Bart models, through the real Trainer."""

import json

import pytest
from datasets import Dataset
from transformers import (
    AutoModelForSeq2SeqLM,
    BartConfig,
    DataCollatorForSeq2Seq,
    FSMTConfig,
    MarianConfig,
    MBartConfig,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from mtvocab import MtvocabError, TranslationTokenizer, encode_dataset
from support import multi30k, on_sample, python, sample, separate, tiny_model, trained

DE, EN = sample("de")[:8], sample("en")[:8]
TEXT = Dataset.from_dict({"src": DE, "tgt": EN})
STOCK_ONLY = """
import json, pathlib, sys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
folder = pathlib.Path(sys.argv[1])
source = target = AutoTokenizer.from_pretrained(folder)
if (folder / "target").exists():
    target = AutoTokenizer.from_pretrained(folder, subfolder="target")
batch = source(json.load(sys.stdin), padding=True, return_tensors="pt")
output = AutoModelForSeq2SeqLM.from_pretrained(folder).generate(**batch, max_length=64)
assert "mtvocab" not in sys.modules
print(json.dumps(target.batch_decode(output, skip_special_tokens=True)))
"""


def trainer_for(model, pair, data, folder, **options):
    arguments = Seq2SeqTrainingArguments(
        str(folder),
        learning_rate=5e-3,
        predict_with_generate=True,
        generation_max_length=64,
        use_cpu=True,
        disable_tqdm=True,
        **options,
    )
    collator = DataCollatorForSeq2Seq(pair, model)
    return Seq2SeqTrainer(model, arguments, collator, train_dataset=data, processing_class=pair)


@pytest.mark.parametrize(
    ("config_class", "joint"), [(MarianConfig, True), (BartConfig, True), (MarianConfig, False)]
)
@pytest.mark.external
def test_a_tiny_model_learns_a_corpus_by_heart(tmp_path, config_class, joint):
    pair = TranslationTokenizer(on_sample()) if joint else separate()
    model, data = tiny_model(config_class, **pair.model_config()), encode_dataset(TEXT, pair)
    pair.check_model(model)
    trainer = trainer_for(model, pair, data, tmp_path, max_steps=250, save_steps=250)
    trainer.train()

    predicted = trainer.predict(data)
    assert pair.batch_decode(predicted.predictions) == pair.batch_decode(predicted.label_ids) == EN
    output = model.generate(**pair([DE[0], ""], padding=True, return_tensors="pt"), max_length=64)
    assert (output[0, 0], pair.decode(output[0])) == (2, EN[0])

    checkpoint = tmp_path / "checkpoint-250"
    assert json.loads(python(STOCK_ONLY, checkpoint, input=json.dumps(DE))) == EN
    reloaded = TranslationTokenizer.from_pretrained(checkpoint)
    reloaded.check_model(AutoModelForSeq2SeqLM.from_pretrained(checkpoint))
    assert (reloaded(DE, text_target=EN), reloaded.target.min_frequency) == (
        pair(DE, text_target=EN),
        2,
    )


def test_resuming_with_dropout_and_workers(tmp_path):
    pair = separate()
    for steps, resume in ((2, None), (4, True)):
        data = encode_dataset(TEXT, pair.with_dropout(0.1))
        model = tiny_model(MarianConfig, **pair.model_config())
        options = {"dataloader_num_workers": 2, "train_sampling_strategy": "group_by_length"}
        trainer = trainer_for(model, pair, data, tmp_path, max_steps=steps, save_steps=2, **options)
        assert trainer.train(resume_from_checkpoint=resume).global_step == steps
        pair = TranslationTokenizer.load(tmp_path / f"checkpoint-{steps}")
    assert pair(DE, text_target=EN) == separate()(DE, text_target=EN)


@pytest.mark.external
def test_tgt_lang_alone_picks_the_language(tmp_path):
    rows = {language: multi30k(language, "val")[:6] for language in ("de", "en", "fr")}
    pair = TranslationTokenizer(trained(rows, 300, language_tags="auto"))
    data = encode_dataset(Dataset.from_dict(rows), pair, directions=[("de", "en"), ("de", "fr")])
    model = tiny_model(MarianConfig, **pair.model_config())
    options = {"max_steps": 250, "per_device_train_batch_size": 12, "save_strategy": "no"}
    trainer_for(model, pair, data, tmp_path, **options).train()
    for language in ("en", "fr"):
        batch = pair(rows["de"], tgt_lang=language, padding=True, return_tensors="pt")
        assert pair.batch_decode(model.generate(**batch, max_length=64)) == rows[language]


@pytest.mark.parametrize("workers", [0, 2])
def test_one_seed_gives_the_same_losses_with_dropout(tmp_path, workers):
    pair = TranslationTokenizer(on_sample())

    def losses(seed):
        data = encode_dataset(TEXT, pair.with_dropout(0.3))
        model = tiny_model(MarianConfig, **pair.model_config())
        options = {"dataloader_num_workers": workers, "logging_steps": 1, "save_strategy": "no"}
        trainer = trainer_for(model, pair, data, tmp_path, max_steps=3, seed=seed, **options)
        trainer.train()
        return [round(entry["loss"], 4) for entry in trainer.state.log_history[:3]]

    # Each step sees all the rows, and the model has no dropout: only the pieces differ.
    assert losses(1) == losses(1) != losses(2)


def forcing_padding(config):
    model = tiny_model(MarianConfig, **config)
    model.generation_config.forced_bos_token_id = 0
    return model


@pytest.mark.parametrize(
    ("make", "mismatches"),
    [
        (
            lambda _: tiny_model(MarianConfig),
            ["config.pad_token_id is 58100", "forced_eos_token_id is 0", "has 58,101 rows"],
        ),
        (
            lambda _: tiny_model(BartConfig, vocab_size=500),
            ["config.pad_token_id is 1", "generation_config.forced_eos_token_id is 2", "row 1"],
        ),
        (
            lambda config: tiny_model(BartConfig, **config),
            ["share one"],
        ),
        (lambda config: tiny_model(MBartConfig, **config), ["MBart", "from <eos> in training"]),
        (forcing_padding, ["generation_config.forced_bos_token_id is 0"]),
        (
            lambda _: tiny_model(FSMTConfig, src_vocab_size=500, tgt_vocab_size=400),
            ["FSMT", "Use Marian or Bart"],
        ),
    ],
)
def test_check_model_names_each_mismatch(make, mismatches):
    with pytest.raises(MtvocabError) as error:
        separate().check_model(make(separate().model_config()))
    assert [mismatch for mismatch in mismatches if mismatch not in str(error.value)] == []
