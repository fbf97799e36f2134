"""Statistics, the report and the sweep with named languages, from 2 to 200, in every layout."""

import csv
import json
from html import escape

import pytest

from mtvocab import (
    JointBPETokenizer,
    MtvocabError,
    MtvocabWarning,
    TranslationTokenizer,
    analyze_corpus,
    analyze_tokenization_quality,
    sweep,
)
from mtvocab.codec.bulk import BulkEncoder
from support import SAMPLE, cli, files_in, on_sample, sample, separate, succeed, trained, write

GERMAN, ENGLISH = sample("de", "val"), sample("en", "val")
THREE = {"de": sample("de"), "en": sample("en"), "ed": [line[::-1] for line in sample("de")[:50]]}
MANY = {f"l{n:03}": (sample("de") + sample("en"))[3 * n : 3 * n + 3 + n % 2] for n in range(200)}


def printed(*arguments):
    return json.loads(succeed(*arguments, "--json").out)


def lang(folder, texts, flag="--lang"):
    files = {name: write(folder / f"x.{name}", "\n".join(lines)) for name, lines in texts.items()}
    return [flag, *(f"{name}={file}" for name, file in files.items())]


def in_layout(folder, layout):
    """The validation pairs in one file, and the flags that read it."""
    rows, path = list(zip(GERMAN, ENGLISH, strict=True)), folder / f"val.{layout}"
    columns = ["--src-column", "de", "--tgt-column", "en"]
    if layout == "tsv":
        return ["--pairs", write(path, "".join(f"{de}\t{en}\n" for de, en in rows))]
    if layout == "txt":
        write(path, "".join(f"{en}\t{de}\tCC-BY 2.0\n" for de, en in rows))
        return ["--pairs", path, "--src-column", 2, "--tgt-column", 1]
    if layout == "csv":
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows([("de", "en"), *rows])
    elif layout == "json":
        write(path, json.dumps([{"de": de, "en": en} for de, en in rows], indent=1))
    else:
        side = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
        units = (f"<tu>{side('de-DE', escape(de))}{side('en', escape(en))}</tu>" for de, en in rows)
        write(path, f'<tmx version="1.4"><body>{"".join(units)}</body></tmx>')
    return ["--dataset", path, *columns]


@pytest.mark.parametrize("layout", ["tsv", "txt", "csv", "json", "tmx"])
def test_every_layout_gives_the_figures_of_plain_files(saved, tmp_path, layout):
    def figures(*arguments):
        texts = list(printed("stats", saved, *arguments).values())
        faults = texts[1].pop("pairs")[0]["faults"]
        return [
            text | {"comparison": text["comparison"]["shared_tokens"]} for text in texts
        ], faults

    plain, flags = (
        ["--src", SAMPLE / "val.de", "--tgt", SAMPLE / "val.en"],
        in_layout(tmp_path, layout),
    )
    assert figures(*flags) == figures(*plain)
    assert printed("sweep", *flags, "--sizes", 200) == printed("sweep", *plain, "--sizes", 200)


def test_columns_are_languages_in_python(tmp_path):
    path, tok = in_layout(tmp_path, "tmx")[1], on_sample()
    by_column = analyze_corpus(tok, path, columns=["de", "en"])
    assert by_column.texts == analyze_corpus(tok, {"de": GERMAN, "en": ENGLISH}).texts
    assert analyze_corpus(tok, {"de": path, "en": path}).texts == by_column.texts
    assert by_column.pairs["en"][0].source == f"{path}:de"
    texts = {"de": GERMAN, "en": ENGLISH}
    assert sweep(path, [200], columns=["de", "en"], val=path) == sweep(texts, [200], val=texts)


def test_a_language_has_one_row_for_all_its_files(saved):
    files = [
        f"{name}={SAMPLE}/{split}.{name}" for name in ("de", "en") for split in ("val", "test")
    ]
    found = printed("stats", saved, "--lang", *files)
    whole = analyze_corpus(on_sample(), {"de": GERMAN + sample("de", "test")}).as_dict()["de"]
    assert list(found) == ["de", "en"]
    assert {key: found["de"][key] for key in whole} == whole | {
        "avg_tokens_per_word": pytest.approx(whole["avg_tokens_per_word"])
    }
    assert [pair["source"] for pair in found["en"]["pairs"]] == [
        str(SAMPLE / name) for name in ("val.de", "test.de")
    ]


