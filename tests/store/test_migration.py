"""An older format is read as it is, and migrated on the first write."""

import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from driving import ROOT, program
from sites import until
from test_released import RELEASED, SITE

from crawler import StateError
from crawler.app.folders import SCHEMA
from crawler.store import meta
from crawler.store.steps import Step

READERS = ["stats", "export", "export broken", "why example.test/19", "report -o -", "block list"]


@pytest.fixture
def old(crawl):
    shutil.copytree(RELEASED / "state", crawl.state)
    return crawl


def version(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def shape(db):
    objects = db.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
    return {
        name: db.execute(f"PRAGMA table_info({name})").fetchall() if kind == "table" else sql
        for kind, name, sql in objects
    }


def queue_of(store):
    return store.db.execute("SELECT * FROM queue ORDER BY 1, 2, 3, 4").fetchall()


def grow(path, count):
    with closing(sqlite3.connect(path)) as db, db:
        (last,) = db.execute("SELECT max(id) FROM urls").fetchone()
        numbers = f"WITH RECURSIVE n(i) AS (SELECT {last + 1} UNION ALL SELECT i + 1 FROM n LIMIT {count})"
        db.execute(f"{numbers} INSERT INTO urls SELECT i, i, 'http://example.test/x' || i, 0, 1, 2 FROM n")
        db.execute(f"{numbers} INSERT INTO queue SELECT 1, 2, i, NULL FROM n")
        db.execute(f"UPDATE hosts SET queued = queued + {count} WHERE id = 1")


def test_reading_changes_nothing_on_disk(old):
    before = contents(old.state)
    for command in READERS:
        assert old.ask(*command.split())
    assert contents(old.state) == before
    assert "number 13 in the queue" in old.why("http://example.test/19")["detail"]


def test_a_migrated_store_is_like_a_new_one_and_the_blocklist_keeps_its_version(old):
    with old.folder.reading() as store:
        viewed = queue_of(store)
    with old.folder.writing() as store, closing(sqlite3.connect(":memory:")) as new:
        new.executescript(SCHEMA.sql)
        assert shape(store.db) == shape(new)
        assert queue_of(store) == viewed != []
        assert store.db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    old.ask("block", "add", "more.test")
    assert (version(old.folder.store), version(old.folder.blocklist)) == (3, 1)


@pytest.fixture
def second(crawl):
    shutil.copytree(RELEASED.with_name("2") / "audit" / "state", crawl.state)
    return crawl


def test_format_2_is_migrated_whole(second):
    before = [second.ask("export", what) for what in ("pages", "links", "skipped", "items")], second.stats
    with second.folder.reading() as store:
        viewed = queue_of(store)
    with second.folder.writing() as store, closing(sqlite3.connect(":memory:")) as new:
        new.executescript(SCHEMA.sql)
        assert shape(store.db) == shape(new)
        assert queue_of(store) == viewed != []
    after = [second.ask("export", what) for what in ("pages", "links", "skipped", "items")], second.stats
    assert (version(second.folder.store), after) == (3, before)


def test_a_step_reshapes_or_empties_its_table_in_older_stores_only(second, monkeypatch):
    steps = [
        Step(2, "sites"),
        Step(3, "roots", "SELECT 'moved ' || root AS root FROM {}"),
        Step(4, "roots", "SELECT 'starts from a later shape' AS root FROM {}"),
        Step(3, "robots"),
    ]
    monkeypatch.setattr(SCHEMA, "steps", [*SCHEMA.steps, *steps])
    for opening in second.folder.reading, second.folder.writing:
        with opening() as store:
            rows = [store.db.execute(f"SELECT * FROM {it}").fetchall() for it in ("sites", "roots", "robots")]
        assert rows == [[("example.test", 1, 1)], [("moved example.test",)], []]


def test_a_setting_that_has_been_renamed_or_dropped_does_not_stop_a_resume(crawl, serve, monkeypatch):
    site = serve({"/": "<a href=/a>a</a>", "/a": "<a href=/b>b</a>", "/b": "b"})
    crawl(site.url, depth=0)
    with crawl.folder.writing() as store, store.transaction():
        store.meta.settings = {"levels": 1, "colour": "blue"}
    monkeypatch.setattr(meta, "RETIRED_SETTINGS", {"levels": "depth", "colour": None})
    assert crawl.stats["settings"] == {"depth": 1}
    assert set(crawl()) == {"/", "/a"}


def test_levels_assets_and_deferred_urls_come_through(old):
    with closing(sqlite3.connect(old.folder.store)) as db, db:
        first, second, third = (row[0] for row in db.execute("SELECT id FROM queue ORDER BY id LIMIT 3"))
        db.execute("UPDATE meta SET value = json_set(value, '$.depth', 5) WHERE name = 'settings'")
        db.execute("INSERT INTO meta VALUES ('put_off', ?)", (f"[{first}]",))
        db.execute("UPDATE urls SET kind = 3 WHERE id = ?", (third,))
        db.execute("UPDATE queue SET rank = -1 WHERE id = ?", (third,))
    with old.folder.writing() as store:
        entries = store.queue.entries(1, 3)
        assert [(it.id, it.level, bool(it.deferred)) for it in entries] == [
            (third, 0, False),
            (first, 1, True),
            (second, 1, False),
        ]
        assert all(store.queue.find(1, store.urls.get(it.id)) for it in entries)


def test_a_previous_crawl_and_a_known_one_stay_in_format_1(old, crawls, serve):
    site = serve(
        {
            **SITE,
            **{
                url: lambda visit, page=page: (
                    type(page)(status=304) if visit.headers["If-None-Match"] else page
                )
                for url, page in SITE.items()
                if getattr(page, "headers", {}).get("ETag")
            },
        }
    )
    had = {page.url for page in old.records if page.status == 200 and page.depth}
    known = crawls("known")("http://example.test", proxy=site.url, known=old.state)
    assert had and not had & {page.url for page in known.values()}
    refreshed = old(refresh=True, max_pages=None, proxy=site.url)
    assert had <= {page.url for page in refreshed.values() if page.status == 200 and not page.not_modified}
    assert old.rows("diff", "--json") != []
    assert (version(old.folder.store), version(old.folder.previous.store)) == (3, 1)


def test_an_older_crawl_has_no_bodies_says_so_and_fetches_them_on_request(old, serve):
    site, urls = serve(SITE), {page.url for page in old.records}
    old(content="text", max_pages=len(urls), proxy=site.url)
    (gap,) = (gap for gap in old.stats["gaps"] if gap["code"] == "late-settings")
    assert "not stored" in gap["hint"] and not urls & site.paths.keys()
    old(replay=True, max_pages=None, proxy=site.url)
    assert urls <= {page.url for page in old.records}
    assert "late-settings" not in {gap["code"] for gap in old.stats["gaps"]}


def test_a_kill_or_a_full_disk_in_the_middle_leaves_format_1_whole(crawls):
    old = crawls("old")
    shutil.copytree(RELEASED / "state", old.state)
    grow(old.folder.store, 300_000)
    queued, log = old.stats["queued"], old.folder.store.with_name("crawl.db-wal")
    command = old.start("resume")
    until(lambda: log.exists() and log.stat().st_size > 100_000)
    command.destroy()
    assert (version(old.folder.store), old.stats["queued"]) == (1, queued)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))  # noqa: E731
    assert "Is the disk full?" in old.start("resume", preexec_fn=limit).ends(1).err
    assert version(old.folder.store) == 1
    with old.folder.writing() as store:
        assert store.db.execute("SELECT count(*) FROM queue").fetchone() == (queued,)


