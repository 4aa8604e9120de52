"""Pages and files whose plain reading is wrong: shadow roots, streams, fragments, PDFs and feeds."""

import json

import pytest
from features.content.test_content import a_pdf
from sites import Answer, Raw, to

from crawler.core.model import Format, Kind, Request, Response
from crawler.features.scripts.response import Response as HandledResponse
from crawler.parse import assets, decoding
from parse.test_parse import found, parse


def handled(html):
    response = Response(status=200, headers={"content-type": "text/html"}, body=html.encode())
    return HandledResponse(Request("http://h/", Kind.PAGE), response, has_tree=True)


def rows(html, each, *extract):
    return [list(json.loads(item).values())[1:] for item in parse(html, each=each, extract=extract).items]


CARDS = "<b class=price>0</b>" + "".join(
    f"<x-card><template shadowrootmode=open><base href=/no/><style>b {{}}</style><div class=card>"
    f"<h2><slot>Unnamed</slot></h2><x-price><template shadowrootmode=closed><b class=price>{price}</b>"
    f"<a href=buy{price}></a></template></x-price></div></template><i>{name}</i></x-card>"
    for name, price in [("Kettle", 12), ("Pot", 7)]
)


def test_selectors_see_into_shadow_roots():
    assert rows(CARDS, ".card", "name=h2", "price=.price") == [["Kettle", "12"], ["Pot", "7"]]
    fields = parse(CARDS, extract=("all=.price", "child=x-card > i", "text=x-card")).results["fields"]
    assert fields == {"all": ["0", "12", "7"], "child": ["Kettle", "Pot"], "text": ["Kettle 12", "Pot 7"]}
    assert parse(CARDS, content="text", content_selector="x-card > i").results["content"] == "Kettle\n\nPot"
    markup = parse(CARDS, content="html", content_selector="x-card b").results["content"]
    assert markup == '<b class="price">12</b>\n<b class="price">7</b>'


def test_a_handler_sees_into_shadow_roots():
    response = handled(CARDS)
    assert [response.get(".price", card) for card in response.css("x-card")] == ["12", "7"]
    assert (response.css_first("h2").text(), response.get("x-card > i")) == ("Kettle", "Kettle")
    assert [request.url for request in response.links()] == ["http://h/buy12", "http://h/buy7"]


@pytest.mark.parametrize(
    ("html", "each"),
    [
        ("<tr><td>tea</td></tr><tr><td>rice</td></tr>", "tr"),
        ("\n<!-- <table> --><TD>tea<TH>rice", "td, th"),
        ("<tbody><tr><td>tea<tr><td>rice</tbody><a href=more></a>", "tbody > tr"),
        ("<input value='<table>'><script>'<tr>'</script><p>2 rows</p><tr><td>tea<tr><td>rice", "tr"),
        ("<table><tr><td>tea<tr><td>rice</table>", "table tr"),
    ],
)
def test_rows_need_no_table(html, each):
    assert rows(html, each, "name=:scope") == [["tea"], ["rice"]]
    assert handled(html).getall(each) == ["tea", "rice"]


def test_a_stray_cell_in_a_whole_page_is_dropped_as_in_a_browser():
    assert rows("<!DOCTYPE html><div><td>tea</div><div>rice</div>", "div", "n=:scope") == [["tea"], ["rice"]]


def boundary(name, fallback):
    return f'<!--$?--><template id="B:{name}"></template>{fallback}<!--/$-->'


