"""--parts: one crawl in one folder, on a Dask cluster. The tests with a scheduler share it."""

import asyncio
import pickle
import shutil
import subprocess
import sys
import threading
import zipfile
from collections import Counter

import psutil
import pytest
from dask_clusters import Cluster, run_in_parts
from modelling.in_parts import check_in_parts
from sites import Answer, to, until

from crawler import StateError, UsageError
from crawler.app.folders import state_folder
from crawler.core.settings.tuning import Tuning
from crawler.features.parts.board import Board
from crawler.features.parts.membership import State, Status
from crawler.features.parts.messages import Post
from crawler.features.parts.split import Split

WEB = {"scope": "any", "private": "allow"}
SCRIPT = """
def handle(response):
    print("A script may print.")
    yield {"url": response.url}
    yield response.links()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add("one")
        cluster.wait_for_workers()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def sites(serve):
    """One site in each of two parts."""
    owners = {Split("1/2").owner(f"http://127.0.0.{n}/"): f"127.0.0.{n}" for n in range(2, 30)}
    return serve({}, owners[1]), serve({}, owners[2])


class Chain:
    """Each page links to the next, in the other part. The answer to `held` waits until it is let go."""

    def __init__(self, sites, length=8):
        self.urls = [f"{sites[n % 2].url}/{n}" for n in range(length)]
        self.held, self._reached, self.let_go = None, threading.Event(), threading.Event()
        for site in sites:
            site.pages[...] = self._page

    def _page(self, visit):
        if (number := int(visit.path[1:])) == self.held:
            self._reached.set()
            self.let_go.wait(240)
        return f"<title>Page {number}</title>" + to(*self.urls[number + 1 : number + 2])

    def at(self, number, act):
        """For `meanwhile`: do this while that page is in flight."""
        self.held = number

        async def meanwhile(run, crawling):
            while not (self._reached.is_set() or crawling.done()):
                await asyncio.sleep(0.02)
            is_killed = await asyncio.to_thread(act)
            self.let_go.set()
            return is_killed is True

        return meanwhile


def run(crawl, *seeds, tuning=None, meanwhile=None, **settings):
    asyncio.run(run_in_parts(seeds, {"state": crawl.state, **settings}, tuning, meanwhile))


def table(crawl, what, *columns):
    return Counter(tuple(row.get(name) for name in columns) for row in crawl.rows("export", what))


def test_every_reader_sees_what_one_crawl_would(crawl, crawls, sites, tmp_path):
    one, two = sites
    text, logo = " ".join(f"word{n}" for n in range(300)), f'<img src="{two.url}/logo.png">'
    one.pages["/"] = f"<title>One</title>{logo}<p>{text} otter</p>" + to(
        f"{two.url}/#none", f"{two.url}/gone"
    )
    two.pages["/"] = f"<title>Two</title>{logo}<p>{text} stoat</p>" + to(f"{one.url}/gone", "/private")
    two.pages["/logo.png"] = Answer(b"png", type="image/png")
    settings = {
        **WEB,
        "audit": True,
        "exclude": ["private"],
        "skip_rule": ["slow"],
        "warc": True,
        "content": "text",
    }
    run(crawl, one.url, **settings)
    (whole := crawls("whole"))(one.url, **settings)
    for what, *columns in (
        ("pages", "url", "status", "depth", "parent", "content", "near_duplicate_of"),
        ("broken", "source", "url"),
        ("findings", "rule", "url", "source", "detail"),
        ("links", "source", "url"),
        ("skipped", "url", "reason", "parent"),
        ("changes", "url", "change"),
        ("chunks", "url", "text"),
    ):
        assert table(crawl, what, *columns) == table(whole, what, *columns) != Counter()
    for name in ("state", "pages", "bytes", "by_status", "skipped", "hosts", "runs", "gaps"):
        assert crawl.stats[name] == whole.stats[name]
    assert [page.near_duplicate_of for page in crawl.records if "stoat" in str(page.content)] == [
        f"{one.url}/"
    ]
    assert crawl.why(f"{one.url}/gone")["path"] == [f"{one.url}/", f"{two.url}/"]
    assert [hit["url"] for hit in crawl.rows("search", "stoat", "--json")] == [f"{two.url}/"]
    crawl.ask("export", "wacz", "-o", tmp_path / "all.wacz")
    pages = zipfile.ZipFile(tmp_path / "all.wacz").read("pages/pages.jsonl").decode()
    assert one.url in pages


def test_a_replay_and_a_refresh_are_the_whole_crawls(crawl, sites):
    chain = Chain(sites, 3)
    run(crawl, chain.urls[0], **WEB)
    asked = sum(len(site.visits) for site in sites)
    run(crawl, extract=["title=title"])
    assert [page.fields["title"] for page in crawl.records] == [[f"Page {n}"] for n in range(3)]
    assert sum(len(site.visits) for site in sites) == asked
    sites[1].pages["/1"] = Answer(status=503)
    run(crawl, refresh=True, retries=0)
    assert "wall" in {gap["code"] for gap in crawl.stats["gaps"]}
    assert crawl.pages["/1"].status == 200
    assert not crawl.rows("diff", "--json")


def test_what_a_wall_hides_in_another_part_is_not_called_fixed(crawl, sites):
    one, two = sites
    one.pages["/"], two.pages["/"], two.pages["/far"] = to(f"{two.url}/far"), "Home", "No title"
    run(crawl, one.url, two.url, audit=True, retries=0)
    one.pages["/"] = Answer(status=503)
    run(crawl, refresh=True)
    assert [row for row in crawl.rows("export", "findings", "--changed") if row["change"] == "removed"] == []


def test_the_page_limit_and_the_blocklist_are_the_whole_crawls(crawl, sites):
    for site, other in sites, sites[::-1]:
        site.pages[...] = to(*(f"{each.url}/{n}" for n in range(9) for each in (site, other)))
    run(crawl, f"{sites[0].url}/0", **WEB, max_pages=7)
    assert len(crawl.records) == 7
    crawl.ask("block", "add", sites[1].host)
    asked = len(sites[1].visits)
    run(crawl)
    assert len(sites[1].visits) == asked
    assert sum(page.url.startswith(sites[0].url) for page in crawl.records) == 9
    assert crawl.stats["state"] == "finished"


@pytest.mark.parametrize("seed", [1])
def test_any_sequence_of_settings_and_stops_ends_as_the_model_does(seed, tmp_path):
    check_in_parts(seed, tmp_path)


def test_a_killed_part_starts_again_and_no_secret_is_stored(crawl, sites, cluster, tmp_path):
    chain, script = Chain(sites), tmp_path / "script.py"
    script.write_text(SCRIPT)

    def kill():
        script.unlink()  # So the parts can have it only through Dask.
        for part in psutil.Process(cluster.workers["one"].pid).children():
            part.kill()

    secret = {"header": ["X-Api-Key: hunter2"], "secrets_for": [site.host for site in sites]}
    given = {**WEB, **secret, "script": script, "cluster": cluster.address}
    run(crawl, chain.urls[0], meanwhile=chain.at(4, kill), **given)
    assert sorted(item["url"] for item in crawl.rows("export", "items")) == sorted(chain.urls)
    assert all(
        visit.headers["X-Api-Key"] == "hunter2" for visit in sites[1].visits if visit.path[1].isdigit()
    )
    files = [path for root in (crawl.state, cluster.folder) for path in root.rglob("*") if path.is_file()]
    assert not [
        path for path in files if b"hunter2" in path.read_bytes() or b"def handle" in path.read_bytes()
    ]


def test_parts_that_are_not_collected_stay_on_their_machine(crawl, sites, cluster):
    chain = Chain(sites, 3)
    run(crawl, chain.urls[0], **WEB, cluster=cluster.address, collect=False)
    assert (crawl.stats["pages"], crawl.stats["state"], crawl.records) == (3, "finished", [])
    assert [gap["code"] for gap in crawl.stats["gaps"]] == ["parts"]
    assert not crawl.rows("export", "changes", "--peek")
    with pytest.raises(UsageError, match="give --cluster again"):
        run(crawl)
    run(crawl, cluster=cluster.address)
    assert [page.url for page in crawl.records] == chain.urls
    assert sum(visit.path != "/robots.txt" for site in sites for visit in site.visits) == 3


def test_a_worker_with_another_version_is_refused_by_name(crawl, sites, cluster, monkeypatch):
    monkeypatch.setattr("crawler.features.parts.cluster.__version__", "0.1")
    with pytest.raises(UsageError, match=r"worker one has bloom-crawler .*, and this is 0\.1"):
        run(crawl, sites[0].url, cluster=cluster.address)


def test_without_dask_the_install_command_is_named(crawl, sites, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"pip install 'bloom-crawler\[cluster\]'"):
        run(crawl, sites[0].url)


def test_a_part_ends_when_its_line_is_silent():
    code = "from crawler.features.parts.line import *; Line().open(0.1, print); threading.Event().wait()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as part:
        part.stdin.write(len(order := pickle.dumps([None])).to_bytes(8) + order)
        part.stdin.flush()
        assert (part.wait(120), part.stderr.read()) == (1, b"")


def test_a_machine_is_lost_with_its_disk_and_then_the_scheduler(crawls, sites, tmp_path):
    crawl, chain, cluster = crawls("state"), Chain(sites), Cluster(tmp_path)

    def lose_a_machine():
        cluster.workers["two"].kill()
        until(lambda: not any(state_folder(it.parent).is_running() for it in disk.rglob("crawl.db")), 120)
        shutil.rmtree(disk, ignore_errors=True)

    try:
        cluster.add("one")
        cluster.add("two")
        cluster.wait_for_workers()
        disk, given = tmp_path / "two", {"cluster": cluster.address, "tuning": Tuning(machine_wait=0.1)}
        run(crawl, chain.urls[0], **WEB, **given, meanwhile=chain.at(5, lose_a_machine))
        assert sorted(page.url for page in crawl.records) == sorted(chain.urls)
        assert cluster.parts_on("one") == ["1", "2"]
        chain = Chain(sites, 12)
        with pytest.raises(StateError, match=f"scheduler at {cluster.address} has gone"):
            run(crawl, **given, restart=True, meanwhile=chain.at(1, cluster.scheduler.kill))
    finally:
        cluster.stop()


def test_parts_that_were_started_by_hand_are_read_as_one(crawl, crawls, sites):
    one, two = sites
    one.pages["/"], two.pages["/"] = "otter" + to(f"{two.url}/gone"), "stoat" + to("/gone")
    for number in 1, 2:
        crawls(f"state/parts/{number}")(one.url, two.url, part=f"{number}/2")
    assert table(crawl, "broken", "source") == {(f"{one.url}/",): 1, (f"{two.url}/",): 1}
    assert [hit["url"] for hit in crawl.rows("search", "stoat", "--json")] == [f"{two.url}/"]
    apart = crawls("state/parts/1").rows("export", "broken", "--state", crawl.state / "parts/2")
    assert sorted(map(str, apart)) == sorted(map(str, crawl.rows("export", "broken")))
    assert [(gap["code"], gap["example"]) for gap in crawl.stats["gaps"]] == []
    assert crawl.state.stat().st_mode & 0o777 == 0o700
    one.pages["/"] += to(f"{two.url}/unknown-to-its-part")
    two.pages["/"] = "weasel"
    for number in 1, 2:
        crawls(f"state/parts/{number}")(part=f"{number}/2", refresh=True)
    assert (f"{two.url}/", "changed") in {(row["url"], row["change"]) for row in crawl.rows("diff", "--json")}
    assert [gap["code"] for gap in crawl.stats["gaps"]] == ["parts"]
    with pytest.raises(UsageError, match="started by hand"):
        run(crawl)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mirror": "copy"}, "export mirror"),
        ({"output": "-"}, "-o FILE"),
        ({"part": "1/2"}, "--part cannot"),
        ({"verify": False}, "--no-verify cannot"),
        ({"collect": False, "audit": True}, "--audit needs"),
        ({"parts": None, "cluster": "127.0.0.1:1"}, "needs --parts"),
        ({"parts": 101}, "100"),
    ],
)
def test_what_is_refused(crawl, sites, settings, cause):
    with pytest.raises(UsageError, match=cause):
        run(crawl, sites[0].url, **settings)
    assert not crawl.state.exists()


def test_the_parts_cannot_end_with_pages_to_spare():
    def post(number, allowance, wants_pages):
        status = Status(number, 2, "crawl", "run", 0, {}, state=State.IDLE)
        answer = board.post(Post(status, {}, allowance, wants_pages))
        return answer.more_pages, [status.state for status in answer.statuses]

    board = Board(2, max_pages=8)
    assert post(1, 0, True) == (0, ["idle"])  # The other part may have taken any number.
    assert post(2, 7, False) == (0, ["working", "idle"])
    assert post(1, 0, True) == (1, ["working", "idle"])
    assert post(1, 1, True) == (0, ["idle", "idle"])