def test_200_texts_share_one_call_and_keep_their_own_figures(monkeypatch):
    tok, calls, encode = on_sample(), [], BulkEncoder.encode
    monkeypatch.setattr(BulkEncoder, "encode", lambda *args: calls.append(1) or encode(*args))
    stats = analyze_corpus(tok, MANY)
    assert len(calls) == 1
    for name in ("l000", "l077", "l199"):
        assert stats.texts[name] == analyze_corpus(tok, {name: MANY[name]}).texts[name]
    lines = str(stats).splitlines()
    assert [line.split()[0] for line in lines[1:201]] == list(MANY)
    assert max(map(len, lines)) <= 100


def test_many_texts_with_one_problem_get_one_warning():
    texts = {f"l{n}": ["Hund " * n + "ѣ"] for n in range(9)}
    (warning,) = analyze_corpus(on_sample(), texts).warnings()
    assert warning.startswith("l0: 50.0% of the tokens are unknown, most often 'ѣ'. 8 more texts")


def test_a_sweep_of_three_languages_equals_training(tmp_path):
    val = {name: lines[:20] for name, lines in THREE.items()}
    result = sweep(THREE, [500, 900], val=val, temperature=5)
    assert [(row.size, row.separate) for row in result.rows] == [(500, False), (900, False)]
    direct = trained(THREE, 500, train={"temperature": 5})
    result.save(tmp_path / "swept", 500)
    TranslationTokenizer(direct).save(tmp_path / "direct")
    assert files_in(tmp_path / "swept") == files_in(tmp_path / "direct")
    for name, text in analyze_corpus(direct, val).texts.items():
        assert result.rows[0].tokens_per_word[name] == pytest.approx(text.avg_tokens_per_word)
        assert f"{name} {text.avg_tokens_per_word:.2f} /" in " ".join(str(result).split())
    with pytest.raises(MtvocabError, match="exactly two languages"):
        result.save(tmp_path, 500, separate=True)

    (tmp_path / "val").mkdir()
    flags = [*lang(tmp_path, THREE), *lang(tmp_path / "val", val, "--val-lang"), "--temperature", 5]
    assert printed("sweep", *flags, "--sizes", "500,900") == result.as_dict()
    refused = cli("sweep", *flags, "--separate", "--out", tmp_path / "out")
    assert (refused.status, refused.out) == (2, "")


def test_of_two_named_languages_the_first_is_the_source(tmp_path):
    texts = {"en": sample("en"), "de": sample("de")}
    result = sweep(texts, sizes=[600], val={"de": GERMAN, "en": ENGLISH})
    result.save(tmp_path, 600, separate=True)
    assert JointBPETokenizer.load(tmp_path / "target").merges == trained(sample("de"), 300).merges
    assert [list(row.tokens_per_word) for row in result.rows] == [["de", "en"]] * 2


def test_a_sweep_of_200_languages_has_a_row_for_each():
    lines = str(sweep(MANY, [300, 400, 500, 600], val=MANY)).splitlines()
    assert [line.split()[0] for line in lines[1:201]] == list(MANY)
    assert max(map(len, lines)) <= 100


def test_a_sweep_names_likely_mistakes():
    with pytest.warns(MtvocabWarning, match="'den', but no training text. Did you mean"):
        sweep(THREE, [300], val=THREE | {"den": GERMAN})
    with pytest.raises(MtvocabError, match="followed by sizes"):
        sweep(THREE, ENGLISH)
    with pytest.raises(MtvocabError, match="given twice"):
        sweep(THREE, [300], [400])
    with pytest.raises(MtvocabError, match="no text in 'en'"):
        sweep(THREE, [300], val=THREE | {"en": [" "]})


@pytest.mark.parametrize("command", ["report", "sweep"])
def test_output_is_checked_before_any_text_is_read(saved, tmp_path, command):
    bad = write(tmp_path / "bad.de", b"Ein Hund\n\xff\n")
    inputs = [saved, bad] if command == "report" else ["--src", bad, "--tgt", bad]
    result = cli(command, *inputs, "--out", bad / "out")
    assert result.status == 1
    assert str(bad) in result.err and "UTF-8" not in result.err


def test_stats_gives_each_file_its_vocabulary_and_counterpart(tmp_path):
    separate().save(tmp_path)
    files = [SAMPLE / name for name in ("val.en", "test.en", "val.de", "test.de")]
    found = json.loads(succeed("stats", tmp_path, *files, "--json").out)
    assert {name: (f["side"], f["comparison"]["other"]) for name, f in found.items()} == {
        str(file): (side, str(other))
        for file, side, other in zip(
            files, ["tgt", "tgt", "src", "src"], files[2:] + files[:2], strict=True
        )
    }
    quality = analyze_tokenization_quality(separate().target, sample("en", "val"))
    assert quality.items() <= found[str(files[0])].items()
    forced = succeed("stats", tmp_path, "--side", "src", files[0], "--json").out
    assert json.loads(forced)[str(files[0])]["total_tokens"] > quality["total_tokens"]
