"""Archives: whole bodies, captures that no command loses, revisits and WACZ."""

import gzip
import hashlib
import json
import resource
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
import warcio
from driving import ROOT
from fastwarc.warc import ArchiveIterator
from sites import Answer, Raw, first, moved, to, until, web

from crawler.core.errors import StateError, UsageError
from crawler.features.warc import cdxj, packing
from crawler.features.warc.files import ArchiveFiles
from crawler.features.warc.ledger import Ledger

NOISE = hashlib.shake_128(b"noise").digest(3_000_000)
UNDECLARED = b"HTTP/1.1 200 OK\r\nContent-Type: audio/mpeg\r\n\r\n"


class Capture(NamedTuple):
    kind: str
    path: str
    payload: bytes
    fields: object
    file: Path

    @property
    def id(self):
        return self.fields["WARC-Record-ID"]


def captures(folder):
    """The responses and revisits under a folder, once two other programs have checked every record."""
    found = []
    for path in sorted(folder.rglob("*.warc.gz")):
        gzip.decompress(path.read_bytes())
        with path.open("rb") as file:
            assert {it.verify_block_digest() for it in ArchiveIterator(file, parse_http=False)} == {True}
        with path.open("rb") as file:
            for number, record in enumerate(warcio.ArchiveIterator(file, check_digests="raise")):
                assert (record.rec_type == "warcinfo") == (number == 0)
                if record.rec_type in ("response", "revisit"):
                    target = "/" + record.rec_headers["WARC-Target-URI"].split("/", 3)[3]
                    payload = record.raw_stream.read()
                    found.append(Capture(record.rec_type, target, payload, record.rec_headers, path))
    originals = {it.id: it.fields for it in found if it.kind == "response"}
    for revisit in (it.fields for it in found if it.kind == "revisit"):
        original = originals[revisit["WARC-Refers-To"]]
        assert original["WARC-Payload-Digest"] == revisit["WARC-Payload-Digest"]
        for name in ("Target-URI", "Date"):
            assert original[f"WARC-{name}"] == revisit[f"WARC-Refers-To-{name}"]
    return found


def ids(folder):
    return {it.id for it in captures(folder)}


def kinds(folder):
    return {it.path: it.kind for it in captures(folder)}


def video(body=NOISE):
    return Answer(body, type="video/mp4")


def declaring(size):
    return b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: %d\r\n\r\n" % size


def packed(crawl):
    """The index's entries and the pages of its WACZ, once each entry has led to its record."""
    crawl.ask("export", "wacz", "-o", "out.wacz")
    with zipfile.ZipFile("out.wacz") as package:
        manifest = package.read("datapackage.json")
        listed = {it["path"]: (it["hash"], it["bytes"]) for it in json.loads(manifest)["resources"]}
        files = {name: package.read(name) for name in package.namelist() if "/" in name}
        assert listed == {name: (sha256(data), len(data)) for name, data in files.items()}
        assert json.loads(package.read("datapackage-digest.json"))["hash"] == sha256(manifest)
        assert not any(it.compress_type for it in package.infolist() if it.filename.endswith(".gz"))
        assert all(it.extra for it in package.infolist()), "ReplayWeb.page would misplace the file"
    lines = []
    for summary in files["indexes/index.idx"].splitlines()[1:]:
        key, _, place = summary.split(b" ", 2)
        block = gzip.decompress(part(files["indexes/index.cdx.gz"], json.loads(place))).splitlines()
        assert block[0].startswith(key + b" ")
        lines += block
    assert lines == sorted(gzip.decompress(files["indexes/index.cdx.gz"]).splitlines())
    entries = [json.loads(line.split(b" ", 2)[2]) | {"key": line.split()[0].decode()} for line in lines]
    for entry in entries:
        record = gzip.decompress(part(files[f"archive/{entry['filename']}"], entry))
        assert f"WARC-Target-URI: {entry['url']}\r\n".encode() in record[:2000]
        assert entry["digest"].encode() in record[:2000]
    return entries, [json.loads(line) for line in files["pages/pages.jsonl"].splitlines()[1:]]


