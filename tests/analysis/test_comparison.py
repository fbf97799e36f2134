import json

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoTokenizer, MarianConfig, MarianTokenizer

from mtvocab import MtvocabError, analyze_corpus, compare
from support import SAMPLE, bare, cli, ntrex, on_sample, sample, separate, shared, succeed, write

LINES = ["", *sample("de", "val"), "Ein  Hund", "Ein Пёс"]


def by_hand(encode, decode, unknown):
    rows = list(map(encode, LINES))
    tokens = sum(map(len, rows))
    ratios = [len(ids) / len(line.split()) for ids, line in zip(rows, LINES, strict=True) if line]
    kept = [decode(ids).split() == line.split() for ids, line in zip(rows, LINES, strict=True)]
    return {
        "total_tokens": tokens,
        "avg_tokens_per_word": pytest.approx(sum(ratios) / len(ratios)),
        "unknown_rate": sum(ids.count(unknown) for ids in rows) / tokens,
        "round_trip_rate": sum(kept) / len(LINES),
    }


def figures(tokenizer):
    return compare({"it": tokenizer}, {"de": iter(LINES)}).as_dict()["it"]["de"]


def assert_figures(found, expected, **more):
    assert {key: found[key] for key in [*expected, *more]} == expected | more
    assert found["unknown_rate"] > 0
    assert found["missing_characters"].endswith("Пёс")
    assert 0.8 < found["round_trip_rate"] < 1


def test_ours_has_the_figures_of_stats(folder):
    stats = analyze_corpus(on_sample(), {"de": LINES}).as_dict()["de"]
    for each in (on_sample(), folder / "ours", str(folder / "ours" / "tokenizer.json")):
        found = figures(each)
        expected = {key: stats[key] for key in found.keys() & stats.keys()}
        assert len(expected) == 8
        assert expected["round_trip_rate"] == 32 / 33  # only the Russian is lost
        assert_figures(found, expected, library="mtvocab", vocab_size=800)


def test_a_sentencepiece_model(folder):
    model = SentencePieceProcessor(str(folder / "sp.model"))
    expected = by_hand(model.encode, lambda ids: model.decode(ids) or "", unknown=0)
    for each in (
        folder / "sp.model",
        SentencePieceProcessor(str(folder / "sp.model"), add_eos=True),
    ):
        assert_figures(figures(each), expected, library="sentencepiece", vocab_size=300)


@pytest.mark.parametrize(
    ("file", "name", "library"),
    [
        ("bpe.json", "bpe.json", "tokenizers"),
        ("unigram.json", "unigram.json", "tokenizers"),
        ("bpe.json", "hf", "transformers"),
    ],
)
def test_a_tokenizer_with_other_ids(folder, file, name, library):
    backend = Tokenizer.from_file(str(folder / file))
    expected = by_hand(lambda line: backend.encode(line).ids, backend.decode, unknown=2)
    assert_figures(figures(folder / name), expected, library=library)


def test_padding_and_truncation_are_left_out_and_left_alone(folder):
    backend = Tokenizer.from_file(str(folder / "bpe.json"))
    backend.enable_padding(length=9)
    backend.enable_truncation(9)
    assert figures(backend) == figures(folder / "bpe.json")
    assert len(backend.encode("Ein").ids) == 9


def test_each_text_gets_its_own_of_two_vocabularies():
    texts = {"en": sample("en", "val"), "de": sample("de", "val"), "src": sample("en", "val")}
    result = compare([separate(), on_sample()], texts)
    found = result.tokenizers["TranslationTokenizer 1"].values()
    assert [(f.side, f.vocab_size) for f in found] == [("tgt", 400), ("src", 500), ("src", 500)]
    assert "500 src, 400 tgt" in str(result)


@pytest.mark.filterwarnings("ignore:Recommended")
def test_marian_cuts_each_side_with_its_own_model(folder, tmp_path):
    files = [str(folder / "sp.model"), str(folder / "en300.model")]
    german, english = map(SentencePieceProcessor, files)
    pieces = [model.id_to_piece(n) for model in (german, english) for n in range(300)]
    vocab = {piece: n for n, piece in enumerate(dict.fromkeys([*pieces, "<pad>"]))}
    marian = MarianTokenizer(*files, str(write(tmp_path / "vocab.json", json.dumps(vocab))))
    found = compare({"opus": marian}, {"en": sample("en", "val")}).tokenizers["opus"]["en"]
    assert found.total_tokens == sum(map(len, english.encode(sample("en", "val"))))
    assert found.round_trip_rate > 0.9


