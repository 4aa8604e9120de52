"""Content: what is kept of a page and how faithfully, its metadata, PDFs and Parquet."""

import csv
import io
import json
import os
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow.parquet
import pytest
from driving import ROOT
from parse.test_parse import parse
from sites import Answer, to

from crawler import UsageError
from crawler.app import export
from crawler.features.content import pdf
from crawler.parse.resolving import Resolvers


def words(topic, sentences=3):
    return " ".join(
        f"Sentence {n} about {topic} goes on for long enough, and then ends." for n in range(sentences)
    )


def story(topic="the band", paragraphs=4):
    return "".join(f"<p>{words(f'{topic} {n}')}</p>" for n in range(paragraphs))


def each(template, count):
    return "".join(template.format(n=n, words=words(f"entry {n}", 2)) for n in range(count))


def markdown(html, **options):
    return parse(html, content="markdown", **options).results["content"]


def json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


CLAIM = json_ld({"@type": "NewsArticle"})
FURNITURE = (
    f"<div class=related><h3>FURNITURE</h3>{each('<div><a href=/{n}>FURNITURE</a> {words}</div>', 4)}</div>"
    "<div class=newsletter><p>FURNITURE: sign up for the latest from us, every morning of the week.</div>"
)
CARDS = each("<div class=card><h3><a href=/{n}>Entry {n}</a></h3><span>{n} left</span></div>", 12)


@pytest.mark.parametrize("claim", [CLAIM, ""], ids=["claimed", "unclaimed"])
def test_an_article_loses_its_boilerplate_and_keeps_its_parts(claim):
    parts = (
        "<h2>Setlist</h2><div class=scroll><table><tr><th>Song<tr><td>Levers</table></div>"
        "<figure><img src=a.png alt=Stage></figure><ul><li>Drums<li>Bass</ul><p>Over 2<sup>8</sup> came."
    )
    content = markdown(
        f"{claim}<div><a href=/>FURNITURE</a></div><div><h1>Concert</h1><div class=text>{story()}{parts}"
        f"<div class=share>FURNITURE</div>{story('the hall')}</div>{FURNITURE}</div>"
    )
    assert "FURNITURE" not in content
    assert content.startswith("# Concert\n\nSentence 0 about the band 0")
    for part in "## Setlist", "| Levers |", "![Stage](http://h/d/a.png)", "- Bass", "2⁸", "the hall 3":
        assert part in content


def test_an_article_in_pieces_is_whole():
    pieces = (f"<div class=row><div class=article-body>{story(it)}</div></div>" for it in ("one", "two"))
    content = markdown(f"{CLAIM}<h1>T</h1><div>{'<div class=ad>FURNITURE</div>'.join(pieces)}</div>")
    assert ("one 3" in content, "two 3" in content, "FURNITURE" in content) == (True, True, False)


def test_an_article_keeps_its_code_but_not_that_of_its_comments():
    comments = "<div id=comments><p>Try<pre>theirs</pre></div>"
    content = markdown(
        f"{CLAIM}<div><div>{story()}</div><div class=widget><pre>ours</pre></div></div>{comments}"
    )
    assert ("ours" in content, "theirs" in content) == (True, False)


LINKS, LINES = each("<li><a href=/{n}>Entry {n}</a>", 12), each("<p>Entry {n}", 12)
PARAGRAPHS, LONG = each("<p>Entry {n}. {words}", 12), story(paragraphs=20)
WHOLE = {
    "cards after an introduction": f"<div><h1>Tea</h1>{story()}</div><div>{CARDS}</div>",
    "links after an introduction": f"<main><div>{story()}</div><div><ul>{LINKS}",
    "a blog's front page": CLAIM + each("<article><h2><a href=/>Entry {n}</a></h2><p>{words}</article>", 12),
    "cards that claim to be an article": f"{CLAIM}<div><p>{words('tea', 4)}</div><div>{CARDS}</div>",
    "a thread": f"<div class=post>{story()}</div>" + each("<div class=post><footer>Entry {n}</div>", 12),
    "replies": f"<article>{story()}</article><div>" + each("<div class=comment>Entry {n}</div>", 12),
    "a declared thread": json_ld({"@type": "QAPage"}) + f"<article>{LONG}</article><div id=comments>{LINES}",
    "an answer": f"<div class=question>{LONG}</div><div class=answer>{LINES}",
    "a product": f"<div class=text>{story()}</div><div class=price>{LINES}",
    "a manual's sections": f"<section>{LONG}</section>" + each("<section><h2>Entry {n}</h2></section>", 12),
    "a manual's table": f"<div>{LONG}</div><div><table><tr><th>A{each('<tr><td>Entry {n}', 12)}",
    "a manual's code": f"<div>{LONG}</div><aside>{each('<pre>Entry {n}</pre>', 12)}</aside>",
    "tabs": story() + each("<div role=tabpanel hidden><pre>Entry {n}</pre></div>", 12),
    "an index": f"<h1>Map</h1><nav>{LINKS}</nav>",
    "an index in main": f"<p>Hello<main><h1>Map</h1><nav>{LINKS}</nav></main>",
    "an unclosed header": f"<header><a href=/>Home</a><div>{PARAGRAPHS}",
    "an unclosed nav": f"<nav><a href=/>Home</a><main>{LINES}",
    "an aside": f"<p>We use cookies, as all sites do.<aside>{PARAGRAPHS}</aside>",
    "main is an advert": f"<main>{words('our sale', 4)}</main><div><h1>T</h1>{PARAGRAPHS}",
    "noscript": f"<div id=app>Loading</div><noscript>{PARAGRAPHS}</noscript>",
    "hidden until a script runs": f"<p>Loading<div hidden>{LINES}</div>",
}


