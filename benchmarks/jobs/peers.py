"""The peers' jobs. Each imports only its own tool, which may have an environment of its own."""

import os
import sys
from pathlib import Path

from job import batches, run, seconds

THREADS = os.cpu_count()


def train_tokenizers(text, out, size):
    """The stock trainer with our default pipeline, so that it learns what `--exact` learns."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

    classes = Regex(r"▁?[\p{L}\p{M}]+|▁?\p{N}+|▁?[^\p{L}\p{M}\p{N}▁]+")
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    spaces = [(r"[ \t\n\x0B\f\r]+", " "), (r"\A | \z| (?=▁)", "")]
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFC(),
            normalizers.Replace("▁", "\ufdd0"),
            *(normalizers.Replace(Regex(pattern), new) for pattern, new in spaces),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(), pre_tokenizers.Split(classes, "isolated")]
    )
    specials = ["<pad>", "<unk>", "<bos>", "<eos>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(
        vocab_size=int(size), min_frequency=2, special_tokens=specials, show_progress=False
    )
    tokenizer.train([text], trainer)
    tokenizer.save(f"{out}/tokenizer.json")


def train_sentencepiece(text, out, size, sample="0"):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input=text,
        model_prefix=f"{out}/sp",
        model_type="bpe",
        vocab_size=int(size),
        character_coverage=1.0,
        hard_vocab_limit=False,
        input_sentence_size=int(sample),
        num_threads=THREADS,
        minloglevel=2,
    )


def train_yttm(text, out, size):
    import youtokentome

    youtokentome.BPE.train(text, f"{out}/yttm.model", int(size), n_threads=THREADS)


def tokens_tokenizers(model, text):
    from tokenizers import Tokenizer

    encode = Tokenizer.from_file(f"{model}/tokenizer.json").encode_batch_fast
    return sum(len(row.ids) for b in batches(text) for row in encode(b, add_special_tokens=False))


def tokens_tokenizers1(model, text):
    from tokenizers import Tokenizer

    encode = Tokenizer.from_file(f"{model}/tokenizer.json").compile().encode_batch
    return sum(len(row.ids) for b in batches(text) for row in encode(b, add_special_tokens=False))


def tokens_gigatoken(model, text):
    """It takes neither our normaliser nor our pre-tokenizer, so it does less of the work."""
    import json

    import awkward
    import gigatoken

    spec = json.loads(Path(model, "tokenizer.json").read_bytes())
    spec |= {"normalizer": None, "pre_tokenizer": spec["pre_tokenizer"]["pretokenizers"][0]}
    encode = gigatoken.Tokenizer.from_json(json.dumps(spec)).encode_batch
    return sum(int(awkward.count(encode(batch))) for batch in batches(text))


def tokens_sentencepiece(model, text):
    import sentencepiece

    encode = sentencepiece.SentencePieceProcessor(f"{model}/sp.model", num_threads=THREADS).encode
    return sum(len(row) for batch in batches(text) for row in encode(batch))


def tokens_yttm(model, text):
    import youtokentome

    encode = youtokentome.BPE(f"{model}/yttm.model", n_threads=THREADS).encode
    return sum(len(row) for batch in batches(text) for row in encode(batch))


def encode_sentencepiece(model, text, out):
    import sentencepiece

    encode = sentencepiece.SentencePieceProcessor(f"{model}/sp.model", num_threads=THREADS).encode
    with Path(out).open("w") as file:
        for batch in batches(text):
            file.writelines(" ".join(map(str, row)) + "\n" for row in encode(batch))


def decode_sentencepiece(model, ids):
    """Lines of IDs to lines of text, as `mtvocab decode` does."""
    import sentencepiece

    decode = sentencepiece.SentencePieceProcessor(f"{model}/sp.model", num_threads=THREADS).decode
    for batch in batches(ids):
        texts = decode([list(map(int, line.split())) for line in batch])
        sys.stdout.buffer.write("\n".join([*texts, ""]).encode())


def read_vocab(path):
    from eole.inputters.inputter import _read_vocab_file

    return seconds(lambda: _read_vocab_file(path, 0))


if __name__ == "__main__":
    run(globals())
