"""fairseq's own `Dictionary`, run from the wheel in the folder that is given.

Each line of stdin is a question in JSON: a dictionary's path, and lines of pieces. Each answer is a
line of JSON too, and `null` if fairseq does not load the file.
"""

import importlib
import io
import json
import sys
import types
from pathlib import Path

# The packages' `__init__` files import all of fairseq, and `Dictionary` uses these two modules only
# to turn IDs back into text.
for name in ("fairseq", "fairseq.data", "fairseq.utils", "fairseq.data.data_utils"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [str(Path(sys.argv[1], *name.split(".")))]
Dictionary = importlib.import_module("fairseq.data.dictionary").Dictionary


def answer(path, lines):
    try:
        dictionary = Dictionary.load(path)
    except Exception:  # it raises no narrower kind for a file that is not UTF-8
        return None
    copy = io.StringIO()  # as fairseq-preprocess writes it
    dictionary.save(copy)
    return {
        "symbols": dictionary.symbols,
        "specials": [dictionary.pad(), dictionary.unk(), dictionary.bos(), dictionary.eos()],
        "rows": [dictionary.encode_line(line, add_if_not_exist=False).tolist() for line in lines],
        "copy": copy.getvalue(),
    }


for question in sys.stdin:
    print(json.dumps(answer(*json.loads(question))), flush=True)
