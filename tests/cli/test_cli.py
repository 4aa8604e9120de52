import asyncio
import json
import os
import pty
import select
import subprocess
import sys
import traceback
from pathlib import Path
from urllib.request import urlopen

import pytest
from driving import Command
from sites import Answer, free_port, moved, plain, to, until, web

from crawler import cli
from crawler.app.settings import FLAGS
from crawler.cli import flags
from crawler.core.settings import readers
from crawler.core.settings.flags import flag_name

URL = "http://127.0.0.1:1/"


@pytest.fixture
def refusal(monkeypatch, capsys):
    """Runs a command that must exit 2 before it starts to crawl, and gives its message."""
    monkeypatch.setattr(cli.terminal, "set_up", lambda: None)
    monkeypatch.setattr("crawler.cli.loop.run", asyncio.run)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["crawler", *arguments])
        with pytest.raises(SystemExit, match="2"):
            cli.main()
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([URL, "--depth", "-1"], "--depth"), ([URL, "-c", "0"], "--concurrency"),
        ([URL, "--delay", "nan"], "--delay"),
        ([URL, "--max-time", "soon"], "--max-time"), ([URL, "--error-rate", "1"], "--error-rate"),
        ([URL, "--scope", "all"], "host, domain, prefix or any"), ([URL, "--include", "("], "--include"),
        ([URL, "--extract", "a=>>"], "--extract"), ([URL, "--content-selector", "["], "--content-selector"),
        ([URL, "-H", "sesame"], "--header"), ([URL, "-H", "A: sesame\r\nB: c"], "--header"),
        ([URL, "--resolve", "a"], "--resolve"), ([URL, "--proxy", "socks4://me:sesame@x"], "--proxy"),
        ([URL, "--cookies", "words.txt"], "words.txt:1"), ([URL, "--ca-file", "words.txt"], "PEM"),
        ([URL, "--known", "none.txt"], "none.txt"), ([URL, "--block", "none.txt"], "none.txt"),
        ([URL, "-o", "pages.xlsx"], ".csv"), ([URL, "-o", "words.txt/a.csv"], "words.txt"),
        ([URL, "--state", "words.txt"], "not a folder"),
        ([URL, "--no-links", "--check-anchors"], "--no-links"),
        ([URL, "--base-url", URL], "FOLDER"),
        ([URL, "--dept", "1"], "--depth"), ([URL, "--config", "words.txt"], "TOML"),
        (["--config", "typo.toml"], "typo.toml: max-page is not a setting (did you mean max_pages?)"),
        (["--seeds", "none.txt"], "none.txt"), (["--seeds", "empty.txt"], "no URL"),
        (["--seeds", "words.txt"], "words.txt:1"),
        (["--seeds", "."], "directory"), (["words.txt"], "--seeds words.txt"), (["./nowhere"], "no folder"),
        (["ftp://me:sesame@a.test"], "http"), (["stat"], "crawler stats"), (["--depth", "1"], "URL"),
        (["public/"], "no folder public/"), (["index.html"], "give its folder"),
        (["--config", "empty.txt"], "empty.txt has no urls or seeds"),
        ([URL, "--cookie=sid=sesame"], "--cookies"), ([URL, "--heder", "Cookie: sesame"], "--header"),
        ([URL, "--header Authorization: Basic sesame=="], "--header"), (["resume", "sid=sesame"], "sid="),
        (["resume", "Cookie: a='\\sesame'"], "Cookie"), (["export", "--format=sid=sesame"], "--format"),
        ([URL, "-H", "Authorization:", "Bearer", "sesame"], "quotes"), ([URL, "sid=sesame"], "not a URL"),
        ([URL, "-HAuthorization:Bearer", "sesame.invalid"], "quotes"), ([URL, "me:sesame@x"], "not a URL"),
        (["resume", "--header=X-Key:", "sesame"], "quotes"), ([URL, "-d", "password=sesame"], "--depth"),
        (["--seeds", "https://me:sesame@a.test/list"], "not a URL"), (["ftp://me:sesame/1@a.test"], "http"),
        (["block", "add", "ftp://me:sesame@a.test"], "a.test"), (["--config", "secret.toml"], "cookies"),
        (["--config", "broken.toml"], "TOML"),
        (["resume"], "no crawl"), (["stats", "--state", "x"], "no crawl in x"), (["worker"], "--redis"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_line_and_leaves_nothing(refusal, tmp_path, arguments, named):
    files = {
        "empty.txt": "# none\n",
        "words.txt": "just words\n",
        "typo.toml": "max-page = 3",
        "index.html": "",
        "secret.toml": 'cookies = {sid = "sesame"}',
        "broken.toml": 'header = "Cookie: sid=sesame',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (line,) = refusal(*arguments).splitlines()
    assert named in line
    assert "sesame" not in line
    assert {path.name for path in tmp_path.iterdir()} == set(files)


SECRETS = [
    {"sid": "sesame"}, [("sid", "sesame")], {"sesame"}, b"sesame", "sid=sesame(", "Cookie: sesame\n",
    "Bearer sesame", "https://me:sesame@a.test:x/", "me:sesame@a.test",
]  # fmt: skip


def test_no_reader_repeats_a_secret():
    errors = []
    for read in {readers.cookie_file, *(flag.read for flag in FLAGS.values())}:
        for secret in SECRETS:
            try:
                read(secret)
            except ValueError as error:
                errors.append("".join(traceback.format_exception(error)))
    assert len(errors) > 100
    assert [error for error in errors if "sesame" in error] == []


def test_cookies_are_not_taken_for_the_name_of_their_file(tmp_path):
    with pytest.raises(ValueError, match="-H 'Cookie: "):
        readers.cookie_file("sid=sesame")
    (tmp_path / "day=1.txt").touch()
    assert readers.cookie_file("day=1.txt") == "day=1.txt"


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [(readers.seconds, "1h 30m", 5400), (readers.seconds, "250ms", 0.25), (readers.size, "1.5MB", 1_500_000),
     (readers.size, "2KiB", 2048), (readers.whole(1), "1,000", 1000), (readers.whole(1), "1e6", 10**6)],
)  # fmt: skip
def test_values_as_people_type_them(read, text, value):
    assert read(text) == value


def test_help_has_every_flag_and_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "crawler", "--help-all"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(flag_name(name)[1:] in done.stdout for name in flags.OF_CRAWL)
    assert not {"aiohttp", "numpy", "asyncio", "rich"} & set(done.stderr.split())


def test_the_short_help_fits_a_screen_wherever_it_is_asked_for():
    short = Command("--help").ends().out
    assert len(short.splitlines()) <= 48 and "--help-all" in short
    assert Command("example.org", "--depth", "1", "-h").ends().out == short
    assert "--error-rate" in Command("example.org", "--help-all").ends().out


def test_the_demo_and_the_latest_crawl(tmp_path):
    assert "report.html" in Command("demo").ends().err
    stats = json.loads(Command("stats", "--json").ends().out)
    assert (stats["by_status"], stats["skipped"]) == (
        {"200": 9, "301": 1, "404": 2},
        {"excluded": 1, "scope": 1},
    )
    assert stats["bodies_bytes"] == (tmp_path / "crawls/demo/responses.db").stat().st_size
    table = Command("stats").ends().out
    assert "404 Not Found" in table
    assert "The stored responses take" in table
    assert (tmp_path / "crawls/demo/report.html").exists()


def test_the_folder_is_named_after_the_seeds(serve, tmp_path):
    site = serve({...: ""})
    (tmp_path / "my list.txt").write_text(site.url)
    Command("--seeds", "my list.txt", "-q", "-o", "out/pages.csv").ends()
    with (tmp_path / "piped").open("w+") as piped:
        piped.write(f"{site.url}/docs/a?b\n")
        piped.seek(0)
        assert Command("--seeds", "-", "-q", stdin=piped).ends().err.count("\n") <= 1
    assert {path.name for path in Path("crawls").iterdir()} == {"my-list", f"127.0.0.1-{site.port}-docs-a"}
    assert Path("out/pages.csv").read_text().startswith("url,status,")


def test_settings_come_from_flags_then_the_config_then_the_store(serve, crawl, tmp_path):
    site = serve({...: web(40)})
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/seeds.txt").write_text(f"{site.url}/0")
    (tmp_path / "conf/c.toml").write_text(
        '\ufeffseeds = "seeds.txt"\ndepth = 1\nper-host = 3\nno_links = true\nexclude = ["x"]'
    )
    crawl.start("--config", "conf/c.toml", "--depth", 2, "--sitemaps").ends()
    assert crawl.stats["settings"] == {
        "depth": 2,
        "per_host": 3,
        "links": False,
        "exclude": ["x"],
        "sitemaps": True,
    }
    told = crawl.start("resume", "--no-sitemaps", "--exclude", "y").ends().err
    assert "Stored settings: --depth 2 --per-host 3 --no-links " in told
    assert "already finished" in crawl.start("resume").ends().err
    assert crawl.stats["settings"] == {"depth": 2, "per_host": 3, "links": False, "exclude": ["y"]}
    crawl.start("resume", "--forget-settings").ends()
    assert (crawl.stats["settings"], crawl.stats["by_status"]["200"]) == ({}, 40)


@pytest.mark.parametrize(
    ("pages", "status", "advice"),
    [
        ({"/": "<div id=app></div><script src=app.js></script>"}, 0, "JavaScript"),
        ({"/": "<meta name=robots content=nofollow>" + to("/a", "/b")}, 0, "2 links nofollow"),
        ({"/": Answer(status=403)}, 0, "--user-agent"),
        ({"/": Answer(status=500)}, 0, "Run it again"),
        ({"/": plain("http://elsewhere.invalid/\n")}, 0, "--scope"),
        ({"/": Answer(status=401)}, 0, "--cookies"),
        ({"/robots.txt": plain("User-agent: *\nDisallow: /")}, 1, "--ignore-robots"),
        ({"/robots.txt": Answer(status=500)}, 1, "robots.txt answered 500"),
    ],
)
def test_a_crawl_that_gets_little_says_why(serve, crawl, pages, status, advice):
    assert advice in crawl.start(serve(pages).url, "--retries", 0).ends(status).err


def test_a_host_that_is_set_aside_means_run_it_again(serve, crawl):
    fine, slow = serve({"/": to()}), serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 999")})
    assert "--delay 999" in crawl.start(fine.url, slow.url).ends(4).err


def test_progress_on_a_terminal_and_metrics(serve, crawl):
    site, port = serve({...: web(500, wait=0.05)}), free_port()
    screen, line = pty.openpty()
    command = crawl.start(
        f"{site.url}/0", "--metrics-port", port, stderr=line, env=os.environ | {"TERM": "xterm"}
    )
    shown = bytearray()

    def has_shown_progress():
        shown.extend(os.read(screen, 9999) if select.select([screen], [], [], 0)[0] else b"")
        return b"busiest: 127.0.0.1 (" in shown and crawl.stats["pages"]  # Metrics count committed pages.

    until(has_shown_progress)
    assert all(word in shown for word in (b"queued", b"pages/s", b"0 errors", b"filter 402 kB"))
    metrics = urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    samples = dict(sample.rsplit(" ", 1) for sample in metrics.splitlines() if not sample.startswith("#"))
    assert float(samples["crawler_pages_total"]) == float(samples["crawler_response_seconds_count"]) > 0
    assert samples['crawler_response_seconds_bucket{le="0.025"}'] == "0.0"
    command.destroy()


def test_shell_completion():
    def complete(words):
        environment = {
            "_CRAWLER_COMPLETE": "bash_complete",
            "COMP_WORDS": f"crawler {words}",
            "COMP_CWORD": str(words.count(" ") + 1),
        }
        return [line.partition(",")[2] for line in Command(env=os.environ | environment).ends().out.split()]

    assert complete("re") == ["resume", "report"]
    assert complete("--max-t") == complete("a.test --max-t") == complete("resume --max-t") == ["--max-time"]
    assert complete("a.test --scope d") == ["domain"]


def test_selectors_that_match_nothing_are_named(serve, crawl):
    flags = "--content-selector", "main", "--extract", "a=h1", "--extract", "b=h2"
    told = crawl.start(serve({"/": "<h1>x</h1>"}).url, *flags).ends().err
    assert ("main matched no" in told, "a=h1" in told, "b=h2 matched nothing" in told) == (True, False, True)


def test_the_next_step_suits_the_job(serve, crawl):
    told = crawl.start(serve({"/": "<p>x</p>"}).url, "--content", "text", "-o", "pages.csv").ends().err
    assert (told.partition("Next:")[2].split()[1:3], "pages.jsonl" in told) == (["export", "files"], False)


@pytest.mark.parametrize("refusal", [moved("/login"), Answer(status=401)], ids=["form", "401"])
def test_a_wrong_password_fails_the_command(serve, crawl, refusal):
    site = serve({"/": refusal, "/login": "<input type=password>"})
    Path("s.py").write_text(
        f"async def login(session): await session.post('{site.url}/login', form={{}})\n"
        "def handle(response): yield {'name': response.get('h1')}"
    )
    assert "login does not work" in crawl.start(site.url, "--script", "s.py").ends(1).err
    site.pages["/"] = "<h1>Orders</h1>"
    crawl.start(site.url, "--script", "s.py", "--retry-failed").ends()
    assert {"name": "Orders"} in crawl.rows("export", "items")


def test_a_crawls_own_files_are_not_written_over(serve, crawl, refusal):
    crawl(serve({"/": ""}).url)
    for command in ["export", "--format", "csv"], ["report"]:
        assert "own files" in refusal(*command, "--state", "state", "-o", "state/crawl.db")


def test_a_folder_in_a_config_lies_beside_it(tmp_path):
    (tmp_path / "a/build").mkdir(parents=True)
    (tmp_path / "a/build/index.html").write_text("")
    (tmp_path / "a/c.toml").write_text("urls = ['build']")
    assert "crawls/a-build" in Command("--config", "a/c.toml").ends().err


@pytest.mark.parametrize(
    ("flags", "hint"),
    [([], "or --render auto"), (["--max-bytes", "9"], "before the body was cut"), (["--depth", "0"], None)],
)
def test_a_site_with_no_link_gets_one_hint(serve, crawl, flags, hint):
    told = crawl.start(serve({"/": "<p>There is nothing more."}).url, *flags).ends().err
    hints = [line for line in told.splitlines() if "has a link" in line or "no link" in line]
    assert [hint in line for line in hints] == ([True] if hint else [])
