"""A copy to browse from disk, through kills, refreshes, replays and other people's files."""

import gzip
import re
import shutil
import subprocess
import unicodedata
from pathlib import Path
from urllib.parse import unquote

import pytest
from driving import program
from redis_servers import Server
from sites import Answer, Raw, first, moved, to, until, web

from crawler import UsageError
from crawler.core import urls
from crawler.features.mirror.relinking import Relinker
from crawler.parse.resolving import Resolvers

LARGE = bytes(range(256)) * 10_000


def copy_of(site, root="copy"):
    folder = Path(root, f"{site.host}_{site.port}")
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def hrefs(page):
    return re.findall(r'href="([^"]*)"', page.decode())


def tagged(body, media="application/zip"):
    tag = f'"{hash(body)}"'
    answer = Answer(body, type=media, headers={"ETag": tag})
    return lambda visit: Answer(status=304) if visit.headers["If-None-Match"] == tag else answer


@pytest.fixture
def site(serve):
    coded = Answer(gzip.compress(LARGE), type="video/mp4", headers={"Content-Encoding": "gzip"})
    return serve({
        "/": "<link rel=stylesheet href=/css?v=1>" + to("/a", "/old#x", "/f.zip", "/v", "/gone", "/latin"),
        "/css?v=1": Answer("p { background: url(/i/bg) }", type="text/css"), "/old": moved("/a", 301),
        "/i/bg": Answer(b"png", type="image/png"), "/a": "A" + to("/"), "/f.zip": tagged(LARGE), "/v": coded,
        "/latin": Answer("Caf\xe9 <a href='/a?\xe9'>".encode("latin-1"), type="text/html; charset=latin-1"),
        "/a?%E9": "Query",
    })  # fmt: skip


def test_a_mirror_and_the_same_from_an_archive(site, crawl, crawls):
    crawl(site.url, mirror="copy")
    files = copy_of(site)
    local = ["css_v=1.css", "a.html", "a.html#x", "f.zip", "v.mp4"]
    assert hrefs(files["index.html"]) == [*local, f"{site.url}/gone", "latin.html"]
    assert (files["f.zip"], files["v.mp4"], files["i/bg.png"]) == (LARGE, LARGE, b"png")
    assert files["css_v=1.css"] == b"p { background: url(i/bg.png) }"
    assert files["latin.html"].decode() == '<meta charset="utf-8">Café <a href="a__.html">'
    assert [path.name for path in Path("copy/.mirror").iterdir()] == ["manifest.jsonl"]
    for name, settings in {"stored": {}, "revisits": {"bodies": False, "revisits": True}}.items():
        for _ in range(2):
            crawls(name)(site.url, warc=True, assets=True, refresh=True, **settings)
        crawls(name).ask("export", "mirror", "-o", f"from-{name}")
        assert copy_of(site, f"from-{name}") == files


def test_what_cannot_make_a_mirror_is_refused(site, crawl):
    Path("file").touch()
    for settings, cause in (
        ({"mirror": "file/a"}, "not a folder"),
        ({"mirror": "a", "bodies": False}, "no-bodies"),
    ):
        with pytest.raises(UsageError, match=cause):
            crawl(site.url, **settings)
    crawl(site.url, warc=True)
    with pytest.raises(UsageError, match="--warc --assets"):
        crawl.ask("export", "mirror", "-o", "a")
    assert not Path("a").exists()


def test_names_are_safe_everywhere_and_each_url_has_its_own(serve, crawl):
    paths = [
        "/Page", "/page", "/page.html", "/v1", "/V1/a", "/nul.txt", "/a%3Ab", "/a%3Fb", "/%C3%A9", "/e%CC%81",
        "/..%2F..%2Fout", "/%2E.mirror/x.", "/" + "n" * 400, "/" + "n" * 401,
        "/a.html/b", "/a", "/?a", "/%00",
    ]  # fmt: skip
    site = serve(
        {"/": to(*paths), ...: lambda visit: f"<p>{visit.path}<", "/v1": Answer("<p>/v1<", type="a/b")}
    )
    crawl(site.url, mirror="copy")
    files = copy_of(site)
    for path, href in zip(paths, hrefs(files["index.html"]), strict=True):
        assert f"<p>{path}<".encode() in files[unquote(href)]
    folded = {unicodedata.normalize("NFC", name).casefold() for name in files}
    assert len(folded) == len(paths) + 1 and not folded & {name.rpartition("/")[0] for name in folded}
    assert not [name for name in files if re.search(r'[<>:"|?*\\\0]|\.(/|$)|^nul\.|[^/]{200}', name)]
    assert b"/page.html" in files["page.html"]


