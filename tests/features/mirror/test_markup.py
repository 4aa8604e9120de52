"""Rewriting the links in pages and style sheets."""

import gzip

import brotli
import pytest
from driving import parser
from hypothesis import given
from hypothesis import strategies as st

from crawler.core import codings, urls
from crawler.core.model import Format
from crawler.features.mirror import names
from crawler.features.mirror.markup import Rewriter
from crawler.features.mirror.relinking import Relinker
from crawler.parse.jobs import Job
from crawler.parse.resolving import Resolvers

SITE = "http://s.test"
FILES = {"/a": "s/a.html", "/d/i.png": "s/d/i.png", "/d/p": "s/d/p.html", "/q?x&copy=1": "s/q é.html"}
FILES["/e.js?v=1"] = "s/e.js"
BY_FINGERPRINT = {urls.fingerprint(SITE + path): file for path, file in FILES.items()}


def rewriter(file_of=BY_FINGERPRINT.get, is_rendered=False):
    return Rewriter(Relinker(Resolvers(), file_of, "s/d/p.html", f"{SITE}/d/p", "utf-8"), is_rendered)


REWRITTEN = {
    "<A title='a>b' HREF = /a#x>": "<A title='a>b' HREF=\"../a.html#x\">",
    '<a href=" gone?a&amp;b ">': f'<a href="{SITE}/d/gone?a&amp;b">',
    "<a href=/q?x&copy=1>": '<a href="../q%20%C3%A9.html">',
    "<a href=#x><a href=''><a href=mailto:a><a href=http://[><img src=data:,a>": None,
    "<a href=a><base href=/ target=t><a href=#x>": f'<a href="../a.html"><base target=t><a href="{SITE}/#x">',
    "<img srcset='/d/i.png 1x,a,b' data-src={x}>": f'<img srcset="i.png 1x,{SITE}/d/a,b" data-src={{x}}>',
    "<link href=/a integrity=x crossorigin>": '<link href="../a.html">',
    "<link href=//cdn.test/a integrity=x>": '<link href="http://cdn.test/a" integrity=x>',
    "<p style='background:url(&quot;/d/i.png&quot;)'>": '<p style="background:url(&quot;i.png&quot;)">',
    "<style>@import '/a'</style>": "<style>@import '../a.html'</style>",
    "<style>p{a:image-set('/d/i.png' 1x)}</style>": "<style>p{a:image-set(url('i.png') 1x)}</style>",
    r"<style>p{a:url(x\)y)}</style>": rf"<style>p{{a:url({SITE}/d/x\000029y)}}</style>",
    r'<script>load("http:\/\/s.test\/e.js?v=1")</script>': '<script>load("./../e.js")</script>',
    f"<script>go('{SITE}/a', '<a href=/a>', '{SITE}/gone.js')</script>": None,
    "<!-- <a href=/a> --><textarea><a href=/a></textarea><p title='<a href=/a>'>1 < 2 <a href=/a": None,
    "<svg><title/><use xlink:href=/a#b /></svg>": '<svg><title/><use xlink:href="../a.html#b" /></svg>',
    "<noscript><img src=/d/i.png></noscript>": '<noscript><img src="i.png"></noscript>',
    "<iframe srcdoc='<img src=/d/i.png>'>": '<iframe srcdoc="&lt;img src=&quot;i.png&quot;&gt;">',
    "<meta http-equiv=refresh content='0; url=/a'>": '<meta http-equiv=refresh content="0; url=../a.html">',
    "<meta http-equiv=Content-Security-Policy content=x>": "",
    "<form method=POST action=/a>": f'<form method=POST action="{SITE}/a">',
}


@pytest.mark.parametrize(("before", "after"), REWRITTEN.items())
def test_only_the_links_change(before, after):
    assert rewriter().markup(before) == (before if after is None else after)


def test_a_rendered_page_loses_its_scripts_and_keeps_its_data():
    data = "<script type=application/ld+json>{}</script>"
    page = f"<link rel=modulepreload href=a><script src=a></script><p>Text<script>run()</script >{data}"
    assert rewriter(is_rendered=True).markup(page) == f"<p>Text{data}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<!DOCTYPE html><html><head id=a>é", '<!DOCTYPE html><html><head id=a><meta charset="utf-8">é'),
        ("<meta http-equiv=content-type content='text/html; charset=gbk'>é", '<meta charset="utf-8">é'),
        (f"<!--{'x' * 2000}-->é", f"\ufeff<!--{'x' * 2000}-->é"),
    ],
)
def test_a_page_says_that_it_is_utf8_where_browsers_look(before, after):
    assert rewriter().page(before).decode() == after


PIECES = [
    *("<a href=/1>", "<img src='/2' srcset='/3 1x, /4'>", '<link rel=icon href="/5">', "<td background=/6>"),
    *("<iframe src=/7>", "</iframe>", "<script src=/8>", "</script>", "<style>", "p{a:url(/9)}", "</style>"),
    *("<object data=/10>", "<video poster=/11 data-src=/12>", "<p style=a:url(/13)>", "<area href=/14>"),
    *("<table>", f"load('{SITE}/15.js')"),
    *("<!--", "-->", "<textarea>", "</textarea>", "<p title=", "'", '"', ">", "<", " ", "<base href=/b/>"),
]  # fmt: skip
PARSER = parser(mirror="copy")


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_every_link_that_the_parser_finds_is_rewritten(page):
    asked = set()
    rewriter(asked.add).markup(page)
    found = PARSER.parse(Job(f"{SITE}/d/p", Format.HTML, {}, page.encode())).links.each()
    assert {fingerprint for _, fingerprint, _ in found} <= asked


@pytest.mark.parametrize(
    ("path", "media", "extension"),
    [
        ("/a.HTM", "text/html", ".HTM"), ("/a.php?b.c", "text/html", ".html"), ("/css", "text/css", ".css"),
        ("/a.jpe", "image/jpeg", ".jpe"), ("/a.php", "image/png", ".png"), ("/a.html", "text/plain", ".txt"),
        ("/a.rst", "text/plain", ".rst"), ("/a.woff2", "font/woff2", ".woff2"), ("/a", "a/b", ""),
        ("/a.pl", "application/pdf", ".pdf"), ("/a.py", "text/x-python", ".py"),
    ],
)  # fmt: skip
def test_an_extension_fits_the_type(path, media, extension):
    assert names.extension(SITE + path, media) == extension


def test_a_body_is_decoded_in_pieces_and_within_bounds():
    coded = gzip.compress(b"a" * 99_000) + gzip.compress(b"b") + b"trailing text"
    assert b"".join(codings.stream([coded[:30], coded[30:]], ["gzip"])) == b"a" * 99_000 + b"b"
    for data, coding in (coded[:30], "gzip"), (brotli.compress(bytes(10**8), quality=2), "br"):
        with pytest.raises(codings.CodingError):
            list(codings.stream([data], [coding]))
