import gzip
import tracemalloc
from html import escape

import pytest
from driving import parser

from crawler.core.model import Format, Kind
from crawler.parse.jobs import Job
from crawler.parse.resolving import Resolvers

URL = "http://h/d/p?q"


def parse(body, content_type="text/html", form=Format.HTML, tags=(), headers=None, kind=Kind.PAGE, **options):
    body = body.encode() if isinstance(body, str) else body
    headers = {"content-type": content_type, "x-robots-tag": "\n".join(tags), **(headers or {})}
    return parser(user_agent="us", **options).parse(Job(URL, form, headers, body, kind))


def found(parsed, kind=Kind.PAGE):
    return [url.removeprefix("http://h") for url, _, its_kind in parsed.links.each() if its_kind == kind]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<a href="x#1"></a><a href="./x#2"></a><a href="#3"></a><a href></a><a>', ["/d/x"]),
        ('<base target=_top><base href="/b/"><base href="/no/"><a href=x></a><a href=#f>', ["/b/x", "/b/"]),
        ('<base href="http://[bad"><a href=x>', ["/d/x"]),
        ("<frameset><frame src=f></frameset>", ["/d/f"]),
        ("<iframe src=i></iframe><map><area href=m></map><svg><a href=s /></svg>", ["/d/s", "/d/i", "/d/m"]),
        ('<meta http-equiv=REFRESH content="5;url=a b">', ["/d/a%20b"]),
        ("<meta http-equiv=refresh content=\"0, 'x'y\"><meta http-equiv=refresh content=30>", ["/d/x"]),
        ("<!-- <a href=c> --><script>'<a href=s>'</script><noscript><a href=n></noscript>", ["/d/n"]),
        ("<a href=/x></a><meta", ["/x"]),
        ("<base href=/b/><link rel='x NEXT' href=n><link rel=prev href=p><link rel=next>", ["/b/n", "/b/p"]),
        (
            "<link rel=alternate hreflang=fr href=fr><link rel=alternate href=no><link rel=up href=no>",
            ["/d/fr"],
        ),
        ("<svg><a xlink:href=s /><a xlink:href=no href=t /></svg>", ["/d/s", "/d/t"]),
        ("<template><a href=no></a><p><template shadowrootmode=open><a href=no>", []),
        ("<iframe srcdoc='<a href=x></a><a href=#f></a>'></iframe><base href=/b/><a href=x>", ["/b/x"]),
        ("<iframe srcdoc='<base href=/in/><a href=x>'></iframe><a href=x>", ["/d/x", "/in/x"]),
        ("<a href=/x></a><meta nAme=them content=nofollow>", ["/x"]),
    ],
)
def test_links(html, expected):
    assert found(parse(html)) == expected


def test_the_cache_never_carries_a_link_to_a_page_where_it_means_another():
    cached, hrefs = parser(), ["x", "/x", "?x", " ?y", "http:?z", "//o/x", "../x", "/?é", "é", "/é"]
    html = "".join(f'<a href="{href}"></a>' for href in hrefs)
    for url in "http://h/", "http://h/a/b", "http://h/a/c?/d/", "https://h/a/b", "http://i/a/b":
        for encoding in "utf-8", "cp1252":
            job = Job(
                url, Format.HTML, {"content-type": f"text/html; charset={encoding}"}, html.encode(encoding)
            )
            assert cached.parse(job) == parser().parse(job)


def test_xhtml_elements_may_close_themselves():
    assert found(parse('<title/><script src="s"/><a href="x"/>', "application/xhtml+xml")) == ["/d/x"]


@pytest.mark.parametrize(
    ("html", "tags"),
    [("<a href=x rel='ugc NoFollow'>", ()),
     ("<noscript><img></noscript><meta name=us content=none><a href=x>", ()),
     ("<map><area href=x rel=nofollow></map>", ()), ("<a href=x>", ("noarchive", "nofollow"))],
)  # fmt: skip
def test_nofollow(html, tags):
    parsed = parse(html, tags=tags)
    assert (found(parsed), found(parsed, Kind.NOFOLLOW)) == ([], ["/d/x"])


