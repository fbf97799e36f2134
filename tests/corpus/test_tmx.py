import warnings

import pytest

from mtvocab import MtvocabError, MtvocabWarning
from mtvocab.corpus.lines import BadLines
from mtvocab.corpus.tmx import tmx_rows
from support import python, write


def unit(*texts, source=None):
    variants = (f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in texts)
    srclang = f' srclang="{source}"' if source else ""
    return f"<tu{srclang}>{''.join(variants)}</tu>\n"


def memory(*units, top="", source=None):
    header = f'<header srclang="{source}"/>' if source else ""
    return f"{top}<tmx>{header}<body>\n{''.join(units)}</body></tmx>"


PLAIN = unit(("de", "a"), ("en", "b"))
SIDES = ("src", "tgt")


@pytest.fixture
def read(tmp_path):
    def rows(content, columns=("de", "en")):
        return list(tmx_rows(write(tmp_path / "a.tmx", content), columns, BadLines()))

    return rows


def test_inline_codes_are_left_out(read):
    text = (
        '<bpt>&lt;a title="<sub>x</sub>"></bpt>a<ept>y</ept> &amp; <hi>b<it>z</it></hi><ut>u</ut>'
    )
    assert read(memory(unit(("de", text), ("en", "<![CDATA[<c>]]>")))) == [("a & b", "<c>")]


def test_a_code_finds_its_variants_but_prefers_itself(read):
    units = unit(("DE_at", "a"), ("en-GB", "b"), ("EN", "c")), unit(("de-DE", "d"), ("en-US", "e"))
    assert read(memory(*units)) == [("a", "c"), ("d", "e")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [SIDES, ("1", "2")])
@pytest.mark.parametrize(
    ("in_header", "in_unit", "target", "source"),
    [
        ("en-US", None, "de", "en"),
        ("en", None, "de-DE", "en-US"),
        ("EN_us", None, "de", "en-GB"),
        ("en-US", None, "en-GB", "en-US"),
        ("*all*", "en", "de", "en"),
        ("de", "en", "de", "en"),
    ],
)
def test_the_source_is_the_one_that_the_file_names(
    read, columns, in_header, in_unit, target, source
):
    texts = [(target, "target"), (source, "source")]
    units = unit(*texts, source=in_unit), unit(*texts[::-1], source=in_unit)
    assert read(memory(*units, source=in_header), columns) == [("source", "target")] * 2


@pytest.mark.parametrize("columns", [SIDES, ("1", "2")])
@pytest.mark.parametrize("source", [None, "*all*", "fr", "en"])
def test_the_source_is_never_guessed(read, source, columns):
    content = memory(unit(("en-GB", "a"), ("en-US", "b")), source=source)
    with pytest.raises(MtvocabError, match=r'is the source.*columns=\["en-GB", "en-US"\]'):
        read(content, columns)
    assert read(content, ["en-US", "en-GB"]) == [("b", "a")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [SIDES, ("1", "2"), ("en", "de"), ("English", "deu")])
def test_regional_variants_are_read_as_their_language(read, columns):
    units = unit(("en-US", "a"), ("de-DE", "b")), unit(("de-AT", "d"), ("en-GB", "c"))
    assert read(memory(*units, source="en-US"), columns) == [("a", "b"), ("c", "d")]


@pytest.mark.filterwarnings("error")
def test_units_of_both_directions_keep_a_language_in_each_column(read):
    backwards = unit(("en", "d"), ("de", "c"), source="en-US")
    assert read(memory(backwards, PLAIN, source="de"), SIDES) == [("c", "d"), ("a", "b")]
    with pytest.raises(MtvocabError, match="does not say which language is the source"):
        read(memory(backwards, unit(("de", "a"), source="de"), source="*all*"), SIDES)


@pytest.mark.parametrize("columns", [SIDES, ("1", "2"), ("en", "de")])
@pytest.mark.parametrize("half", [unit(("en", "c")), PLAIN.replace("<seg>a</seg>", "a")])
def test_a_unit_with_one_language_is_left_out_and_counted(read, columns, half):
    with pytest.warns(
        MtvocabWarning, match="units that lack a translation: 2, the first at line 2"
    ):
        assert read(memory(half, PLAIN, half, source="en"), columns) == [("b", "a")]


@pytest.mark.parametrize("before", [1, 1500])
def test_a_third_language_further_down_is_refused(read, before):
    content = memory(PLAIN * before, unit(("de", "c"), ("en", "d"), ("fr", "e")), source="de")
    with pytest.raises(MtvocabError, match=r"'fr'.* Name the languages"):
        read(content, SIDES)
    assert read(content, ["de", "en", "fr"])[-2:] == [("a", "b", ""), ("c", "d", "e")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('one<ph type="lb">&lt;br/&gt;</ph>two', "one two"),
        ('one<ph type="pb"/><hi>two</hi>s', "one twos"),
        ("one<ph>&lt;BR /&gt;</ph>two", "one two"),
        (r"one<ut>\par </ut>two", "one two"),
        ('one <ph type="lb"/>two<ph type="lb"/> three', "one two three"),
        ('<ph type="lb"/>one<ph type="lb"/>', "one"),
        ('one<bpt type="bold">&lt;b&gt;</bpt>s<ept>&lt;/b&gt;</ept>', "ones"),
    ],
)
def test_a_break_parts_words(read, text, expected):
    assert read(memory(unit(("de", text), ("en", "b")))) == [(expected, "b")]


