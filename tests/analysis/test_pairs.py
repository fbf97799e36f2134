"""What `stats`, `report` and `analyze_corpus` say of aligned texts."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtvocab import MtvocabError, analyze_corpus
from mtvocab.analysis.corpus import measure
from mtvocab.analysis.pairs import Fault
from mtvocab.corpus.corpora import Corpus, strings
from mtvocab.opening import open_tokenizer
from support import SAMPLE, bare, on_sample, sample, separate, succeed, write

FLAWED = [
    ("Ein Hund läuft.", "A dog runs."),
    ("Ein Hund.", " "),
    ("", ""),
    ("Ein Mann.", " Ein Mann. "),
    ("Ein Hund.", "A dog runs, and a man and a woman and a child walk in the park."),
    ("Ein Hund läuft.", "Пёс бежит"),
    ("Eine Frau.", "A woman."),
]
FAULTS = {
    "empty": Fault(2, (2, 3)),
    "copies": Fault(1, (4,)),
    "extreme_ratio": Fault(1, (5,)),
    "mostly_unknown": Fault(1, (6,)),
}
GERMAN, ENGLISH = map(list, zip(*FLAWED, strict=True))


def checked(stats):
    return [(pair.source, pair.target) for pairs in stats.pairs.values() for pair in pairs]


@pytest.mark.parametrize("tokenizer", [on_sample, separate])
def test_each_fault_is_counted_with_its_lines(tokenizer):
    stats = analyze_corpus(tokenizer(), {"de": iter(GERMAN), "en": iter(ENGLISH)})
    (pair,) = stats.pairs["en"]
    assert (pair.source, pair.source_lines, pair.faults) == ("de", 7, FAULTS)
    assert "de → en an empty side 2 28.57% 2, 3" in " ".join(str(stats).split())


def test_the_ratio_is_the_users():
    texts = {"de": GERMAN, "en": ENGLISH}
    (pair,) = analyze_corpus(on_sample(), texts, max_ratio=20).pairs["en"]
    assert pair.faults["extreme_ratio"] == Fault()
    with pytest.raises(MtvocabError, match=r"max_ratio cannot be 0\.3"):
        analyze_corpus(on_sample(), texts, max_ratio=0.3)


LINES = st.sampled_from([*GERMAN, *ENGLISH])


@settings(max_examples=30)
@given(st.lists(st.tuples(LINES, LINES), max_size=20), st.integers(1, 9), st.integers(1, 9))
def test_faults_equal_a_plain_count_wherever_the_blocks_end(rows, source_size, target_size):
    tok, rows = on_sample(), [FLAWED[0], *rows]

    def in_blocks(lines, role, size):
        parts = (strings(lines[n : n + size], role) for n in range(0, len(lines), size))
        return Corpus(role, (role,), (block for part in parts for block in part.blocks))

    def kinds(pair):
        ids, empty = bare(tok, list(pair)), not all(map(str.strip, pair))
        return {
            "empty": empty,
            "copies": not empty and pair[0].strip() == pair[1].strip(),
            "extreme_ratio": not empty and max(map(len, ids)) > 3 * min(map(len, ids)),
            "mostly_unknown": any(each and each.count(1) >= len(each) / 2 for each in ids),
        }

    source, target = map(list, zip(*rows, strict=True))
    corpora = [in_blocks(target, "tgt", target_size), in_blocks(source, "src", source_size)]
    (found,) = measure([open_tokenizer(tok)], corpora)[0].pairs["tgt"]
    for kind, fault in found.faults.items():
        lines = [n for n, pair in enumerate(rows, 1) if kinds(pair)[kind]]
        assert fault == Fault(len(lines), tuple(lines[:5]))


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        ("de en fr", [("de", "en"), ("de", "fr")]),
        ("tgt src", [("src", "tgt")]),
        ("a.de b.de b.en a.en.gz", [("a.de", "a.en.gz"), ("b.de", "b.en")]),
        ("a.de a.en b.fr b.en c.ru", [("a.de", "a.en"), ("b.fr", "b.en")]),
        ("german.txt english.txt", [("german.txt", "english.txt")]),
        ("val.de test.de", []),
        ("a.txt b.txt c.txt", []),
        ("part.000 part.001 part.002", []),
    ],
)
def test_which_texts_are_aligned(names, pairs):
    stats = analyze_corpus(on_sample(), dict.fromkeys(names.split(), GERMAN))
    assert checked(stats) == pairs
    assert list(stats.texts) == names.split()


def test_texts_of_different_lengths_are_measured_whole_but_not_as_pairs():
    stats = analyze_corpus(on_sample(), {"de": sample("de", "val"), "en": sample("en")})
    assert [text.total_sentences for text in stats.texts.values()] == [30, 360]
    assert (stats.pairs["en"][0].faults, stats.warnings()) == ({}, [])
    assert "de has 30 and en 360" in str(stats)


def test_sides_of_different_lengths_get_a_warning(saved):
    result = succeed("stats", saved, "--src", SAMPLE / "val.de", "--tgt", SAMPLE / "train.en")
    assert "has 360, so they are not aligned" in result.err


def test_one_file_as_both_sides_is_all_copies(saved):
    val = SAMPLE / "val.de"
    found = json.loads(succeed("stats", saved, "--src", val, "--tgt", val, "--json").out)
    assert found[f"{val}:src"]["total_sentences"] == 30
    copies = found[f"{val}:tgt"]["pairs"][0]["faults"]["copies"]
    assert copies == {"count": 30, "first_lines": [1, 2, 3, 4, 5]}


def test_the_report_puts_faults_in_its_verdict(saved, tmp_path):
    files = [
        write(tmp_path / name, "\n".join(lines))
        for name, lines in (("a.de", GERMAN), ("a.en", ENGLISH))
    ]
    succeed("report", saved, *files, "--out", tmp_path / "r.html")
    verdict, _, rest = (tmp_path / "r.html").read_text().partition("</section>")
    assert "In 2 of the pairs there is an empty side" in verdict
    assert "<bdi>2, 3</bdi>" in rest


def test_a_pair_at_exactly_max_ratio_is_no_fault():
    stats = analyze_corpus(on_sample(), {"de": ["a a", "a a a"], "en": ["a", "a"]}, max_ratio=2)
    [[pair]] = stats.pairs.values()
    assert pair.faults["extreme_ratio"] == Fault(1, (2,))
