"""`export chunks`."""

import csv
import io
import json
from hashlib import sha256

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sites import Answer, plain, to

from crawler import UsageError
from crawler.features.content.chunks import outline_of, split

LINES = st.lists(st.text("ab .é。", min_size=1, max_size=40).map("x{}x".format), min_size=1, max_size=8)
BLOCKS = st.one_of(
    LINES.map("\n".join),
    LINES.map(lambda lines: "\n".join(f"- {line}" for line in lines)),
    LINES.map(lambda lines: "```py\n# " + "\n\n".join(lines) + "\n```"),
    LINES.map(lambda lines: "> ```\n> " + "\n> ".join(lines) + "\n> ```"),
    LINES.map(lambda lines: "| H |\n| --- |\n" + "\n".join(f"| {line} |" for line in lines)),
    st.sampled_from(["# One", "## Two", "### Three"]),
)


def texts(markdown, size):
    return [chunk.text for chunk in split(markdown, outline_of(markdown), size)]


def letters(text):
    return [sign for sign in text if sign in "abxé.。"]


@given(st.lists(BLOCKS, max_size=12), st.integers(1, 300))
def test_nothing_is_lost_or_too_long_and_what_fits_stays_whole(blocks, size):
    chunks = texts("\n\n".join(blocks), size)
    assert all(0 < len(chunk) <= size for chunk in chunks)
    assert letters("".join(chunks)) == letters("".join(blocks))
    assert all(any(block in chunk for chunk in chunks) for block in blocks if len(block) <= size)


@pytest.mark.parametrize(("head", "foot"), [("```py\n", "\n```"), ("| H |\n| --- |\n", "")])
def test_each_part_of_a_long_block_can_be_read_alone(head, foot):
    lines = [f"| line {n} |" for n in range(50)]
    chunks = texts(head + "\n".join(lines) + foot, 100)
    assert all(chunk.startswith(head) and chunk.endswith(foot) for chunk in chunks)
    assert "\n".join(chunk.removeprefix(head).removesuffix(foot) for chunk in chunks).split("\n") == lines


def test_a_long_list_is_split_between_its_items():
    items = [f"- Item {n} is wrapped\n  over {'a few ' * (n % 3)}lines,\n  like this." for n in range(40)]
    chunks = texts("\n".join(items), 200)
    assert all(any(item in chunk for chunk in chunks) for item in items)


def test_an_edit_leaves_the_chunks_of_a_long_section_that_are_far_from_it():
    paragraphs = [f"Paragraph {n} " + "goes on. " * (n % 7 + 3) + "End." for n in range(200)]
    before, after = (texts("\n\n".join([*start, *paragraphs]), 500) for start in ([], ["New. " * 30]))
    assert len(before) > 20 and len(set(after) - set(before)) <= 4


PAGE = (
    "<title>Guide</title><main><h1>Guide</h1><section id=install><h2>Install</h2>"
    "<h3>Linux</h3><p>{}<pre># not a heading</pre></section><h2 id='é 1'>Use <code>x</code></h2><p>Run it."
    "<h2>Same</h2><p>Twice.<h2>Same</h2><p>Twice.</main>" + to("/notes.txt")
)


@pytest.mark.parametrize("form", ["markdown", "text"])
def test_chunks_have_their_place_and_keep_their_ids(serve, crawl, form):
    site = serve({"/": PAGE.format("Old."), "/notes.txt": plain("Notes.")})
    crawl(site.url, content=form)
    before = crawl.rows("export", "chunks")
    assert [(row["url"].removeprefix(site.url), row["headings"]) for row in before] == [
        ("/#install", ["Guide", "Install", "Linux"]),
        ("/#%C3%A9%201", ["Guide", "Use x"]),
        *[("/", ["Guide", "Same"])] * 2,
        ("/notes.txt", []),
    ]
    assert all(row["hash"] == sha256(row["text"].encode()).hexdigest() for row in before)
    assert len({row["id"] for row in before}) == len(before)
    site.pages |= {"/": PAGE.format("New and longer."), "/notes.txt": Answer(status=503)}
    crawl(refresh=True, retries=0)
    after = crawl.rows("export", "chunks")
    assert after[1:] == before[1:] and after[0]["id"] != before[0]["id"]


def test_every_table_format_has_the_same_chunks(serve, crawl):
    crawl(serve({"/": PAGE.format("Text.")}).url, content="markdown")
    rows = crawl.rows("export", "chunks")
    crawl.ask("export", "chunks", "-o", "chunks.parquet")
    assert pyarrow.parquet.read_table("chunks.parquet").to_pylist() == rows
    table = csv.DictReader(io.StringIO(crawl.ask("export", "chunks", "--format", "csv")))
    assert [row | {"headings": json.loads(row["headings"])} for row in table] == rows


@pytest.mark.parametrize("form", [None, "html"])
def test_a_crawl_with_no_text_is_told_how_to_get_it(serve, crawl, form):
    crawl(serve({"/": "<p>Text"}).url, content=form)
    with pytest.raises(UsageError, match="--content markdown"):
        crawl.ask("export", "chunks")
