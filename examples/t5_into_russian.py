"""Fine-tune T5 from English into Russian, with its own vocabulary or with an extended one.

    python examples/t5_into_russian.py data/ntrex --out runs/t5-ru --add 2000
    python examples/t5_into_russian.py data/ntrex --out runs/t5-as-it-is --add 0

The data folder holds NTREX's news.en and news.ru. The first 1,800 pairs are for training.
"""

import argparse
from pathlib import Path

import sacrebleu
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

from mtvocab import adapt_model, extend_tokenizer, load_parallel

CHECKPOINT = "google-t5/t5-small"
PREFIX = "translate English to Russian: "
TRAINING_PAIRS = 1800


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--add", type=int, default=2000, help="new tokens; 0 for none")
    parser.add_argument("--epochs", type=float, default=1)
    parser.add_argument("--bf16", action="store_true", help="faster where the hardware has it")
    parser.add_argument("--cpu", action="store_true", help="needed for --bf16 without a GPU")
    args = parser.parse_args()
    set_seed(0)

    pairs = load_parallel(args.data / "news.en", args.data / "news.ru")
    train, test = pairs.take(TRAINING_PAIRS), pairs.skip(TRAINING_PAIRS)
    tokenizer = AutoTokenizer.from_pretrained(CHECKPOINT)
    model = AutoModelForSeq2SeqLM.from_pretrained(CHECKPOINT)
    if args.add:
        old = tokenizer
        tokenizer = extend_tokenizer(old, {"ru": train["tgt"]}, args.add, val={"ru": test["tgt"]})
        adapt_model(model, old, tokenizer)

    def encode(rows):
        return tokenizer([PREFIX + text for text in rows["src"]], text_target=rows["tgt"])

    trainer = Seq2SeqTrainer(
        model,
        Seq2SeqTrainingArguments(
            str(args.out),
            num_train_epochs=args.epochs,
            per_device_train_batch_size=8,
            per_device_eval_batch_size=32,
            train_sampling_strategy="group_by_length",
            learning_rate=1e-3,
            bf16=args.bf16,
            use_cpu=args.cpu,
            save_strategy="no",
            predict_with_generate=True,
        ),
        DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=train.map(encode, batched=True),
        processing_class=tokenizer,
    )
    trainer.train()
    trainer.save_model()

    trainer.args.train_sampling_strategy = "sequential"  # or the predictions come back reordered
    search = {"max_length": 128, "no_repeat_ngram_size": 4}
    written = trainer.predict(test.map(encode, batched=True), **search).predictions
    written[written < 0] = tokenizer.pad_token_id
    translations = tokenizer.batch_decode(written, skip_special_tokens=True)
    for metric in (sacrebleu.BLEU(), sacrebleu.CHRF()):
        print(metric.corpus_score(translations, [list(test["tgt"])]))
    print(test["src"][0], "->", translations[0])


if __name__ == "__main__":
    main()
