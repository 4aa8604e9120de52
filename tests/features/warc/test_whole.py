"""Archives that replay whole: frames, broken downloads, rendered pages and workers."""

import gzip
import re
import shutil
from collections import Counter

import pytest
from driving import program
from redis_servers import Server
from sites import HANG_UP, Answer, Raw, first, plain, to, until, web

from .test_archives import NOISE, captures, declaring, video

PNG = Answer(b"png", type="image/png")
TEXT = "<p>" + "Enough words to make a page that is no empty shell. " * 5


def script(source):
    return Answer(source, type="text/javascript")


def breaking(body, step, version='ETag: "1"\r\n', lie=0, pause=0):
    """Each connection gives `step` bytes, from where Range asks."""

    def answer(visit):
        is_part = visit.headers["Range"] and visit.headers["If-Range"] in version
        at = int(re.findall(r"\d+", visit.headers["Range"])[0]) + lie if is_part else 0
        status = f"206 Part\r\nContent-Range: bytes {at}-{len(body) - 1}/{len(body)}" if at else "200 OK"
        head = f"HTTP/1.1 {status}\r\nContent-Type: a/b\r\n{version}Content-Length: {len(body) - at}\r\n\r\n"
        return Raw([head.encode(), body[at : at + step], pause])

    return answer


def payloads(crawl):
    return sorted((it.path, it.payload) for it in captures(crawl.state))


def test_frames_from_any_host_and_at_any_depth_with_their_assets_and_none_of_their_links(serve, crawl):
    other = serve({"/embed": "<img src=e.png><frame src=never>" + to("/never"), "/e.png": PNG})
    site = serve({
        "/": f"<iframe src=/f></iframe><iframe src={other.url}/embed></iframe><img src=/lost.png>"
        "<link rel=enclosure href=/talk.mp3><object data=/o.html></object>",
        "/f": "<frameset><frame src=/inner></frameset>", "/inner": "<img src=/i.png><iframe src=/f>",
        "/o.html": "<img src=/o.png>", "/lost.png": "<img src=/of-an-error-page.png>", ...: PNG,
    })  # fmt: skip
    crawl(site.url, warc=True, assets=True, depth=0, private="allow")
    wanted = ["/", "/f", "/inner", "/i.png", "/lost.png", "/talk.mp3", "/o.html", "/o.png"]
    assert (site.paths, other.paths) == (Counter(wanted), {"/embed": 1, "/e.png": 1})


def test_a_frame_in_scope_is_one_page(serve, crawl):
    site = serve({"/": "<iframe src=/f></iframe>", "/f": to("/next"), "/next": ""})
    crawl(site.url, warc=True, assets=True)
    assert site.paths == {"/": 1, "/f": 1, "/next": 1}


def test_a_broken_download_goes_on_and_is_one_response(serve, crawl):
    date, coded = "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n", gzip.compress(NOISE[:9000])
    site = serve({
        "/etag": breaking(NOISE, 700_000),
        "/date": breaking(NOISE[:9000], 2000, f'ETag: W/"1"\r\n{date}'),
        "/coded": breaking(coded, 4000, 'ETag: "1"\r\nContent-Encoding: gzip\r\n'),
        "/changed": first(breaking(b"o" * 9000, 4000), breaking(b"n" * 9000, 4000, 'ETag: "2"\r\n')),
        "/no-version": first(Raw([declaring(9), b"old"]), video(b"new")),
        "/wrong-part": first(*[breaking(NOISE[:9000], 5000, lie=1)] * 2, video(b"anew")),
    })  # fmt: skip
    wanted = {
        "/etag": NOISE, "/date": NOISE[:9000], "/coded": coded,
        "/changed": b"n" * 9000, "/no-version": b"new", "/wrong-part": b"anew",
    }  # fmt: skip
    pages = crawl(*(site.url + path for path in wanted), warc=True, per_host=6)
    assert [(path, body == wanted[path]) for path, body in payloads(crawl)] == [
        (it, True) for it in sorted(wanted)
    ]
    assert {(page.status, page.error, page.truncated) for page in pages.values()} == {(200, None, False)}
    assert (site.paths["/etag"], pages["/coded"].bytes) == (5, 9000)
    assert b"if-range" not in gzip.decompress(crawl.folder.feature_files()[0].read_bytes()).lower()


def test_a_download_that_stalls_goes_on(serve, crawl):
    site = serve({"/": breaking(NOISE[:9000], 5000, pause=20)})
    crawl(site.url, warc=True, timeout=3)
    assert payloads(crawl) == [("/", NOISE[:9000])]


def test_going_on_loses_no_try_to_a_kept_connection_that_has_closed(serve, crawl):
    def start(visit):
        until(lambda: site.paths["/short"])
        return breaking(NOISE[:9000], 5000, pause=0.5)  # Meanwhile, the other connection becomes idle.

    site = serve({"/long": first(start, HANG_UP, breaking(NOISE[:9000], 5000)), "/short": ""})
    pages = crawl(f"{site.url}/long", f"{site.url}/short", warc=True, retries=0, per_host=2)
    assert (pages["/long"].truncated, payloads(crawl)[0]) == (False, ("/long", NOISE[:9000]))


def test_a_break_that_only_the_coding_shows_is_named_as_one(serve, crawl):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: a/b\r\nContent-Encoding: gzip\r\n\r\n"
    site = serve({"/": Raw([head, gzip.compress(NOISE[:9000])[:5000]])})
    said = crawl.start(site.url, "--warc").ends(4).err
    assert ("the connection broke" in said, "--max-bytes none" in said) == (True, False)
    assert [it.fields["WARC-Truncated"] for it in captures(crawl.state)] == ["disconnect"]


