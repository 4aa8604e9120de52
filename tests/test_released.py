"""What a release promised. Add to these lists and to released/, but never change what is there.

released/1 was written by version 1 of both formats. Its crawl is of SITE, through a proxy, and was
stopped by --max-pages. Beside it are the exports that it gave then, and filters of KEYS.

released/2 was written by release 1.1, in format 2. It has three unfinished crawls of SHOP, each through a
proxy and with the exports that it gave then, and a cuckoo filter of KEYS whose first ten were added twice.
- `scrape` ran its script.py with --warc, and was stopped with POSTs in its queue.
- `audit` had --audit, --each and --content, and had begun to sample an endless region.
- `part` is part 1/2, whose link to the other part had not been sent.
"""

import dataclasses
import inspect
import json
import re
import shutil
from pathlib import Path

import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType
from redis_servers import Server
from sites import Answer, moved, plain, to

import crawler
from crawler import bloom
from crawler.cli.commands import crawler as commands
from crawler.core.model import Error, Reason

RELEASED = Path(__file__).with_name("released") / "1"
SECOND = RELEASED.with_name("2")
DOCS = Path(__file__).parents[1] / "docs"
REFERENCE = (DOCS / "reference.md").read_text("utf-8")
KEYS = [f"https://example.org/{number}" for number in range(100)]
PAGES = {
    "/robots.txt": plain("User-agent: *\nDisallow: /private\n"),
    "/": "<title>Home</title>"
    + to("/private", "/moved", "/gone", "http://other.test/", "/1#top", *(f"/{it}" for it in range(2, 20))),
    "/moved": moved("/1"),
    **{
        f"/{it}": Answer(f"<h1>Page {it}</h1>" + to("/", f"/{it + 1}"), headers={"ETag": f'"{it}"'})
        for it in range(1, 20)
    },
    "/20": "The end",
}
SITE = {f"http://example.test{path}": answer for path, answer in PAGES.items()}

FLAGS = {
    "crawl": """seeds base-url state restart refresh retry-failed config forget-settings scope include exclude
        known block sitemaps ignore-robots private depth max-pages max-pages-per-host max-time max-bytes
        concurrency per-host delay timeout retries parsers user-agent header cookies secrets-for proxy resolve
        ca-file insecure check-external assets check-anchors fail-on-broken content content-selector extract
        warc no-links capacity error-rate no-verify redis job metrics-port output quiet verbose
        c d H o q v""",
    "worker": "redis job concurrency parsers header cookies proxy ca-file quiet c H q",
    "demo": "state",
    "stats": "state json",
    "report": "state output o",
    "why": "state json",
    "export": "state format output o",
    "diff": "state json",
    "block add": "state file",
    "block remove": "state file",
    "block list": "state",
}
FIELDS = {
    "export pages": """url status error error_detail depth parent redirect content_type bytes truncated title
        description canonical language noindex duplicate_of not_modified fetched_at elapsed_ms
        content fields""",
    "export links": "source url nofollow asset",
    "export broken": "source url status error kind final_url",
    "export skipped": "url reason detail parent depth",
    "why example.test --json": "url state reason detail path hint status depth crawl",
    "diff --json": "url change changed old new",
    "stats --json": """state pages redirects queued bytes truncated not_modified by_status by_error skipped
        by_depth by_content_type by_worker hosts top_hosts set_aside response_ms started_at updated_at runs
        seconds pages_per_second bytes_per_second filter settings""",
}
CONTENT_FIELDS = ["published", "author", "structured_data", "content_hash"]
FILTER_FIELDS = """urls layers bytes fill error_rate error_rate_bound false_positives expected_false_positives
    verified estimated_lost by_layer"""

FLAGS_OF_1_1 = {
    "crawl": """column follow-traps strip-param prefer audit skip-rule accept recheck-after junit render
        browser tabs wait-for scroll no-content-links each script revisits part
        no-follow-traps no-audit content-links no-revisits""",
    "worker": "browser tabs script",
    "export": "changed front-matter prune",
}
FIELDS_OF_1_1 = {
    "export pages": f"""rendered near_duplicate_of {" ".join(CONTENT_FIELDS)}
        h1 words indexable inlinks click_depth""",
    "export links": "text",
    "export broken": "text file line",
    "export findings": "rule severity url detail source",
    "export redirects": "url hops final_url final_status",
    "stats --json": "items traps rendered",
}
RULES = """broken-link broken-anchor broken-asset soft-404 link-to-redirect redirect-chain link-without-text
    mixed-content title-missing title-duplicate title-long description-missing description-duplicate
    h1-missing lang-missing image-without-alt structured-data-invalid duplicate near-duplicate slow large
    canonical-broken canonical-not-indexable hreflang-broken hreflang-no-return orphan deep
    sitemap-not-indexable not-in-sitemap"""
