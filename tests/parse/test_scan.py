"""A page that is scanned gives the facts that its tree would."""

import driving
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.core.model import Format
from crawler.parse import scan
from crawler.parse.jobs import ExtractorSpec, Job, Options
from crawler.parse.parser import Parser

NEEDS_TREE = "crawler.parse.document.Extractor"
MENU = "".join(f"<a href=/menu{n}>x</a>" for n in range(32)) + " " * scan.LEAST_BYTES
HEAD = (
    "<html lang=fr><title>Thé &amp; co</title><base href=/b/><meta name=description content='a > b'>"
    "<link rel=canonical href=c><link rel=next href=2><script>'<a href=/no>'</script>"
)
ELEMENTS = (
    "title script style textarea xmp noscript noembed noframes select table svg math template body b h1"
)
PIECES = [
    *(form.format(tag) for tag in ELEMENTS.split() for form in ("<{}>", "</{}>", "<{}/>")),
    *("<a href=/@>", "</a>", "<A HREF='/@' REL=NoFollow>", "<a href=/@\0x>", '<a href="', "<a href=/@ />"),
    *('<a href="/@?a=1&copy=2&amp;b&#x41;">', "<a xlink:href=/@>", "<area href=/@>", "<frame src=/@>"),
    *("<iframe src=/@>", "<iframe src=/@ />", "</iframe>", "<iframe srcdoc='<a href=/@>'></iframe>"),
    *("<frameset>", "<plaintext>", "<!--", "-->", "<![CDATA[", "]]>", "text", "<", "</html>"),
    *("<html lang=@>", "<html xml:lang=@>", "<base href=/b@/>", "<link rel=next href=@>"),
    *("<meta name=robots content=nofollow>", "<meta name=description content=@>", "<input type=password>"),
    "<template shadowrootmode=open>",
]


def both_ways(text, encoding="utf-8"):
    return of_bytes(text.encode(encoding), f"text/html; charset={encoding}")


def of_bytes(body, content_type):
    job = Job("http://h.test/x/y", Format.HTML, {"content-type": content_type}, body)
    # A selector to wait for changes nothing, except that the page gets its tree.
    results = [Parser(Options(), extractors).parse(job) for extractors in ([], [ExtractorSpec(NEEDS_TREE)])]
    return [(set(parsed.links.each()), parsed[1:]) for parsed in results]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_ordinary_page_is_scanned(encoding):
    page = f"{HEAD}<svg><path/></svg>{MENU}<a rel=nofollow href=?q=é>x</a>"
    assert scan.is_worth_it("text/html", page.encode(encoding)) and scan.scan(page) is not None
    scanned, parsed = both_ways(page, encoding)
    assert (scanned, len(scanned[0]), scanned[1][0]) == (parsed, 34, "Thé & co")


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"<meta charset=utf-8>", b"<meta charset=koi8-r>"])
@pytest.mark.parametrize("word", [b"tea", b"th\xc3\xa9", b"th\xe9", b"\xed\xa0\x80"])
@pytest.mark.parametrize("label", ["", "; charset=utf-8", "; charset=l1", "; charset=utf-8; original=gbk"])
def test_a_scan_decodes_as_the_tree_does(start, word, label):
    body = b"%b<title>%b</title><a href=?q=%b></a>%b" % (start, word, word, MENU.encode())
    scanned, parsed = of_bytes(body, f"text/html{label}")
    assert scanned == parsed


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.booleans())
def test_any_markup_gives_the_same_parsed_either_way(pieces, is_after_the_menu):
    markup = "".join(piece.replace("@", str(n)) for n, piece in enumerate(pieces))
    scanned, parsed = both_ways(MENU + markup if is_after_the_menu else markup + MENU)
    assert scanned == parsed


def test_a_scanned_page_that_may_be_a_copy_is_still_signed():
    parser, page = driving.parser(), f"<title>Same</title>{MENU}".encode()
    jobs = (Job(f"http://h.test/{name}", Format.HTML, {}, page) for name in "abc")
    assert [parser.parse(job).results.get("signature") is not None for job in jobs] == [False, True, True]


def test_a_scanned_page_with_a_heading_of_its_own_needs_no_signature():
    parser = driving.parser()
    pages = [
        f"<title>Same</title><h1><b>{it}</b></h1>{MENU}".encode() for it in ("Tea", "Rice", "Oats", "Oats")
    ]
    jobs = (
        Job(f"http://h.test/{name}", Format.HTML, {}, page) for name, page in zip("abcd", pages, strict=True)
    )
    assert [parser.parse(job).results.get("signature") is not None for job in jobs] == [
        False,
        True,
        False,
        True,
    ]
