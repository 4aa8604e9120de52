"""The blocklist, as it changes between runs and during one."""

import threading
from contextlib import ExitStack

from sites import Answer, to, until

from crawler.frontier.blocklist import Blocklist
from crawler.store.blocklist import BlockedHosts


def test_a_block_covers_subdomains_and_lifting_it_reopens_the_crawl(serve, crawl, tmp_path):
    site = serve({...: ""})
    names = ["a.test", "x.ads.test", "bads.test"]
    (tmp_path / "hosts").write_text("0.0.0.0 ads.test\n")
    seeds = [f"http://{name}:{site.port}/{name}" for name in names]
    assert set(crawl(*seeds, resolve=[f"{name}:{site.host}" for name in names], block="hosts")) == {
        "/a.test",
        "/bads.test",
    }
    assert "/x.ads.test" not in crawl(restart=True)
    assert (crawl.ask("block", "list"), crawl.stats["state"]) == ("ads.test\n", "finished")
    crawl.ask("block", "remove", "ADS.test")
    assert crawl.stats["state"] == "stopped"
    assert len(crawl()) == 3


def test_a_running_crawl_follows_the_blocklist(serve, crawl):
    done = threading.Event()
    blocked = serve({"/": to(*range(150)), ...: Answer(wait=0.03)})
    other = serve({"/": lambda visit: done.wait(30) and ""})
    command = crawl.start(blocked.url, other.url, "--per-host", 1)
    until(lambda: len(blocked.paths) > 3)
    crawl.ask("block", "add", blocked.host)
    assert until(lambda: crawl.stats["skipped"].get("blocked")) == 151 - len(blocked.paths)
    blocked.pages[...] = ""
    crawl.ask("block", "remove", blocked.host)
    until(lambda: len(blocked.paths) == 151)
    done.set()
    command.ends()
    assert blocked.paths.total() == 151


def test_the_blocklists_filter_never_blocks_by_mistake(tmp_path):
    names = [f"h{n}.test" for n in range(300)]
    with BlockedHosts.open(tmp_path / "b") as hosts, ExitStack() as cleanup:
        seen = Blocklist(tmp_path / "b", cleanup, headroom=10, error_rate=0.9)
        for change, listed, expected in (
            (hosts.add, names[:200], names[:200]),
            (hosts.remove, names[190:], names[:190]),
        ):
            change(listed)
            assert seen.update()
            assert [name for name in names if seen.covering(f"www.{name}")] == expected