SIGNATURES = {
    crawler.crawl: "(urls=(), **settings)",
    crawler.scrape: "(urls=(), handle=None, *, login=None, **settings)",
    crawler.Request: """(url, handler=None, *, meta=None, method='GET', headers=None, params=None, form=None,
        json=None, priority=0, accept=(), key=None, render=None, wait_for=None)""",
    crawler.Response.json: "(self)",
    crawler.Response.css: "(self, selector)",
    crawler.Response.css_first: "(self, selector)",
    crawler.Response.get: "(self, selector, within=None)",
    crawler.Response.getall: "(self, selector, within=None)",
    crawler.Response.follow: "(self, target, handler=None, **request)",
    crawler.Response.links: "(self, css='a', handler=None, **request)",
    crawler.Session.get: "(self, url, *, params=None, headers=None)",
    crawler.Session.post: "(self, url, *, form=None, json=None, params=None, headers=None)",
    bloom.CuckooFilter: "(capacity=100000, error_rate=1e-06)",
    bloom.CuckooFilter.add: "(self, key)",
    bloom.CuckooFilter.remove: "(self, key)",
    bloom.CuckooFilter.add_many: "(self, keys)",
    bloom.CuckooFilter.contains_many: "(self, keys)",
    bloom.CuckooFilter.save: "(self, path)",
    bloom.CuckooFilter.load: "(path)",
}
WARES = ["oolong", "sencha", "assam", "rooibos", "matcha", "keemun", "ceylon", "pu-erh"]


def shop(visit):
    path = visit.path.removeprefix("http://example.test")
    if path == "/":
        return "<title>Shop</title>" + to(*(f"/{it}" for it in WARES), "/find?q=a", "/gone", FAR)
    if path[1:] in WARES:
        words = " ".join(f"{path[1:]}{it}" for it in "abcdefghijklmnopqrstuvwxyz")
        return f"<title>{path[1:]}</title><main><h1>{path[1:]}</h1><p>{words}</p><img src=/gone></main>"
    if path.startswith("/find?"):
        return "<title>Search</title>Nothing was found" + to(f"{path}a", f"{path}b")
    if path == "/stock":
        asked = {"method": visit.method, "shelf": visit.headers["X-Shelf"], **json.loads(visit.body)}
        return Answer(json.dumps(asked), 409, "application/json")
    return "<title>Far</title>" if visit.path == FAR else Answer(status=404)


FAR = "http://distant.test/"
SHOP = {...: shop}


@pytest.fixture
def released(crawl):
    shutil.copytree(RELEASED / "state", crawl.state)
    return crawl


@pytest.fixture
def second(crawl):
    """Copies one of the crawls of released/2."""

    def copy(name):
        shutil.copytree(SECOND / name / "state", crawl.state)
        return crawl

    return copy


def public_names(value):
    return {name for name in dir(value) if not name.startswith("_")}


def test_the_public_names():
    first = ["Page", "StateError", "UsageError", "__version__", "crawl"]
    assert set(crawler.__all__) == {
        *first,
        "HandlerError",
        "IncompleteError",
        "Request",
        "Response",
        "Session",
        "scrape",
    }
    filters = ["BloomFilter", "CountingBloomFilter", "FilterFileError", "ScalableBloomFilter"]
    assert sorted(bloom.__all__) == sorted([*filters, "CuckooFilter", "FilterFullError"])
    assert all(hasattr(module, name) for module in (crawler, bloom) for name in module.__all__)
    fields = [field.name for field in dataclasses.fields(crawler.Page)]
    assert fields == [
        *FIELDS["export pages"].split(),
        "worker",
        "rendered",
        "near_duplicate_of",
        *CONTENT_FIELDS,
    ]


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda it: it.__qualname__)
def test_the_signatures(function):
    untyped = [it.replace(annotation=it.empty) for it in inspect.signature(function).parameters.values()]
    assert str(inspect.Signature(untyped)).split() == SIGNATURES[function].split()