def test_one_followed_link_outweighs_a_nofollow():
    assert list(parse("<a href=x rel=nofollow></a><a href=x>").links.kinds) == [Kind.PAGE]


def test_a_malformed_link_is_kept_in_a_safe_form():
    assert found(parse('<a href="http://me:secret@[a\x1b b">'), Kind.INVALID) == ["http://[a%1B%20b"]


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<title>Привет</title>".encode("cp1251"), "text/html; charset=windows-1251"),
        ("<meta charset=koi8-r><title>Привет</title>".encode("koi8-r"), "text/html"),
        ("<title>Привет</title>".encode("utf-16"), "text/html; charset=latin1"),
        ("<title>Привет</title>".encode(), "text/html; charset=nonsense"),
    ],
)
def test_encodings(body, content_type):
    assert parse(body, content_type).title == "Привет"


def test_a_byte_order_mark_is_dropped_and_invalid_utf8_replaced():
    assert parse("<p>é".encode("utf-8-sig"), content="text").results["content"] == "é"
    assert parse(b"<title>a\xffb</title>", "text/html; charset=utf-8").title == "a\ufffdb"


def test_metadata():
    parsed = parse(
        "<html lang=de><meta name=Description content=' a  b '><link rel='x Canonical' href=../c>"
        "<meta name=robots content=noindex><svg><title>icon</title></svg><title>\n A &amp;\tB </title>"
    )
    assert parsed[1:6] == ("A & B", "a b", "http://h/c", "de", True)


def test_assets():
    html = (
        "<link rel=stylesheet href=a><link rel=next href=no><script src=b></script>"
        "<img src='' srcset='c,1 1x, d 2x'>"
        "<video poster=e></video><img src='data:,x'><svg><use href='#i'/></svg><p style='background:url(f)'>"
        "<style>@import 'g'; /* url(no) */ p { src: URL( \"h\" ) }</style><a href=b>"
    )
    assert sorted(found(parse(html, assets=True), Kind.ASSET)) == [
        f"/d/{it}" for it in ("a", "b", "c,1", "d", "e", "f", "g", "h")
    ]


def test_escapes_in_css_are_read():
    css = r"url('\2f a\2F b') url(\2f c\(1\).png) url(d\ e) url(\110000) url(\#f)"
    parsed = parse(css, "text/css", Format.CSS)
    assert found(parsed, Kind.ASSET) == ["/a/b", "/c(1).png", "/d/d%20e", "/d/%EF%BF%BD"]


def test_anchors_and_the_fragments_that_need_one():
    hrefs = ["#a", "x#b", "#", "#Top", "#!/route", "#:~:text=x", "#c:~:text=y", "mailto:a#b"]
    parsed = parse(
        "<h1 id=one><a name=two></a>" + "".join(f'<a href="{it}"></a>' for it in hrefs), check_anchors=True
    )
    assert parsed.results["anchors"] == ["one", "two"]
    assert [fragment for _, fragment in parsed.results["fragments"]] == ["a", "b", "c"]


PAGE = """<header>Banner</header><nav>Menu</nav><form><article>
<header><h1>Title<a class=headerlink>¶</a></h1></header>
<p>See <a href="x#y" title=t>this</a>.<script>code</script><table><tr><th>k<tr><td>v</table>
<div class=highlight-python><div><pre>if a:\n    b</pre></div></div></article></form><footer>Legal</footer>"""


def test_markdown_keeps_the_content_and_drops_what_surrounds_it():
    assert parse(PAGE, content="markdown").results["content"] == (
        "# Title\n\nSee [this](http://h/d/x#y).\n\n| k |\n| --- |\n| v |\n\n```python\nif a:\n    b\n```"
    )


