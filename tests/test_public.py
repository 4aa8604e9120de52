"""The public names, flags and fields. Add to these lists, but never remove or reorder what is there."""

import dataclasses
import inspect
import json
import re
import shutil
from pathlib import Path

import pytest
from sites import to
from test_released import RELEASED, SITE

import crawler
from crawler import bloom
from crawler.cli.commands import crawler as commands
from crawler.core.model import Error, Reason

NAMES = {
    crawler: """Click Failure Fill HandlerError IncompleteError LoggedOut Page Press Request Response Retry
        Run Scroll Select Session StateError UsageError WaitFor __version__ crawl scrape""",
    bloom: """BloomFilter CountingBloomFilter CuckooFilter FilterFileError FilterFullError
        ScalableBloomFilter""",
}
CRAWL_FLAGS = """seeds column base-url state [no-]restart [no-]refresh [no-]retry-failed config
    [no-]replay [no-]bodies
    [no-]forget-settings scope include exclude strip-param prefer known block [no-]sitemaps [no-]ignore-robots
    private [no-]follow-traps depth max-pages max-pages-per-host max-time max-bytes concurrency per-host delay
    timeout retries parsers user-agent header cookies secrets-for proxy [no-]http2 resolve ca-file
    [no-]insecure
    [no-]assets [no-]check-external [no-]check-anchors [no-]fail-on-broken accept junit [no-]audit skip-rule
    fail-on baseline expect-redirects [no-]markdown
    recheck-after render browser [no-]sandbox tabs wait-for scroll click max-clicks [no-]screenshots
    [no-]links extract each content
    [no-]content-links content-selector script [no-]warc [no-]revisits mirror
    capacity error-rate [no-]verify redis
    job parts cluster [no-]collect part item-key metrics-port output [no-]quiet [no-]verbose c d H o q v"""
FLAGS = {
    "crawl": f"{CRAWL_FLAGS} help-all",
    "resume": CRAWL_FLAGS,
    "worker": """redis job concurrency parsers header cookies proxy ca-file browser [no-]sandbox tabs script
        [no-]quiet c H q""",
    "demo": "state serve",
    "stats": "state json",
    "report": "state output o",
    "why": "state json",
    "export": "state format output changed peek front-matter prune chunk-size o",
    "diff": "state json",
    "block add": "state file",
    "block remove": "state file",
    "block list": "state",
}
PAGE_FIELDS = """url status error error_detail depth parent redirect content_type bytes truncated title
    description canonical language noindex duplicate_of not_modified fetched_at elapsed_ms content fields
    worker rendered near_duplicate_of published author structured_data content_hash"""
AUDIT_FIELDS = "h1 words indexable inlinks click_depth"
FIELDS = {
    "export pages": f"{PAGE_FIELDS} {AUDIT_FIELDS}",
    "export links": "source url nofollow asset text",
    "export broken": "source url status error kind final_url text file line",
    "export skipped": "url reason detail parent depth",
    "export findings": "rule severity url detail source",
    "export redirects": "url hops final_url final_status statuses expected problem",
    "why example.test --json": "url state reason detail path hint status depth crawl",
    "diff --json": "url change changed old new",
    "stats --json": """state pages redirects queued bytes bodies_bytes truncated not_modified by_status
        by_error skipped by_depth by_content_type by_worker hosts top_hosts set_aside response_ms
        started_at updated_at runs seconds pages_per_second bytes_per_second filter settings items
        rendered traps gaps""",
}
FILTER_FIELDS = """urls layers bytes fill error_rate error_rate_bound false_positives expected_false_positives
    verified estimated_lost by_layer"""
ERRORS = """dns connect tls timeout protocol redirect_loop robots_unreachable too_complex handler resource
    retry logged_out action"""
REASONS = "scope depth excluded robots nofollow trap unsafe private known blocked limit invalid part"
RULES = """broken-link broken-anchor broken-asset soft-404 link-to-redirect redirect-chain link-without-text
    mixed-content title-missing title-duplicate title-long description-missing description-duplicate
    h1-missing lang-missing image-without-alt structured-data-invalid duplicate near-duplicate slow large
    canonical-broken canonical-not-indexable hreflang-broken hreflang-no-return orphan deep
    sitemap-not-indexable not-in-sitemap"""
