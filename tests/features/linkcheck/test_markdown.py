"""Markdown sources: which links are taken, which anchors exist, and which files are checked."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.core.errors import UsageError
from crawler.features.linkcheck.markdown.reader import Source

from ..audit.test_audit import build

TEXT = """---
title: "[no](front.md)"
home: https://a.test/front
---
é [inline](a.md "Title") ![image](<b c.png>) [reference][r] <https://a.test/auto> <me@a.test>
`[no](span.md)` \\[no](escaped.md) $[no](math.md)$ <!-- [no](comment.md) --> <code>https://no.test</code>
(See https://a.test/x_(y)?a=1&amp;b=2.) Vec<script> <a href="inline.html">html</a>

```md
[no](fence.md) https://no.test
```

    [no](indented.md)

> <picture>
> <source srcset="one.png 1x, two.png 2x">
> <!-- <img src="no.png"> --></picture>

---
[between](rules.md)

---
| [table](cell.md) |
|---|

[r]: ref.md
[unused]: no.md
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_each_link_has_its_line_and_none_is_taken_from_code(ending):
    source = Source(TEXT.replace("\n", ending))
    assert [(link.href, source.line_of(link)) for link in source.links] == [
        ("https://a.test/front", 3), ("a.md", 5), ("b c.png", 5), ("ref.md", 5), ("https://a.test/auto", 5),
        ("mailto:me@a.test", 5), ("https://a.test/x_(y)?a=1&b=2", 7), ("inline.html", 7), ("one.png", 16),
        ("two.png", 16), ("rules.md", 20), ("cell.md", 23),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "anchor"),
    [
        ("## Set-up & use", "set-up--use"),
        ("`a.b_c()` *and* [d](e.md)\n---", "ab_c-and-d"),
        ("# 🚀 Über हिन्दी", "-über-हिन्दी"),
        ("# A\n# A\n# A-1\n# A", "a-1-1"),
        ("# ![Logo](l.png) Name", "-name"),
        ("<h2 align=center>In <b>HTML</b></h2>", "in-html"),
        ("# Title {#own}", "own"),
        ("<a name=Here></a>", "Here"),
    ],
)
def test_anchors_are_githubs(text, anchor):
    assert anchor in Source(text).anchors


@given(
    st.lists(st.sampled_from([*"[]()<>!#`\n\r &é", "<a href=x", "<![", "http://", "---\n", "<h1>", "\ud800"]))
)
def test_any_text_is_read(pieces):
    source = Source(text := "".join(pieces))
    assert all(1 <= source.line_of(link) <= len(text.splitlines()) for link in source.links)


def broken(crawl):
    rows = crawl.rows("export", "broken")
    return sorted(
        (Path(row["file"]).name, row["line"], row["url"].removeprefix("http://localhost/")) for row in rows
    )


def test_a_stored_exclude_leaves_out_files_too(crawl, tmp_path):
    repository = build(tmp_path / "repo", {"README.md": "[top](#)", "drafts/a.md": "[x](gone.md)"})
    crawl.start(repository, "--fail-on-broken", "--exclude", "drafts").ends()
    crawl.start(repository, "--fail-on-broken").ends()
    crawl.start(repository, "--fail-on-broken", "--forget-settings").ends(3)


def test_a_repository(crawl, tmp_path):
    fine = "[a](docs/) [b](docs#Guide) [c](src/a.py#L1) [d](docs/a%20b.md?plain=1#L2) [e](../../issues)"
    faults = "[x](gone.md)\n[y](gone.md#z) [z](../README.md)"
    repository = build(tmp_path / "repo", {
        ".git/info/exclude": "private.md", ".gitignore": "build/\n*.tmp.md\n[",
        "docs/.gitignore": "!kept.tmp.md", "docs/kept.tmp.md": "[x](x)", "src/a.py": "",
        "README.md": f"{fine} http://localhost/admin [f]({{{{site}}}}/x)\n{faults}",
        "docs/README.md": "# Guide\n[top](/README.md) [no](#none) [html](../build/i.html#id) [bare](a%20b)",
        "docs/a b.md": "![i](/docs/gone.png) [known](README.md#known)",
        "build/i.html": "<a id=id href=gone>", "build/x.md": "[x](x)", "a.tmp.md": "[x](x)",
        "private.md": "[x](x)", "node_modules/x/README.md": "[x](x)",
    })  # fmt: skip
    said = crawl.start(repository, "--fail-on-broken", "--exclude", "#known").ends(3).err
    assert "gone.md  (404)\n    in repo/README.md:2\n    in repo/README.md:3\n" in said
    in_guide = [("README.md", 2, "docs/README.md#none"), ("README.md", 2, "docs/a%20b")]
    assert broken(crawl) == [
        *in_guide, ("README.md", 2, "gone.md"), ("README.md", 3, "..%2FREADME.md"),
        ("README.md", 3, "gone.md"), ("a b.md", 1, "docs/gone.png"), ("kept.tmp.md", 1, "docs/x"),
    ]  # fmt: skip
    crawl(f"{repository}/docs/README.md")
    assert broken(crawl) == in_guide


def test_a_file_outside_any_repository_and_its_outside_links(serve, crawl, tmp_path):
    other = serve({"/a": "<h1 id=b>B</h1>"})
    links = f"[up](../up.md#up) {other.url}/a#b {other.url}/a#c\n<{other.url}/gone>"
    build(tmp_path, {"up.md": "# Up\n[x](x)", "docs/a.md": links})
    crawl("docs/a.md", check_external=True, private="allow", max_pages=1)
    crawl(max_pages=None)
    assert broken(crawl) == [("a.md", 1, f"{other.url}/a#c"), ("a.md", 2, f"{other.url}/gone")]
    with pytest.raises(UsageError, match="can only be checked"):
        crawl("docs", content="text")
