"""A training script as people have one: it knows only `transformers`, and never imports mtvocab.

    python stock_driver.py FOLDER OUT STEPS TRAIN_SRC TRAIN_TGT TEST_SRC TEST_TGT

It prints, as JSON, the BLEU of a small Marian model and the share of translations that stop.
"""

import gzip
import json
import sys

import sacrebleu
from datasets import Dataset
from transformers import (
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    MarianConfig,
    MarianMTModel,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

LONGEST = 80


def lines(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        return [line.rstrip("\n") for line in file]


def small_model(tok):
    separate = getattr(tok, "separate_vocabs", False)
    parts = {"layers": 2, "attention_heads": 4, "ffn_dim": 256}
    config = MarianConfig(
        **{f"{part}_{key}": parts[key] for part in ("encoder", "decoder") for key in parts},
        d_model=128,
        dropout=0.0,
        init_std=0.06,
        scale_embedding=True,
        max_position_embeddings=256,
        vocab_size=len(tok),
        decoder_vocab_size=len(tok.target_encoder) if separate else len(tok),
        share_encoder_decoder_embeddings=not separate,
        pad_token_id=tok.pad_token_id,
        bos_token_id=tok.bos_token_id,
        eos_token_id=tok.eos_token_id,
        decoder_start_token_id=tok.bos_token_id,
        forced_eos_token_id=None,  # so that a translation has to stop by itself
    )
    return MarianMTModel(config)


def train_and_score(tok, model, out, steps, sources, targets, test_sources, references):
    text = Dataset.from_dict({"src": lines(sources), "tgt": lines(targets)})
    data = text.map(lambda rows: tok(rows["src"], text_target=rows["tgt"]), batched=True)
    arguments = Seq2SeqTrainingArguments(
        out,
        max_steps=int(steps),
        per_device_train_batch_size=64,
        train_sampling_strategy="group_by_length",
        learning_rate=3e-3,
        warmup_steps=0.15,
        save_strategy="no",
        use_cpu=True,
    )
    collator = DataCollatorForSeq2Seq(tok, model)
    trainer = Seq2SeqTrainer(model, arguments, collator, train_dataset=data, processing_class=tok)
    trainer.train()
    trainer.save_model()

    rows, test = [], lines(test_sources)
    for start in range(0, len(test), 100):
        batch = tok(test[start : start + 100], padding=True, return_tensors="pt")
        rows += model.eval().generate(**batch, max_length=LONGEST).tolist()
    translations = tok.batch_decode(rows, skip_special_tokens=True)
    return {
        "bleu": sacrebleu.corpus_bleu(translations, [lines(references)]).score,
        "stopped": sum(tok.eos_token_id in row for row in rows) / len(rows),
    }


if __name__ == "__main__":
    tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
    set_seed(0)
    result = train_and_score(tokenizer, small_model(tokenizer), *sys.argv[2:])
    assert "mtvocab" not in sys.modules
    print(json.dumps(result))