def sha256(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def part(data, place):
    return data[int(place["offset"]) :][: int(place["length"])]


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(packing, "OWN_FILE_BYTES", 2_000_000)


@pytest.mark.usefixtures("small_files")
def test_a_body_of_any_size_and_type_is_whole(serve, crawl):
    bodies = {
        "/shared": NOISE[:1_500_000],
        "/own": NOISE * 4,
        "/page": to("/linked").encode() + b" " * 11_000_000,
        "/coded": gzip.compress(b"x" * 11_000_000),
        "/small-coded": gzip.compress(b"x" * 1000),
    }
    coded = {
        it: Answer(bodies[it], 200, "a/b", {"Content-Encoding": "gzip"}) for it in bodies if "coded" in it
    }
    site = serve({
        "/": to(*bodies, "/copy"), "/page": bodies["/page"], "/linked": "", **coded,
        "/shared": video(bodies["/shared"]), "/own": video(bodies["/own"]), "/copy": video(bodies["/own"]),
    })  # fmt: skip
    pages = crawl(site.url, warc=True, per_host=1)
    got = {it.path: it for it in captures(crawl.state)}
    assert [path for path, body in bodies.items() if got[path].payload != body] == []
    assert not any("WARC-Truncated" in it.fields for it in got.values())
    assert got["/shared"].file == got["/"].file == got["/linked"].file != got["/own"].file
    assert [path for path, page in pages.items() if page.truncated] == ["/page"]
    assert pages["/page"].error_detail == "it is archived whole, but was read only up to 10.0 MB"
    assert (pages["/own"].bytes, pages["/small-coded"].bytes) == (12_000_000, 1000)
    assert pages["/copy"].duplicate_of == f"{site.url}/own"
    assert list(ArchiveFiles(crawl.folder).warcs.iterdir()) and not list(crawl.state.rglob("*.partial"))


def test_a_body_too_large_for_its_reader_is_still_whole(serve, crawl):
    body = b"%PDF-1.4\n" + NOISE * 18
    site = serve({"/": Answer(body, type="application/pdf")})
    assert crawl(site.url, warc=True, content="text")["/"].truncated
    assert [(it.payload == body, it.fields["WARC-Truncated"]) for it in captures(crawl.state)] == [
        (True, None)
    ]


def test_only_a_stall_a_trickle_or_an_endless_stream_is_cut(serve, crawl):
    site = serve({
        "/steady": Raw([declaring(60_000), *[b"x" * 1000, 0.04] * 60]),
        "/stalled": Raw([declaring(len(NOISE) + 1), NOISE, 20]),
        "/trickle": Raw([declaring(1000), *[b"x", 0.05] * 400]),
        "/broken": Raw([declaring(1000), b"x" * 10]),
        "/endless": Raw([UNDECLARED, *[NOISE] * 10]),
        "/undeclared": Raw([UNDECLARED, NOISE]),
        "/declared": video(NOISE * 2),
    })  # fmt: skip
    seeds = [site.url + path for path in site.pages if path not in (..., "/robots.txt")]
    pages = crawl(*seeds, warc=True, timeout=2, retries=0, per_host=7, tuning={"stream_bytes": 4_000_000})
    got = {it.path: (it.fields["WARC-Truncated"], len(it.payload)) for it in captures(crawl.state)}
    assert got.pop("/trickle")[0] == "time"
    assert got == {
        "/steady": (None, 60_000), "/stalled": ("time", len(NOISE)), "/broken": ("disconnect", 10),
        "/endless": ("length", 4_000_000), "/undeclared": (None, len(NOISE)), "/declared": (None, 6_000_000),
    }  # fmt: skip
    assert {path: page.error for path, page in pages.items() if page.truncated} == {
        "/stalled": "timeout", "/trickle": "timeout", "/broken": None, "/endless": None,
    }  # fmt: skip


def test_a_slow_stream_ends_in_time_and_is_not_asked_for_again(serve, crawl):
    site = serve({"/": Raw([UNDECLARED, *[b"x" * 1000, 0.01] * 3000])})
    crawl(site.url, warc=True, timeout=2, tuning={"stream_timeouts": 0.5})
    said = crawl.start("resume").ends(4).err
    assert "it declares no length, and was cut after 1.0 s" in said
    assert "--retry-failed --timeout 20" in said
    assert [it.fields["WARC-Truncated"] for it in captures(crawl.state)] == ["time"]
    assert site.paths == {"/": 1}


def test_what_was_cut_is_named_with_the_command_that_fetches_it(serve, crawl):
    site = serve({"/": to("/v", "/exact"), "/v": video(NOISE * 4), "/exact": video(b"x" * 10_000_000)})
    crawl(site.url, warc=True, max_bytes="10MB", max_pages=1)  # It is the default's size, and is kept.
    said = crawl.start("resume").ends().err
    assert f"1 record is truncated:\n  {site.url}/v  (cut at --max-bytes, after 10.0 MB)" in said
    command = shlex.split(said.rpartition("again: crawler ")[2])
    assert "truncated" not in crawl.command(*command).ends().err
    videos = [it for it in captures(crawl.state) if it.path == "/v"]
    assert sorted(len(it.payload) for it in videos) == [10_000_000, 12_000_000]
    assert site.paths == {"/": 1, "/v": 2, "/exact": 1}


def test_pages_commit_during_a_download_and_a_kill_leaves_none_of_it(serve, crawl):
    site = serve({"/": to("/v", "/a"), "/a": "", "/v": first(Raw([declaring(10**9), NOISE, 30]), video())})
    command = crawl.start(site.url, "--warc")
    until(lambda: site.paths["/a"] and len(crawl.pages) == 2)
    command.destroy()
    assert sum(it.stat().st_size for it in ArchiveFiles(crawl.folder).warcs.iterdir()) < 10_000
    crawl()
    assert [it.payload for it in captures(crawl.state) if it.path == "/v"] == [NOISE]


@pytest.mark.parametrize(
    "sizes", [[9_000_000], [2_900_000], [1_500_000] * 2], ids=["spool", "draft", "append"]
)
def test_a_full_disk_stops_the_crawl_and_leaves_valid_files(serve, crawl, sizes):
    bodies = {f"/{n}": (NOISE * 3)[n:][:size] for n, size in enumerate(sizes)}
    site = serve({"/": to(*bodies), **{path: video(body) for path, body in bodies.items()}})
    full = crawl.start(
        site.url, "--warc", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_500_000,) * 2)
    )
    assert "cannot write to" in full.ends(1).err
    assert {it.path for it in captures(crawl.state)} == set(crawl.pages)
    assert not list(crawl.state.rglob("*.partial"))
    crawl()
    assert sorted((it.path, it.payload) for it in captures(crawl.state))[1:] == sorted(bodies.items())


