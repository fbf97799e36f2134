"""Train a small German-English Transformer with Seq2SeqTrainer, score it and translate with it.

    python examples/train_translation.py data/multi30k --out runs/marian
    python examples/train_translation.py data/sample --out runs/smoke --steps 5

The data folder holds train, val and test files that end in .de and .en, plain or gzipped.
"""

import argparse
from pathlib import Path

import sacrebleu
from datasets import DatasetDict
from transformers import (
    DataCollatorForSeq2Seq,
    MarianConfig,
    MarianMTModel,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

from mtvocab import JointBPETokenizer, TranslationTokenizer, encode_dataset, load_parallel

SENTENCES = [
    "Ein Hund läuft über die Wiese.",
    "Zwei Kinder spielen am Strand mit einem roten Ball.",
    "Eine alte Frau liest im Park ein Buch.",
]


def load_split(folder: Path, split: str):
    files = [
        next(folder.glob(f"{split}.{lang}*"), folder / f"{split}.{lang}") for lang in ("de", "en")
    ]
    return load_parallel(*files)


def small_transformer(pair: TranslationTokenizer) -> MarianMTModel:
    config = MarianConfig(
        d_model=256,
        encoder_layers=3,
        decoder_layers=3,
        encoder_attention_heads=4,
        decoder_attention_heads=4,
        encoder_ffn_dim=512,
        decoder_ffn_dim=512,
        dropout=0.1,
        scale_embedding=True,
        attn_implementation="eager",  # the quickest for short sentences on a CPU
        max_position_embeddings=pair.model_max_length,
        **pair.model_config(),
    )
    return MarianMTModel(config)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--vocab-size", type=int, default=8000)
    parser.add_argument("--epochs", type=float, default=8)
    parser.add_argument("--steps", type=int, default=-1, help="stop early, to try things out")
    parser.add_argument("--bf16", action="store_true", help="faster where the hardware has it")
    parser.add_argument("--cpu", action="store_true", help="needed for --bf16 without a GPU")
    args = parser.parse_args()
    set_seed(0)

    text = DatasetDict({split: load_split(args.data, split) for split in ("train", "val", "test")})
    tok = JointBPETokenizer(vocab_size=args.vocab_size, model_max_length=128)
    tok.train(text["train"], columns=["src", "tgt"])
    pair = TranslationTokenizer(tok)
    data = encode_dataset(text, pair)

    model = small_transformer(pair)
    pair.check_model(model)
    trainer = Seq2SeqTrainer(
        model,
        Seq2SeqTrainingArguments(
            str(args.out),
            num_train_epochs=args.epochs,
            max_steps=args.steps,
            per_device_train_batch_size=96,
            per_device_eval_batch_size=32,
            train_sampling_strategy="group_by_length",
            learning_rate=1.5e-3,
            warmup_steps=0.15,
            adam_beta2=0.98,
            label_smoothing_factor=0.1,
            bf16=args.bf16,
            use_cpu=args.cpu,
            eval_strategy="epoch",
            logging_strategy="epoch",
            save_strategy="epoch",
            save_total_limit=1,
            predict_with_generate=True,
        ),
        DataCollatorForSeq2Seq(pair, model),
        train_dataset=data["train"],
        eval_dataset=data["val"],
        processing_class=pair,
    )
    trainer.train()
    trainer.save_model()

    search = {"num_beams": 4, "max_length": pair.model_max_length}
    trainer.args.train_sampling_strategy = "sequential"  # or the predictions come back reordered
    translations = pair.batch_decode(trainer.predict(data["test"], **search).predictions)
    for metric in (sacrebleu.BLEU(), sacrebleu.CHRF()):
        score = metric.corpus_score(translations, [list(text["test"]["tgt"])])
        print(score.format(signature=str(metric.get_signature())))

    batch = pair(SENTENCES, padding=True, return_tensors="pt").to(model.device)
    translations = pair.batch_decode(model.generate(**batch, **search))
    for sentence, translation in zip(SENTENCES, translations, strict=True):
        print(sentence, "->", translation)


if __name__ == "__main__":
    main()