def test_a_variant_with_its_own_column_is_not_copied_into_its_language(read):
    units = unit(("pt-BR", "a")), unit(("pt-PT", "b"), ("pt-br", "c"))
    with pytest.warns(MtvocabWarning, match="lack a translation: 1,"):
        assert read(memory(*units), ["pt", "pt-BR"]) == [("b", "c")]


def test_an_empty_segment_is_an_empty_text(read):
    with warnings.catch_warnings(action="error"):
        assert read(memory(unit(("de", ""), ("en", "b")))) == [("", "b")]


def test_a_second_text_in_a_language_is_left_out_and_counted(read):
    with pytest.warns(MtvocabWarning, match="second texts .*: 1, the first at line 2"):
        assert read(memory(unit(("de", "a"), ("de", "c"), ("en", "b")))) == [("a", "b")]


def test_namespaces_comments_and_declared_encodings(read):
    content = memory(unit(("de", "a<!-- note -->ä<?x y?>b"), ("en", "好")))
    top = '<?xml version="1.0" encoding="gb18030"?><tmx xmlns="http://www.lisa.org/tmx14">'
    assert read(content.replace("<tmx>", top).encode("gb18030")) == [("aäb", "好")]


def test_a_dtd_is_not_read(read, tmp_path):
    dtd = write(tmp_path / "tmx14.dtd", '<!ENTITY x "from the DTD">')
    top = f'<!DOCTYPE tmx SYSTEM "{dtd}">'
    assert read(memory(PLAIN, top=top)) == [("a", "b")]
    with pytest.raises(MtvocabError, match="the entity 'x' is never expanded"):
        read(memory(unit(("de", "&x;"), ("en", "b")), top=top))


BAD = {
    "a.tmx:1: the entity 'a'": memory(top='<!DOCTYPE tmx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'),
    "a.tmx:1: the entity 'f'": memory(top='<!DOCTYPE tmx [<!ENTITY f SYSTEM "a.tmx">]>'),
    "a.tmx:2: .*depth": memory(unit(("de", "<hi>" * 100_000))),
    "longer than 8 MiB": memory(unit(("de", "a" * 9_000_000))),
    "a.tmx:3: not well-formed": memory(PLAIN)[:-3],
    "a.tmx:1: .*encoding.* declares": memory(top='<?xml version="1.0" encoding="x-y"?>'),
    "a.tmx:2: .*xmlChar value 31.* control characters": memory(
        unit(("de", "a&#x1F;"), ("en", "b"))
    ),
    "a.tmx:2: .*invalid Char value 31.* control characters": memory(
        unit(("de", "a\x1f"), ("en", "b"))
    ),
    "nbsp.* characters as themselves": memory(unit(("de", "a&nbsp;"), ("en", "b"))),
    "Extra content.* one complete memory": memory(PLAIN) * 2,
    "no unit has text in 'de'.* needs a <seg>": memory(PLAIN.replace("<seg>a</seg>", "a")),
    "is not TMX: it starts with 'xliff'": "<xliff/>",
    "no unit has text in 'en'.*'de', 'fr'": memory(unit(("de", "a"), ("fr", "b"))),
    "a.tmx:2: 'de' could be any of": memory(unit(("de-AT", "a"), ("de-CH", "b"))),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_memories(read, message):
    with pytest.raises(MtvocabError, match=message):
        read(BAD[message])


def test_of_three_languages_none_is_guessed(read):
    with pytest.raises(MtvocabError, match=r"the languages are \['de', 'en', 'fr'\]"):
        read(memory(unit(("de", "a"), ("en", "b"), ("fr", "c")), source="de"), ["src", "tgt"])


def test_memory_stays_flat(tmp_path):
    """In a process of its own, because Python does not see what the XML library allocates."""
    code = """
import pathlib, sys
from mtvocab.corpus.lines import BadLines
from mtvocab.corpus.tmx import tmx_rows
for path in map(pathlib.Path, sys.argv[1:]):
    units = sum(1 for _ in tmx_rows(path, ["de", "en"], BadLines()))
    print(units, pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    long = unit(("de", "a" * 2000), ("en", "b"))
    paths = [write(tmp_path / f"{units}.tmx", memory(long * units)) for units in (400, 20_000)]
    few, before, many, after = map(int, python(code, *paths).split())
    assert (few, many) == (400, 20_000)
    assert after - before < 4000  # kB, where the larger file has 40,000
