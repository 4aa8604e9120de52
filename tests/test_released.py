"""The files that each release wrote must still open. Add to released/, but never change what is there.

released/1 was written by version 1 of both formats. Its crawl is of SITE, through a proxy, and was
stopped by --max-pages. Beside it are the exports that it gave then, and filters of KEYS.

released/2 was written by release 1.1, in format 2. It has three unfinished crawls of SHOP, each through a
proxy and with the exports that it gave then, and a cuckoo filter of KEYS whose first ten were added twice.
- `scrape` ran its script.py with --warc, and was stopped with POSTs in its queue.
- `audit` had --audit, --each and --content, and had begun to sample an endless region.
- `part` is part 1/2, whose link to the other part had not been sent.

released/3 was written by release 2.0, in format 3, with responses.db 1, changes.db 1 and manifests 1.
- `scrape` and `audit` are as in released/2, and have their responses.
- `parts` had --parts 2 and --depth 1, and was stopped by --max-pages.
- `nightly` has had two nights with --content, and --mirror in `copy`. Only the first was exported, as changes
  and as `pages`. On the second, /assam was gone, /matcha answered 500, and /sencha was sold out.
"""

import json
import shutil
from pathlib import Path

import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType
from redis_servers import Server
from sites import Answer, moved, plain, to

from crawler import bloom

RELEASED = Path(__file__).with_name("released") / "1"
SECOND, THIRD = RELEASED.with_name("2"), RELEASED.with_name("3")
KEYS = [f"https://example.org/{number}" for number in range(100)]
PAGES = {
    "/robots.txt": plain("User-agent: *\nDisallow: /private\n"),
    "/": "<title>Home</title>"
    + to("/private", "/moved", "/gone", "http://other.test/", "/1#top", *(f"/{n}" for n in range(2, 20))),
    "/moved": moved("/1"),
    **{
        f"/{n}": Answer(f"<h1>Page {n}</h1>" + to("/", f"/{n + 1}"), headers={"ETag": f'"{n}"'})
        for n in range(1, 20)
    },
    "/20": "The end",
}
SITE = {f"http://example.test{path}": answer for path, answer in PAGES.items()}
WARES = ["oolong", "sencha", "assam", "rooibos", "matcha", "keemun", "ceylon", "pu-erh"]