def test_text_html_and_selectors():
    assert parse(PAGE, content="text").results["content"].split() == [
        "Title",
        "See",
        "this.",
        "k",
        "v",
        "if",
        "a:",
        "b",
    ]
    assert parse(PAGE, content="html").results["content"] == PAGE
    assert parse(PAGE, content="text", content_selector="nav, footer").results["content"] == "Menu\n\nLegal"
    assert (
        parse("<div><div>a</div></div>", content="html", content_selector="div").results["content"]
        == "<div><div>a</div></div>"
    )
    assert parse("<p>out<main>in</main>", content="text").results["content"] == "in"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<p>&lt;script&gt; [a](b) *c* _d_ &amp;amp;", r"\<script> \[a\](b) \*c\* \_d\_ \&amp;"),
        ("<p># a<p>1. b<p>- c", "\\# a\n\n1\\. b\n\n\\- c"),
        (r"<p>\* C:\dir", r"\\\* C:\dir"),
        ("<p>snake_case, 1 &lt; 2 - 3. <code>*_[</code>", "snake_case, 1 < 2 - 3. `*_[`"),
        ("<header><h1>Site</h1></header><div><header><h1>Post</h1></header>x</div>", "# Post\n\nx"),
    ],
)
def test_text_stays_text_in_markdown(html, markdown):
    assert parse(html, content="markdown").results["content"] == markdown


def test_a_field_keeps_its_blocks_apart():
    html = "<div>a<h2>b</h2><dl><dt>c<dd>d</dl>e<b>f</b></div>"
    assert parse(html, extract=("all=div",)).results["fields"] == {"all": ["a b c d ef"]}


def test_deeply_nested_content_is_not_dropped():
    assert parse("<div>" * 1500 + "deep", content="markdown").results["content"] == "deep"


def test_fields():
    extract = ("p=p", "link=a@href", "mail=a[href*='@']", "none=q", "data=p@data-x")
    parsed = parse(
        "<p data-x=1>a<br>b<script>c</script></p><a href=x></a><a href='mailto:m@n'>m</a>", extract=extract
    )
    assert parsed.results["fields"] == {
        "p": ["a b"],
        "link": ["http://h/d/x", "mailto:m@n"],
        "mail": ["m"],
        "none": [],
        "data": ["1"],
    }


URLSET = "<urlset><url><loc>http://h/a?x&y</loc><i:image><i:loc>http://h/no</i:loc></i:image></url><url><loc>{}</loc></url></urlset>"
SITEMAPS = {
    "xml": "\n<?xml version='1.0'?>" + URLSET.format("\n /b\x0b "),
    "gzip": gzip.compress(URLSET.format("<![CDATA[/b]]>").encode()),
    "utf-16": ("<?xml version='1.0' encoding='utf-16'?>" + URLSET.format("/b")).encode("utf-16"),
    "prefixed": "<s:urlset><s:url><s:loc>/a?x&amp;y</s:loc></s:url>"
    "<s:url><s:loc>/b</s:loc></s:url></s:urlset>",
    "late root": "Warning: headers already sent<br>"
    + URLSET.format("/b").replace("<urlset>", "<urlset xmlns='n'><t>1 < 2</t>"),
    "two members": gzip.compress(b"http://h/a?x&y\n") + gzip.compress(b"http://h/b"),
    "trailing bytes": gzip.compress(URLSET.format("/b").encode()) + b"\0<!-- cached -->",
    "hreflang": "<urlset><url><loc>/a?x&amp;y</loc><x:link rel='alternate' hreflang='fr' href='/b'/>"
    "<x:link rel='alternate' media='print' href='/no'/></url></urlset>",
    "guids": "<rss><item><guid>http://h/no</guid><link>/a?x&amp;y</link></item><item><guid>17</guid></item>"
    "<item><guid>http://h/b</guid><link/></item><item><guid isPermaLink='false'>http://h/no</guid></item></rss>",
    "text": "http://h/a?x&y\r\n\r\n# note\r\nhttp://h/b",
    "rss": "<rss><channel><link>/no</link><item><title>&nbsp;</title><link><![CDATA[/a?x&y]]></link></item>"
    "<item><link>/b</link></item></channel></rss>",
    "atom": "<feed><link href='/no'/><entry><link href='/a?x&amp;y'/><link rel='edit' href='/no'/></entry>"
    "<entry><link rel='alternate' href='/b'/></entry></feed>",
}