@pytest.mark.parametrize(
    "own", ["<h1>Stub</h1>", "<h1>Stub</h1><img src=/a.png>", "<img src=/a.png alt=Stub>"]
)
def test_a_menu_is_no_content_of_a_page_with_little_of_its_own(own):
    content = parse(f"<main><nav>{LINKS}</nav><article>{own}</article></main>", content="markdown")
    assert "Stub" in content.results["content"] and "Entry" not in content.results["content"]


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize("name", WHOLE)
def test_what_is_not_an_article_keeps_its_entries(name, form):
    content = parse(WHOLE[name], content=form).results["content"]
    assert [n for n in range(12) if f"Entry {n}" not in content] == []


CODE = "```\nif a:\n    b()\n```"
FAITHFUL = {
    "<p>2<sup>31</sup>, 10<sup>-3</sup> and H<sub>2</sub>O": "2³¹, 10⁻³ and H₂O",
    "<p>e<sup>x+1</sup>, 2<sup>k</sup> and 2<sup>2<sup>n</sup></sup>": "e^(x+1), 2^k and 2^(2ⁿ)",
    "<p>The 1<sup>st</sup> of 2<sup><a href=#n>3</a></sup>": "The 1st of 2[³](http://h/d/p?q#n)",
    "<table><tr><td>Menu<td><h2>A</h2><p>b<table><tr><th>k<tr><td>v</table></table>":
        "Menu\n\n## A\n\nb\n\n| k |\n| --- |\n| v |",
    "<table><tr><td>a<td>b<tr><td>c<td>d</table>": "| a | b |\n| --- | --- |\n| c | d |",
    "<div class=highlight-c><div><table><tr><td><pre>1\n2</pre><td><pre>if a:\n    b()</pre></table>":
        CODE.replace("```", "```c", 1),
    "<pre><code><table><tr><td class=gutter><pre>1\n2</pre><td><pre>if a:\n    b()</pre></table>": CODE,
    "<table><tr><td class=blob-num>1<td>if a:<tr><td class=blob-num>2<td>    b()</table>": CODE,
    "<pre><span class=linenos>1</span>if a:\n<span class=linenos>2</span>    b()</pre>": CODE,
    "<div><button>Kopieren</button><pre><div>if a:</div><div>    b()</div></pre></div>": CODE,
    "<div><div><span class=copy>Copy</span></div><pre>if a:<br>    b()</pre></div>": CODE,
    "<table><tr><td><pre>1</pre><td>one<td>uno</table>": "```\n1\n```\n\none\n\nuno",
    "<img src='data:image/gif;base64,R0' data-src=a.png alt=A>": "![A](http://h/d/a.png)",
    "<img srcset='s.png 300w, l,1.png 900w, m.png 600w' alt=A>": "![A](http://h/d/l,1.png)",
    "<picture><source srcset=a.webp><img alt=A></picture>": "![A](http://h/d/a.webp)",
    "<picture><!--[if IE 9]><video><![endif]--><source srcset=a.webp><img></picture>": "![](http://h/d/a.webp)",
    "<p><img src=blank.gif alt=A><noscript><img src=a.png></noscript>": "![A](http://h/d/a.png)",
    "<x-a><template shadowrootmode=open><h2><slot name=t>none</slot></h2><x-b>"
    "<template shadowrootmode=closed><p>in <slot></slot></template><slot></slot></x-b></template>"
    "light<span slot=t>T</span></x-a><template>inert</template>": "## T\n\nin light",
    "<main><p>Text<footer>At noon</footer></main>": "Text",
    "<p>Text<div id=footer>At noon</div>": "Text",
    "<blockquote>Text<footer>Who</footer></blockquote>": "> Text\n>\n> Who",
}  # fmt: skip


