"""Exports, link checks, why, and archives."""

import csv
import gzip
import io

import pytest
import warcio
from fastwarc.warc import ArchiveIterator, WarcRecordType
from sites import HANG_UP, Answer, Raw, first, moved, plain, to, web

from crawler import UsageError


def test_broken_links(serve, crawl):
    other = serve(
        {"/shy": Answer(status=403), "/busy": Answer(status=429), "/cut": HANG_UP, "/fine": to("/never")}
    )
    outside = [f"{other.url}/{name}" for name in ("shy", "busy", "cut", "fine")]
    site = serve({
        "/": to("/a", "/gone", "/hop", "/x", "/y", "http://[bad", *outside) + "<img src=/no.png>",
        "/a": "<a href=/gone#f rel=nofollow></a>" + to("/private", "/old#here", "/old#café", "/old#nowhere",
        "/t#any"),
        "/hop": moved("/hop2"), "/hop2": moved("/gone"), "/x": moved("/y"), "/y": moved("/x"),
        "/t": plain(""),
        "/private": Answer(status=403), "/old": moved("/new"), "/new": "<p id=here><p id=café>",
    })  # fmt: skip
    crawl(
        site.url,
        f"{site.url}/seed",
        check_external=True,
        check_anchors=True,
        assets=True,
        private="allow",
        retries=0,
    )
    rows = {
        tuple(str(it).replace(site.url, "") for it in row.values())[:5]
        for row in crawl.rows("export", "broken")
    }
    assert rows == {
        ("None", "/seed", "404", "None", "http"),
        *((source, "/gone", "404", "None", "http") for source in ("/", "/a")),
        *(("/", target, "404", "None", "http") for target in ("/hop", "/no.png")),
        *(("/", target, "302", "redirect_loop", "http") for target in ("/x", "/y")),
        ("/", "http://[bad", "None", "invalid", "network"),
        ("/", f"{other.url}/cut", "None", "connect", "network"),
        ("/a", "/private", "403", "None", "http"),
        ("/a", "/old#nowhere", "200", "None", "anchor"),
    }
    assert "/never" not in other.paths


def test_the_verdict_is_todays_and_never_passes_an_incomplete_check(serve, crawl):
    site = serve({"/": to("/a"), "/a": to("/b")})
    assert "incomplete" in crawl.start(site.url, "--fail-on-broken", "--max-pages", 2).ends(4).err
    listed = crawl.start(site.url, "--fail-on-broken", "-q").ends(3).err
    assert f"{site.url}/b  (404)\n    in {site.url}/a\n" in listed
    site.pages["/b"] = "x" * 2000
    crawl.start(site.url, "--fail-on-broken", "--max-bytes", 1000).ends(4)
    assert "No broken links" in crawl.start(site.url, "--fail-on-broken", "--max-bytes", "1MB").ends().err


def test_a_built_folder(crawl, tmp_path):
    (tmp_path / "secret.txt").write_text("outside")
    (tmp_path / "site/sub").mkdir(parents=True)
    hrefs = "sub", "about", "https://docs.test/v1/a b.html", "/v1/..%2Fsecret.txt", "/blog/", "x" * 300
    (tmp_path / "site/index.html").write_text(to(*hrefs))
    for name in "sub/index.html", "about.html", "a b.html":
        (tmp_path / "site" / name).write_text("page")
    got = crawl("site", base_url="https://docs.test/v1")
    assert {path[4:12]: page.status for path, page in got.items()} == {
        "": 200, "sub": 301, "sub/": 200, "about": 200, "a%20b.ht": 200, "..%2Fsec": 404, "x" * 8: 404,
    }  # fmt: skip
    assert crawl.skips == {"https://docs.test/blog/": "scope"}
    (tmp_path / "site/index.html").unlink()
    assert set(crawl("site")) == {"/sub/index.html", "/about.html", "/a%20b.html"}


def test_links_and_skips(serve, crawl):
    site = serve(
        {
            "/": to("/a", "/a#again", "#self", "http://o.invalid/") + "<a href=/n rel=nofollow>",
            "/a": moved("/"),
        }
    )
    crawl(site.url)
    assert [tuple(row.values())[1:] for row in crawl.rows("export", "links")] == [
        (f"{site.url}/a", False, False), ("http://o.invalid/", False, False), (f"{site.url}/n", True, False),
    ]  # fmt: skip
    assert crawl.rows("export", "skipped")[0] == {
        "url": "http://o.invalid/", "reason": "scope", "detail": "it is outside --scope host",
        "parent": f"{site.url}/", "depth": 1,
    }  # fmt: skip
    crawl(restart=True, links=False)
    with pytest.raises(UsageError, match="--no-links"):
        crawl.ask("export", "broken")