SIGNATURES = {
    crawler.crawl: "(urls=(), **settings)",
    crawler.scrape: "(urls=(), handle=None, *, login=None, on_error=None, **settings)",
    crawler.Request: """(url, handler=None, *, meta=None, method='GET', headers=None, params=None, form=None,
        json=None, priority=0, accept=(), key=None, render=None, wait_for=None, body=None, files=None,
        on_error=None, actions=())""",
    crawler.Session.browse: "(self, url, actions=())",
    crawler.Response.json: "(self)",
    crawler.Response.css: "(self, selector)",
    crawler.Response.css_first: "(self, selector)",
    crawler.Response.get: "(self, selector, within=None, *, keep_whitespace=False)",
    crawler.Response.getall: "(self, selector, within=None, *, keep_whitespace=False)",
    crawler.Response.xpath: "(self, query, namespaces=None, **variables)",
    crawler.Response.submit: "(self, form='form', fields=None, handler=None, *, files=None, **request)",
    crawler.Response.from_html: "(html, url='https://example.org/', *, status=200, headers=None, meta=None)",
    crawler.Failure: "(*, url, status, error, error_detail, meta)",
    crawler.Response.follow: "(self, target, handler=None, **request)",
    crawler.Response.links: "(self, css='a', handler=None, **request)",
    crawler.Session.get: "(self, url, *, params=None, headers=None)",
    crawler.Session.post: """(self, url, *, form=None, json=None, params=None, headers=None, body=None,
        files=None)""",
    crawler.Session.submit: "(self, page, form='form', fields=None, *, files=None, headers=None)",
    bloom.CuckooFilter: "(capacity=100000, error_rate=1e-06)",
    bloom.CuckooFilter.add: "(self, key)",
    bloom.CuckooFilter.remove: "(self, key)",
    bloom.CuckooFilter.add_many: "(self, keys)",
    bloom.CuckooFilter.contains_many: "(self, keys)",
    bloom.CuckooFilter.save: "(self, path)",
    bloom.CuckooFilter.load: "(path)",
}


def public_names(value):
    return {name for name in dir(value) if not name.startswith("_")}


@pytest.mark.parametrize("module", NAMES, ids=lambda module: module.__name__)
def test_the_names(module):
    assert sorted(module.__all__) == NAMES[module].split()
    assert all(hasattr(module, name) for name in module.__all__)


def test_the_fields_of_a_page():
    assert [field.name for field in dataclasses.fields(crawler.Page)] == PAGE_FIELDS.split()


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda function: function.__qualname__)
def test_the_signatures(function):
    parameters = inspect.signature(function).parameters.values()
    untyped = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    assert str(inspect.Signature(untyped)).split() == SIGNATURES[function].split()


async def test_what_a_script_can_see(serve):
    seen = {}

    async def login(session):
        seen["session"] = public_names(session)

    def handle(response):
        seen.update(response=public_names(response), request=public_names(response.follow("/next")))

    assert [item async for item in crawler.scrape(serve({"/": ""}).url, handle, login=login)] == []
    response = "url status headers body text depth meta json css css_first get getall follow links"
    response += " xpath submit from_html fetched"
    assert seen == {
        "session": {"get", "post", "submit", "headers", "browse"},
        "response": {*response.split()},
        "request": {"url", "handler", "on_error", "method", "headers", "body", "meta"},
    }


def test_errors_and_skip_reasons():
    assert (set(Error), set(Reason)) == (set(ERRORS.split()), set(REASONS.split()))


def test_the_rules_of_an_audit(serve, crawl):
    """--skip-rule refuses a name that is no rule."""
    assert crawl(serve({"/": to("/gone")}).url, audit=True, skip_rule=RULES.split())


@pytest.mark.parametrize("words", FLAGS)
def test_the_flags(words):
    command = commands
    for word in words.split():
        command = command.commands[word]
    spellings = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    pinned = {flag.replace("[no-]", prefix) for flag in FLAGS[words].split() for prefix in ("", "no-")}
    assert {f"--{name}" if name[1:] else f"-{name}" for name in pinned} == {
        name for name in spellings if name.startswith("-")
    }


def test_the_fields_in_json_even_of_the_oldest_crawl(crawl, serve):
    shutil.copytree(RELEASED / "state", crawl.state)
    crawl(refresh=True, proxy=serve({**SITE, "http://example.test/1": "Changed"}).url)
    unasked = {"worker", "file", "line", *AUDIT_FIELDS.split()}  # It has no workers, folder or audit.
    for words in FIELDS.keys() - {"export findings"}:
        row, _ = json.JSONDecoder().raw_decode(crawl.ask(*words.split()))
        assert list(row) == [name for name in FIELDS[words].split() if name not in unasked]
    assert list(crawl.stats["filter"]) == FILTER_FIELDS.split()


def test_the_fields_in_csv_and_of_a_new_crawl(crawl):
    crawl.start("demo").ends()
    for words in (words for words in FIELDS if words.startswith("export")):
        header = crawl.ask(*words.split(), "--format", "csv").splitlines()[0]
        assert header.split(",") == FIELDS[words].split()
    assert list(crawl.stats) == FIELDS["stats --json"].split()


def test_the_fields_are_in_the_docs():
    def named_in(page):
        return set(re.findall(r"`(\w+)`", (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")))

    names = set(" ".join([*FIELDS.values(), FILTER_FIELDS, ERRORS, REASONS]).split())
    of_checks = set(
        f"{AUDIT_FIELDS} rule severity hops final_status statuses expected problem text file line".split()
    )
    assert names - named_in("reference.md") - (of_checks & named_in("audit.md")) == set()
