"""How time and memory grow with the number of symbols, and with the length of a line."""

from functools import partial

import models
from commands import mtvocab
from corpora import once


def symbols(bench):
    text = bench.corpus("2mb")
    tasks = {"export": {}, "verify": {}, "encode": {}}
    for number in (1_000, 3_000):
        names = [f"｟ph{index}｠" for index in range(number)]
        model = models.ours(text, f"symbols-{number}", "--symbols", *names, size=number + 8_000)
        (out := model.folder.with_name(f"{model.folder.name}-exported")).mkdir(exist_ok=True)
        flags = "--to", "eole", "--out", out, "--overwrite"
        export = mtvocab("export", model.folder, *flags, prepare=model.ready)
        row = f"{number:,} symbols"
        tasks["export"][row] = export
        exported = models.Model(out, export)
        tasks["verify"][row] = mtvocab("verify", model.folder, out, prepare=exported.ready)
        tasks["encode"][row] = mtvocab("encode", model.folder, stdin=text.both, prepare=model.ready)
    for task, commands in tasks.items():
        bench.race(f"`mtvocab {task}` with many symbols", commands)


def long_line(bench):
    """Encode one line, of ordinary words or of the same letters without their spaces."""
    text = bench.corpus("10mb")
    model = models.ours(text)
    for kind in ("words", "letters"):
        for flags in ((), ("--dropout", "0.1")):
            commands = {}
            for mebibytes in (2, 4, 8):
                size = int((mebibytes << 20) * bench.scale)
                line = once(text.folder / f"{kind}-{size}", partial(_write_line, text, kind, size))
                command = mtvocab("encode", model.folder, *flags, stdin=line, prepare=model.ready)
                commands[f"{mebibytes} MiB"] = command
                commands[f"{mebibytes} MiB, release"] = command.released()
            bench.race(f"`{' '.join(['mtvocab encode', *flags])}` on one line of {kind}", commands)


def _write_line(text, kind, size, path):
    line = " ".join(text.both.read_text(encoding="utf-8").split())
    if kind == "letters":
        line = "".join(filter(str.isalpha, line))
    path.write_bytes((2 * line).encode()[:size].decode(errors="ignore").encode())
