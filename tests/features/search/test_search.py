"""Searching a crawl by words, by a regular expression and by a selector."""

import json
import os
import shutil
import signal
import sqlite3
import threading
from contextlib import closing

import pytest
from driving import ROOT, Crawl, program
from sites import Answer, Site, plain, to, until

from crawler.app.queries import search
from crawler.core import urls
from crawler.core.errors import UsageError
from crawler.features.search import index, indexing, words

PAGES = {
    "/title": "<title>Oolong</title><p>Rolled leaves, and hot water.",
    "/text": "<title>Cups</title><p>Water that is hot suits oolong. <script>var secret = 'UA-12-3'</script>",
    "/menu": "<title>Pots</title><nav>Oolong</nav><main>Clay <img src=a.png></main>",
    "/markup": "<table><td>left<td>right</table><b>Jas</b>mine pu&shy;erh"
    "<p><span>red</span><span>blue</span> assam<sup>1</sup>",
    "/shadow": "<x-a><template shadowrootmode=open><p class=deep>Sencha</p></template></x-a>",
    "/ja": "<p>おいしい<ruby>緑茶<rt>りょくちゃ</rt></ruby>の入れ方。ＡＢＣ",  # noqa: RUF001
    "/zh": "<p>我们喜欢喝乌龙",
    "/ko": "<p>녹차를 마셔요",
    "/th": "<p>ฉันชอบดื่มชาเขียว",
    "/hi": "<p>मुझे किताब पसंद है",
    "/ar": "<p>أحب الشَّاي",
    "/fr": Answer("<p>Le THÉ glacé".encode("cp1252"), type="text/html; charset=windows-1252"),
    "/ru": "<p>Зелёный ЧАЙ",
    "/untyped": Answer("<html><p>Rooibos", type=None),
    "/gone": Answer("<p>Oolong", status=404),
}


def found(crawl, *arguments):
    return [urls.target(row["url"]) for row in crawl.rows("search", "--json", *arguments)]


def warnings_of(crawl, query):
    return search.by_words([crawl.folder], query, lambda _: None, None)


@pytest.fixture(scope="module")
def teas(tmp_path_factory):
    site, crawl = (
        Site({"/": to(*PAGES), **PAGES}, "127.0.0.1"),
        Crawl(tmp_path_factory.mktemp("teas") / "state"),
    )
    crawl(site.url)
    site.stop()
    return crawl


@pytest.fixture
def parsed(monkeypatch):
    """The paths of the pages that the index has had parsed."""
    paths, scan = [], indexing.scan

    def noting(bodies, *rest):
        scan((paths.append(urls.target(pair[0].url)) or pair for pair in bodies), *rest)

    monkeypatch.setattr(indexing, "scan", noting)
    return paths


@pytest.mark.parametrize(
    ("query", "paths"),
    [
        ("oolong", "/title /text /menu"), ('"hot water"', "/title"), ("“hot water”", "/title"),
        ("hot cups", "/text"), ("roll", "/title"), ("secret", ""), ("right", "/markup"),
        ("blue", "/markup"), ("puerh", "/markup"), ("sencha", "/shadow"), ("rooibos", "/untyped"),
        ("緑茶の", "/ja"), ("茶", "/ja"), ("茶緑", ""), ("abc", "/ja"), ("乌龙", "/zh"), ("녹차", "/ko"),
        ("ชาเขียว", "/th"), ("किताब", "/hi"), ("कुतुब", ""), ("الشاي", "/ar"), ("thé glace", "/fr"),
        ('clay "', "/menu"), ("clay* ( ^ -", "/menu"), ("clay NOT", ""), ("title:clay", ""), ("", ""),
        ("NEAR(", ""), ("assam", "/markup"), ("jasmine", "/markup"), ("чай", "/ru"),
        ("\0\udcff clay", "/menu"),
    ],
)  # fmt: skip
def test_words_in_any_language_and_no_syntax(teas, query, paths):
    assert found(teas, query) == paths.split()


def test_the_page_of_that_title_is_first_however_long_it_is(serve, crawl):
    pages = {f"/{n}": f"<title>Other</title>{'filler ' * 50}" for n in range(9)}
    pages["/create"] = f"<title>Create index</title>{'filler ' * 900}"
    pages["/faster"] = f"<title>How to create an index, and how to make it faster</title>{'filler ' * 600}"
    pages["/drop"] = f"<title>Drop index</title>See create index. {'filler ' * 300}"
    crawl(serve({"/": to(*range(9)) + "".join(f"<a href={path}></a>" for path in pages), **pages}).url)
    assert found(crawl, "create index", "--limit", 10**30)[0] == "/create"