def test_why(serve, crawl):
    site = serve({
        "/robots.txt": plain("User-agent: *\nDisallow: /shut"), "/": moved("/a"),
        "/a": to("/shut", "/b/", "/c", "/cart"), "/b/": to("/deep"),
    })  # fmt: skip
    crawl(site.url, exclude="car.", depth=1, max_pages=2)

    def why(path):
        answer = crawl.why(site.url + path)
        return (
            answer["state"],
            answer["reason"],
            [url.removeprefix(site.url) for url in answer["path"]],
            str(answer),
        )

    expected = {
        "/b/?utm_id=1#x": ("fetched", None, ["/", "/a"], "status 200"),
        "/shut": ("skipped", "robots", ["/", "/a"], "Disallow: /shut"),
        "/cart": ("skipped", "excluded", ["/", "/a"], "--exclude car."),
        "/deep": ("skipped", "depth", ["/", "/a", "/b/"], "--depth 2"),
        "/c": ("queued", None, ["/", "/a"], "number 1 in the queue"),
        "/b": ("unknown", None, [], f"{site.url}/b/"),
    }
    for path, (*parsed, phrase) in expected.items():
        assert (list(why(path)[:3]), phrase in why(path)[3]) == (parsed, True)


def test_why_finds_urls_that_are_newer_than_the_checkpoint(serve, crawl):
    site = serve({...: web(20)})
    crawl(f"{site.url}/0", max_pages=1)
    old = crawl.folder.checkpoint.read_bytes()
    crawl()
    crawl.folder.checkpoint.write_bytes(old)
    assert [crawl.why(f"{site.url}/{n}")["state"] for n in (0, 19, 20)] == ["fetched", "fetched", "unknown"]


def test_a_sites_text_stays_text(serve, crawl):
    title = '-1+cmd "x", \x1b[2J\x9b\u202e'
    site = serve({"/": f"<title>{title}</title><p>@a<p>b\u2028c" + to("http://[\x1b")})
    crawl(site.url, extract="p=p", content="html")
    (row,) = csv.DictReader(io.StringIO(crawl.ask("export", "--format", "csv"), newline=""))
    assert (row["title"], row["fields.p"]) == ('\'-1+cmd "x", \ufffd[2J\ufffd\u202e', "'@a\nb cto")
    assert crawl.rows("export")[0]["title"] == title
    assert not {"\x1b", "\x9b", "\u2028"} & set(
        crawl.ask("export") + crawl.ask("export", "skipped") + crawl.ask("stats")
    )


def test_files_have_safe_names_that_never_collide(serve, crawl, tmp_path):
    paths = [
        "/a",
        "/A",
        "/a.html",
        "/a/",
        "/a.txt/b",
        "/a?b=1",
        "/a_b=1",
        "/..%2F..%2Fx",
        "/%00",
        "/con",
        "/é",
        "/.git/x",
    ]
    paths += ["/" + "n" * 400, "/" + "n" * 401, "".join(f"/{'d' * 90}{n}" for n in range(60))]
    site = serve({"/": to(*paths), ...: lambda visit: visit.path})
    contents = [page.content for page in crawl(site.url, content="text").values()]
    crawl.ask("export", "files", "-o", "deep/out")
    files = [path for path in (tmp_path / "deep").rglob("*.txt") if path.is_file()]
    assert sorted(path.read_text() for path in files) == sorted(contents)
    names = {str(path.relative_to(tmp_path / f"deep/out/127.0.0.1_{site.port}")).lower() for path in files}
    assert len(names) == len(paths) + 1
    assert {"index.txt", "a.txt", "a/index.txt", "_con.txt", "é.txt", "_git/x.txt"} < names


def test_files_do_not_follow_a_link_out_of_the_folder(serve, crawl, tmp_path):
    site = serve({"/": "words"})
    crawl(site.url, content="text")
    for name in "out", "elsewhere":
        (tmp_path / name).mkdir()
    (tmp_path / f"out/127.0.0.1_{site.port}").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(UsageError, match="symbolic link"):
        crawl.ask("export", "files", "-o", "out")


def test_duplicates_point_at_the_first_whole_copy(serve, crawl):
    site = serve({"/": to("/a"), "/a": to("/b", "/e", "/f"), "/b": to("/b", "/e", "/f"), ...: ""})
    assert {path: page.duplicate_of for path, page in crawl(site.url).items() if page.duplicate_of} == {
        "/b": f"{site.url}/a"
    }


