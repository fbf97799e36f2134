"""Measuring tokenizers that are named on the Hub."""

import json
import sys

import pytest
from transformers import AutoTokenizer

from mtvocab import analyze_tokenizer
from support import bare, download, ntrex, on_sample, python, run, shared, succeed, write

pytestmark = pytest.mark.external

NAME = "google-t5/t5-small"
PLAIN = """
import sys, transformers
tok = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
lines = open(sys.argv[2], encoding="utf-8").read().removesuffix("\\n").split("\\n")
ids = [n for row in tok(lines, add_special_tokens=False)["input_ids"] for n in row]
print([len(tok), len(ids), ids.count(tok.unk_token_id) / len(ids)])
"""


def test_a_name_on_the_hub(tmp_path):
    on_sample().save(tmp_path)
    online, files = {"HF_HUB_OFFLINE": "0"}, [shared("ntrex/news.de"), shared("ntrex/news.zh")]
    arguments = ["compare", tmp_path, NAME, "--text", *files, "--json"]
    german, chinese = json.loads(run(sys.executable, "-m", "mtvocab", *arguments, env=online))[
        NAME
    ].values()
    plain = json.loads(python(PLAIN, NAME, files[0], env=online))
    assert [german[key] for key in ("vocab_size", "total_tokens", "unknown_rate")] == plain
    assert german["round_trip_rate"] > 0.8 > 0.05 > chinese["round_trip_rate"]


@pytest.mark.parametrize("name", [NAME, "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_stats_and_the_report_have_the_figures_of_transformers(tmp_path, name):
    stock, lines = (
        AutoTokenizer.from_pretrained(download(name)),
        ntrex("de")[:200] + ntrex("zh")[:9],
    )
    rows, file = bare(stock, lines), write(tmp_path / "news", "\n".join(lines))
    decoded = stock.batch_decode(rows, skip_special_tokens=True)
    kept = [a.encode().split() == b.encode().split() for a, b in zip(lines, decoded, strict=True)]
    ids = [id_ for row in rows for id_ in row]

    (found,) = json.loads(succeed("stats", name, file, "--json").out).values()
    assert found["total_tokens"] == len(ids)
    assert found["unknown_rate"] == ids.count(stock.unk_token_id) / len(ids)
    assert found["round_trip_rate"] == sum(kept) / len(lines)
    assert bool(found["unknown_characters"]) == (name == NAME)
    assert all(stock.unk_token_id in bare(stock, char) for char in found["unknown_characters"])
    vocabulary = analyze_tokenizer(name)
    assert vocabulary.vocab_size == len(stock)
    added = {token.content for token in stock.added_tokens_decoder.values() if token.special}
    assert set(vocabulary.special_tokens) == {*stock.all_special_tokens, *added}
    succeed("report", name, file, "--out", tmp_path / "r.html")
    assert f"<bdi>{len(ids):,}</bdi>" in (tmp_path / "r.html").read_text()
