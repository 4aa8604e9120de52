"""The library with no asyncio."""

import asyncio
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from sites import Answer, to, until, web

import crawler


def titles(response):
    yield [{"title": response.get("title")}, response.links()]


def crawl_threads():
    return [thread for thread in threading.enumerate() if thread.name == "crawler"]


def test_after_a_break_or_an_exception_the_state_is_closed_and_the_item_in_hand_comes_again(serve, crawl):
    site, got = serve({...: web(120)}), []
    items = crawler.scrape(f"{site.url}/0", titles, state=crawl.state)
    for item in items:
        if len(got) == 30:
            break
        got.append(item["title"])
    assert (crawl.folder.is_running(), crawl_threads()) == (False, [])
    with pytest.raises(RuntimeError, match="read already"):
        iter(items)
    with pytest.raises(KeyError):
        for item in crawler.scrape(handle=titles, state=crawl.state):
            got.append(item["title" if len(got) < 41 else "absent"])
    got += [item["title"] for item in crawler.scrape(handle=titles, state=crawl.state)]
    assert sorted(map(int, got)) == list(range(120))


async def test_it_works_inside_a_running_loop_and_a_slow_body_makes_no_request_time_out(serve):
    site, errors = serve({"/": to("/quick", "/slow"), "/quick": "", "/slow": Answer(wait=0.8)}), []
    for page in crawler.crawl(site.url, timeout=2, retries=0):
        time.sleep(2.2 * (not errors))
        errors.append(page.error)
    assert (errors, asyncio.all_tasks()) == ([None] * 3, {asyncio.current_task()})


def test_errors_reach_the_caller_after_the_items(serve):
    site, got = serve({"/": to("/down"), "/down": Answer(status=500)}), []
    with pytest.raises(crawler.IncompleteError):
        got.extend(crawler.scrape(site.url, titles, retries=0))
    assert (got, crawl_threads()) == ([{"title": None}], [])


@pytest.mark.parametrize("is_interrupted", [True, False])
def test_ctrl_c_or_an_iterator_that_is_left_open_ends_the_program_cleanly(serve, crawl, is_interrupted):
    site = serve({"/": to("/slow"), "/slow": Answer(wait=50)})
    Path("script.py").write_text(
        f"import crawler\npages = iter(crawler.crawl({site.url!r}, state={str(crawl.state)!r}))\n"
        f"try:\n    next(pages)\n    {is_interrupted} and next(pages)\n"
        "except KeyboardInterrupt:\n    print('stopped')\n"
    )
    command = [sys.executable, "-W", "error", "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as program:
        if is_interrupted:
            until(lambda: "/slow" in site.paths)
            program.send_signal(signal.SIGINT)
        assert program.communicate(timeout=30)[0] == "stopped\n" * is_interrupted
    assert (program.returncode, crawl.stats["state"], crawl.stats["queued"]) == (0, "stopped", 1)