@pytest.mark.parametrize("html", FAITHFUL, ids=range(len(FAITHFUL)))
def test_markdown_is_faithful(html):
    assert markdown(html) == FAITHFUL[html]


def test_text_is_faithful():
    html = "<p>x<sub>i</sub>y is 2<sup>31</sup>, or <math><msup><mi>a</mi><mn>2</mn></msup></math>"
    assert parse(html, content="text").results["content"] == "x_(i)y is 2³¹, or a^2"


def test_a_selector_takes_exactly_what_it_matches():
    html = f"{CLAIM}<main>{story()}{FURNITURE}<footer>End</footer></main><table><tr><td><h1>a</h1>b</table>"
    assert markdown(html, content_selector="main").count("FURNITURE") == 6
    assert markdown(html, content_selector="footer, table") == "End\n\n# a\n\nb"


def test_links_can_be_left_out():
    html = "<p>See <a href=/x>the <b>guide</b></a> or <a href=mailto:a@b>us</a>.<iframe src=/v></iframe>"
    assert markdown(html, content_links=False) == "See the **guide** or us."


GRAPH = [
    {"@type": "WebSite", "datePublished": "2001-01-01", "author": "Owner"},
    {"@type": "BlogPosting", "datePublished": "2024-05-17T09:30:00+0200", "author": [{"@id": "#a"}, "Bo"]},
    {"@type": "Person", "@id": "#a", "name": "Al"},
]


@pytest.mark.parametrize(
    ("html", "published", "author"),
    [
        (json_ld({"@graph": GRAPH}), "2024-05-17T09:30:00+02:00", "Al, Bo"),
        (json_ld({"datePublished": "soon", "author": {"name": 1}}), None, None),
        ("<meta property=article:published_time content='Fri, 17 May 2024 09:30:00 GMT'>"
         "<meta property=article:author content=http://h/al>", "2024-05-17T09:30:00Z", None),
        ("<meta name=date content='May 17, 2024'><meta name=Author content=' Al '>", "2024-05-17", "Al"),
        ("<article><time datetime=2024/5/17>x</time><a rel=author>Al</a></article>", "2024-05-17", "Al"),
        (each("<article><time pubdate datetime=2024-05-1{n}></time><a rel=author>{n}</a></article>", 2),
         None, None),
        ("<div itemtype=http://schema.org/Comment><b itemprop=author>Troll</b></div>", None, None),
    ],
    ids=range(7),
)  # fmt: skip
def test_the_date_and_the_author(html, published, author):
    parsed = parse(html, content="text")
    assert (parsed.results.get("published"), parsed.results.get("author")) == (published, author)


def test_structured_data_is_what_every_export_can_write():
    blocks = [
        '{"a": "x\ny"}',
        '[{"b": "\\ud800"}, 3]',
        "{",
        '{"c": NaN}',
        '{"d":' * 60 + "1" + "}" * 60,
        "[" * 9999,
    ]
    html = "".join(f"<script type=application/ld+json>{block}</script>" for block in blocks)
    assert json.loads(parse(html, content="html").results["structured_data"]) == [
        {"a": "x\ny"},
        {"b": "\ufffd"},
    ]


def test_open_graph_stands_in_for_a_description():
    tag = "<meta property=og:description content=b>"
    assert [parse(tag + it).description for it in ("", "<meta name=description content=a>")] == ["b", "a"]


