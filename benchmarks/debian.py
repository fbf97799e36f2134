"""Text that people wrote, from Debian's packages. They are unpacked, and not installed."""

import gzip
import html
import re
import subprocess

_HAN = re.compile("[\u4e00-\u9fff]")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_TROFF = re.compile(r'^\.\\".*|^[.\'][A-Za-z]* *|\\f(?:\(..|.)|\\\(..|\\[,/&|^]|\\', re.MULTILINE)
_HTML = re.compile(r"<script.*?</script>|<[^>]*>", re.DOTALL)


def german_and_english(folder):
    """Two dictionaries and two collections of sayings, as a side for each language."""
    share = _unpack(folder, "trans-de-en", "dict-gcide", "fortunes", "fortunes-de")
    entries = [line.split(" :: ") for line in _lines(_read(share / "trans/de-en"))]
    german, english = zip(*(entry for entry in entries if len(entry) == 2), strict=True)
    webster = _lines(_read(share / "dictd/gcide.dict.dz"))
    return (
        [*german, *_lines(_sayings(share / "games/fortunes/de"))],
        [*english, *webster, *_lines(_sayings(share / "games/fortunes"))],
    )


def chinese(folder):
    """Manuals, help pages, sayings and poems without their markup, dealt out to two sides."""
    share = _unpack(folder, "manpages-zh", "fortunes-zh", "libreoffice-help-zh-cn")
    manuals = _all(share.glob("man/zh_CN/*/*.gz"))
    pages = _all(share.glob("libreoffice/help/zh-CN/**/*.html"))
    texts = [
        _TROFF.sub("", manuals),
        html.unescape(_HTML.sub("", pages)),
        _COLOURS.sub("", _sayings(share / "games/fortunes")),
    ]
    lines = [line for text in texts for line in _lines(text) if _HAN.search(line)]
    return lines[0::2], lines[1::2]


def _unpack(folder, *packages):
    if not (folder / "usr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", *packages], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    return folder / "usr" / "share"


def _read(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix in (".gz", ".dz") else data).decode(
        errors="ignore"
    )


def _all(paths):
    return "\n".join(_read(p) for p in sorted(paths) if p.is_file() and not p.is_symlink())


def _sayings(folder):
    return _all(path for path in folder.iterdir() if not path.suffix)


def _lines(text):
    cleaned = (" ".join(line.split()) for line in text.split("\n"))
    return [line for line in cleaned if len(line) > 1]
