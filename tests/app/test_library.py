import asyncio
import dataclasses
import signal
import subprocess
import sys
import tempfile

import pytest
from sites import Answer, to, web

import crawler


async def test_pages_are_frozen_records_and_the_state_is_temporary(serve, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    site, handler = serve({"/": to("/a", "/b", "http://o.invalid"), ...: ""}), signal.getsignal(signal.SIGINT)
    pages = []
    async for page in crawler.crawl([site.url], follow=lambda url: url.endswith("/a")):
        assert signal.getsignal(signal.SIGINT) is handler
        pages.append(page)
    assert [(page.url, page.status) for page in pages] == [(f"{site.url}/", 200), (f"{site.url}/a", 200)]
    with pytest.raises(dataclasses.FrozenInstanceError):
        pages[0].url = ""
    assert (list(tmp_path.iterdir()), capfd.readouterr()) == ([], ("", ""))


async def test_the_crawl_waits_for_a_slow_reader(serve):
    site = serve({...: web(5000)})
    pages = crawler.crawl(f"{site.url}/0", concurrency=8)
    await anext(pages)
    seen = -1
    while seen != len(site.visits):
        seen = len(site.visits)
        await asyncio.sleep(0.7)
    assert seen < 400
    for _ in range(600):
        await anext(pages)
    await pages.aclose()


async def test_after_a_break_a_resume_yields_exactly_the_rest(serve):
    site, urls = serve({...: web(300)}), []
    for stop_at in 1, 40, 41, None:
        async for page in crawler.crawl(f"{site.url}/0", state="state"):
            urls.append(page.url)
            if len(urls) == stop_at:
                break
    assert sorted(urls) == sorted(f"{site.url}/{n}" for n in range(300))


async def test_cancellation_stops_at_once_and_leaves_nothing_running(serve, crawl):
    site = serve({"/": to("/slow"), "/slow": Answer(wait=50)})
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as timeout:
            async for _ in crawler.crawl(site.url, state=crawl.state):
                timeout.reschedule(0)
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert (crawl.stats["state"], crawl.stats["queued"]) == ("stopped", 1)


def test_an_unguarded_script_that_breaks_off(serve, tmp_path):
    site = serve({...: web(900)})
    (tmp_path / "script.py").write_text(
        "import asyncio, crawler\nprint('once')\nasync def main():\n"
        f"    async for page in crawler.crawl('{site.url}/0'):\n        print(page.title)\n        break\n"
        "asyncio.run(main())\n"
    )
    done = subprocess.run(
        [sys.executable, "-W", "error", "script.py"], capture_output=True, text=True, timeout=50, check=True
    )
    assert (done.stdout, done.stderr) == ("once\n0\n", "")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"dept": 1}, "did you mean depth"), ({"depth": -1}, "depth must"),
     ({"output": "x.csv"}, "command line"),
     ({"follow": "x"}, "function"), ({"follow": asyncio.sleep}, "plain function"),
     ({"sitemaps": "yes"}, "true or false")],
)  # fmt: skip
def test_wrong_keywords_are_refused_at_the_call(settings, message):
    with pytest.raises(crawler.UsageError, match=message):
        crawler.crawl("http://127.0.0.1:1/", **settings)