# In the forms that React 19's renderToPipeableStream writes.
STREAMED = (
    f"<!DOCTYPE html><main><h1>Guide</h1>{boundary(0, 'Wait' + boundary(1, 'Wait') + 'Wait')}"
    f"<table><tbody>{boundary(2, '<tr><td>Wait</td></tr>')}</tbody></table>{boundary(6, '<p>Failed</p>')}"
    '<p>End</p></main><div hidden id="S:0"><p>One</p><template id="P:3"></template><p>Three</p></div>'
    f'<div hidden id="S:3">{boundary(4, "Wait")}</div><script>$RS("S:3","P:3")</script>'
    '<script>$RC=function(a,b){};$RC("B:0","S:0")</script>'
    '<div hidden id="S:1">Wait</div><script>$RC("B:1","S:1")</script>'
    f'<table hidden><tbody id="S:2"><tr><td>tea</td>{boundary(5, "<td>Wait</td>")}</tr></tbody></table>'
    '<script>$RC("B:2","S:2");$RX("B:6")</script>'
    '<table hidden><tr id="S:5"><td>12</td></tr></table><script>$RC("B:5","S:5")</script>'
    '<div hidden id="S:9"><p>Two</p></div><script>$RR("B:4","S:9",[["/a.css","high"]])</script>'
)


def test_a_streamed_page_is_put_together():
    expected = ["Guide", "One", "Two", "Three", "tea", "12", "Failed", "End"]
    assert parse(STREAMED, content="text").results["content"].split() == expected
    assert handled(STREAMED).get("body").split() == expected
    assert rows(STREAMED, "tr", "name=td", "price=td + td") == [["tea", "12"]]


def test_a_streamed_part_cannot_be_put_inside_itself():
    html = f'<div id="S:0">{boundary(0, "Wait")}</div><script>$RC("B:0","S:0");$RC("B:7","S:7")</script>'
    assert parse(html, content="text").results["content"] == "Wait"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "gbk") for text in ["布隆", "布隆过滤器", "新闻", "你好", "产品列表"]),
        ("会社概要とお問い合わせ", "euc_jp"),
        ("ホーム", "shift_jis"),
        ("회사소개", "euc_kr"),
        ("Главная страница", "cp1251"),
        ("Größe", "cp1252"),
    ],
)
def test_an_undeclared_encoding_is_guessed_from_a_few_words(text, encoding):
    html = f"<title>{text}</title><p>Some other words"
    assert decoding.html_text("text/html", html.encode(encoding))[1] == html
    assert decoding.other_text("text/plain", html.encode(encoding))[1] == html


def test_one_bad_byte_leaves_a_text_file_in_utf8():
    assert decoding.other_text("text/plain", "Привет".encode() + b"\xd0")[1] == "Привет\ufffd"


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ("""p { background: -webkit-Image-Set("a" 1x, 'b(1)' 2x); content: "no" }""", ["a", "b(1)"]),
        ('image-set("a" type("image/avif"), url("b") type("image/png"), url(c), "d")', ["a", "b", "c", "d"]),
        ('image-set(linear-gradient(rgb(0 0 0), red) 1x, "a" 2x), url(b)', ["a", "b"]),
        ('/* image-set("no" 1x) */', []),
    ],
)
def test_an_image_set_names_its_images_by_plain_strings(css, expected):
    assert assets.in_css(css) == expected


def test_a_pdf_is_known_by_its_first_bytes(serve, crawl):
    kinds = ["application/octet-stream", "application/force-download", "text/html", "text/plain", "pdf", None]
    files = {f"/get?id={n}": Answer(a_pdf("Minutes"), type=kind) for n, kind in enumerate(kinds)}
    files["/warned"] = Answer(
        b"<b>Notice</b>\n" + a_pdf("Minutes").replace(b"\n", b"\n%\xe2\xe3\xcf\xd3\n", 1)
    )
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nContent-Length: 9999999\r\n\r\n"
    others = {"/about": "<p>%PDF-1.4 starts a file", "/program": Raw([head + bytes(5000), 60])}
    pages = crawl(serve({"/": to(*files, *others), **files, **others}).url, content="text")
    assert {path: pages[path].content for path in files} == dict.fromkeys(files, "Minutes")
    assert pages["/about"].content == "%PDF-1.4 starts a file"
    assert (pages["/program"].bytes, pages["/program"].error) == (0, None)


