"""`verify` against real EOLE, over random changes of an export and of the model that it trains.

EOLE's own code reads the config, numbers the tokens, transforms the text of every corpus, saves the
model without its weights, and then reads text for that model as `eole predict` does.
"""

import copy
import functools
import json
import re
import shutil

import pytest
import yaml

from eole_codes import as_subword_nmt_cuts, config_with_codes
from external.random_changes import ERROR, OTHER, SAME, Tally, answer_of, generators, hard_lines
from external.real_eole import WHAT_THE_USER_ADDS, eole
from mtvocab import TranslationTokenizer, export_eole, read_eole_vocab
from mtvocab.core.backend import tags_of
from mtvocab.formats.agreement import HARD_SENTENCES
from support import SAMPLE, lines_of, on_sample, sample, trained, write

pytestmark = pytest.mark.external

FILES = {"path_src": "train.de", "path_tgt": "train.en"}
SENTENCEPIECE = ("transforms_configs", "sentencepiece")
SPECIALS = ("pad_token", "unk_token", "bos_token", "eos_token")
AFFIXES = ["", "", "", "▁<2de>", "▁<2de>", "<2de>", "<eos>", "<bos>", "▁der", "▁<2xx>", None]
TRANSFORMS = [
    [],
    ["sentencepiece"],
    ["sentencepiece", "filtertoolong"],
    ["filtertoolong", "sentencepiece"],
    ["sentencepiece", "prefix"],
    ["prefix", "sentencepiece"],
    ["sentencepiece", "suffix"],
    ["sentencepiece", "prefix", "suffix"],
    ["sentencepiece", "sentencepiece"],
    ["sentencepiece", "docify"],
    ["sentencepiece", "tokenmask"],
    ["normalize", "sentencepiece"],
    ["bpe"],
]
# What `eole predict` reads in a saved config, and the values to try.
PREDICTION_KEYS = {
    ("share_vocab",): [True, False],
    ("transforms",): TRANSFORMS,
    ("transforms_configs", "prefix", "src_prefix"): AFFIXES[:-1],
    (*SENTENCEPIECE, "replace_newline_sentinel"): [True, False],
    (*SENTENCEPIECE, "tgt_vocab_threshold"): [0, 5],
    ("pad_token",): ["<blank>", "<pad>"],
    ("decoder_start_token",): ["<eos>", "<bos>", "<s>", ""],
}
TRAINING_KEYS = PREDICTION_KEYS | {
    ("src_vocab_size",): [0, 499, 700, 800, 805, 32000],
    ("tgt_vocab_size",): [0, 399, 800],
    ("src_words_min_frequency",): [0, 1, 2],
    ("tgt_words_min_frequency",): [0, 2],
    ("vocab_size_multiple",): [0, 7, 8],
    ("unk_token",): ["<UNK>", "<pad>"],
    ("bos_token",): ["<s>", "<eos>"],
    ("eos_token",): ["</s>", "<bos>"],
    ("tgt_vocab",): ["other/joint.vocab"],
    (*SENTENCEPIECE, "tgt_subword_model"): ["other/joint.model"],
    (*SENTENCEPIECE, "src_subword_alpha"): [0, 0.1, 2],
    (*SENTENCEPIECE, "tgt_subword_nbest"): [0, 1, -1],
    ("training", "update_vocab"): [True, False],
}
ID_KEYS = {key[-1] for key in TRAINING_KEYS} | {"src_vocab", "src_subword_model", "train_from"}
ID_KEYS |= {f"{role}_{affix}" for role in ("src", "tgt") for affix in ("prefix", "suffix")}