def test_files_that_it_did_not_write_stay(site, crawl, caplog):
    folder = Path("copy", f"{site.host}_{site.port}")
    folder.mkdir(parents=True)
    Path("outside").mkdir()
    (folder / "i").symlink_to(Path("outside").absolute())
    (folder / "a.html").write_text("mine")
    crawl(site.url, mirror="copy")
    (folder / "latin.html").write_text("edited")
    (folder / "v.mp4").write_text("edited")
    site.pages |= {"/latin": "new", "/v": Answer(status=404)}
    crawl(refresh=True)
    files = copy_of(site)
    assert [files[name] for name in ("a.html", "latin.html", "v.mp4")] == [b"mine", b"edited", b"edited"]
    assert b">A<" in files[hrefs(files["index.html"])[1]]
    assert (list(Path("outside").iterdir()), files["i_/bg.png"]) == ([], b"png")
    assert "kept 2 files of the mirror that had been edited" in caplog.text


def test_a_refresh_updates_it_and_keeps_what_only_failed(site, crawl):
    crawl(site.url, mirror="copy")
    before, kept = copy_of(site), next(Path("copy").rglob("css*")).stat().st_mtime_ns
    cut = Raw([b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: 9\r\n\r\ncut"])
    site.pages |= {"/a": Answer(status=503), "/latin": Answer(status=410), "/gone": "Back", "/v": cut}
    site.pages["/i/bg"] = Answer(b"new", type="image/png")
    assert crawl(refresh=True, retries=0)["/f.zip"].not_modified
    after = copy_of(site)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert changed == {"index.html", "latin.html", "gone.html", "i/bg.png"}
    assert hrefs(after["index.html"])[1:] == [
        "a.html",
        "a.html#x",
        "f.zip",
        "v.mp4",
        "gone.html",
        f"{site.url}/latin",
    ]
    assert next(Path("copy").rglob("css*")).stat().st_mtime_ns == kept
    next(Path("copy").rglob("f.zip")).unlink()
    assert not crawl(refresh=True, retries=0)["/f.zip"].not_modified
    assert copy_of(site) == after


@pytest.mark.parametrize(
    "wall", ["Back soon", Answer(status=404), moved("/login")], ids=["200", "404", "302"]
)
def test_a_wall_changes_nothing(site, crawl, wall):
    crawl(site.url, mirror="copy")
    before = copy_of(site)
    site.pages = {...: wall, "/robots.txt": Answer(status=404), "/login": "<input type=password>"}
    crawl(refresh=True)
    assert copy_of(site) == before


def test_turning_it_on_fetches_only_what_was_not_stored(site, crawl, crawls, caplog):
    crawls("fresh")(site.url, mirror="fresh-copy")
    crawl(site.url)
    site.visits.clear()
    crawl(mirror="copy")
    assert set(site.paths) == {"/css?v=1", "/i/bg", "/f.zip", "/v"}
    assert copy_of(site) == copy_of(site, "fresh-copy")
    site.visits.clear()
    crawl(content="text")
    assert not site.paths
    shutil.rmtree("copy")
    crawl()
    assert "the mirror lacks 3 files" in caplog.text
    crawl(replay=True)
    assert (set(site.paths), copy_of(site)) == ({"/i/bg", "/f.zip", "/v"}, copy_of(site, "fresh-copy"))
    crawl(warc=True)
    assert site.paths["/a"] == 1


def test_a_replay_that_is_cut_short_keeps_the_bodies_that_wait(site, crawl, crawls, monkeypatch):
    crawls("fresh")(site.url, mirror="fresh-copy")
    with monkeypatch.context() as patch:
        patch.setattr("crawler.features.mirror.MirrorFeature.publish", lambda *_: ())  # As after a kill.
        crawl(site.url, mirror="copy")
    site.visits.clear()
    crawl(replay=True, max_pages=1)
    crawl(max_pages="none")
    assert (site.paths, copy_of(site)) == ({}, copy_of(site, "fresh-copy"))
    assert [path.name for path in Path("copy/.mirror").iterdir()] == ["manifest.jsonl"]


@pytest.mark.parametrize("export", ["mirror -o out", "wacz -o site.wacz"])
def test_an_export_of_files_repeats_the_gaps(site, crawl, export):
    site.pages["/a"] = Answer(status=500)
    crawl(site.url, warc=True, assets=True, retries=0)
    assert "warning: 1 page failed" in crawl.start("export", *export.split()).ends().err


def test_a_kill_and_a_limit(site, crawl, crawls):
    crawls("fresh")(site.url, mirror="fresh-copy")
    crawl(site.url, mirror="copy", max_pages=1)
    assert hrefs(copy_of(site)["index.html"])[:2] == ["css_v=1.css", f"{site.url}/a"]
    head = b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: 9999999\r\n\r\n"
    site.pages["/v"] = first(Raw([head, LARGE, 30]), site.pages["/v"])
    command = crawl.start("resume", "--max-pages", "none")
    until(lambda: {"/f.zip", "/a?%E9"} <= crawl.pages.keys())
    command.destroy()
    assert "Open file://" in crawl.start("resume").ends().err
    assert (copy_of(site), site.paths["/f.zip"]) == (copy_of(site, "fresh-copy"), 2)


@pytest.mark.parametrize("moves", [1, 4])
def test_a_failure_while_it_is_written(site, crawl, crawls, monkeypatch, moves):
    crawl(site.url, mirror="copy")
    site.pages |= {path: f"New {path}" + to("/") for path in ("/a", "/latin", "/gone")} | {
        "/f.zip": tagged(b"new")
    }
    left, replace = iter(range(moves)), Path.replace

    def failing(source, target):
        replace(source, target)
        if f"_{site.port}" in str(target) and next(left, None) is None:
            raise KeyError

    with monkeypatch.context() as patch, pytest.raises(KeyError):
        patch.setattr(Path, "replace", failing)
        crawl(refresh=True)
    crawl()
    crawls("fresh")(site.url, mirror="fresh-copy")
    assert copy_of(site).items() - copy_of(site, "fresh-copy").items() == {
        ("a__.html", copy_of(site)["a__.html"])
    }


def test_a_page_too_large_to_store_is_whole(serve, crawl):
    site = serve({"/": to("/a") + " " * 10_000_000 + to("/"), "/a": ""})
    for _ in range(2):
        crawl(site.url, mirror="copy")
        assert hrefs(copy_of(site)["index.html"]) == ["a.html", "index.html"]


def test_a_browser_shows_a_rendered_page_from_disk(serve, crawl):
    browser = program("chromium-headless-shell")
    app = """document.body.innerHTML += '<h1>Made</h1><img src=/i.png><a href="#/next">next</a>';
        document.head.appendChild(document.createElement('style')).sheet.insertRule('h1 { color: red }')"""
    site = serve({
        "/": "<body><script src=/app.js></script>", "/app.js": Answer(app, type="text/javascript"),
        "/i.png": Answer(b"png", type="image/png"),
    })  # fmt: skip
    crawl(site.url, mirror="copy", render="auto")
    files, home = copy_of(site), Path("copy", f"{site.host}_{site.port}", "index.html").absolute()
    flags = (
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={Path('profile').absolute()}",
    )
    shown = subprocess.check_output([browser, *flags, "--dump-dom", home.as_uri()], timeout=60)
    assert (shown.count(b"<h1>Made"), b"color: red" in shown, b'src="i.png"' in shown) == (1, True, True)
    assert (files["i.png"], site.paths["/i.png"], hrefs(shown)[0] in files) == (b"png", 1, True)


def test_links_between_routes_lead_to_their_files_and_places():
    files = {urls.fingerprint("http://a.test/#/one"): "one.html"}
    relinker = Relinker(Resolvers(keeps_routes=True), files.get, "two.html", "http://a.test/#/two", "utf-8")
    links = [relinker.relink(href) for href in ("#/one", "#/one?id=more", "#/three")]
    assert (links[:2], relinker.absolute(links[2])) == (
        ["one.html", "one.html#more"],
        "http://a.test/#/three",
    )


def test_workers_fill_it_too(serve, crawl, tmp_path):
    redis, pages = Server(tmp_path), web(3000, wait=0.1)
    file = Answer(gzip.compress(b"file"), type="a/b", headers={"Content-Encoding": "gzip"})
    site = serve({...: lambda visit: file if visit.path.endswith("5") else pages(visit)})
    try:
        crawl.command("worker", "--redis", redis.url, "-c", 4, "--parsers", 1)
        lead = crawl.start(
            f"{site.url}/0", "--mirror", "copy", "--redis", redis.url, "-c", 1, "--per-host", 5
        )
        until(
            lambda: (
                crawl.folder.store.exists()
                and any(it.worker != "lead" and it.bytes == 4 for it in crawl.records)
            )
        )
        site.pages[...] = file
        lead.ends()
    finally:
        redis.stop()
    files = {name for name, data in copy_of(site).items() if data == b"file"}
    assert files == {path[1:] for path, page in crawl.pages.items() if page.content_type == "a/b"}
