"""Breaking things: kills, torn files and full disks, each compared with an undisturbed crawl."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from sites import Answer, first, to, until, web

from crawler import StateError
from crawler.bloom import ScalableBloomFilter
from crawler.frontier.seen import keys


def outline(crawl):
    return {path: (page.status, page.title, page.bytes) for path, page in crawl.pages.items()}


def children_of(pid):
    return [
        int(it) for path in Path(f"/proc/{pid}/task").glob("*/children") for it in path.read_text().split()
    ]


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.parametrize("seed", [1, 2])
def test_kills_at_random_points_change_nothing(serve, crawl, crawls, seed):
    site, chance = serve({...: web(1500, wait=0.002)}), random.Random(seed)
    flags = f"{site.url}/0", "--error-rate", 0.3, "--capacity", 30, "-c", 6, "--per-host", 6
    for kill in range(6):
        command, goal = crawl.start(*flags), len(site.visits) + chance.randrange(1, 350)
        if kill % 3:
            until(lambda goal=goal, command=command: len(site.visits) >= goal or command.poll() is not None)
        else:
            time.sleep(chance.random())
        command.destroy()
        if crawl.folder.store.exists():
            crawl.check_accounts()
            assert len(site.paths) - len(crawl.records) <= 250 + 6
    crawl.start(*flags).ends()
    crawls("calm")(f"{site.url}/0", per_host=8)
    assert outline(crawl) == outline(crawls("calm"))


def test_after_a_kill_the_filter_holds_exactly_the_admitted_urls(serve, crawl):
    site = serve({...: web(900, wait=0.005)})
    command = crawl.start(f"{site.url}/0", "--capacity", 100)
    until(lambda: len(site.visits) > 300)
    command.destroy()
    crawl(max_pages=1)
    expected = ScalableBloomFilter(100)
    with crawl.folder.reading() as store:
        expected.add_many(keys([row[0] for row in store.db.execute("SELECT fingerprint FROM urls")]))
    saved = ScalableBloomFilter.load(crawl.folder.checkpoint)
    assert [layer.bits for layer in saved._layers] == [layer.bits for layer in expected._layers]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it reads /proc")
def test_parsers_are_replaced_when_killed_and_die_with_their_parent(serve, crawl):
    site = serve({...: web(2000, wait=0.005)})
    command = crawl.start(f"{site.url}/0")
    until(lambda: len(site.visits) > 20)
    for pid in children_of(command.pid):
        os.kill(pid, signal.SIGKILL)
    until(lambda: len(site.visits) > 300)
    parsers = children_of(command.pid)
    command.kill()
    until(lambda: not any(map(is_alive, parsers)), seconds=3)
    assert (bool(parsers), crawl.stats["by_error"]) == (True, {})


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_a_signal_lets_the_page_in_flight_finish(serve, crawl, sent, status):
    site = serve({"/": Answer(to("/a"), wait=0.7), "/a": ""})
    command = crawl.start(site.url, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    until(lambda: site.paths)
    os.killpg(command.pid, sent)
    assert "crawler resume" in command.ends(status).err
    assert (set(crawl.pages), crawl.stats["queued"]) == ({"/"}, 1)


def test_a_second_signal_stops_at_once_and_saves_the_rest(serve, crawl):
    site = serve({"/": to("/slow"), "/slow": first(Answer(wait=50), "")})
    command = crawl.start(site.url)
    until(lambda: "/slow" in site.paths)
    command.terminate()
    until(lambda: "Stopping" in command.err)
    command.terminate()
    command.ends(143, seconds=20)
    assert crawl.folder.is_running() is False
    assert set(crawl.pages) == {"/"}


@pytest.mark.parametrize("fault", ["missing", "torn", "foreign", "ahead", "stale"])
def test_a_checkpoint_that_does_not_fit_is_not_trusted(serve, crawl, crawls, caplog, fault):
    site, path = serve({...: web(200)}), crawl.folder.checkpoint
    crawl(f"{site.url}/0", max_pages=10, verify=False)
    early = {it: it.read_bytes() for it in (path, crawl.folder.store)}
    crawl(max_pages=60)
    if fault == "missing":
        path.unlink()
    elif fault == "foreign":
        crawls("other")(f"{site.url}/0", max_pages=60)
        shutil.copy(crawls("other").folder.checkpoint, path)
    elif fault == "ahead":
        for log in crawl.state.glob("crawl.db-*"):
            log.unlink()
        crawl.folder.store.write_bytes(early[crawl.folder.store])
    else:
        path.write_bytes(early[path] if fault == "stale" else path.read_bytes()[:-9])
    assert set(crawl()) == {f"/{n}" for n in range(200)}
    assert ("seen.bloom" in caplog.text) == (fault != "stale")


@pytest.mark.parametrize("fault", ["empty", "cut", "holed", "foreign", "newer"])
def test_an_unusable_store_is_refused_and_left_alone(serve, crawl, fault):
    site, path = serve({...: web(300)}), crawl.folder.store
    crawl(f"{site.url}/0", max_pages=200)
    for log in crawl.state.glob("crawl.db-*"):
        log.unlink()
    whole = path.read_bytes()
    if fault in ("foreign", "newer"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA application_id = 7" if fault == "foreign" else "PRAGMA user_version = 99")
    else:
        path.write_bytes({"empty": b"", "cut": whole[:-8192], "holed": whole[:-8192] + bytes(8192)}[fault])
    before = path.read_bytes()
    with pytest.raises(StateError, match=r"crawl\.db (is damaged|has the newer format)"):
        crawl(f"{site.url}/0")
    assert path.read_bytes() == before
    assert len(crawl(f"{site.url}/0", restart=True, max_pages=5)) == 5
    assert crawl.folder.previous.store.read_bytes() == before


@pytest.mark.parametrize("room", [2_000, 300_000, 700_000])
def test_a_full_disk_is_a_clean_stop_that_resumes(serve, crawl, room):
    site = serve({...: web(1200)})
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    assert str(crawl.state) in crawl.start(f"{site.url}/0", preexec_fn=limit).ends(1).err
    assert len(crawl(f"{site.url}/0", per_host=8)) == 1200


def test_an_exception_in_follow_costs_no_page_that_was_fetched(serve, crawl):
    def follow(url):
        with closing(sqlite3.connect(crawl.folder.store, timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")  # This would raise inside one of the crawl's transactions.
        return 1 / (not url.endswith("/77"))

    site = serve({...: web(200)})
    with pytest.raises(ZeroDivisionError):
        crawl(f"{site.url}/0", follow=follow, per_host=8)
    assert set(crawl.pages) == set(site.paths)
    assert len(crawl()) == site.paths.total() == 200


def test_nothing_commits_after_a_commit_has_failed(serve, crawl):
    crawl(serve({"/": ""}).url)
    with crawl.folder.writing() as store:
        with pytest.raises(ZeroDivisionError), store.transaction():
            store.meta.seconds = 1 / 0
        with pytest.raises(StateError, match="earlier failure"), store.transaction():
            pass


class KilledError(BaseException):
    pass


@pytest.mark.parametrize("steps", range(7))
def test_a_restart_that_is_cut_short_at_any_step_is_finished(serve, crawl, crawls, monkeypatch, steps):
    def dying(original):
        def call(*arguments, **options):
            if next(allowed, None) is None:
                raise KilledError
            return original(*arguments, **options)

        return call

    site, allowed = serve({...: web(9)}), iter(range(steps))
    crawl(f"{site.url}/0", warc=True, depth=1)
    with monkeypatch.context() as patch, suppress(KilledError):
        patch.setattr(os, "replace", dying(os.replace))  # The system call by which files change places.
        crawl(restart=True)
    assert len(crawl()) == 4
    if steps:
        assert len(crawls("state/previous").pages) == 4
        assert len(crawl.folder.feature_files()) == len(crawl.folder.previous.feature_files()) == 1


def test_seeds_that_were_half_loaded_are_finished_by_a_resume(serve, crawl, tmp_path):
    site = serve({...: ""})
    (tmp_path / "seeds").write_text("".join(f"{site.url}/{n}\n" for n in range(50)))
    crawl(seeds="seeds", max_time=0.001, tuning={"seeds": 1})
    assert crawl.stats["queued"] < 50
    assert len(crawl()) == 50
    status = (tmp_path / "seeds").stat()  # A file with the same size and time is not read again.
    (tmp_path / "seeds").write_text((tmp_path / "seeds").read_text().replace("/49", "/99"))
    os.utime(tmp_path / "seeds", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert len(crawl(seeds="seeds")) == site.paths.total() == 50


def test_one_crawl_a_folder_and_readers_meanwhile(serve, crawl):
    site = serve({...: web(900, wait=0.05)})
    command = crawl.start(f"{site.url}/0")
    until(lambda: site.paths and crawl.stats["pages"])
    with pytest.raises(StateError, match="another crawl"):
        crawl(restart=True)
    assert (crawl.stats["state"], crawl.why(f"{site.url}/0")["state"]) == ("running", "fetched")
    command.destroy()
    assert crawl.stats["state"] == "stopped"
