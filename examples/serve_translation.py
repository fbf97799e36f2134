"""Convert a trained model for CTranslate2, and compare its BLEU and speed with `generate`.

    python examples/serve_translation.py runs/marian data/multi30k/test.{de,en}.gz

All three translate on the CPU, in batches of sentences of like length. The time includes tokenizing
and decoding, but not loading the model.
"""

import argparse
import tempfile
import time
from pathlib import Path

import ctranslate2
import sacrebleu
import torch
from transformers import AutoModelForSeq2SeqLM

from mtvocab import TranslationTokenizer, export_tokenizer, load_parallel


def with_generate(model, pair, args):
    def translate(lines: list[str]) -> list[str]:
        batch = pair(lines, padding=True, return_tensors="pt")
        # With early_stopping, beam search ends where CTranslate2's does.
        search = {"num_beams": args.beams, "early_stopping": args.beams > 1}
        return pair.batch_decode(model.generate(**batch, **search, max_length=args.max_length))

    return translate


def with_ctranslate2(folder: Path, args):
    pair = TranslationTokenizer.load(folder)
    translator = ctranslate2.Translator(str(folder), intra_threads=args.threads)

    def translate(lines: list[str]) -> list[str]:
        results = translator.translate_batch(
            [pair.tokenize(line) for line in lines],
            beam_size=args.beams,
            min_decoding_length=0,  # `generate` too may end at once
            max_decoding_length=args.max_length - 2,  # `generate` counts <bos> and <eos>
        )
        ids = [pair.target.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return pair.batch_decode(ids)

    return translate


def timed(translate, lines: list[str], batch_size: int) -> tuple[list[str], float]:
    translate(lines[:1])  # the first call sets things up
    start = time.perf_counter()
    batches = (lines[first : first + batch_size] for first in range(0, len(lines), batch_size))
    translations = [line for batch in batches for line in translate(batch)]
    return translations, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path, help="the folder of a model and its tokenizer")
    parser.add_argument("sources", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument("--lines", type=int, help="use only the first lines, to try things out")
    parser.add_argument("--beams", type=int, default=4)
    parser.add_argument("--max-length", type=int, default=64)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    rows = load_parallel(args.sources, args.references).to_list()[: args.lines]
    rows.sort(key=lambda row: len(row["src"]))
    sources, references = [row["src"] for row in rows], [row["tgt"] for row in rows]
    pair = TranslationTokenizer.load(args.model)
    model = AutoModelForSeq2SeqLM.from_pretrained(args.model, dtype=torch.float32)

    engines = {"generate": with_generate(model, pair, args)}
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("float32", "int8"):
            folder = Path(scratch) / kind
            export_tokenizer(pair, folder, to="ctranslate2", model=model, quantization=kind)
            engines[f"CTranslate2 {kind}"] = with_ctranslate2(folder, args)
    results = {name: timed(engine, sources, args.batch_size) for name, engine in engines.items()}

    bleu, (originals, _) = sacrebleu.BLEU(), results["generate"]
    print(f"{'':20}{'BLEU':>6}{'sentences/s':>13}{'same as generate':>18}")
    for name, (translations, seconds) in results.items():
        score = bleu.corpus_score(translations, [references]).score
        same = sum(one == other for one, other in zip(translations, originals, strict=True))
        print(f"{name:20}{score:6.1f}{len(sources) / seconds:13.1f}{same / len(sources):18.1%}")
    print(f"{len(sources):,} sentences, {args.threads} threads, {bleu.get_signature()}")


if __name__ == "__main__":
    main()