async def test_what_a_script_can_see(serve):
    seen = {}

    async def login(session):
        seen["session"] = public_names(session)

    def handle(response):
        seen.update(response=public_names(response), request=public_names(response.follow("/next")))

    assert [it async for it in crawler.scrape(serve({"/": ""}).url, handle, login=login)] == []
    response = "url status headers body text depth meta json css css_first get getall follow links"
    assert seen == {
        "session": {"get", "post"},
        "response": {*response.split()},
        "request": {"url", "handler"},
    }


def test_errors_and_skip_reasons():
    errors = "dns connect tls timeout protocol redirect_loop robots_unreachable too_complex"
    reasons = "scope depth excluded robots nofollow trap unsafe private known blocked limit invalid"
    assert set(errors.split()) <= set(Error)
    assert set(reasons.split()) <= set(Reason)
    assert {"handler", "resource"} <= set(Error)
    assert "part" in set(Reason)


def test_the_rules_of_an_audit(serve, crawl):
    """--skip-rule refuses a name that is no rule."""
    assert crawl(serve({"/": to("/gone")}).url, audit=True, skip_rule=RULES.split())


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        pytest.param(words, flags, id=f"{words} of {release}")
        for release, pinned in {"1.0": FLAGS, "1.1": FLAGS_OF_1_1}.items()
        for words, flags in [*pinned.items(), ("resume", pinned["crawl"])]
    ],
)
def test_the_flags(words, flags):
    command = commands
    for word in words.split():
        command = command.commands[word]
    spellings = {name for it in command.params for name in (*it.opts, *it.secondary_opts)}
    assert {f"--{name}" if name[1:] else f"-{name}" for name in flags.split()} <= spellings


def test_the_fields_are_there_and_in_the_reference(released, serve):
    released(refresh=True, proxy=serve({**SITE, "http://example.test/1": "Changed"}).url)
    for words, fields in FIELDS.items():
        row, _ = json.JSONDecoder().raw_decode(released.ask(*words.split()))
        assert list(row)[: len(fields.split())] == fields.split()
    assert list(released.stats["filter"]) == FILTER_FIELDS.split()
    named = " ".join([*FIELDS.values(), FILTER_FIELDS, *Error, *Reason]).split()
    assert set(named) - set(re.findall(r"`(\w+)`", REFERENCE)) == set()


@pytest.mark.parametrize("what", ["pages", "links", "broken", "skipped"])
def test_a_released_crawl_gives_what_it_gave(released, what):
    then = [json.loads(line) for line in (RELEASED / f"{what}.jsonl").read_text("utf-8").splitlines()]
    assert then
    now = released.rows("export", what)
    assert [{name: new[name] for name in old} for old, new in zip(then, now, strict=True)] == then


def test_a_released_crawl_resumes(released, serve):
    site, had = serve(SITE), {page.url for page in released.records}
    assert released.stats["state"] == "stopped"
    assert released.ask("block", "list") == "ads.test\n"
    assert "warning" not in released.start("resume", "--proxy", site.url).ends().err
    wanted = {f"http://example.test/{it}" for it in ("", "moved", "gone", *range(1, 21))}
    assert site.paths == dict.fromkeys([*wanted - had, "http://example.test/robots.txt"], 1)
    assert {page.url for page in released.records} == wanted
    assert released.pages["/19"].fields == {"heading": ["Page 19"]}
    with (released.state / "warc/crawl-00001.warc.gz").open("rb") as file:
        archived = [it.headers["WARC-Target-URI"] for it in ArchiveIterator(file, WarcRecordType.response)]
    assert sorted(archived) == sorted(wanted)


@pytest.mark.parametrize("kind", [bloom.BloomFilter, bloom.ScalableBloomFilter, bloom.CountingBloomFilter])
def test_a_released_filter_opens_and_takes_more(kind):
    loaded = kind.load(RELEASED / f"{kind.__name__}.bloom")
    assert (len(loaded), loaded.error_rate, loaded.metadata) == (100, 1e-6, {"of": "KEYS"})
    assert all(loaded.contains_many(KEYS))
    assert all(key in loaded for key in KEYS)
    assert all(loaded.add_many(f"{key}/more" for key in KEYS[:10]))