def tokenizers():
    tags = on_sample("bytes-tags")
    german = trained(sample("de"), 500, byte_fallback=True)
    english = trained(sample("en"), 400, byte_fallback=True)
    french = [line.replace(".", "\xa0!").replace(",", "\u202f;") for line in sample("de")]
    bare_pair = functools.partial(TranslationTokenizer, source_eos=False)  # as EOLE frames
    return {
        "plain": bare_pair(on_sample()),
        "suffix": bare_pair(on_sample("suffix-tags")),
        "tags": bare_pair(tags),
        "tgt_lang": bare_pair(tags, tgt_lang="de"),
        "symbols": bare_pair(tags.extend(symbols=["<b>", "｟newline｠"], verbose=False)),
        "separate": bare_pair(german, english),
        "spaces": bare_pair(trained(french, 500, keep_unicode_spaces=True)),
        "codes": bare_pair(as_subword_nmt_cuts()),
    }


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """A function from the name of a tokenizer to itself and a folder that is ready for training.

    It also holds another run's export, and models that EOLE saved without and with `update_vocab`.
    """
    pairs, other = tokenizers(), tmp_path_factory.mktemp("other")
    settings = {"byte_fallback": True, "language_tags": ["<2de>", ">>en<<"]}
    export_eole(trained(sample("de")[50:] + sample("en"), 800, **settings), other)

    @functools.cache
    def prepare(name):
        pair, folder = pairs[name], tmp_path_factory.mktemp(name)
        shutil.copytree(other, folder / "other")
        files = [shutil.copy(SAMPLE / f"val.{file[-2:]}", folder / file) for file in FILES.values()]
        corpus = [(*files, "de")] if name in ("suffix", "tags", "tgt_lang") else [(*files, "none")]
        valid = corpus if name == "tags" else []
        config, path = copy.deepcopy(WHAT_THE_USER_ADDS), folder / "eole.yaml"
        if name == "codes":
            config |= config_with_codes(pair.source, folder) | {"data": {"mine": dict(FILES)}}
        else:
            export_eole(pair, folder, corpus=corpus, val_corpus=valid, relative=True)
            config |= yaml.safe_load(path.read_text())
        config["training"]["reset_optim"] = "states"
        if pair.tgt_lang:
            config["transforms_configs"]["prefix"] = {"src_prefix": "▁<2de>"}
        updating = config["training"] | {"train_from": "first", "update_vocab": True}
        for model, values in {"updated": config | {"training": updating}, "first": config}.items():
            write(folder / f"{model}.yaml", yaml.safe_dump(values))
        for model in ("first", "updated"):
            assert "crash" not in eole("load", folder / f"{model}.yaml")
            assert eole("save", folder / model) == {}
        write(path, yaml.safe_dump(config))
        return pair, folder

    return list(pairs), prepare


def section_of(config, key):
    for name in key[:-1]:
        config = config.setdefault(name, {})
    return config


def keys_in(config, section=()):
    for name, value in config.items():
        if isinstance(value, dict):
            yield from keys_in(value, (*section, name))
        elif name in ID_KEYS:
            yield (*section, name)


def set_key(rng, config, table=TRAINING_KEYS):
    key = rng.choice(list(table))
    section_of(config, key)[key[-1]] = value = rng.choice(table[key])
    return f"{key} is {value!r}"


def drop_key(rng, config, keys=None):
    key = rng.choice(keys or sorted(keys_in(config)))
    del section_of(config, key)[key[-1]]
    return f"{key} is dropped"


def move_key(rng, config):
    key = rng.choice(sorted(keys_in(config)))
    sections = [(), ("training",), SENTENCEPIECE, *(("data", name) for name in config["data"])]
    new = (*rng.choice(sections), key[-1])
    section_of(config, new)[key[-1]] = section_of(config, key).pop(key[-1])
    return f"{key} is moved to {new}"


def move_transforms(rng, config):
    transforms = config.pop("transforms", [])
    for corpus in config["data"].values():
        corpus["transforms"] = list(transforms)
    return "the transforms stand under the corpora"


def set_corpus(rng, config):
    name, transform = (
        rng.choice([*config["data"], "valid", "new"]),
        rng.choice(["prefix", "suffix"]),
    )
    corpus = config["data"].setdefault(name, FILES | {"src_prefix": "", "tgt_prefix": ""})
    corpus[f"src_{transform}"] = rng.choice(AFFIXES)
    corpus[f"tgt_{transform}"] = rng.choice(["", rng.choice(AFFIXES)])
    corpus["transforms"] = rng.choice([["sentencepiece", transform], rng.choice(TRANSFORMS)])
    return f"{name} is {corpus}"


def set_sampling(rng, config):
    role = rng.choice(["src", "tgt"])
    options = {f"{role}_subword_alpha": 0.1, f"{role}_subword_nbest": rng.choice([-1, 1, 64])}
    section_of(config, (*SENTENCEPIECE, "")).update(options)
    return str(options)