@pytest.mark.parametrize("name", SITEMAPS)
def test_sitemaps_and_feeds(name):
    parsed = parse(SITEMAPS[name], form=Format.SITEMAP)
    assert (found(parsed), parsed.cut) == (["/a?x&y", "/b"], False)


def test_a_broken_sitemap_gives_what_came_first_and_says_so():
    parsed = parse(URLSET.format("<x"), form=Format.SITEMAP)
    assert (found(parsed), parsed.cut) == (["/a?x&y"], True)


def test_a_sitemaps_entities_are_not_expanded():
    xml = "<!DOCTYPE urlset [<!ENTITY e 'grown'>]>" + URLSET.format("/&e;")
    assert found(parse(xml, form=Format.SITEMAP)) == ["/a?x&y", "/&e;"]


@pytest.mark.parametrize(
    ("written", "path"),
    [("/b&#xA;", "/b"), ("/b&#9;&#1;&#12;", "/b"), ("/&#x000000062;&#X62;&#0000000098;", "/bbb"),
     ("/b?x&#38y&#60;", "/b?x&y%3C"), ("/&eacute;&AMP;", "/%C3%A9&"),
     ("/b?x&copy=1&notit;", "/b?x&copy=1&notit;"),
     ("/&#0;&#xD800;&#99999999;", "/" + "%EF%BF%BD" * 3), ("/b&#xFFFF;", "/b"),
     ("/b#&#" + "9" * 5000 + ";", "/b"),
     ("<![CDATA[/&eacute;]]>", "/&eacute;")],
    ids=range(10),
)  # fmt: skip
def test_no_character_reference_stops_a_sitemap(written, path):
    parsed = parse(URLSET.format(written), form=Format.SITEMAP)
    assert (found(parsed), parsed.cut) == (["/a?x&y", path], False)


def test_xml_base_nests_and_ends_with_its_element():
    feed = (
        "<feed xml:base='/a/'><entry xml:base='b/'><link href='1'/><link xml:base='c/' href='2'/></entry>"
        "<entry><link href='3'/></entry><entry xml:base='http://['><link href='4'/></entry></feed>"
    )
    assert found(parse(feed, form=Format.SITEMAP)) == ["/a/b/1", "/a/b/c/2", "/a/3", "/a/4"]


META = '<meta charset="koi8-r">'


@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [("text/plain", "utf-8"), ("text/plain; charset=latin1", "cp1252"), ("text/plain", "utf-16"),
     ("text/plain; charset=latin1", "utf-8-sig")],
)  # fmt: skip
def test_a_meta_charset_is_just_text_outside_html(content_type, encoding):
    text = f"/* {META} */ url(é)"
    assert parse(text.encode(encoding), content_type, Format.TEXT, content="text").results["content"] == text
    assert found(parse(text.encode(encoding), content_type, Format.CSS), Kind.ASSET) == ["/d/%C3%A9"]


@pytest.mark.parametrize(
    ("start", "encoding"), [("", "utf-8"), ("<?xml version='1.0' encoding='latin1'?>", "cp1252")]
)
def test_a_feed_is_decoded_by_its_xml_declaration_and_not_by_html_in_it(start, encoding):
    feed = f"{start}<rss><item><title><![CDATA[<b>{META}]]></title><link>/é</link></item></rss>"
    assert found(parse(feed.encode(encoding), "text/xml", Format.SITEMAP)) == ["/%C3%A9"]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"refresh": "0; URL='x'"}, ["/d/x"]),
        ({"refresh": "0;url=/caf\xe9"}, ["/caf%E9"]),
        ({"refresh": "30"}, []),
        ({"link": '<a,1>; title="x, <no>; rel=next"; REL="last Next", <b>;rel=prev\n<c> ; rel = next'},
         ["/d/a,1", "/d/b", "/d/c"]),
        ({"link": "<fr>; rel=alternate; hreflang=fr, <no>; rel=alternate, <no>; rel=up; rel=next"},
         ["/d/fr"]),
        ({"link": '<no>; rel=next; anchor="/other", <no>; rel="next nofollow", no; rel=next, <no'}, []),
    ],
)  # fmt: skip
def test_links_in_headers(headers, expected):
    assert found(parse("<base href=/elsewhere/>", headers=headers)) == expected
    assert found(parse("", "application/pdf", Format.UNREAD, headers=headers)) == expected
    assert found(parse("<meta name=robots content=nofollow>", headers=headers)) == []
    assert not parse("", "image/png", Format.UNREAD, headers=headers, kind=Kind.ASSET).links.kinds


