"""Teach a trained German-English model French, with and without new tokens; then shrink it.

    python examples/add_language.py runs/marian data/multi30k --minutes 5

The model is one that train_translation.py saved. The data folder holds train and test files that
end in .de, .en and .fr, plain or gzipped.
"""

import argparse
import tempfile
import time
from pathlib import Path

import sacrebleu
import torch
from transformers import (
    AutoModelForSeq2SeqLM,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
    set_seed,
)

from mtvocab import TranslationTokenizer, encode_dataset, load_parallel


def load_split(folder: Path, split: str, language: str):
    return load_parallel(*(next(folder.glob(f"{split}.{code}*")) for code in (language, "en")))


class TimeLimit(TrainerCallback):
    """It counts the processor's time, so that a busy machine gives both runs the same work."""

    def __init__(self, minutes: float) -> None:
        self.seconds = 60 * minutes * torch.get_num_threads()

    def on_train_begin(self, *_, **__) -> None:
        self.start = time.process_time()

    def on_step_end(self, args, state, control, **_) -> None:
        control.should_training_stop = time.process_time() - self.start > self.seconds


def fine_tune(model, pair: TranslationTokenizer, text, args: argparse.Namespace) -> int:
    """Returns the number of steps."""
    set_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = Seq2SeqTrainingArguments(
            scratch,
            num_train_epochs=100,
            per_device_train_batch_size=64,
            train_sampling_strategy="group_by_length",
            learning_rate=1e-3,
            lr_scheduler_type="constant_with_warmup",
            warmup_steps=30,
            adam_beta2=0.98,
            label_smoothing_factor=0.1,
            bf16=args.bf16,
            use_cpu=args.cpu,
            save_strategy="no",
        )
        trainer = Seq2SeqTrainer(
            model,
            arguments,
            DataCollatorForSeq2Seq(pair, model),
            train_dataset=encode_dataset(text, pair),
            callbacks=[TimeLimit(args.minutes)],
        )
        return trainer.train().global_step


def report(title: str, model, pair: TranslationTokenizer, text) -> None:
    rows = sorted(text, key=lambda row: len(row["src"]))
    translations = []
    for start in range(0, len(rows), 32):
        sources = [row["src"] for row in rows[start : start + 32]]
        batch = pair(sources, padding=True, return_tensors="pt").to(model.device)
        translations += pair.batch_decode(
            model.eval().generate(**batch, num_beams=4, max_length=64)
        )
    bleu = sacrebleu.corpus_bleu(translations, [[row["tgt"] for row in rows]]).score
    print(f"{title}: {len(pair):,} tokens, {model.num_parameters():,} parameters, BLEU {bleu:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=5, help="of each fine-tuning")
    parser.add_argument("--add", type=int, default=2000, help="tokens for French")
    parser.add_argument("--shrink-to", type=int, default=4000, help="tokens")
    parser.add_argument("--bf16", action="store_true", help="faster where the hardware has it")
    parser.add_argument("--cpu", action="store_true", help="needed for --bf16 without a GPU")
    args = parser.parse_args()

    old = TranslationTokenizer.load(args.model)

    def model_for(pair: TranslationTokenizer):
        return pair.adapt_model(AutoModelForSeq2SeqLM.from_pretrained(args.model), old)

    french, french_test = (load_split(args.data, split, "fr") for split in ("train", "test"))
    extended = old.extend(french, add=args.add, columns=["src"])
    for title, pair in (("French, as it is", old), ("French, extended", extended)):
        steps = fine_tune(model := model_for(pair), pair, french, args)
        report(f"{title}, {steps} steps", model, pair, french_test)

    shrunk = old.shrink(vocab_size=args.shrink_to)
    for title, pair in (("German, as it is", old), ("German, shrunk", shrunk)):
        report(title, model_for(pair), pair, load_split(args.data, "test", "de"))


if __name__ == "__main__":
    main()
