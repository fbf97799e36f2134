"""Give SmolLM2 German tokens, and train first only their rows, and then LoRA with them.

    python examples/train_new_rows.py data --out runs/smol-de

The data folder holds Multi30k and NTREX. The tokens and the training come from Multi30k's German
captions. The model is scored on other captions, and on German and English news.
"""

import argparse
import gzip
import math
from pathlib import Path

import torch
from datasets import Dataset
from peft import LoraConfig, TrainableTokensConfig, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainingArguments,
    set_seed,
)

from mtvocab import adapt_model, extend_tokenizer, token_changes

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def lines_of(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read().splitlines()


def encoded(tokenizer, line: str) -> dict[str, list[int]]:
    ids = [tokenizer.bos_token_id, *tokenizer.encode(line, add_special_tokens=False)]
    return {"input_ids": ids, "labels": ids}


@torch.no_grad()
def bits_per_byte(model, tokenizer, lines: list[str]) -> float:
    """Unlike the loss for each token, this can be compared between two vocabularies."""
    nats, collate = 0.0, DataCollatorForSeq2Seq(tokenizer)
    rows = sorted((encoded(tokenizer, line) for line in lines), key=lambda row: len(row["labels"]))
    for start in range(0, len(rows), 10):
        batch = collate(rows[start : start + 10]).to(model.device)
        nats += model.eval()(**batch).loss.item() * int((batch["labels"][:, 1:] >= 0).sum())
    return nats / math.log(2) / len("".join(lines).encode())


def trained(model, tokenizer, adapter, lines: list[str], args: argparse.Namespace):
    """Train an adapter of peft, and merge it into the model."""
    arguments = TrainingArguments(
        str(args.out),
        max_steps=args.steps,
        per_device_train_batch_size=16,
        learning_rate=1e-3 if isinstance(adapter, LoraConfig) else 5e-3,
        save_strategy="no",
        disable_tqdm=True,
    )
    rows = Dataset.from_list([encoded(tokenizer, line) for line in lines[: 16 * args.steps]])
    model = get_peft_model(model, adapter)
    Trainer(model, arguments, DataCollatorForSeq2Seq(tokenizer), rows).train()
    return model.merge_and_unload()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--add", type=int, default=500, help="new tokens")
    parser.add_argument("--steps", type=int, default=30, help="of each training, of 16 lines")
    parser.add_argument("--lines", type=int, default=30, help="of each text that is scored")
    args = parser.parse_args()
    set_seed(0)

    german = lines_of(args.data / "multi30k/train.de.gz")
    english = lines_of(args.data / "ntrex/news.en")
    scored = {
        "German captions": lines_of(args.data / "multi30k/val.de.gz")[-args.lines :],
        "German news": lines_of(args.data / "ntrex/news.de")[-args.lines :],
        "English news": english[-args.lines :],
    }
    old = AutoTokenizer.from_pretrained(CHECKPOINT)
    model = AutoModelForCausalLM.from_pretrained(CHECKPOINT, dtype=torch.float32)

    def report(stage: str, tokenizer) -> None:
        scores = (f"{k} {bits_per_byte(model, tokenizer, v):.2f}" for k, v in scored.items())
        print(f"Bits per byte {stage}:", ", ".join(scores), flush=True)

    report("before the edit", old)
    new = extend_tokenizer(old, {"de": german}, args.add, old_text=english[:1500])
    adapt_model(model, old, new)
    report("after the edit", new)

    # Name the new rows: peft's defaults train none of them, and `modules_to_save` unties the model.
    rows = list(token_changes(old, new).added.values())
    model = trained(model, new, TrainableTokensConfig(token_indices=rows), german, args)
    report("after training the new rows", new)
    lora = LoraConfig(target_modules="all-linear", trainable_token_indices=rows)
    model = trained(model, new, lora, german[::-1], args)
    report("after LoRA with them", new)
    model.save_pretrained(args.out)
    new.save_pretrained(args.out)


if __name__ == "__main__":
    main()
