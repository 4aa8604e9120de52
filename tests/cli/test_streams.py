"""Standard streams whose reader leaves, or that were never open."""

import json
import os
from functools import partial

import pytest
from sites import to, web


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_records_stream_and_a_closed_pipe_is_a_clean_stop(serve, crawl):
    site = serve({...: web(10**9)})
    command = crawl.start(f"{site.url}/0", "-o", "-", stdout=-1)
    assert json.loads(command.stdout.readline())["title"] == "0"
    command.stdout.close()
    command.ends()
    assert crawl.stats["state"] == "stopped"


def test_a_reader_may_leave_any_answer_early(serve, crawl, closed_pipe):
    """Short output meets the closed pipe in the last flush, and long output inside the command."""
    site = serve({...: web(1000)})
    crawl(f"{site.url}/0")
    short = [["why", site.url], ["stats"], ["export", "--help"]]
    long = [["export"], ["export", "-o", "/dev/stdout"], ["report", "-o", "-"]]
    commands = [crawl.start(*arguments, stdout=closed_pipe) for arguments in short + long]
    for command in [*commands, crawl.command("--help", stdout=closed_pipe)]:
        assert command.ends().err == "", command.args


@pytest.mark.parametrize("output", ["-", "piped.jsonl"])
def test_a_closed_pipe_does_not_hide_broken_links(serve, crawl, closed_pipe, tmp_path, output):
    (tmp_path / "piped.jsonl").symlink_to("/dev/stdout")
    site = serve({"/": to("/gone")})
    crawl(site.url, max_pages=1)
    command = crawl.start("resume", "--max-pages", 9, "--fail-on-broken", "-o", output, stdout=closed_pipe)
    assert f"{site.url}/gone" in command.ends(3).err


@pytest.mark.parametrize("descriptor", [0, 1, 2])
def test_a_crawl_needs_no_standard_stream(serve, crawl, descriptor):
    site = serve({...: web(5)})
    command = crawl.start(f"{site.url}/0", preexec_fn=partial(os.close, descriptor)).ends()
    assert (command.out, len(crawl.pages)) == ("", 5)
