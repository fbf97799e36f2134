"""Jobs on mtvocab's tokenizers. `kind` is "joint", "pair", or "stock" for an `AutoTokenizer`."""

import hashlib
import json
from pathlib import Path

from job import batches, run, seconds

DROPOUT = 0.1
ROWS_PER_CALL = 64  # as in a batch of a training run


def _loader(kind):
    if kind == "stock":
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained
    from mtvocab import JointBPETokenizer, TranslationTokenizer

    return {"joint": JointBPETokenizer, "pair": TranslationTokenizer}[kind].load


def tokens_mtvocab(model, text):
    from mtvocab.codec.bulk import BulkEncoder
    from mtvocab.corpus.lines import read_blocks
    from mtvocab.formats.loading import load

    encoder = BulkEncoder(load(Path(model)).source.backend)
    return sum(len(ids.values) for ids in encoder.encode_blocks(read_blocks(Path(text))))


def digest_of_merges(model):
    merges = json.loads(Path(model, "tokenizer.json").read_bytes())["model"]["merges"]
    return hashlib.sha256(repr(merges).encode()).hexdigest()


def load(model, kind):
    loader = _loader(kind)
    return seconds(lambda: loader(model), repeat=5)


def show(model):
    tok = _loader("joint")(model)
    return seconds(lambda: str(tok.show("Ein Hund läuft über die Wiese.")), repeat=9)


def batch_decode(model, text, kind):
    tok = _loader(kind)(model)
    calls = [tok(lines, padding=True)["input_ids"] for lines in batches(text, ROWS_PER_CALL)]
    return seconds(lambda: [tok.batch_decode(rows, skip_special_tokens=True) for rows in calls])


def dropout(model, src, tgt, kind):
    from transformers import set_seed

    tok = _loader(kind)(model)
    if kind == "stock":
        tok.backend_tokenizer.model.dropout = DROPOUT
    else:
        tok = tok.with_dropout(DROPOUT)
    set_seed(0)
    calls = list(zip(batches(src, ROWS_PER_CALL), batches(tgt, ROWS_PER_CALL), strict=True))

    def encode():
        for sources, targets in calls:
            tok(sources, text_target=targets)

    return seconds(encode)


def dropout_dataset(model, src, tgt):
    """One epoch, read as a DataLoader reads it."""
    from mtvocab import encode_dataset, load_parallel

    data = encode_dataset(load_parallel(src, tgt), _loader("pair")(model).with_dropout(DROPOUT))
    rows = list(range(len(data)))
    calls = [rows[start : start + ROWS_PER_CALL] for start in rows[::ROWS_PER_CALL]]
    return seconds(lambda: [len(data.__getitems__(call)) for call in calls])


def dataset(model, src, tgt, kind):
    import datasets

    from mtvocab import encode_dataset, load_parallel

    datasets.disable_caching()
    data, tok = load_parallel(src, tgt), _loader(kind)(model)
    if kind == "pair":
        return seconds(lambda: encode_dataset(data, tok))
    return seconds(lambda: data.map(lambda b: tok(b["src"], text_target=b["tgt"]), batched=True))


def read_vocab(path):
    from mtvocab import read_eole_vocab

    return seconds(lambda: read_eole_vocab(path, 0))


if __name__ == "__main__":
    run(globals())