def on_a_read_only_mount(folder, *commands):
    mount = 'mount --bind "$1" "$1" && mount -o remount,ro,bind "$1"'
    script = " && ".join([mount, *(f'"$0" -m crawler {it} --state "$1"' for it in commands)])
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this user may not make a mount namespace")
    return subprocess.run(
        [*unshare, "sh", "-c", script, sys.executable, folder], capture_output=True, text=True, check=False
    )


def test_a_read_only_folder_is_read_and_not_migrated(old):
    done = on_a_read_only_mount(old.state, "stats", "block list", "resume")
    assert ("ads.test" in done.stdout, done.returncode) == (True, 1)
    assert done.stderr.startswith(f"error: cannot use {old.state}")


@pytest.mark.parametrize("copied", ["crawl.db*", "crawl.db*l"], ids=["whole", "without the index"])
def test_a_killed_crawl_is_read_with_its_log_from_a_read_only_folder(old, tmp_path, copied):
    (copy := tmp_path / "copy").mkdir()
    with old.folder.writing() as store:
        with store.transaction():
            store.meta.seconds = 4321.0
        for path in {old.folder.store, *old.state.glob(copied)}:
            shutil.copy(path, copy)
    assert '"seconds": 4321.0' in on_a_read_only_mount(copy, "stats --json").stdout


def test_a_newer_blocklist_is_refused(old):
    with closing(sqlite3.connect(old.folder.blocklist)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(
        StateError, match=r"blocked\.db has the newer format version 2, and this release reads 1"
    ):
        old.ask("block", "list")


def test_no_statement_needs_a_newer_sqlite_than_3_34():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "crawler").rglob("*.py"))
    for newer in "ON CONFLICT DO UPDATE", " RETURNING ", "MATERIALIZED", "DROP COLUMN", " ->> ", "unixepoch(":
        assert newer not in source