def test_an_archive_has_lazy_images_imports_and_modules(serve, crawl):
    def script(text):
        return Answer(text, type="text/javascript")

    site = serve({
        "/": """<img data-src=/lazy.png data-srcset="/2x.png 2x, /t_{width}.png 3x">
            <script src=/js/a.js></script>
            <script type=importmap>{"imports": {"lib": "/js/lib.js", "dir/": "/js/"}}</script>
            <script type=module>import "/js/inline.js"</script><style>@import "/a.css"</style>""",
        "/a.css": Answer("p { background: url(p.png) }", type="text/css"),
        "/js/a.js": script("""import{x}from"./b.js";import y from 'lib';Array.from("/no");import("./" + y)
            // import "./no.js"
            import(`./${y}.js`); await import('../late.js')"""),
        "/js/b.js": script("export * from './c.js'"),
    })  # fmt: skip
    crawl(site.url, warc=True, assets=True)
    assert set(kinds(crawl.state)) == {
        *("/", "/lazy.png", "/2x.png", "/a.css", "/p.png", "/late.js"),
        *(f"/js/{name}.js" for name in ("a", "b", "c", "lib", "inline")),
    }


def test_a_refresh_still_checks_what_an_unchanged_style_sheet_names(serve, crawl):
    css = Answer("p { background: url(gone.png) }", type="text/css", headers={"ETag": '"1"'})
    site = serve({"/": "<link rel=stylesheet href=/a.css>", "/a.css": first(css, Answer(status=304))})
    crawl(site.url, assets=True)
    pages = crawl(refresh=True)
    assert (pages["/a.css"].not_modified, pages["/gone.png"].status) == (True, 404)