def test_going_on_keeps_the_delay_and_ends(serve, crawl):
    site = serve({"/": to("/a", "/b", "/c"), "/a": breaking(NOISE[:4000], 2000), "/b": breaking(NOISE, 9)})
    pages = crawl(site.url, warc=True, delay=0.1)
    assert (pages["/a"].truncated, pages["/b"].truncated, site.paths["/b"]) == (False, True, 3)
    assert site.visits[-1].at - site.visits[1].at > 0.09 * (len(site.visits) - 3)


def test_a_site_that_asks_for_a_rest_is_not_asked_for_more(serve, crawl):
    site = serve({"/": first(breaking(NOISE, 2000), Answer(status=429, headers={"Retry-After": 60}))})
    assert (crawl(site.url, warc=True)["/"].truncated, site.paths["/"]) == (True, 2)


def test_a_length_that_the_disk_cannot_hold_is_refused(serve, crawl):
    size = shutil.disk_usage(".").total
    site = serve({"/": to("/huge", "/a"), "/huge": Raw([declaring(size), *[NOISE] * 100]), "/a": ""})
    said = crawl.start(site.url, "--warc").ends(4).err
    assert f"{site.url}/huge  (there is no room on the disk for its" in said
    assert (payloads(crawl)[1:], site.paths["/huge"]) == ([("/a", b""), ("/huge", b"")], 1)


def test_the_summary_names_each_missing_asset(serve, crawl):
    names = "fine", "gone", "down", "secret", "unwanted"
    site = serve({
        "/robots.txt": plain("User-agent: *\nDisallow: /secret"), "/fine": PNG, "/down": Answer(status=500),
        "/": "".join(f"<img src=/{name}>" for name in names) + to("/no-asset"),
    })  # fmt: skip
    said = crawl.start(site.url, "--warc", "--assets", "--retries", 0, "--exclude", "unw").ends().err
    assert said.partition("4 assets are missing:\n")[2].replace(site.url, "").splitlines()[:4] == [
        "  /down  (it answered 500)",
        "  /gone  (it answered 404)",
        "  /secret  (robots.txt says 'Disallow: /secret')",
        "  /unwanted  (it matches --exclude unw)",
    ]


def test_auto_renders_the_patterns_that_ask_for_more_and_nothing_is_fetched_twice(serve, crawl):
    program("chromium-headless-shell")
    common = f"{TEXT}<link rel=stylesheet href=/a.css><a href=/logo.png><img src=/logo.png></a>"
    docs, posts = ([f"/{folder}/{n}" for n in range(3)] for folder in ("docs", "posts"))
    site = serve({
        "/": common + "<img src=/large.png>" + to(*docs, *posts),
        **dict.fromkeys(docs, f"{common}<script src=/app.js></script><iframe src=/frame></iframe>"),
        **dict.fromkeys(posts, f"{common}<img src=/large.png><script type=module src=/m.js></script>"),
        "/app.js": script("const at = location.pathname; import(`/chunks${at}.js`); fetch('/secret' + at)"),
        "/robots.txt": plain("User-agent: *\nDisallow: /secret"),
        "/a.css": Answer("p { background: url(bg.png) }", type="text/css"),
        "/m.js": script("import './n.js'"),
        "/frame": "<img src=/framed.png>", "/large.png": Answer(NOISE, type="image/png"),
        ...: lambda visit: script("") if visit.path.endswith(".js") else PNG,
    })  # fmt: skip
    pages = crawl(site.url, warc=True, assets=True, render="auto")
    assert sorted(path for path, page in pages.items() if page.rendered) == docs
    assert {f"/chunks{path}.js" for path in docs} | {"/framed.png", "/bg.png", "/n.js"} <= site.paths.keys()
    assert Counter(path for path, _ in payloads(crawl)) == site.paths == Counter(site.paths.keys())
    assert (pages["/large.png"].bytes, pages["/app.js"].status) == (len(NOISE), 200)
    assert crawl.skips == {f"{site.url}/secret{path}": "robots" for path in docs}


def test_a_video_too_large_for_the_browser_is_archived_whole_and_once(serve, crawl):
    program("chromium-headless-shell")
    site = serve({"/": f"{TEXT}<video src=/v preload=auto></video>", "/v": video(NOISE * 4)})
    page = crawl(site.url, warc=True, assets=True, render="always")["/v"]
    assert (page.bytes, page.truncated, site.paths["/v"]) == (12_000_000, False, 1)


@pytest.fixture
def redis(tmp_path):
    yield (server := Server(tmp_path))
    server.stop()


def test_workers_archive_and_leave_large_bodies_to_the_lead(serve, crawl, redis):
    site, files = serve({...: web(10_000, wait=0.05)}), {"/small": NOISE, "/large": NOISE * 4}
    crawl.command("worker", "--redis", redis.url, "-c", 4, "--parsers", 1)
    lead = crawl.start(f"{site.url}/0", "--warc", "--redis", redis.url, "-c", 1, "--per-host", 5)
    until(lambda: crawl.folder.store.exists() and len(crawl.stats["by_worker"]) == 2)
    site.pages |= {path: video(body) for path, body in files.items()} | {...: to(*files)}
    lead.ends()
    pages, got = crawl.pages, payloads(crawl)
    assert [path for path, _ in got] == sorted(pages)
    assert all(len(payload) == pages[path].bytes for path, payload in got)
    assert (got[-2:] == sorted(files.items()), pages["/large"].worker) == (True, "lead")