def test_a_snippet_is_the_passage_with_the_words(teas):
    [row] = teas.rows("search", "--json", "入れ方")
    assert list(row) == ["url", "title", "snippet"] and row["snippet"] == "おいしい緑茶の入れ方。ABC"
    hot, water = (f"{words.START}{word}{words.END}" for word in ("hot", "water"))
    text = words.snippet(f"{hot} {'before ' * 99}{hot}\n\n{water} {'after ' * 99}")
    assert text.startswith("…before") and "before hot water after" in text and text.endswith("after…")


def test_patterns_and_selectors(teas):
    [row] = teas.rows("search", "--json", "--regex", r"UA(-\d+)+")
    assert (row["title"], row["matches"]) == ("Cups", ["UA-12-3"])
    assert found(teas, "--regex", "THÉ") == ["/fr"] and found(teas, "--css", ".deep") == ["/shadow"]
    assert teas.rows("search", "--json", "--css", "img:not([alt])")[0]["matches"] == ['<img src="a.png">']
    assert len(found(teas, "--css", "p", "--limit", 2)) == 2
    for arguments in ("--regex", "("), ("--regex", ""), ("--css", "a["), (), ("tea", "--css", "a"):
        with pytest.raises(UsageError):
            teas.ask("search", *arguments)


def test_what_a_person_reads_and_the_exit_status(teas):
    best, none = teas.start("search", "oolong", "--limit", 1), teas.start("search", "coffee")
    assert best.ends().out.splitlines()[1:] == ["  Oolong", "  Rolled leaves, and hot water."]
    assert "More pages match" in best.err and "No page matches" in none.ends(1).err


def test_the_index_follows_the_crawl_and_parses_only_what_has_changed(serve, crawl, parsed):
    site = serve({"/": to("/a", "/b", "/c"), "/a": "tea one", "/b": "tea two", "/c": "tea three"})
    crawl(site.url, max_pages=2, per_host=1)
    assert found(crawl, "tea") == ["/a"] and "unfinished" in warnings_of(crawl, "tea")[0]
    crawl(site.url, max_pages="none")
    assert sorted(found(crawl, "tea")) == ["/a", "/b", "/c"] and sorted(parsed) == ["/", "/a", "/b", "/c"]
    parsed.clear()
    site.pages |= {"/a": "now coffee", "/b": Answer("tea", status=410)}
    crawl(site.url, refresh=True)
    assert found(crawl, "tea") == ["/c"] and found(crawl, "coffee") == parsed == ["/a"]
    crawl(site.url, replay=True, exclude="/c")
    assert found(crawl, "tea") == [] and found(crawl, "coffee") == parsed == ["/a"]


def test_several_crawls_are_searched_as_one(serve, crawl, teas):
    crawl(serve({"/": to("/clay", *range(9)), "/clay": "<title>Clay</title>", ...: "Other"}).url)
    assert found(teas, "clay", "--state", crawl.state) == found(crawl, "clay", "--state", teas.state)
    assert found(crawl, "clay", "--state", teas.state) == ["/clay", "/menu"]
    assert found(crawl, "--regex", "Clay", "--state", teas.state) == ["/menu", "/clay"]
    assert found(crawl, "--regex", "Clay", "--state", teas.state, "--limit", 1) == ["/menu"]


def test_a_corrected_charset_is_a_change(serve, crawl):
    site = serve({"/": Answer("чай", type="text/html; charset=windows-1252")})
    crawl(site.url)
    assert found(crawl, "чай") == []
    site.pages["/"] = "чай"
    crawl(site.url, refresh=True)
    assert found(crawl, "чай") == ["/"]


def test_behind_a_wall_the_last_good_pages_are_searched(serve, crawl):
    site = serve({"/": to("/a", "/b", "/c"), "/a": "oolong", "/b": "sencha", "/c": "assam"})
    crawl(site.url)
    site.pages = {"/robots.txt": plain(""), ...: "maintenance" + to("/a", "/b", "/c")}
    for _ in range(3):
        crawl(site.url, refresh=True)
    assert found(crawl, "oolong") == found(crawl, "--regex", "oolong") == ["/a"]
    assert found(crawl, "maintenance") == []