def a_pdf(*pages, trailer=""):
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Title(The report)/Author(Al)/CreationDate(D:20240517093000Z)>>",
    ]
    for text in pages:
        stream = f"BT /F 12 Tf 72 700 Td ({text}) Tj ET"
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R{font}>>"
        )
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body = "".join(f"{n} 0 obj\n{it}\nendobj\n" for n, it in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R/Info 3 0 R{trailer}>>\n%%EOF\n".encode()


def unchanging(body, **options):
    headers = {"ETag": '"1"'}
    return lambda visit: (
        Answer(status=304, headers=headers)
        if visit.headers.get("If-None-Match")
        else Answer(body, headers=headers, **options)
    )


def test_a_pdf_gives_its_text_or_says_why_not(serve, crawl):
    lock = f"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>"
    files = {
        "/damaged": b"%PDF-1.4 and no more",
        "/encrypted": a_pdf("secret", trailer=lock),
        "/pictures": a_pdf(""),
        "/larger": b"%PDF-1.4\n" + bytes(6000),
    }
    site = serve(
        {
            "/": to("/a.pdf", *files),
            "/a.pdf": unchanging(a_pdf("# One *", "Two"), type="application/octet-stream"),
            **{path: unchanging(body, type="application/pdf") for path, body in files.items()},
        }
    )
    for refresh in False, True:
        pages = crawl(site.url, content="markdown", max_bytes=5000, refresh=refresh)
        good = pages["/a.pdf"]
        assert (good.content, good.not_modified) == ("\\# One \\*\n\nTwo", refresh)
        assert (good.title, good.author, good.published) == ("The report", "Al", "2024-05-17")
        for path in files:
            assert (pages[path].error, pages[path].content) == (None, None)
            assert path[1:] in pages[path].error_detail


def test_a_long_pdf_gives_its_first_pages():
    parsed = pdf.read(a_pdf("One", "Two"), "text", None, Resolvers().at("http://h/"), seconds=0)
    assert (parsed.results["content"], parsed.cut) == ("One", True)
    assert "1 of its 2 pages" in parsed.remark


def test_missing_extras_are_named(serve, crawl, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(pypdfium2=None, pyarrow=None, trafilatura=None)"
    )
    env = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
    site = serve({"/": to("/a", "/b"), ...: unchanging(a_pdf("One"), type="application/pdf")})
    assert "bloom-crawler[parquet]" in crawl.start(site.url, "-o", "a.parquet", env=env).ends(2).err
    assert not site.paths
    assert crawl.start(site.url, "--content", "text", env=env).ends().err.count("bloom-crawler[pdf]") == 1
    assert (crawl.pages["/a"].bytes, crawl.pages["/"].content) == (0, "to\nto")
    assert crawl(refresh=True)["/a"].content == "One"


def test_a_304_keeps_the_metadata_unless_other_content_is_wanted(serve, crawl):
    site = serve({"/": unchanging(json_ld(GRAPH[0]) + "<a href=#a>Text</a>")})
    old, new = crawl(site.url, content="markdown")["/"], crawl(refresh=True)["/"]
    assert new.not_modified
    for page in old, new:
        assert (page.published, page.author, page.structured_data) == ("2001-01-01", "Owner", GRAPH[:1])
        assert page.content_hash == sha256(page.content.encode()).hexdigest()
    assert crawl(refresh=True, content_links=False)["/"].content == "Text"
    assert crawl(refresh=True, content_links=True)["/"].content == old.content


def test_every_table_goes_to_parquet_with_its_types(serve, crawl):
    site = serve({"/": json_ld(GRAPH[0]) + "<h1>A</h1>" + to("/gone", "http://other.test/")})
    crawl.start(site.url, "--content", "text", "--extract", "h=h1", "-o", "pages.parquet").ends()
    home, gone = pyarrow.parquet.read_table("pages.parquet").to_pylist()
    assert (home["published"], home["fields.h"], home["noindex"]) == (
        datetime(2001, 1, 1, tzinfo=UTC),
        ["A"],
        False,
    )
    assert (json.loads(home["structured_data"]), gone["status"], gone["content"]) == (GRAPH[:1], 404, None)
    for what in "links", "broken", "skipped":
        crawl.ask("export", what, "-o", "a.parquet")
        assert pyarrow.parquet.read_table("a.parquet").to_pylist() == crawl.rows("export", what) != []
    columns = next(csv.reader(io.StringIO(crawl.ask("export", "--format", "csv"))))
    assert columns[19:23] == ["content", "fields", "worker", "fields.h"]
    for name in "a.xlsx", "a.jsonl.gz":
        with pytest.raises(UsageError, match="cannot tell the format"):
            crawl.ask("export", "-o", name)
        assert not Path(name).exists()


def test_parquet_finds_a_type_that_fits_every_batch():
    first = {"number": 1, "late": None, "mixed": 1, "tags": [], "huge": 1}
    last = {"number": 1.5, "late": True, "mixed": "a", "tags": ["a"], "huge": 2**70}
    with export.replacing("a.parquet") as out:
        export.write(
            export.Table(dict.fromkeys(first, Any), map(dict, [first] * 20_000 + [last])), "parquet", out
        )
    file = pyarrow.parquet.ParquetFile("a.parquet")
    assert file.num_row_groups == 2
    assert file.read_row_group(1).to_pylist() == [last | {"mixed": '"a"', "huge": str(2**70)}]
