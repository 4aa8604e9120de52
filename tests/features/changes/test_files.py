"""The folder that `export files` keeps."""

import json
from pathlib import Path

from sites import MISSING, Answer, to

from .nights import files_in, pruned


def test_prune_deletes_only_our_files_of_removed_pages(serve, crawl):
    pages = {path: path for path in ("/gone", "/edited", "/unlinked", "/down", "/twin", "/twin.html")}
    site = serve(pages | {"/": to(*pages)})
    crawl(site.url, content="text", per_host=1, retries=0)
    before = pruned(crawl, "--front-matter")
    (folder,) = Path("out").glob("127*")
    for name in "edited.txt", "mine.txt":
        (folder / name).write_text("mine")
    site.pages |= {"/": to("/gone", "/edited", "/twin.html", "/down", "/twin"), "/down": Answer(status=500)}
    site.pages |= dict.fromkeys(["/gone", "/edited", "/twin.html"], MISSING)
    crawl(refresh=True, max_pages=4)
    for _ in range(2):
        said = crawl.start("export", "files", "--prune", "-o", "out").ends().err
        assert set(files_in("out")) == {"mine.txt", *(n for n in before if n != "gone.txt" and "~" not in n)}
    assert all(part in said for part in ("kept 1 file", "last good version", "the crawl is unfinished"))
    crawl(max_pages=None)
    assert pruned(crawl) == ["down.txt", "edited.txt", "mine.txt", "twin.txt"]


def test_front_matter_keeps_a_sites_text_as_text(serve, crawl):
    title = 'no: "x" --- !!tag &a \x7f\uffff #'
    data = json.dumps({"a": "b\u2028\n---"})
    site = serve({"/": f"<title>{title}</title>Text" + f"<script type=application/ld+json>{data}</script>"})
    page = crawl(site.url, content="markdown")["/"]
    crawl.ask("export", "files", "--front-matter", "-o", "out")
    (path,) = Path("out").rglob("*.md")
    _, head, content = path.read_text("utf-8").split("---")
    lines = head.strip().split("\n")
    assert all(map(str.isprintable, lines))
    values = {name: json.loads(value) for name, _, value in (line.partition(": ") for line in lines)}
    assert values == {
        name: getattr(page, name) for name in ("url", "title", "content_hash", "structured_data")
    }
    assert (values["title"], content) == (title, "\n\nText")


def test_only_the_files_that_were_written_are_counted_as_written(serve, crawl):
    site = serve({"/": to("/a", "/b"), "/a": "Old", "/b": "Same"})
    crawl(site.url, content="text")
    crawl.ask("export", "files", "-o", "out")
    site.pages["/a"] = "New"
    crawl(refresh=True)
    assert (
        "Wrote 1 file to out, and left 2 unchanged" in crawl.start("export", "files", "-o", "out").ends().err
    )
