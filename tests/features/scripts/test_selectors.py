"""CSS and XPath, in a handler and in --extract, and what an item may hold."""

import enum
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import PurePosixPath
from typing import NamedTuple

import attrs
import pytest

import crawler
from crawler import Response, UsageError
from features.scripts.test_scraping import scrape

SHOP = """<base href=/shop/><dl><dt>Weight<dd>2 kg<dt>Price<dd> 3.50 <script>x</script><b>EUR</b><br>net</dl>
<ul><li class="a b"><a href=one>One</a> </li><li> <a href=two title=" T ">Two</a><!-- note --></li></ul>"""


@pytest.mark.parametrize("wrapping", ["{}", "<html><head></head><body>{}</body></html>"])
@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("//dt[.='Price']/following-sibling::dd[1]", ["3.50 EUR net"]),
        ("//a/@href", ["https://a.test/shop/one", "https://a.test/shop/two"]),
        ("//a/@title", [" T "]),
        ("(//li)[2]//text()", ["Two"]),
        ("//li[has-class('b')]", ["One"]),
        ("//a[re:test(., '^t', 'i')]", ["Two"]),
        ("//comment()", ["note"]),
        ("count(//li)", ["2"]),
        ("(//li = 'none')", ["false"]),
        ("normalize-space(//q)", []),
        ("//q", []),
    ],
)
def test_what_xpath_gives(wrapping, query, values):
    assert Response.from_html(wrapping.format(SHOP), "https://a.test/").getall(query) == values


@pytest.mark.parametrize(
    ("html", "css", "query"),
    [
        ("<a><table><tr><td>x</table></a>", "a td", "//a//td"),
        ("<head></head><body><table><tr><td>x</td></tr></table></body>", "td", "//table/tbody/tr/td"),
        ("<table><tr><td>x<tr><td>y</table>", "td", "//table/tr/td"),
        ("<tr><td>x</td></tr>", "tr", "//tr"),
        ("<title>T</title><nav>x</nav><p>y", "body > nav", "/html/body/nav"),
        ("<head></head><body><picture><source><i>x</i></picture></body>", "picture > i", "//picture/i"),
        ("<head></head><body><p>x</p></body></html><p>y", "p", "/html/body/p"),
        ("<x-a><template shadowrootmode=open><p><slot></slot></p></template>x</x-a>", "p", "//x-a/p"),
        ("<head></head><body><pre>\nx</pre><h1><p>y</p></h1></body>", "pre, h1", "//pre | //h1"),
        ("<head></head><body><pre>\nx</pre></body>", "pre", "//pre"),
        ("<p {{a @b=\x01 :c>x\x0cy<o:p>z</o:p><a<b>w<!-- -- -->", "p", "//p"),
    ],
)
def test_xpath_sees_the_tree_that_css_sees(html, css, query):
    page = Response.from_html(html)
    assert page.getall(query) == page.getall(css) != []
    assert page.get(query, keep_whitespace=True) == page.get(css, keep_whitespace=True)
    assert len(page.xpath(query)) == len(page.css(css))


def test_within_a_node_of_either_kind():
    page = Response.from_html(SHOP, "https://a.test/")
    for rows in page.css("li"), page.xpath("//li"):
        assert [page.get("//a", within=row) for row in rows] == ["One", "Two"]
        assert page.get("./following-sibling::li/a/@href", within=rows[0]) == "https://a.test/shop/two"
        assert page.get("/html//dd", within=rows[1]) == "2 kg"
    targets = [page.xpath("//a")[0], page.xpath("//a/@href")[0], page.css_first("a")]
    requests = [*map(page.follow, targets), *page.links("//a[.='One']")]
    assert [request.url for request in requests] == ["https://a.test/shop/one"] * 4
    assert page.xpath("//a[.=$word]/@href", word="Two").get() == "two"
    table = Response.from_html("<table><tr><td>x</table>").xpath("//table")
    assert table.xpath("./tr/td/text()").getall() == table.css("table > tr ::text").getall() == ["x"]


