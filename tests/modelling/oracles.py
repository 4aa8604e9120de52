"""What must be true of a crawl's records, its archive, its findings and its parts."""

import json
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import warcio

from crawler.app.export.audits import audit_of
from crawler.core.model import Kind
from crawler.features.audit.review import Review

from .reference import PAGE
from .web import ENDLESS


def assert_same(what, got, wanted):
    """Of two collections, in which order does not count and repeats do."""
    missing, extra = Counter(wanted) - Counter(got), Counter(got) - Counter(wanted)
    assert not (missing or extra), f"{what}: missing {list(missing)}, extra {list(extra)}"


def table(subject, name, *columns):
    rows = (tuple(str(row.get(column)) for column in columns) for row in subject.rows("export", name))
    return [row for row in rows if ENDLESS not in str(row)]


def check_records(web, got, wanted, settings, earlier):
    """With `earlier`, the settings have narrowed, and those records must have stayed."""
    if earlier is None:
        assert_same("records", list(got), list(wanted))
    else:
        assert not (missing := (wanted.keys() | earlier) - got.keys()), f"missing {missing}"
    for url, (role, depth) in wanted.items():
        page, node = got[url], web.node(url)
        assert page.status == node.status, f"{url} has the status {page.status}"
        if settings["depth"] is not None and earlier is None:
            assert page.depth == depth, f"{url} is at {page.depth}, not {depth}"
        if role == PAGE and node.is_page:
            _check_page(page, node, web.path(url), settings)


def _check_page(page, node, title, settings):
    assert page.title == title, f"{page.url} has the title {page.title}"
    is_rendered = node.is_app or settings.get("render") == "always"
    assert page.rendered == is_rendered, f"{page.url} has rendered={page.rendered}"
    content = node.text if settings.get("content") else None
    assert page.content == content, f"{page.url} has the content {page.content!r}, not {content!r}"


def check_findings(web, subject, fresh, wanted):
    """They are those of an audit that was never stopped, and name each link to a page that is gone."""
    columns = "rule", "url", "source", "detail"
    assert_same("findings", found := table(subject, "findings", *columns), table(fresh, "findings", *columns))
    with subject.parts[0].folder.reading() as store, fresh.parts[0].folder.reading() as other:
        review = Review(audit_of(store), audit_of(other))
        changed = [*(finding for finding, is_new in review.findings() if is_new), *review.gone()]
    assert_same("new or fixed findings", [row for row in changed if ENDLESS not in str(row)], [])
    gone = {url for url in wanted if web.node(url).status == 404}
    read = {url: node for url, node in web.pages.items() if url in wanted and wanted[url].role == PAGE}
    links = {
        (url, source) for source, node in read.items() for url in node.links + node.nofollow + node.assets
    }
    broken = {(url, source) for rule, url, source, _ in found if rule in ("broken-link", "broken-asset")}
    if (subject.folder / "copy").exists():  # A mirror reads frames too, so their true findings may be there.
        frames = {url: node for url, node in web.pages.items() if url in wanted and url not in read}
        broken -= {
            (url, frame) for frame, node in frames.items() for url in node.links + node.nofollow + node.assets
        }
    assert_same(
        "links to missing pages",
        [(url, source) for url, source in broken if url in gone and source in web.pages],
        [(url, source) for url, source in links if url in gone],
    )


def check_parts(subject, whole):
    """As docs/nightly.md says, a refresh keeps a page that only another part used to link to."""
    for name, *columns in (
        ("pages", "url", "status", "redirect", "title", "content", "stale"),
        ("links", "source", "url"),
        ("skipped", "url"),
    ):
        rows = [row for row in table(subject, name, *columns) if row[-1] != "unreached"]
        assert_same(f"the parts' {name}", rows, table(whole, name, *columns))


def check_mirror(root, parts):
    """Each whole answer has a file with its title, and each link leads to a file wherever there is one."""
    lines = map(json.loads, (root / ".mirror/manifest.jsonl").read_text().splitlines()[1:])
    files, answers = {line["url"]: root / line["file"] for line in lines}, {}
    for part in parts:
        with part.folder.reading() as store:
            answers |= {url.url: record for url, record in store.records.with_urls()}
    for url, record in answers.items():
        if record.status == 200 and record.kind != Kind.CHECK and not (record.error or record.truncated):
            assert url in files, f"{url} is not in the mirror"
            text = files[url].read_text()
            assert (record.title or "") in text, f"{files[url]} is not {url}"
            for href in re.findall(r'(?:href|src)="?([^">]+)', text) * (record.content_type == "text/html"):
                is_right = href not in files if "://" in href else (files[url].parent / href).is_file()
                assert is_right, f"{files[url]} links to {href}"


class Capture(NamedTuple):
    url: str
    status: int
    body: bytes
    is_current: bool
    """It is this crawl's, and not an earlier one's."""


def read_archive(folder):
    """The captures by their ids. A revisit has the body of the record that it names."""
    captures, revisits = {}, {}
    for path in folder.rglob("*.warc.gz"):
        with path.open("rb") as file:
            for record in warcio.ArchiveIterator(file, check_digests="raise"):
                if record.rec_type in ("response", "revisit"):
                    fields, status = record.rec_headers, int(record.http_headers.get_statuscode())
                    name = fields["WARC-Record-ID"]
                    assert name not in captures, "a capture was copied"
                    is_current = path.relative_to(folder).parts[1] == "warc"
                    captures[name] = Capture(
                        fields["WARC-Target-URI"], status, record.raw_stream.read(), is_current
                    )
                    revisits |= {name: fields["WARC-Refers-To"]} if record.rec_type == "revisit" else {}
    assert captures.keys() >= set(revisits.values()), "a revisit names a capture that is gone"
    return captures | {name: captures[name]._replace(body=captures[to].body) for name, to in revisits.items()}


def check_archive(web, captures, got, may_repeat):
    """Each answer that has a record is archived as it was sent, and once unless it is in `may_repeat`."""
    answers = defaultdict(list)
    for capture in captures.values():
        answers[capture.url] += [(capture.status, capture.body)] * capture.is_current
    for url in (url for url, page in got.items() if page.status):
        node = web.node(url)
        body = node.body(web.path(url)).encode() if node.status == 200 else b""
        assert set(answers[url]) == {(node.status, body)}, f"{url} is archived as {answers[url]}"
        assert len(answers[url]) == 1 or url in may_repeat, f"{url} has {len(answers[url])} captures"
