import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from datasets.fingerprint import Hasher
from transformers import AutoTokenizer, PreTrainedTokenizerFast, set_seed

from mtvocab import JointBPETokenizer, MtvocabError, MtvocabWarning, TranslationTokenizer
from support import bare, files_in, on_sample, sample, separate

DE, EN = sample("de", "val"), sample("en", "val")


@pytest.fixture(params=["joint", "separate"])
def pair(request):
    return (
        TranslationTokenizer(on_sample()) if request.param == "joint" else copy.deepcopy(separate())
    )


def test_the_training_format(pair):
    assert isinstance(pair, PreTrainedTokenizerFast)
    batch = pair(DE, text_target=EN)
    assert list(batch) == ["input_ids", "attention_mask", "labels"]
    assert batch["input_ids"] == [[*ids, 3] for ids in bare(pair.source, DE)]
    assert batch["labels"] == [[*ids, 3] for ids in bare(pair.target, EN)]
    assert pair(text_target=EN)["input_ids"] == batch["labels"]
    assert pair(DE[0], text_target=EN[0]) == {key: rows[0] for key, rows in batch.items()}
    assert pair.batch_decode(batch["labels"]) == EN
    assert (len(pair), pair.vocab) == (len(pair.source), pair.source.vocab)


@pytest.mark.parametrize("side", ["right", "left"])
def test_padding_never_counts_in_the_loss(pair, side):
    pair.padding_side = side
    batch = pair(["", DE[0]], text_target=["", EN[0]], padding=True, return_tensors="pt")
    order = 1 if side == "right" else -1
    first = {key: rows[0].tolist()[::order] for key, rows in batch.items()}
    for key, value, padding in (("input_ids", 3, 0), ("attention_mask", 1, 0), ("labels", 3, -100)):
        assert (first[key][0], set(first[key][1:])) == (value, {padding})


def test_an_empty_source_in_every_shape(pair):
    assert pair.encode(" ") == pair("")["input_ids"] == [3]
    assert pair(["", ""], padding=True)["input_ids"] == [[3], [3]]
    assert pair("", text_target="", return_tensors="np")["input_ids"].tolist() == [[3]]
    assert pair(["", DE[0]], return_length=True)["length"][0] == 1
    assert pair("", return_length=True)["length"] == [1]
    assert pair("", add_special_tokens=False)["input_ids"] == []


def test_truncated_labels_end_in_eos_and_the_limit_is_saved(pair, tmp_path):
    pair.model_max_length = 4
    pair.save_pretrained(tmp_path)
    for each in (pair, TranslationTokenizer.from_pretrained(tmp_path)):
        batch = each(DE[0], text_target=EN[0], truncation=True)
        assert batch["input_ids"] == [*bare(pair.source, DE[0])[:3], 3]
        assert batch["labels"] == [*bare(pair.target, EN[0])[:3], 3]
    assert len(pair(DE[0], text_target=EN[0], truncation=True, max_target_length=2)["labels"]) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p(DE[:3], text_target=EN[:2]), "a list of 3.*a list of 2"),
        (lambda p: p(DE[0], text_target=EN[:1]), "one sentence.*a list of 1"),
        (lambda p: p(DE, EN), "text_target="),
        (lambda p: p(["a", "b"], text_target=["a", None]), "text_target.*row 2.*None"),
        (lambda p: p.with_dropout(10), "from 0 to 1"),
        (lambda _: TranslationTokenizer(JointBPETokenizer()), "not trained"),
        (lambda _: TranslationTokenizer("folder"), "not a str"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(MtvocabError, match=message):
        call(separate())


def test_threads_never_mix_the_sides(pair):
    expected = pair(DE[0], text_target=EN[0])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: pair(DE[0], text_target=EN[0]), range(2000)))
    assert all(result == expected for result in results)


def test_copies_behave_alike_and_share_a_fingerprint(pair, tmp_path, monkeypatch):
    fresh, expected = Hasher.hash(pair), pair([*DE, "<eos>"], text_target=[*EN, "<eos>"])
    pair(DE, text_target=EN, padding=True, truncation=True, max_length=5)
    assert pair.token_to_id
    assert Hasher.hash(pair) == fresh
    pair.save(tmp_path / "tok")
    monkeypatch.chdir(tmp_path)
    loaded = [
        TranslationTokenizer.load(tmp_path / "tok"),
        TranslationTokenizer.from_pretrained("./tok"),
    ]
    assert Hasher.hash(loaded[0]) == Hasher.hash(loaded[1])
    assert Hasher.hash(TranslationTokenizer(pair.source, on_sample("raw"))) != fresh
    for other in (*loaded, pickle.loads(pickle.dumps(pair))):
        assert other([*DE, "<eos>"], text_target=[*EN, "<eos>"]) == expected


def test_stock_files_give_the_source_ids_and_the_labels(pair, tmp_path):
    pair.save_pretrained(tmp_path)
    assert "config.json" not in files_in(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path)(DE) == pair(DE)
    if pair.target is not pair.source:
        assert AutoTokenizer.from_pretrained(tmp_path / "target")(EN) == pair(text_target=EN)


def test_with_source_eos_a_joint_vocabulary_needs_no_custom_code(tmp_path):
    pair = TranslationTokenizer(on_sample(), source_eos=True)
    pair.save(tmp_path)
    expected = pair([*DE, ""], text_target=[*EN, ""])
    for loaded in (AutoTokenizer.from_pretrained(tmp_path), TranslationTokenizer.load(tmp_path)):
        assert loaded([*DE, ""], text_target=[*EN, ""]) == expected
    assert JointBPETokenizer.load(tmp_path).encode("") == [2, 3]


def test_a_token_added_to_a_joint_pair_reaches_both_sides():
    pair = TranslationTokenizer(on_sample())
    pair.add_tokens(["[x]"])
    assert pair("[x]", text_target="[x]") == {
        "input_ids": [marker := pair.token_to_id["▁"], 800, 3],
        "attention_mask": [1, 1, 1],
        "labels": [marker, 800, 3],
    }
    assert (pair.decode([800]), len(on_sample())) == ("[x]", 800)


def test_dropout_is_fresh_lossless_and_never_saved(pair, tmp_path):
    plain, noisy = pair(DE, text_target=EN), pair.with_dropout(0.3)
    first, second = noisy(DE, text_target=EN), noisy(DE, text_target=EN)
    for key in ("input_ids", "labels"):
        assert plain[key] != first[key] != second[key]
    assert pair.batch_decode(first["labels"]) == EN
    assert pair(DE, text_target=EN) == plain
    noisy.save(tmp_path / "noisy")
    pair.save(tmp_path / "plain")
    assert files_in(tmp_path / "noisy") == files_in(tmp_path / "plain")


def test_dropout_follows_the_seed_and_keeps_the_stock_keywords(pair):
    noisy, results = pair.with_dropout(0.3), []
    for seed in (1, 1, 2):
        set_seed(seed)
        results.append(
            noisy([*DE, ""], text_target=[*EN, ""], padding=True, truncation=True, max_length=20)
        )
    assert results[0] == results[1] != results[2]
    assert {len(row) for row in results[0]["input_ids"] + results[0]["labels"]} == {20}
    assert (noisy("")["input_ids"], pair.with_dropout(1).tokenize("Ein")) == ([3], list("▁Ein"))
    with pytest.warns(MtvocabWarning, match="does not follow the seed"):
        offsets = pair.with_dropout(1)("ab", return_offsets_mapping=True)["offset_mapping"]
    assert offsets[1:-1] == [(0, 1), (1, 2)]