@pytest.mark.parametrize("media", ["application/atom+xml", "text/plain", "text/html"])
def test_xml_is_read_as_xml(media):
    feed = Response.from_html(
        '<?xml version="1.0" encoding="latin-1"?><!DOCTYPE feed [<!ENTITY e SYSTEM "file:///absent">]>'
        '<feed xmlns="urn:atom"><entry xmlns:dc="urn:dc"><link href="/a?b=1&c=2"/><dc:Creator>é&nbsp;&amp; Co'
        "</dc:Creator><title><![CDATA[a &nbsp; b]]>&e;</title></entry></feed>",
        "https://a.test/",
        headers={"Content-Type": media},
    )
    (entry,) = feed.xpath("//entry")
    assert feed.get("./link/@href", within=entry) == "https://a.test/a?b=1&c=2"
    assert entry.xpath("dc:Creator/text()").get() == "é\xa0& Co"
    assert feed.get("//title") == "a &nbsp; b&e;"
    assert len(feed.xpath("//a:entry/a:link", {"a": "urn:atom"})) == 1


@pytest.mark.parametrize("prefix", ["", "//"])
def test_white_space_can_be_kept(prefix):
    page = Response.from_html(
        "<pre>if a:\n    <b>b</b>  # c\n</pre><address>1 High St<br>Leeds<br>\nUK<br><br>x</address>"
        "<main><p>one</p><p>two</p>\n<p>three<script>x</script></p></main>"
    )
    assert [page.get(prefix + tag, keep_whitespace=True) for tag in ("pre", "address", "main")] == [
        "if a:\n    b  # c\n", "1 High St\nLeeds\nUK\n\nx", "one\ntwo\nthree",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ("a[", "not a CSS selector"),
        ("a:contains('Next')", "use XPath"),
        ("h1::text", "Scrapy's form"),
        ("li:eq(2)", ":nth-child"),
        ("td[@id='a']/b", "XPath must start with"),
        ("//a[", "not valid XPath"),
        ("//q[ends-with(., 'x')]", "no function ends-with"),
        ("//html[$a]", "Undefined variable"),
        ("//dc:a", "Undefined namespace"),
    ],
)
def test_a_bad_selector_is_named(selector, words):
    with pytest.raises(UsageError) as in_handler:
        Response.from_html(SHOP).get(selector)
    with pytest.raises(UsageError, match="--extract") as in_flag:
        list(crawler.crawl("http://127.0.0.1:1/", extract=f"a={selector}"))
    for raised in in_handler, in_flag:
        assert repr(selector) in str(raised.value) and words in str(raised.value)


@pytest.mark.parametrize("each", ["dt", "//dt"])
def test_xpath_with_no_code(serve, crawl, each):
    site = serve({"/": SHOP})
    fields = {"name": ".", "value": "./following-sibling::dd[1]", "link": "/html//a/@href", "no": "//a"}
    items = scrape(site.url, each=each, extract=fields, depth=0)
    assert [(item["name"], item["value"], item["link"], item["no"]) for item in items] == [
        ("Weight", "2 kg", f"{site.url}/shop/one", None),
        ("Price", "3.50 EUR net", f"{site.url}/shop/one", None),
    ]
    assert crawl(site.url, extract="a=//li/a", depth=0)["/"].fields == {"a": ["One", "Two"]}


class Size(enum.Enum):
    SMALL = "s"


@attrs.define
class Price:
    amount: Decimal


@dataclass
class Offer:
    price: Price
    at: datetime


class Row(NamedTuple):
    size: Size


class Model:
    """It has the shape of pydantic's, which can also be iterated."""

    def __iter__(self):
        yield "day", date(2026, 1, 2)

    def model_dump(self, mode):
        return {name: value.isoformat() if mode == "json" else value for name, value in self}


def test_what_an_item_may_hold(serve):
    def handle(response):
        if response.depth:
            return Model()
        offer = Offer(Price(Decimal("1.10")), datetime(2026, 1, 2, 3, tzinfo=UTC))
        return [offer, Price(2), Row(Size.SMALL), {"file": PurePosixPath("a/b")}, response.follow("/model")]

    assert json.dumps(scrape(serve({...: ""}).url, handle)) == json.dumps(
        [
            {"price": {"amount": "1.10"}, "at": "2026-01-02T03:00:00+00:00"},
            {"amount": 2},
            {"size": "s"},
            {"file": "a/b"},
            {"day": "2026-01-02"},
        ]
    )
