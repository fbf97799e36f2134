"""`verify`'s answers, held against those of `transformers` and CTranslate2 over random changes."""

import functools
import json
import shutil

import ctranslate2
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, MarianConfig

from external.random_changes import ERROR, OTHER, SAME, Tally, answer_of, generators, hard_lines
from mtvocab import TranslationTokenizer, export_tokenizer
from mtvocab.formats.agreement import probes_for
from support import on_sample, sample, tiny_model, write

pytestmark = [pytest.mark.external, pytest.mark.filterwarnings("ignore")]

PIPELINES = ("default", "bytes-tags", "suffix-tags", "nfkc-lower", "symbols")
DROPPED = object()
MODEL_KEYS = {
    **{f"{name}_token_id": [0, 1, 2, 3, 7] for name in ("pad", "eos", "decoder_start")},
    "vocab_size": [799, 801],
    "comment": ["mine"],
}
KEYS = {
    "tokenizer_config.json": {
        "eos_token": ["</s>", "<bos>", "<eos>"],
        "unk_token": ["[UNK]", "<pad>"],
        "pad_token": ["<eos>", "[PAD]"],
        "mask_token": ["<mask>"],
        "extra_special_tokens": [["<sep>"], ["<eos>"]],
        "split_special_tokens": [True, False],
        "add_bos_token": [True, False],
        "add_prefix_space": [True, False],
        "model_max_length": [512],
        "tokenizer_class": ["TokenizersBackend", "GPT2Tokenizer", "NllbTokenizer"],
        "added_tokens_decoder": [{"800": {"content": "Hundehütte"}}],
        "clean_up_tokenization_spaces": [True],
    },
    "tokenizer.json": {
        "normalizer": [None, {"type": "Lowercase"}, {"type": "NFKC"}, {"type": "NFD"}],
        "pre_tokenizer": [{"type": "Whitespace"}, {"type": "Metaspace", "replacement": "▁"}],
        "post_processor": [None],
        "decoder": [None],
        "model.dropout": [0.1, 0.0],
        "model.fuse_unk": [True],
        "model.byte_fallback": [True, False],
    },
}
HF_KEYS = KEYS | {"config.json": MODEL_KEYS, "generation_config.json": MODEL_KEYS}
CT2_KEYS = {
    "config.json": {
        **{
            f"{name}_token": ["<pad>", "<unk>", "<bos>", "<eos>", "</s>"]
            for name in ("unk", "bos", "eos", "decoder_start")
        },
        "add_source_bos": [True, False],
        "add_source_eos": [True, False],
        "comment": ["mine"],
    }
}


@functools.cache
def original(root, pipeline):
    pair, folder = TranslationTokenizer(on_sample(pipeline), source_eos=True), root / pipeline
    torch.manual_seed(0)
    model = tiny_model(MarianConfig, d_model=16, init_std=0.5, **pair.model_config())
    torch.manual_seed(PIPELINES.index(pipeline))
    torch.nn.init.normal_(model.get_input_embeddings().weight)
    model.save_pretrained(folder / "hf"), pair.save_pretrained(folder / "hf")
    export_tokenizer(pair, folder / "ct2", "ctranslate2", model)
    return pair, folder


def change_key(rng, folder, keys):
    name = rng.choice(list(keys))
    content, path = json.loads((folder / name).read_text()), rng.choice(list(keys[name]))
    *outer, key = path.split(".")
    holder, value = (
        content[outer[0]] if outer else content,
        rng.choice([*keys[name][path], DROPPED]),
    )
    if value is DROPPED:
        moved = holder.pop(key, None)
        if name != "tokenizer.json":  # which has no place for other keys
            content["elsewhere"] = {key: moved}
    else:
        holder[key] = value
    write(folder / name, json.dumps(content, indent=2))
    return f"{name}: {path} {'dropped or moved' if value is DROPPED else value}"


def change_rows(rng, rows, new_row):
    one, other = rng.sample(range(len(rows)), 2)
    how = rng.choice(["added", "removed", "swapped", "saved again"])
    if how == "added":
        rows.insert(rng.choice([one, len(rows)]), new_row)
    elif how == "removed":
        del rows[rng.choice([one, -1])]
    elif how == "swapped":
        rows[one], rows[other] = rows[other], rows[one]
    return f"row {one} {how}"


def change_tokenizer_rows(rng, folder):
    spec = json.loads((folder / "tokenizer.json").read_text())
    if rng.random() < 0.5:
        said = "merges: " + change_rows(rng, spec["model"]["merges"], spec["model"]["merges"][0])
    else:
        said = "vocab: " + change_rows(rng, tokens := list(spec["model"]["vocab"]), "zzz")
        spec["model"]["vocab"] = {token: id_ for id_, token in enumerate(tokens)}
    write(folder / "tokenizer.json", json.dumps(spec))
    return said