def test_a_rendered_page_and_a_plain_text(serve, crawl):
    app = "<div id=root></div><script>root.innerText = 'dr' + 'awn é'</script>"
    site = serve({"/": to("/app", "/notes"), "/notes": plain("jotted")})
    site.pages["/app"] = Answer(app.encode("cp1252"), type="text/html; charset=windows-1252")
    crawl(site.url, render="auto", browser=program("chromium-headless-shell"), content="text")
    assert found(crawl, "drawn") == found(crawl, "--regex", "drawn é") == ["/app"]
    assert found(crawl, "jotted") == ["/notes"]


def test_while_the_crawl_runs(serve, crawl):
    go_on = threading.Event()
    site = serve({"/": "tea" + to("/late"), "/late": lambda _: go_on.wait(60) and "tea"})
    running = crawl.start(site.url)
    until(lambda: "/late" in site.paths and crawl.stats["pages"])
    [warning] = warnings_of(crawl, "tea")
    assert found(crawl, "tea") == ["/"] and "still running" in warning
    go_on.set()
    running.ends()
    assert sorted(found(crawl, "tea")) == ["/", "/late"]


def test_a_folder_that_cannot_be_written_to(serve, crawl, monkeypatch, parsed):
    def search_read_only():
        before = {path: path.read_bytes() for path in crawl.state.glob("*.*")}
        with monkeypatch.context() as patch:  # Root could write, whatever the folder's mode.
            patch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
            paths = found(crawl, "tea")
        assert {path: path.read_bytes() for path in crawl.state.glob("*.*")} == before
        return sorted(paths)

    site = serve({"/": "tea" + to("/a"), "/a": "more tea"})
    crawl(site.url, max_pages=1)
    assert search_read_only() == found(crawl, "tea") == search_read_only() == ["/"]
    crawl(site.url, max_pages="none")
    assert search_read_only() == ["/", "/a"] and parsed == ["/", "/", "/a"]


@pytest.mark.parametrize(
    "harm", [b"no database", "PRAGMA user_version = 99", "UPDATE packed SET main = x'00'"]
)
def test_an_index_that_cannot_be_used_is_made_again(teas, crawls, harm):
    found(teas, "clay")
    shutil.copytree(teas.state, (copy := crawls("copy")).state)
    if isinstance(harm, bytes):
        (copy.state / index.FILE_NAME).write_bytes(harm * 99)
    else:
        with closing(sqlite3.connect(copy.state / index.FILE_NAME)) as db:
            db.executescript(harm)
    assert found(copy, "oolong") == ["/title", "/text", "/menu"]


def test_an_interrupted_index_is_not_taken_for_whole(teas, crawls, monkeypatch):
    shutil.copytree(teas.state, (copy := crawls("copy")).state, ignore=shutil.ignore_patterns("search-*"))
    commit = indexing.Indexer._commit
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(indexing, "_COMMIT_INTERVAL", -1)
        patch.setattr(indexing.Indexer, "_commit", lambda self: commit(self) or 1 / 0)
        found(copy, "oolong")
    searches = [copy.start("search", "oolong", "--json") for _ in range(3)]  # These race to finish it.
    assert [len(command.ends().out.splitlines()) for command in searches] == [3, 3, 3]


def test_pages_without_a_body_are_never_passed_over_in_silence(serve, crawls):
    site = serve({"/": "tea" + to("/a"), "/a": "more tea"})
    (bare := crawls("bare"))(site.url, bodies=False)
    shutil.copytree(ROOT / "tests/released/1/state", (old := crawls("old")).state)
    (damaged := crawls("damaged"))(site.url)
    with closing(sqlite3.connect(damaged.state / "responses.db")) as db:
        db.executescript("UPDATE bodies SET data = x'00' WHERE id = 1")
    for arguments in ("tea",), ("--css", "body"):
        with pytest.raises(UsageError, match="ran with --no-bodies"):
            bare.ask("search", *arguments)
        with pytest.raises(UsageError, match="no stored body of any page"):
            old.ask("search", *arguments)
        command = damaged.start("search", "--json", *arguments).ends()
        assert json.loads(command.out)["url"] == f"{site.url}/a"
        assert f"1 page could not be searched ({site.url}/)" in command.err
    damaged(site.url, replay=True)
    assert len(found(damaged, "tea")) == 2 and not warnings_of(damaged, "tea")


def test_ctrl_c_stops_a_slow_pattern(serve, crawl):
    site = serve({"/": "a!" + to(*range(40)), ...: "a" * 50, "/robots.txt": plain("")})
    crawl(site.url)
    command = crawl.start("search", "--regex", "(a+)+!")
    until(lambda: command.out)
    command.send_signal(signal.SIGINT)
    command.ends(130)