def test_the_link_header_names_assets_and_a_canonical():
    headers = {"link": "<c>; rel=canonical, <s>; rel=stylesheet, <f>; rel=preload; as=font, <x>; rel=next"}
    parsed = parse("<a href=x rel=nofollow><img src=s>", headers=headers, assets=True, warc=True)
    assert (parsed.canonical, found(parsed), found(parsed, Kind.ASSET)) == (
        "http://h/d/c",
        ["/d/x"],
        ["/d/s", "/d/f"],
    )
    assert len(parsed.links.kinds) == 3
    parsed = parse("<link rel=canonical href=own>", headers=headers)
    assert (parsed.canonical, found(parsed, Kind.ASSET)) == ("http://h/d/own", [])


def test_nofollow_holds_back_a_feeds_pages_but_not_an_indexs_parts():
    feed = parse(SITEMAPS["rss"], form=Format.SITEMAP, tags=["none"])
    assert (feed.noindex, found(feed, Kind.NOFOLLOW)) == (True, ["/a?x&y", "/b"])
    index = "<sitemapindex><sitemap><loc>/s</loc></sitemap></sitemapindex>"
    assert found(parse(index, form=Format.SITEMAP, tags=["none"]), Kind.SITEMAP) == ["/s"]


def test_shadow_roots_have_links_assets_and_anchors():
    inner = (
        "<template shadowrootmode=Closed><a id=two href=b#f></a><img src=i><iframe src=c></iframe></template>"
    )
    outer = f"<template shadowrootmode=open><title>no</title><a name=one href=a></a><p>{inner}</template>"
    parsed = parse(f"<div>{outer}</div>", assets=True, check_anchors=True)
    assert (found(parsed), found(parsed, Kind.ASSET)) == (["/d/a", "/d/b", "/d/c"], ["/d/i"])
    assert (parsed.results["anchors"], [it for _, it in parsed.results["fragments"]], parsed.title) == (
        ["one", "two"],
        ["f"],
        None,
    )


def test_inline_frames_are_read_three_deep():
    markup = ""
    for depth in reversed(range(6)):
        markup = f'<a href=/{depth}></a><iframe srcdoc="{escape(markup)}"></iframe>'
    assert found(parse(markup)) == ["/0", "/1", "/2", "/3"]


@pytest.mark.parametrize(("folder", "href"), [(1, 1), (5000, 1), (1, 5000)])
def test_the_cache_of_links_is_bounded_in_bytes(folder, href):
    tracemalloc.start()
    try:
        resolvers = Resolvers(max_bytes=200_000)
        for n in range(500):
            resolver = resolvers.at(f"http://h/{n}{'f' * folder}/")
            assert len(resolver.links([f"{k}{'h' * href}" for k in range(5)], Kind.PAGE)) == 5
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 400_000


def test_a_cache_that_is_a_little_too_small_still_answers_most_links():
    resolvers = Resolvers(max_bytes=200_000)
    rounds = [[resolvers.at(f"http://h{n}/").link("/x") for n in range(220)] for _ in range(4)]
    assert 60 < sum(a is b for a, b in zip(*rounds[-2:], strict=True)) < 220


@pytest.mark.parametrize(
    ("control", "is_a_login"),
    [("type=hidden name={}", True), ("type=radio name=language", True), ("type=checkbox name={}", False)],
)
def test_a_form_of_settings_with_a_secret_is_no_login(control, is_a_login):
    controls = "".join(f"<input {control.format(n)}>" for n in range(20))
    assert parse(f"<form><input type=password>{controls}</form>").has_password_field == is_a_login