def archived(crawl):
    """Each response's URL, head and payload, as two other programs read them."""
    responses = []
    for path in crawl.folder.feature_files():
        with path.open("rb") as file:
            kinds = [
                (it.record_type, it.verify_block_digest()) for it in ArchiveIterator(file, parse_http=False)
            ]
        pairs = [(WarcRecordType.response, True), (WarcRecordType.request, True)] * (len(kinds) // 2)
        assert kinds == [(WarcRecordType.warcinfo, True), *pairs]
        with path.open("rb") as file:
            for record in ArchiveIterator(file, record_types=WarcRecordType.response):
                assert record.verify_payload_digest()
                responses.append(
                    (
                        record.headers["WARC-Target-URI"],
                        dict(record.http_headers.items()),
                        record.reader.read(),
                    )
                )
    payloads = []
    for path in crawl.folder.feature_files():
        with path.open("rb") as file:
            records = warcio.ArchiveIterator(file, check_digests="raise")
            payloads += [it.raw_stream.read() for it in records if it.rec_type == "response"]
    assert payloads == [payload for _, _, payload in responses]
    return responses


def test_an_archive_holds_what_a_page_needs_and_no_secret(serve, crawl):
    zipped = gzip.compress(
        b"<link rel=stylesheet href=/s.css><img src=/i.png><a href=/chunked></a><a href=/gone>"
    )
    site = serve({
        "/": Answer(zipped, headers={"Content-Encoding": "gzip", "Set-Cookie": "id=sesame", "Odd": "\xe9"}),
        "/s.css": Answer("@font-face { src: url(f.woff) }", type="text/css"),
        "/i.png": Answer(b"\x89PNG", type="image/png"), "/f.woff": Answer(b"wOFF", type="font/woff"),
        "/chunked": Raw([b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"]),
        "/gone": Answer("sorry", 404),
    })  # fmt: skip
    crawl(site.url, warc=True, assets=True, header="X-Key: sesame")
    records = {url.removeprefix(site.url): (head, body) for url, head, body in archived(crawl)}
    assert {path: body[:5] for path, (_, body) in records.items()} == {
        "/": zipped[:5], "/s.css": b"@font", "/i.png": b"\x89PNG", "/f.woff": b"wOFF", "/chunked": b"hi",
        "/gone": b"sorry",
    }  # fmt: skip
    assert records["/chunked"][0] == {}
    assert b"sesame" not in gzip.decompress(crawl.folder.feature_files()[0].read_bytes())


def test_an_archive_rotates_and_is_cut_back_to_the_last_commit(serve, crawl, monkeypatch):
    monkeypatch.setattr("crawler.features.warc.archive.FILE_BYTES", 20_000)
    site = serve({"/7": first(Answer(status=500), web(300)), ...: web(300)})
    crawl(f"{site.url}/0", warc=True, max_pages=100)
    last = crawl.folder.feature_files()[-1]
    last.write_bytes(last.read_bytes() + b"\x1f\x8btorn")
    last.with_name("crawl-00099.warc.gz").write_bytes(b"never committed")
    crawl()
    assert sorted(url for url, _, _ in archived(crawl)) == sorted(f"{site.url}/{n}" for n in range(300))
    assert len(crawl.folder.feature_files()) > 2


def test_a_check_does_not_pass_on_pages_that_it_did_not_check(serve, crawl, crawls, tmp_path):
    site = serve({"/": to("/a#gone", "/b"), "/a": "", "/b": ""})
    crawl(site.url, max_pages=2)
    flags = site.url, "--check-anchors", "--fail-on-broken"
    assert "without --check-anchors" in crawl.start(*flags, "--no-replay").ends(4).err
    crawl.start(*flags).ends(3)
    (tmp_path / "had").write_text(f"{site.url}/a")
    assert (
        "in a --known list"
        in crawls("known").start(site.url, "--known", "had", "--fail-on-broken").ends(4).err
    )


def test_a_redirect_to_nowhere_is_broken(serve, crawl):
    crawl(serve({"/": to("/a"), "/a": Answer(status=302)}).url)
    assert [row["status"] for row in crawl.rows("export", "broken")] == [302]


def test_a_folder_crawl_leaves_the_live_site_alone(serve, crawl, tmp_path):
    live = serve({...: ""})
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("<img src=/logo.png><a href=/>home</a>")
    crawl("./site", base_url=f"{live.url}/docs/", assets=True, sitemaps=True, private="allow")
    assert (live.visits, set(crawl.skips.values())) == ([], {"scope"})