def test_no_way_of_starting_over_loses_a_capture(serve, crawl):
    site, had = serve({...: web(4)}), set()
    seed = f"{site.url}/0"

    def after(*seeds, **settings):
        crawl(*seeds, **settings)
        assert had <= ids(crawl.state)
        had.update(ids(crawl.state))

    after(seed, warc=True)
    after(refresh=True)
    site.pages[...] = Answer(status=404)
    after(refresh=True)  # It gets nothing, so it will not become the previous crawl.
    site.pages[...] = web(4)
    after(seed, restart=True)
    crawl.folder.store.write_bytes(b"damaged" * 1000)
    assert len(packed(crawl)[0]) == len(had)
    after(seed, restart=True, warc=True)
    crawl.folder.store.unlink()
    after(seed, warc=False)
    names = [it.name for it in crawl.state.rglob("*.warc.gz")]
    assert (len(had), len(names), len(set(names))) == (17, 5, 5)
    with pytest.raises(UsageError, match="own files"):
        crawl.ask("report", "-o", next(ArchiveFiles(crawl.folder).history.iterdir()))


@pytest.mark.parametrize("is_its_own", [True, False])
@pytest.mark.usefixtures("small_files")
def test_a_restored_store_costs_no_capture(serve, crawl, crawls, is_its_own):
    site = serve({"/0": to("/1"), "/1": to("/2", "/v"), "/2": "two", "/v": video()})
    source = crawl if is_its_own else crawls("other")
    source(f"{site.url}/0", warc=True, revisits=True, max_pages=1)
    saved = source.folder.store.read_bytes()
    crawl(f"{site.url}/0", warc=True, revisits=True)
    had = ids(crawl.state)
    crawl.folder.store.write_bytes(saved)
    assert len(packed(crawl)[0]) == len(had) == 4
    crawl()
    assert had < ids(crawl.state)
    now = [it for it in captures(crawl.state) if it.file.parent == ArchiveFiles(crawl.folder).warcs]
    assert sorted(it.path for it in now) == ["/0"] * is_its_own + ["/1", "/2", "/v"]
    assert {it.kind for it in now if it.path != "/0"} == {"revisit"}


@pytest.mark.parametrize("pages", [1, 2], ids=["longer", "as long"])
def test_another_crawls_store_claims_no_file_by_its_length(serve, crawl, crawls, pages):
    site, other = serve({"/0": to("/1"), "/1": to("/2"), "/2": ""}), crawls("other")
    other(f"{site.url}/0", warc=True, max_pages=1)
    crawl(f"{site.url}/0", warc=True, max_pages=pages)
    (file,), (others_file,) = crawl.folder.feature_files(), other.folder.feature_files()
    with other.folder.writing() as store, store.transaction():
        Ledger(store.db).note({others_file.name: file.stat().st_size})
    crawl(max_pages=2)
    had = file.read_bytes()
    shutil.copy(other.folder.store, crawl.folder.store)
    crawl()
    assert (ArchiveFiles(crawl.folder).history / file.name).read_bytes() == had
    assert sorted(kinds(ArchiveFiles(crawl.folder).warcs)) == ["/1", "/2"]


@pytest.mark.usefixtures("small_files")
def test_a_new_store_can_inherit_the_archive(serve, crawl):
    site = serve({"/": to("/v"), "/v": video()})
    for _ in range(2):
        crawl(site.url, warc=True, refresh=True)
    crawl.folder.responses.write_text("kept")
    before = {path: path.read_bytes() for path in ArchiveFiles(crawl.folder).of_every_crawl()}
    with crawl.folder.locked(), crawl.folder.starting_afresh(keep_current=False, inherit_files=True):
        pass
    assert crawl.folder.previous.responses.read_text() == "kept"
    assert crawl.folder.owns(crawl.folder.responses)
    crawl.folder.responses.unlink()
    crawl(site.url, warc=True)
    assert {path: path.read_bytes() for path in before} == before
    assert len(before) == 4 and len(captures(ArchiveFiles(crawl.folder).warcs)) == 4


