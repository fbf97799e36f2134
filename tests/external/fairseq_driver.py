"""fairseq's own `Dictionary`, run from its wheel: WHEEL_FOLDER DICTIONARY, and lines on stdin."""

import importlib
import json
import sys
import types
from pathlib import Path

wheel, path = sys.argv[1:]
# The packages' `__init__` files import all of fairseq, and `Dictionary` uses these two modules only
# to turn IDs back into text.
for name in ("fairseq", "fairseq.data", "fairseq.utils", "fairseq.data.data_utils"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [str(Path(wheel, *name.split(".")))]

dictionary = importlib.import_module("fairseq.data.dictionary").Dictionary.load(path)
rows = [
    dictionary.encode_line(line, add_if_not_exist=False, append_eos=False).tolist()
    for line in json.load(sys.stdin)
]
specials = [dictionary.pad(), dictionary.unk(), dictionary.bos(), dictionary.eos()]
print(json.dumps({"size": len(dictionary), "specials": specials, "rows": rows}))
