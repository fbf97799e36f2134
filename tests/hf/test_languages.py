import functools

import pytest
from datasets import Dataset
from transformers import AutoTokenizer

from mtvocab import MtvocabError, TranslationTokenizer, encode_dataset
from support import bare, cli, on_sample, sample, succeed, trained

ROWS = {"de": sample("de")[:3], "en": sample("en")[:3], "fr": ["Un chien.", "Deux enfants.", ""]}
FLAT = Dataset.from_dict({"id": [1, 2, 3], **ROWS})
NESTED = Dataset.from_list([{"id": row.pop("id"), "translation": row} for row in FLAT])


@functools.cache
def tagged():
    texts = {"fr": ROWS["fr"], "de": sample("de"), "en": sample("en")}
    return trained(texts, language_tags="auto")


@pytest.fixture
def pair():
    return TranslationTokenizer(tagged())


def test_auto_gives_each_language_a_tag_in_sorted_order():
    assert tagged().convert_ids_to_tokens([4, 5, 6]) == ["<2de>", "<2en>", "<2fr>"]
    with pytest.raises(MtvocabError, match="needs the text by language"):
        trained(sample("de"), language_tags="auto")


@pytest.mark.parametrize("source_eos", [False, True])
def test_tgt_lang_gives_the_ids_of_tagged_text(tmp_path, source_eos):
    pair, lines = TranslationTokenizer(tagged(), source_eos=source_eos), ["Ein Hund.", ""]
    typed = [f"<2fr> {line}" for line in lines]
    expected = pair(typed, text_target=lines, padding=True)
    assert pair(lines, text_target=lines, padding=True, tgt_lang="fr") == expected
    pair.tgt_lang = "<2fr>"
    pair.save(tmp_path)
    for each in (pair, TranslationTokenizer.load(tmp_path)):
        assert each(lines, text_target=lines, padding=True) == expected
        assert each.tokenize("Ein") == ["<2fr>", "▁Ein"]
        assert each.encode("Ein", tgt_lang="de")[0] == 4
    assert AutoTokenizer.from_pretrained(tmp_path)(typed) == pair(lines)
    assert succeed("encode", tmp_path, "--pieces", stdin="Ein").out == "<2fr> ▁Ein\n"


@pytest.mark.parametrize("tag", ["<2fr>", ">>fr<<", "__fr__"])
def test_a_code_finds_its_tag(tag):
    tok = trained(sample("de", "val"), 100, language_tags=["<2de>", tag])
    assert TranslationTokenizer(tok, tgt_lang="fr").tokenize("") == [tag]


@pytest.mark.parametrize(
    "use",
    [
        lambda pair: pair("a", tgt_lang="cs"),
        lambda pair: setattr(pair, "tgt_lang", "cs"),
        lambda pair: encode_dataset(FLAT, pair, src="de", tgt="fr", tgt_lang="cs"),
        lambda pair: encode_dataset(
            FLAT.rename_column("fr", "cs"), pair, directions=[("de", "cs")]
        ),
    ],
)
def test_an_unknown_language_lists_the_known_ones(pair, use):
    with pytest.raises(MtvocabError, match=r"'cs'.*de \(<2de>\), en \(<2en>\), fr \(<2fr>\)"):
        use(pair)
    with pytest.raises(MtvocabError, match="has no tags"):
        TranslationTokenizer(on_sample())("a", tgt_lang="de")


@pytest.mark.filterwarnings("ignore:.*truncated")
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dropout", [0, 0.5])
def test_a_tag_survives_truncation(side, dropout):
    plain = TranslationTokenizer(
        tagged(), source_eos=True, model_max_length=4, truncation_side=side
    )
    expected = plain(ROWS["de"], truncation=True, tgt_lang="en")["input_ids"]
    assert [(row[0], row[3:]) for row in expected] == [(5, [3])] * 3
    noisy = plain.with_dropout(dropout)
    assert noisy(ROWS["de"][0], truncation=True, tgt_lang="en")["input_ids"][::3] == [5, 3]
    data = encode_dataset(FLAT, noisy, src="de", tgt="en", tgt_lang="en", too_long="truncate")
    assert [row["input_ids"] for row in data] == expected


@pytest.mark.parametrize(
    "dataset",
    [FLAT, NESTED, FLAT.to_iterable_dataset(), NESTED.to_iterable_dataset().map(dict)],
    ids=["flat", "translation", "stream", "untyped-stream"],
)
def test_directions(pair, dataset):
    rows = list(encode_dataset(dataset, pair, directions=[("de", "en"), ("en", "fr")]))
    assert rows == [
        {"id": n + 1, "src": ROWS[src][n], "tgt": ROWS[tgt][n], "src_lang": src, "tgt_lang": tgt}
        | dict(pair(ROWS[src][n], text_target=ROWS[tgt][n], tgt_lang=tgt))
        for n in range(3)
        for src, tgt in (("de", "en"), ("en", "fr"))
    ]
    every = list(encode_dataset(dataset, pair, directions="all"))
    assert len({(row["src_lang"], row["tgt_lang"]) for row in every}) == len(every) / 3 == 6


def test_directions_with_dropout(pair):
    data = encode_dataset(FLAT, pair.with_dropout(0.3), directions=[("de", "en"), ("de", "fr")])
    assert [(row["input_ids"][0], pair.decode(row["labels"])) for row in data][:2] == [
        (5, ROWS["en"][0]),
        (6, ROWS["fr"][0]),
    ]


def test_a_source_gets_the_tag_of_the_target_column_unless_it_starts_with_one(pair):
    sources = ["Ein Hund.", "<2fr> Ein Hund.", "<2en> Ein Hund.", "", "<2fr>"]
    text = Dataset.from_dict({"de": sources, "fr": ["Un chien."] * 5})
    expected = pair(["<2fr> Ein Hund.", *sources[1:3], "<2fr>", "<2fr>"])["input_ids"]
    assert list(encode_dataset(text, pair, src="de", tgt="fr")["input_ids"]) == expected


def test_all_directions_are_those_between_the_columns_with_a_tag(pair):
    encoded = encode_dataset(FLAT.rename_column("fr", "cs"), pair, directions="all")
    assert (set(encoded["tgt_lang"]), "cs" in encoded.column_names) == ({"de", "en"}, True)
    for wrong in ({"directions": "de-en"}, {"directions": "all", "tgt_lang": "fr"}):
        with pytest.raises(MtvocabError, match="directions"):
            encode_dataset(FLAT, pair, **wrong)


def test_the_command_line(pair, tmp_path):
    pair.save(tmp_path)
    ids = succeed("encode", tmp_path, "--tgt-lang", "fr", stdin="Ein Hund.\n\n").out
    assert ids == " ".join(map(str, bare(pair, "<2fr> Ein Hund."))) + "\n6\n"
    assert "fr (<2fr>)" in cli("encode", tmp_path, "--tgt-lang", "cs", stdin="a").err