@pytest.mark.filterwarnings("ignore:Recommended")
def test_marian_with_a_vocabulary_for_each_side(folder, tmp_path):
    files = [str(folder / "sp.model"), str(folder / "en250.model")]
    for name, file in zip(("source", "target"), files, strict=True):
        model = SentencePieceProcessor(file)
        pieces = [*map(model.id_to_piece, range(len(model))), "<pad>"]
        in_order = pieces if name == "source" else pieces[::-1]
        write(tmp_path / name, json.dumps({piece: n for n, piece in enumerate(in_order)}))
    vocabs = [str(tmp_path / name) for name in ("source", "target")]
    marian = MarianTokenizer(*files, *vocabs, separate_vocabs=True)
    texts = {language: [*sample(language)[:9], "山"] for language in ("de", "en")}
    found = compare({"opus": marian}, texts).tokenizers["opus"].values()
    assert [(f.vocab_size, f.round_trip_rate, f.missing_characters) for f in found] == [
        (301, 0.9, "山"),
        (251, 0.9, "山"),
    ]


def test_whether_the_folder_of_opus_mt_covers_a_language():
    opus = str(shared("opus-mt-fr-en"))
    stock = AutoTokenizer.from_pretrained(opus)
    texts = {language: ntrex(language)[:100] for language in ("fr", "en", "ru")}
    result = compare(opus, texts)
    french, english, russian = result.tokenizers[opus].values()
    labels = stock(text_target=texts["en"], add_special_tokens=False)["input_ids"]
    assert (french.side, french.total_tokens) == ("src", sum(map(len, bare(stock, texts["fr"]))))
    assert (english.side, english.total_tokens) == ("tgt", sum(map(len, labels)))
    assert russian.unknown_rate > 0.3 > 0.01 > french.unknown_rate
    assert russian.missing_characters.startswith("о")
    assert all(stock.unk_token_id in bare(stock, char) for char in russian.missing_characters)
    assert "opus-mt-fr-en (tgt)" in str(result) and "Missing" in str(result)
    # The checkpoint's own languages get their side, whatever would fit better.
    assert compare(opus, {"fr": texts["en"]}).tokenizers[opus]["fr"].side == "src"


def test_characters_that_are_dropped_for_want_of_an_unknown_token_are_missing():
    backend = Tokenizer(models.BPE({"▁": 0, "a": 1}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    found = compare({"it": backend}, {"ru": ["a a", "a жaб б"]}).tokenizers["it"]["ru"]
    assert (found.unknown_rate, found.round_trip_rate, found.missing_characters) == (0, 0.5, "бж")


def test_the_command(folder):
    tokenizers, files = (
        [folder / "ours", folder / "sp.model"],
        [SAMPLE / "val.de", SAMPLE / "val.en"],
    )
    found = json.loads(succeed("compare", *tokenizers, "--text", *files, "--json").out)
    assert found == compare(tokenizers, files).as_dict()
    assert list(found) == list(map(str, tokenizers))
    lines = succeed("compare", *tokenizers, "--lang", f"de={files[0]}", f"en={files[1]}").out
    assert [line.split()[:2] for line in lines.splitlines()[5:9]] == [
        [language, name] for language in ("de", "en") for name in ("ours", "sp.model")
    ]


def test_what_is_no_tokenizer_is_named(folder, tmp_path):
    MarianConfig().save_pretrained(tmp_path / "model")
    cases = {
        SAMPLE / "val.de": "neither a SentencePiece model",
        write(tmp_path / "empty.model", ""): "neither a SentencePiece model",
        write(tmp_path / "vocab.json", '{"model": 7}'): "neither a SentencePiece model",
        write(tmp_path / "cut.model", (folder / "sp.model").read_bytes()[:999]): "damaged",
        tmp_path / "absent": "no such file or folder",
        "absent.model": "no such file or folder",
        tmp_path / "model": "finds no tokenizer in this folder",
        "nobody/nothing": "the Hub gives no such checkpoint",
    }
    for name, message in cases.items():
        result = cli("compare", folder / "ours", name, "--text", SAMPLE / "val.de")
        assert (result.status, result.out) == (1, "")
        assert f"{name}: " in result.err and message in result.err
    empty = cli("compare", tmp_path, "--text", SAMPLE / "val.de")
    assert f"{tmp_path / 'tokenizer.json'}: no such file, so there is no tokenizer" in empty.err
    assert "--text" in cli("compare", folder / "ours").err
    with pytest.raises(MtvocabError, match="A int is no tokenizer"):
        compare([7], LINES)
    with pytest.raises(MtvocabError, match="no sentences"):
        compare(on_sample(), {"de": []})