def shop(visit):
    path = visit.path.removeprefix("http://example.test")
    if path == "/":
        return "<title>Shop</title>" + to(*(f"/{ware}" for ware in WARES), "/find?q=a", "/gone", FAR)
    if path[1:] in WARES:
        words = " ".join(f"{path[1:]}{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
        return f"<title>{path[1:]}</title><main><h1>{path[1:]}</h1><p>{words}</p><img src=/gone></main>"
    if path.startswith("/find?"):
        return "<title>Search</title>Nothing was found" + to(f"{path}a", f"{path}b")
    if path == "/stock":
        asked = {"method": visit.method, "shelf": visit.headers["X-Shelf"], **json.loads(visit.body)}
        return Answer(json.dumps(asked), 409, "application/json")
    return "<title>Far</title>" if visit.path == FAR else Answer(status=404)


FAR = "http://distant.test/"
SHOP = {...: shop}
in_either_format = pytest.mark.parametrize("release", [SECOND, THIRD], ids=["2", "3"])


@pytest.fixture
def released(crawl):
    shutil.copytree(RELEASED / "state", crawl.state)
    return crawl


@pytest.fixture
def copied(crawl):
    """Copies one of the crawls of released/2 or released/3."""

    def copy(folder):
        shutil.copytree(folder / "state", crawl.state)
        return crawl

    return copy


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
    wanted = {f"http://example.test/{path}" for path in ("", "moved", "gone", *range(1, 21))}
    assert site.paths == dict.fromkeys([*wanted - had, "http://example.test/robots.txt"], 1)
    assert {page.url for page in released.records} == wanted
    assert released.pages["/19"].fields == {"heading": ["Page 19"]}
    with (released.state / "warc/crawl-00001.warc.gz").open("rb") as file:
        archived = [
            record.headers["WARC-Target-URI"] for record in ArchiveIterator(file, WarcRecordType.response)
        ]
    assert sorted(archived) == sorted(wanted)


@pytest.mark.parametrize("kind", [bloom.BloomFilter, bloom.ScalableBloomFilter, bloom.CountingBloomFilter])
def test_a_released_filter_opens_and_takes_more(kind):
    loaded = kind.load(RELEASED / f"{kind.__name__}.bloom")
    assert (len(loaded), loaded.error_rate, loaded.metadata) == (100, 1e-6, {"of": "KEYS"})
    assert all(loaded.contains_many(KEYS))
    assert all(key in loaded for key in KEYS)
    assert all(loaded.add_many(f"{key}/more" for key in KEYS[:10]))


@pytest.mark.parametrize(
    "name", ["2/scrape", "2/audit", "2/part", "3/scrape", "3/audit", "3/parts", "3/nightly"]
)
def test_a_later_crawl_gives_what_it_gave(copied, name):
    folder = RELEASED.parent / name
    crawl, exports = copied(folder), list(folder.glob("*.jsonl"))
    assert exports
    for export in exports:
        then = [json.loads(line) for line in export.read_text("utf-8").splitlines()]
        assert then
        now = crawl.rows("export", export.stem)
        assert [{name: new[name] for name in old} for old, new in zip(then, now, strict=True)] == then


@in_either_format
def test_a_scrape_resumes(copied, serve, release):
    crawl, site = copied(release / "scrape"), serve(SHOP)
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
            statuses += [
                record.http_headers.status_code for record in ArchiveIterator(file, WarcRecordType.response)
            ]
    assert sorted(statuses) == [200, *[409] * len(WARES)]


def test_an_edit_to_the_script_of_a_scrape_without_responses_is_a_gap(copied, serve):
    crawl, script = copied(SECOND / "scrape"), Path(shutil.copy(SECOND / "scrape/script.py", "script.py"))
    crawl.start("resume", "--script", script, "--proxy", serve(SHOP).url).ends()
    script.write_text(f"{script.read_text()}# An edit.")
    assert "--replay reads them again" in crawl.start("resume", "--script", script).ends().err


@in_either_format
def test_an_audit_resumes(copied, crawls, serve, release):
    crawl, site = copied(release / "audit"), serve(SHOP)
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
    assert {("image-without-alt", f"http://example.test/{ware}") for ware in WARES} <= findings


def test_a_part_of_format_2_sends_its_outbox(copied, crawls, serve, tmp_path):
    first, other, site, server = copied(SECOND / "part"), crawls("other"), serve(SHOP), Server(tmp_path)
    shared = "--redis", server.url, "--proxy", site.url
    try:
        assert first.stats["outbox"] == {"2": 1}
        resumed = first.start("resume", *shared)
        other.start("http://example.test/", "--scope", "any", "--depth", 1, "--part", "2/2", *shared).ends()
        resumed.ends()
    finally:
        server.stop()
    assert [(page.url, page.parent, page.depth) for page in other.records] == [
        (FAR, "http://example.test/", 1)
    ]
    assert "http://example.test/" not in site.paths


def test_a_released_cuckoo_filter_opens_and_counts():
    loaded = bloom.CuckooFilter.load(SECOND / "CuckooFilter.bloom")
    assert (len(loaded), loaded.error_rate, loaded.metadata) == (110, 1e-6, {"of": "KEYS"})
    assert all(loaded.contains_many(KEYS))
    for key in KEYS:
        loaded.remove(key)
    assert loaded.contains_many(KEYS) == [True] * 10 + [False] * 90
    assert all(loaded.add_many(f"{key}/more" for key in KEYS[:10]))


def test_a_crawl_of_format_2_is_kept_when_a_replay_must_fetch_it_again(copied, crawls, serve):
    had = copied(SECOND / "audit").records
    crawls("state")(replay=True, proxy=serve({...: Answer(status=403)}).url)
    assert crawls("state/before-replay").records == had


def test_the_responses_of_format_3_answer_a_new_question(copied, serve):
    crawl, site = copied(THIRD / "audit"), serve(SHOP)
    had = set(crawl.pages)
    assert set(crawl(extract="words=p", each="main", max_pages=30, proxy=site.url)) == had
    assert sorted(row["words"].split()[0] for row in crawl.rows("export", "items")) == sorted(
        f"{ware}a" for ware in WARES
    )
    assert not site.visits


def test_the_nights_of_format_3_go_on(copied, serve):
    crawl = copied(THIRD / "nightly")
    for name in "pages", "copy":
        shutil.copytree(THIRD / "nightly" / name, name)
    gone = [f"http://example.test/{ware}" for ware in ("assam", "keemun")]
    site = serve(SHOP | dict.fromkeys(gone, Answer(status=404)))
    crawl(refresh=True, mirror="copy", proxy=site.url)
    assert {row["url"]: row["change"] for row in crawl.rows("export", "changes")} == dict.fromkeys(
        gone, "removed"
    )
    crawl.ask("export", "files", "--prune", "-o", "pages")
    for name in "pages", "copy":
        files = Path(name, "example.test").iterdir()
        assert {file.stem for file in files} == {"index", *WARES} - {"assam", "keemun"}
    assert "senchaz" in Path("copy/example.test/sencha.html").read_text("utf-8")


def test_the_parts_of_format_3_resume(copied, serve):
    crawl, site = copied(THIRD / "parts"), serve(SHOP)
    had = {page.url for page in crawl.records}
    crawl.start("resume", "--proxy", site.url).ends()
    wanted = {FAR, *(f"http://example.test/{path}" for path in ("", "find?q=a", "gone", *WARES))}
    assert {page.url for page in crawl.records} == wanted
    assert {url for url in site.paths if "robots" not in url} == wanted - had