def change_rows(rng, rows, new_row):
    one, two = rng.choice([0, 1, len(rows) - 1, rng.randrange(len(rows))]), rng.randrange(len(rows))
    how = rng.choice(["added", "appended", "repeated", "removed", "swapped"])
    if how == "swapped":
        rows[one], rows[two] = rows[two], rows[one]
    elif how == "removed":
        del rows[one]
    else:
        rows.insert(
            one if how == "added" else len(rows), rows[one] if how == "repeated" else new_row
        )
    return f"row {one} is {how}"


def change_vocab_file(rng, folder):
    path = rng.choice(sorted(folder.glob("*.vocab")))
    rows = lines_of(path)
    forms = {
        "has CRLF": [row + "\r" for row in rows],
        "has no counts": [row.split("\t")[0] for row in rows],
        "has a byte order mark": ["\ufeff" + rows[0], *rows[1:]],
    }
    how = rng.choice([*forms, *[None] * 6])
    rows, how = (forms[how], how) if how else (rows, change_rows(rng, rows, "new\t1"))
    write(path, "\n".join(rows) + "\n")
    return f"{path.name}: {how}"


def take_from_another_run(rng, folder, other, kinds=("vocab", "model")):
    kind = rng.choice(kinds)
    if kind == "model" and (codes := folder / "joint.codes").exists():
        write(codes, "\n".join(lines_of(codes)[: -rng.randint(1, 50)]))
        return "the codes are from a shorter run"
    path = rng.choice(sorted(folder.glob(f"*.{kind}")))
    shutil.copy(other / f"joint.{kind}", path)
    return f"{path.name} is from another run"


def respelled(text, folder):
    """Swap the names of two transforms where codes cut the text, so that every change applies."""
    swaps = {"bpe": "sentencepiece", "sentencepiece": "bpe"}
    has_codes = (folder / "joint.codes").exists()
    return re.sub("bpe|sentencepiece", lambda found: swaps[found[0]], text) if has_codes else text


def change_export(rng, folder, count):
    config, changes = yaml.safe_load(respelled((folder / "eole.yaml").read_text(), folder)), []
    if rng.random() < 0.3:
        config["training"]["train_from"] = model = rng.choice(["first", "updated"])
        changes.append(f"train_from is {model}")
    of_keys = [*[set_key] * 5, *[drop_key] * 3, move_key, move_transforms, set_sampling]
    of_keys += [set_corpus] * 3
    for _ in range(count):
        if (draw := rng.random()) < 0.75:
            changes.append(rng.choice(of_keys)(rng, config))
        elif draw < 0.92:
            changes.append(change_vocab_file(rng, folder))
        else:
            changes.append(take_from_another_run(rng, folder, folder / "other"))
    write(folder / "eole.yaml", respelled(yaml.safe_dump(config, allow_unicode=True), folder))
    return changes


def change_model(rng, model):
    config = json.loads(respelled((model / "config.json").read_text(), model))
    vocab = json.loads((model / "vocab.json").read_text())
    read = [key for key in keys_in(config) if key in PREDICTION_KEYS or key[:2] == SENTENCEPIECE]
    markers = {("decoder_start_token",): ["<eos>", "<bos>"], ("specials", "eos_token"): ["</s>"]}
    changes = [
        lambda: set_key(rng, config, PREDICTION_KEYS),
        lambda: drop_key(rng, config, sorted(read)),
        lambda: set_key(rng, vocab, markers) + " in vocab.json",
        lambda: drop_key(rng, vocab, [("specials",), ("decoder_start_token",)]) + " in vocab.json",
        lambda: change_rows(rng, vocab[rng.choice(["src", "tgt"])], "new"),
        lambda: take_from_another_run(rng, model, model.parent / "other", ["model"]),
    ]
    [change] = rng.choices(changes, [3, 3, 1, 1, 3, 1])
    how = change()
    write(model / "config.json", respelled(json.dumps(config), model))
    write(model / "vocab.json", json.dumps(vocab))
    return [f"in the saved model, {how}"]


def has_our_tokens(vocabs, rows):
    """`rows` are those that were exported, by role."""
    return all(
        [token for token in vocabs[role] if not token.startswith("averyunlikelytoken")] == tokens
        and [vocabs["specials"][key] for key in SPECIALS] == tokens[:4]
        for role, tokens in rows.items()
    )