@contextmanager
def copies_at_each_step(state, into):
    """The folder as a kill would leave it, before each change to the archive or to the store's name."""
    copies, is_on = [], [True]

    def copy(event, arguments):
        if is_on and event in ("open", "os.rename", "os.remove", "os.truncate"):
            path, is_read = str(arguments[0]), event == "open" and arguments[1] == "r"
            if path.startswith(str(state)) and not is_read and ("warc" in path or "next.db" in path):
                copies.append(into / str(len(copies)))
                subprocess.run(["cp", "-a", state, copies[-1]], check=False, stderr=subprocess.DEVNULL)

    sys.addaudithook(copy)
    try:
        yield copies
    finally:
        is_on.clear()


def test_a_kill_at_any_step_of_a_night(serve, crawl, crawls, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "OWN_FILE_BYTES", 100_000)
    site = serve({"/": to("/v"), "/v": lambda visit: video(NOISE[len(site.visits) :][:200_000])})
    settings = {"warc": True, "revisits": True}
    for _ in range(2):
        crawl(site.url, refresh=True, **settings)
    had = ids(crawl.state)
    with copies_at_each_step(crawl.state, tmp_path) as copies:
        crawl(refresh=True, **settings)
    assert len(copies) > 10
    for killed in (crawls(it.name) for it in copies):
        recorded = len(killed.pages) if ArchiveFiles(killed.folder).journal.exists() else None
        assert recorded is None or len(packed(killed)[0]) == len(had) + recorded
        killed(**settings)
        found = captures(killed.state)
        assert had <= {it.id for it in found}
        assert Counter(it.path for it in found if it.id not in had) in ({}, {"/": 1, "/v": 1})
        assert sorted(it.path for it in found if it.file.parent == ArchiveFiles(killed.folder).warcs) == [
            "/",
            "/v",
        ]
        assert not (
            ArchiveFiles(killed.folder).journal.exists()
            or list(ArchiveFiles(killed.folder).warcs.glob("*.partial"))
        )


def test_a_revisit_stands_for_any_whole_body_that_is_archived(serve, crawl):
    same = {"/v": video(), "/copy": video(), "/moved": Answer("moved", 302, headers={"Location": "/"})}
    site = serve({"/": to(*same, "/empty", "/cut"), "/empty": "", **same})
    site.pages["/cut"] = Raw([declaring(9), b"cut"])
    crawl(site.url, warc=True)
    assert set(kinds(crawl.state).values()) == {"response"}
    site.pages |= {"/": site.pages["/"] + to("/new", "/new-copy"), "/new": "new", "/new-copy": "new"}
    crawl(refresh=True, revisits=True, per_host=1)
    tonight = [it for it in captures(crawl.state) if it.file.parent == ArchiveFiles(crawl.folder).warcs]
    assert {it.path for it in tonight if it.kind == "revisit"} == {"/v", "/copy", "/new-copy"}
    with pytest.raises(UsageError, match="give --warc"):
        crawl(warc=False, revisits=True)


@pytest.mark.parametrize("fault", ["removed", "cut", "changed", "index"])
def test_a_revisit_never_names_a_record_that_is_gone(serve, crawl, fault):
    site = serve({"/": video()})
    crawl(site.url, warc=True, revisits=True)
    (file,) = crawl.folder.feature_files()
    data = file.read_bytes()
    if fault == "index":
        ArchiveFiles(crawl.folder).revisits.write_bytes(b"damaged" * 1000)
    elif fault == "removed":
        file.unlink()
    else:
        file.write_bytes(data[:100_000] + (b"" if fault == "cut" else b"changed" + data[100_007:]))
    crawl(refresh=True)
    if fault == "changed":
        with pytest.raises(StateError, match="is damaged at byte"):
            packed(crawl)
        assert not list(Path().glob("*.wacz*"))
    elif fault == "index":
        assert [it.kind for it in captures(crawl.state)] == ["response", "revisit"]
        return
    assert kinds(ArchiveFiles(crawl.folder).warcs) == {"/": "response"}


