"""`compare` with a tokenizer that it downloads."""

import json
import sys

import pytest

from support import on_sample, python, run, shared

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