def has_our_ids(theirs, pair, lines, languages):
    """A corpus may have any one target language. Lines that EOLE drops have no IDs to differ."""

    def agree(role, ours):
        return all(ids in (None, row) for ids, row in zip(theirs[role], ours, strict=True))

    assert any(theirs["src"])
    untagged = TranslationTokenizer(pair.source, pair.target, source_eos=False)
    sources = (untagged(lines, tgt_lang=language)["input_ids"] for language in languages)
    return agree("tgt", pair.target(lines)["input_ids"]) and any(agree("src", s) for s in sources)


def languages_of(pair, has_learned):
    """A model that is yet to be trained may get any tag, or none, in place of a saved one."""
    tags = tags_of(pair.source.backend_tokenizer).values()
    return [pair.tgt_lang] if has_learned or not pair.tgt_lang else [None, *tags]


def continues_a_model(folder):
    """Whether the config trains on from a model whose vocabulary it keeps."""
    training = yaml.safe_load((folder / "eole.yaml").read_text())["training"]
    model = training.get("train_from")
    return bool(model) and not training.get("update_vocab", model == "updated")


def in_training(pair, folder, rows, lines, has_learned):
    """What EOLE gives on every corpus. Unless it fails, it saves a model."""
    vocabs = eole("load", folder / "eole.yaml")
    if "crash" in vocabs:
        return ERROR
    corpora = yaml.safe_load((folder / "eole.yaml").read_text())["data"]
    answers = [eole("encode", lines, corpus) for corpus in corpora]
    if any("crash" in answer for answer in answers):
        return ERROR
    assert eole("save", folder / "model") == {}
    languages = languages_of(pair, has_learned)
    languages += tags_of(pair.source.backend_tokenizer).values()
    same = all(has_our_ids(answer, pair, lines, languages) for answer in answers)
    return SAME if same and has_our_tokens(vocabs, rows) else OTHER


def in_prediction(pair, model, rows, lines, has_learned=True):
    answer = eole("predict", model, lines)
    if "crash" in answer:
        return ERROR
    same = has_our_tokens(answer["vocabs"], rows) and has_our_ids(
        answer, pair, lines, languages_of(pair, has_learned)
    )
    return SAME if same else OTHER


def test_verify_and_eole_agree_on_random_changes(start, tmp_path):
    (names, prepare), tally = start, Tally("EOLE")
    # About one in twenty that differ cannot be checked, so fewer changes pass a tenth by chance.
    for rng in generators(quick=100):
        name = rng.choice(names)
        pair, original = prepare(name)
        folder = shutil.copytree(original, tmp_path / "run", symlinks=True)
        stems = {role: role if name == "separate" else "joint" for role in ("src", "tgt")}
        rows = {r: list(read_eole_vocab(folder / f"{s}.vocab").tokens) for r, s in stems.items()}
        is_hard = rng.random() < 0.25
        text = hard_lines(rng, pair.source) if is_hard else sample("de", "val")[:3]
        words = {row.strip("▁").removesuffix("@@") for row in rows["src"] + rows["tgt"]} - {""}
        sentences = [line.replace("\t", " ") for line in HARD_SENTENCES]
        lines = [*text, *sentences, *sample("en", "val"), *sorted(words)]

        if rng.random() < 0.2:
            changes, path = change_model(rng, folder / "first"), folder / "first"
            truth = in_prediction(pair, path, rows, lines)
        else:
            count = rng.choice([0, 1] if is_hard else [1, 1, 2])
            changes, path = change_export(rng, folder, count), folder / "eole.yaml"
            has_learned = continues_a_model(folder)
            truth = in_training(pair, folder, rows, lines, has_learned)
            if truth == SAME and rng.choice([False, True]):
                path, has_learned = folder / "model", True
                shutil.rmtree(path)
                truth = in_training(pair, folder, rows, lines, has_learned)
            if truth == SAME:
                truth = in_prediction(pair, folder / "model", rows, lines, has_learned)
        what = f"{name}, {path.name}: {changes}, {text if is_hard else 'plain text'}"
        tally.add(what, answer_of(pair, path, text), truth)
        shutil.rmtree(folder)
    tally.check()