def test_a_wacz_has_every_night_with_its_titles(serve, crawl, caplog):
    page = gzip.compress("<title>Caf\xe9 &amp;\n tea</title>".encode("latin-1"))
    same = Answer(page, type="text/html; charset=latin-1", headers={"Content-Encoding": "gzip"})
    site = serve({"/same": same, "/old": moved("/same"), "/v": video(b"v")})
    for night in range(3):
        site.pages["/"] = f"<title>Night {night}</title>" + to("/old", "/v", "/gone")
        crawl(site.url, warc=True, revisits=True, refresh=True)
    entries, pages = packed(crawl)
    assert [it["title"] for it in pages] == [it for n in range(3) for it in (f"Night {n}", "Café & tea")]
    assert Counter((it["mime"], it["status"]) for it in entries) == {
        ("text/html", "200"): 4, ("text/html", "302"): 3, ("text/html", "404"): 3, ("video/mp4", "200"): 1,
        ("warc/revisit", "200"): 4,
    }  # fmt: skip
    shutil.rmtree(ArchiveFiles(crawl.folder).history)
    packed(crawl)
    assert "4 revisits cannot be replayed" in caplog.text


def test_a_wacz_needs_captures_and_its_extension(serve, crawl):
    crawl(serve({"/": ""}).url)
    for name, refusal in ("a.wacz", "crawl with --warc"), ("a.zip", "ends in .wacz"), ("-", "ends in .wacz"):
        with pytest.raises(UsageError, match=refusal):
            crawl.ask("export", "wacz", "-o", name)
    assert [it.name for it in Path().iterdir()] == ["state"]


def test_a_format_1_file_is_packed_and_kept_under_one_new_name(serve, crawl):
    shutil.copytree(ROOT / "tests/released" / "1/state", crawl.state)
    before = {it: it.read_bytes() for it in crawl.state.rglob("*") if it.is_file()}
    entries, pages = packed(crawl)
    assert {it: it.read_bytes() for it in crawl.state.rglob("*") if it.is_file()} == before
    assert {it["url"] for it in entries} == {it.url for it in crawl.records}
    assert {it["url"]: it.get("title") for it in pages} == {
        it.url: it.title for it in crawl.records if it.status == 200
    }
    site = serve({"/": ""})
    for _ in range(2):
        crawl(site.url, restart=True, forget_settings=True)
    (kept,) = ArchiveFiles(crawl.folder).history.iterdir()
    assert {it["filename"] for it in entries} == {kept.name} != {"crawl-00001.warc.gz"}
    assert kept.read_bytes() == before[ArchiveFiles(crawl.folder).warcs / "crawl-00001.warc.gz"]


def test_posts_are_archived_as_sent_and_indexed_by_their_bodies(serve, crawl):
    site = serve({"/": "", ...: "an answer"})
    Path("posts.py").write_text(
        """import crawler
def handle(response):
    if response.depth == 0:
        url, key = response.url + "api?v=", {"X-Api-Key": "sesame"}
        yield crawler.Request(url + "1", method="POST", form={"q": "green tea"}, headers=key)
        yield crawler.Request(url + "2", method="POST", json={"ids": [1, 2.0], "in": {"all": True}})
"""
    )
    crawl(site.url, script="posts.py", warc=True, revisits=True)
    assert [it["key"].partition(")")[2] for it in packed(crawl)[0]][1:] == [
        "/api?__wb_method=post&all=true&ids=1&ids.2_=2&v=2",
        "/api?__wb_method=post&q=green%20tea&v=1",
    ]
    archive = gzip.decompress(crawl.folder.feature_files()[0].read_bytes())
    assert b"\r\n\r\nq=green+tea\r\n" in archive
    assert b"sesame" not in archive
    assert {it.kind for it in captures(crawl.state)} == {"response"}


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www2.Example.org/", "org,example)/"),
        ("http://a.example.org:8080//A/b/?z=1&a-b=2&a=3", "org,example,a:8080)/a/b?a=3&a-b=2&z=1"),
        ("http://example.org/%7Ea%20caf%C3%A9%2523?", "org,example)/~a%20caf%c3%a9%23"),
        (f"http://example.org/?PHPSESSID={'a' * 32}&p=1", "org,example)/?p=1"),
        ("http://127.0.0.1:81/a", "1,0,0,127:81)/a"),
    ],
)
def test_keys_are_those_that_replay_tools_look_for(url, key):
    assert cdxj.surt(url) == key
