"""What a release promised. Add to these lists and to released/, but never change what is there.

released/1 was written by version 1 of both formats. Its crawl is of SITE, through a proxy, and was
stopped by --max-pages. Beside it are the exports that it gave then, and filters of KEYS.
"""

import dataclasses
import json
import re
import shutil
from pathlib import Path

import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType
from sites import Answer, moved, plain, to

import crawler
from crawler import bloom
from crawler.cli.commands import crawler as commands
from crawler.model import Error, Reason

RELEASED = Path(__file__).with_name("released") / "1"
REFERENCE = (Path(__file__).parents[1] / "docs/reference.md").read_text("utf-8")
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


@pytest.fixture
def released(crawl):
    shutil.copytree(RELEASED / "state", crawl.state)
    return crawl


def test_the_public_names():
    first = ["Page", "StateError", "UsageError", "__version__", "crawl"]
    assert set(crawler.__all__) == {*first, "HandlerError", "Request", "Response", "Session", "scrape"}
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


def test_errors_and_skip_reasons():
    errors = "dns connect tls timeout protocol redirect_loop robots_unreachable too_complex"
    reasons = "scope depth excluded robots nofollow trap unsafe private known blocked limit invalid"
    assert set(errors.split()) <= set(Error)
    assert set(reasons.split()) <= set(Reason)


@pytest.mark.parametrize(
    ("words", "flags"), [*FLAGS.items(), ("resume", FLAGS["crawl"])], ids=[*FLAGS, "resume"]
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