def test_the_fields_of_1_1_follow_the_old_ones_and_are_in_the_docs(crawl):
    crawl.start("demo").ends()
    for words, fields in FIELDS_OF_1_1.items():
        if words.startswith("export"):
            names = crawl.ask(*words.split(), "--format", "csv").splitlines()[0].split(",")
        else:
            names = list(crawl.stats)
        wanted = f"{FIELDS.get(words, '')} {'worker' * (words == 'export pages')} {fields}".split()
        assert names[: len(wanted)] == wanted
    documented = re.findall(r"`(\w+)`", REFERENCE + (DOCS / "audit.md").read_text("utf-8"))
    assert set(" ".join(FIELDS_OF_1_1.values()).split()) - set(documented) == set()


@pytest.mark.parametrize("name", ["scrape", "audit", "part"])
def test_a_crawl_of_format_2_gives_what_it_gave(second, name):
    crawl, exports = second(name), list((SECOND / name).glob("*.jsonl"))
    assert exports
    for export in exports:
        then = [json.loads(line) for line in export.read_text("utf-8").splitlines()]
        assert then
        now = crawl.rows("export", export.stem)
        assert [{name: new[name] for name in old} for old, new in zip(then, now, strict=True)] == then


def test_a_scrape_of_format_2_resumes(second, serve):
    crawl, site = second("scrape"), serve(SHOP)
    had = len(crawl.rows("export", "items"))
    assert 0 < had < len(WARES)
    assert crawl.ask("block", "list") == "ads.test\n"
    script = shutil.copy(SECOND / "scrape/script.py", "script.py")
    assert "warning" not in crawl.start("resume", "--script", script, "--proxy", site.url).ends().err
    assert site.paths == {"http://example.test/stock": len(WARES) - had, "http://example.test/robots.txt": 1}
    assert crawl.rows("export", "items") == [  # The last has the highest priority.
        {"method": "POST", "shelf": "tea", "ware": ware, "place": place}
        for place, ware in reversed(list(enumerate(WARES)))
    ]
    statuses = []
    for path in crawl.state.glob("warc/*.warc.gz"):
        with path.open("rb") as file:
            statuses += [it.http_headers.status_code for it in ArchiveIterator(file, WarcRecordType.response)]
    assert sorted(statuses) == [200, *[409] * len(WARES)]


def test_an_audit_of_format_2_resumes(second, crawls, serve):
    crawl, site = second("audit"), serve(SHOP)
    had = {page.url for page in crawl.records}
    assert "warning: some pages" not in crawl.start("resume", "--proxy", site.url).ends().err
    assert had.isdisjoint(site.paths)
    [trap] = crawl.stats["traps"]
    assert (list(trap), "/find" in trap["pattern"]) == (["pattern", "skipped", "evidence"], True)
    afresh = crawls("afresh")("http://example.test/", proxy=serve(SHOP).url, delay=0)
    samples = [sum("/find" in path for path in paths) for paths in (site.paths, afresh)]
    assert 0 < samples[0] < samples[1]  # The earlier samples still count.
    assert sorted(row["name"] for row in crawl.rows("export", "items")) == sorted(WARES)
    findings = {(row["rule"], row["source"]) for row in crawl.rows("export", "findings")}
    assert {("image-without-alt", f"http://example.test/{it}") for it in WARES} <= findings


def test_a_part_of_format_2_sends_its_outbox(second, crawls, serve, tmp_path):
    first, other, site, server = second("part"), crawls("other"), serve(SHOP), Server(tmp_path)
    shared = "--redis", server.url, "--proxy", site.url
    try:
        assert first.stats["outbox"] == {"2": 1}
        resumed = first.start("resume", *shared)
        other.start("http://example.test/", "--scope", "any", "--depth", 1, "--part", "2/2", *shared).ends()
        resumed.ends()
    finally:
        server.stop()
    assert [(it.url, it.parent, it.depth) for it in other.records] == [(FAR, "http://example.test/", 1)]
    assert "http://example.test/" not in site.paths


def test_a_released_cuckoo_filter_opens_and_counts():
    loaded = bloom.CuckooFilter.load(SECOND / "CuckooFilter.bloom")
    assert (len(loaded), loaded.error_rate, loaded.metadata) == (110, 1e-6, {"of": "KEYS"})
    assert all(loaded.contains_many(KEYS))
    for key in KEYS:
        loaded.remove(key)
    assert loaded.contains_many(KEYS) == [True] * 10 + [False] * 90
    assert all(loaded.add_many(f"{key}/more" for key in KEYS[:10]))