def take_from_another_run(rng, root, folder, kind, names):
    pipeline, name = rng.choice(PIPELINES), rng.choice(names)
    shutil.copy(original(root, pipeline)[1] / kind / name, folder)
    return f"{name} from {pipeline}"


def new_case(rng, root, kind):
    pipeline = rng.choice(PIPELINES)
    pair, folder = original(root, pipeline)
    shutil.rmtree(root / "changed", ignore_errors=True)
    text = rng.choices([None, rng.sample(sample("de"), 20), hard_lines(rng, pair)], [1, 5, 4])[0]
    return pair, folder / kind, shutil.copytree(folder / kind, root / "changed"), text, pipeline


def stock_agrees(pair, folder, text, **options):
    stock = AutoTokenizer.from_pretrained(folder)
    lines = [line for line in probes_for(pair.source.backend_tokenizer) if line.strip()]
    lines += [*sample("de"), *sample("en"), *(text or [])]
    theirs, ours = (tok(lines, **options)["input_ids"] for tok in (stock, pair))
    roles = zip(
        (stock.pad_token_id, stock.unk_token_id, stock.eos_token_id), (0, 1, 3), strict=True
    )
    same_roles = all(there in (here, None) for there, here in roles)
    return stock.get_vocab() == pair.get_vocab() and same_roles and theirs == ours


def model_agrees(pair, folder):
    """Ask which IDs the model trains with, and which it starts, ends and pads with."""
    model = AutoModelForSeq2SeqLM.from_pretrained(folder)
    fed = model.prepare_decoder_input_ids_from_labels(torch.tensor([[7, -100, -100]]))
    model.final_logits_bias[0, 3] = 1e6
    written = model.generate(torch.tensor([[7, 3]]), max_new_tokens=4)
    ids = (model.config.eos_token_id, model.generation_config.pad_token_id)
    return (fed.tolist(), written.tolist(), ids) == ([[2, 7, 0]], [[2, 3]], (3, 0))


def truth(question):
    try:
        return SAME if question() else OTHER
    except Exception:  # the toolkit refuses the files
        return ERROR


def test_hugging_face(tmp_path):
    tally = Tally("Hugging Face")
    for rng in generators(quick=30):
        pair, _, folder, text, pipeline = new_case(rng, tmp_path, "hf")
        names = ["tokenizer.json", "tokenizer_config.json", "config.json"]
        change = rng.choices(
            [
                lambda: "no change",
                functools.partial(change_key, rng, folder, HF_KEYS),
                functools.partial(change_tokenizer_rows, rng, folder),
                functools.partial(take_from_another_run, rng, tmp_path, folder, "hf", names),
            ],
            [1, 6, 2, 1],
        )[0]()
        real = truth(functools.partial(whole_folder_agrees, pair, folder, text))
        tally.add(f"{pipeline}, {change}", answer_of(pair, folder, text), real)
    tally.check()


def whole_folder_agrees(pair, folder, text):
    return stock_agrees(pair, folder, text) and model_agrees(pair, folder)


def scores(folder, tokens):
    """Every row of the model is different, so the scores show which IDs CTranslate2 looked up."""
    rows = [tokens[start : start + 50] for start in range(0, len(tokens), 50)]
    translator = ctranslate2.Translator(str(folder))
    scored = [result.log_probs for result in translator.score_batch(rows, rows)]
    return scored, translator.translate_batch(rows[:2], max_decoding_length=3)[0].hypotheses


def conversion_agrees(pair, exported, folder, text):
    tokens = [*pair.token_to_id, "zzz", "no token"]
    same_scores = scores(folder, tokens) == scores(exported, tokens)
    return same_scores and stock_agrees(pair, folder, text, add_special_tokens=False)


def change_token_list(rng, folder):
    tokens = json.loads((file := folder / "shared_vocabulary.json").read_text())
    said = change_rows(rng, tokens, "zzz")
    write(file, json.dumps(tokens))
    return said


def test_ctranslate2(tmp_path):
    tally = Tally("CTranslate2")
    for rng in generators(quick=30):
        pair, exported, folder, text, pipeline = new_case(rng, tmp_path, "ct2")
        names = ["shared_vocabulary.json", "model.bin", "config.json", "tokenizer.json"]
        change = rng.choices(
            [
                lambda: "no change",
                functools.partial(change_key, rng, folder, CT2_KEYS),
                functools.partial(change_key, rng, folder, KEYS),
                functools.partial(change_token_list, rng, folder),
                functools.partial(take_from_another_run, rng, tmp_path, folder, "ct2", names),
            ],
            [1, 4, 1, 2, 2],
        )[0]()
        real = truth(functools.partial(conversion_agrees, pair, exported, folder, text))
        tally.add(f"{pipeline}, {change}", answer_of(pair, folder, text), real)
    tally.check()