@pytest.mark.parametrize("settings", [{}, {"assets": True, "depth": 0}])
def test_an_embedded_pdf_is_read(serve, crawl, settings):
    page = "<embed src=/a.pdf#page=2><object data=/b type=application/pdf></object>"
    site = serve({"/": page, ...: Answer(a_pdf("Soup"), type="application/octet-stream")})
    pages = crawl(site.url, content="text", **settings)
    assert [pages[path].content for path in ("/a.pdf", "/b")] == ["Soup", "Soup"]


def test_a_pdf_has_links():
    actions = ["/S/URI/URI(http://h/a#x)", "/S/URI/URI(b)", "/S/URI/URI(mailto:a@h)", "/S/GoToR/F(c.pdf)", ""]
    notes = "".join(f"<</Subtype/Link/Rect[0 0 9 9]/A<<{action}>>>>" for action in actions)
    body = a_pdf("").replace(b"/MediaBox", f"/Annots[{notes}]/MediaBox".encode())
    assert found(parse(body, form=Format.PDF, content="text")) == ["/a", "/d/b", "/d/c.pdf"]


def test_a_pdf_may_be_larger_than_a_page(serve, crawl):
    body = a_pdf("Annual report").replace(b"\n", b"\n%" + b"x" * 11_000_000 + b"\n", 1)
    page = crawl(serve({"/": Answer(body, type="application/pdf")}).url, content="text")["/"]
    assert (page.content, page.truncated) == ("Annual report", False)


def rss(n, older):
    item = f'<item><link>/{n}</link><enclosure url="/{n}.mp3"/></item>' if n else ""
    return Answer(
        f'<rss><channel><atom:link rel="next" href="{older}"/>{item}</channel></rss>', type="text/xml"
    )


def atom(n, older):
    entry = f'<entry><link href="/{n}"/><link rel="enclosure" href="/{n}.mp3"/></entry>' if n else ""
    return Answer(
        f'<feed><link rel="prev-archive" href="{older}"/>{entry}</feed>', type="application/atom+xml"
    )


def json_feed(n, older):
    items = [{"id": "1", "url": f"/{n}", "attachments": [{"url": f"/{n}.mp3"}]}] if n else []
    feed = {"version": "https://jsonfeed.org/version/1.1", "next_url": older, "items": items}
    return Answer(json.dumps(feed), type="application/json")


@pytest.mark.parametrize("feed", [rss, atom, json_feed])
def test_a_feed_is_read_to_its_last_page(serve, crawl, caplog, feed):
    feeds = {f"/feed?{n}": feed(n, f"/feed?{n - 1}") for n in range(26)}
    site = serve({**feeds, ...: "An entry"})
    pages = crawl(f"{site.url}/feed?25", assets=True)
    assert set(site.paths) == {*feeds, *(f"/{n}{end}" for n in range(1, 26) for end in ("", ".mp3"))}
    assert (pages["/25"].depth, pages["/24"].depth, caplog.text) == (1, 2, "")


def test_a_feeds_older_page_on_another_site_obeys_the_scope(serve, crawl):
    other = serve({})
    site = serve({"/": rss(1, f"{other.url}/feed"), "/1": "An entry"})
    crawl(site.url)
    assert (set(site.paths), other.visits) == ({"/", "/1"}, [])


@pytest.mark.parametrize(
    ("text", "expected", "is_cut"),
    [
        ('{"items": [7, {"id": "/a"}, {"id": "b", "url": 7}, {"url": "/\\ud800"}]}', ["/a", "/?"], False),
        ('{"items": {"url": "/a"}, "next_url": []}', [], False),
        ('{"items": [{"url": "/a"}, {"ur', [], True),
    ],
)
def test_a_malformed_json_feed(text, expected, is_cut):
    parsed = parse(text, "application/feed+json", Format.SITEMAP, assets=True)
    assert (found(parsed), parsed.cut) == (expected, is_cut)
