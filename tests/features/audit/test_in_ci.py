"""--fail-on, baselines, and the findings that are new or fixed."""

import json
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest
from sites import Answer

from crawler.app.inputs import tables
from crawler.core import urls
from crawler.core.errors import UsageError

from .test_audit import canonical, page, to


def changed(crawl):
    rows = crawl.rows("export", "findings", "--changed")
    return sorted((row["change"], row["rule"], urls.target(row["url"])) for row in rows)


def test_a_baseline_accepts_its_findings_on_any_host(serve, crawls, tmp_path):
    pages = {
        "/": page("home", to("/gone", "/down", "/a", "/a?reply=1", "/b")), "/down": Answer(status=500),
        "/a": page("a", to("/lost")), "/a?reply=1": page("a", to("/lost"), canonical("/a")),
        "/b": page("b", head=canonical("/nowhere")),
    }  # fmt: skip
    first, second, staging = crawls("first"), crawls("second"), serve(dict(pages))
    first(serve(pages).url, audit=True, retries=0)
    first.ask("export", "findings", "-o", "known.csv")
    flags = staging.url, "--retries", 0, "--baseline", "known.csv", "--junit", "junit.xml"
    assert "The baseline accepts 5 broken links." in second.start(*flags, "--fail-on-broken").ends().err
    assert "0 new, 0 fixed, 4 accepted." in second.start(*flags, "--fail-on", "notice").ends().err
    assert second.stats["gaps"] == []

    staging.pages |= {"/gone": page("back", h1=""), "/b": page("b", to("/gone#part"))}
    said = second.start(*flags, "--fail-on", "error", "-q").ends(3).err
    assert f"fails for 1 new finding:\n  error   broken-anchor  {staging.url}/gone#part in" in said
    cases = ElementTree.parse("junit.xml").findall(".//testcase")
    assert [case.get("classname") for case in cases if case.find("failure") is not None] == ["broken-anchor"]
    summary = "Against the baseline: 2 new, 2 fixed, 2 accepted. 2 of its rows no longer match"
    assert summary in [case.get("name") for case in cases] and summary in second.folder.report.read_text()


def test_a_maintenance_page_does_not_pass_for_the_site_of_the_baseline(serve, crawls):
    site = serve({"/": page("home", to("/a", "/b", "/c")), **{f"/{n}": page(n, to("/gone")) for n in "abc"}})
    crawls("first")(site.url, audit=True)
    crawls("first").ask("export", "findings", "-o", "known.csv")
    site.pages = {"/robots.txt": "", ...: page("Back soon")}
    said = crawls("second").start(site.url, "--fail-on-broken", "--baseline", "known.csv").ends(4).err
    assert "the baseline names 3 pages, but the site gave only one" in said


def test_a_baseline_may_name_pages_that_the_check_does_not_reach(serve, crawls):
    pages = {f"/{n}": page(str(n), to("/gone")) for n in range(9)}
    site = serve({"/": page("home", to("/0")), **pages})
    crawls("first")(site.url, *(site.url + path for path in pages), audit=True)
    crawls("first").ask("export", "findings", "-o", "known.csv")
    crawls("second").start(site.url, "--fail-on-broken", "--baseline", "known.csv").ends()


def test_a_gap_fails_an_audit_that_has_found_nothing(serve, crawl):
    site = serve({"/": page("home", to("/a")), "/a": page("a")})
    said = crawl.start(site.url, "--fail-on", "notice", "--max-pages", 1).ends(4).err
    assert "the audit is incomplete" in said and "404" not in said


def test_only_what_was_looked_at_again_is_fixed(serve, crawl):
    links = to("/old", "/still", "/a", "/b", "/c")
    site = serve({"/": page("home", links), **{f"/{name}": page(name, h1="") for name in "abc"}})
    crawl(site.url, audit=True)
    assert {change for change, *_ in changed(crawl)} == {"added"}
    site.pages |= {"/": page("home", links.replace("old", "new")), "/a": page("a"), "/b": Answer(status=500)}
    crawl(site.url, refresh=True, retries=0, exclude="/c$|still")
    assert changed(crawl) == [
        ("added", "broken-link", "/b"), ("added", "broken-link", "/new"),
        ("removed", "broken-link", "/old"), ("removed", "h1-missing", "/a"),
    ]  # fmt: skip


ROW = ["broken-link", "error", "http://a.test/x,y", "404; its text is: é", "http://a.test/"]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "known.csv").write_text(text, encoding)
    with ExitStack() as cleanup:
        return [(rule, url, source) for rule, _, url, _, source in tables.baseline("known.csv", cleanup)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('rule,severity,url,detail,source\n{},{},"{}","{}",{}\n', "utf-8-sig"),
        (
            'Known;;\r\n\r\nRule;Severity;URL;Detail;Found on;Why\r\n{};{};{};"{}";{};"a\nb"\r\n;;;\r\nEnd',
            "cp1252",
        ),
        ("source\turl\trule\n{4}\t{2}\t{0}\n", "utf-16"),
        ('# Accepted\n{},{},"{}","{}",{}', "utf-8"),
    ],
)
def test_a_baseline_reads_the_same_however_it_is_saved(tmp_path, text, encoding):
    as_json = json.dumps(dict(zip(["rule", "severity", "url", "detail", "source"], ROW, strict=True)))
    expected = [(ROW[0], ROW[2], ROW[4])]
    assert read(tmp_path, text.format(*ROW), encoding) == read(tmp_path, as_json) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule,url,source\n\nbroken-lnk,/a,/\n", "known.csv:3: 'broken-lnk' is not a rule"),
        ("rule,url,source\nbroken-link,,/\n", "known.csv:2: its URL"),
        ('{"rule": "deep", "url"', "known.csv:1: this is not a whole JSON object"),
        ("url,status\nhttp://a.test/,200\n", "known.csv:1: this is not from `export findings`"),
    ],
)
def test_a_row_that_cannot_be_read_is_named_by_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)
