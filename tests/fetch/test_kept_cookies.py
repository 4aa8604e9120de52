"""A crawl without credentials is one visitor, through kills, resumes and workers."""

import time

import pytest
from redis_servers import Server
from sites import Answer, to, until


def shop(cookie, count, wait=0.0):
    start = Answer(to(*range(count)), headers={"Set-Cookie": cookie})
    return {"/": start, ...: lambda visit: Answer(f"<title>{visit.headers['Cookie']}</title>", wait=wait)}


def titles(crawl):
    return {page.title for path, page in crawl.pages.items() if path != "/"}


def test_a_session_cookie_survives_a_kill_and_not_a_refresh(serve, crawl):
    site = serve(shop("currency=EUR", 60, wait=0.02))
    command = crawl.start(site.url, "--per-host", 1)
    until(lambda: "/40" in site.paths)
    command.destroy()
    crawl()
    assert (titles(crawl), site.paths["/"]) == ({"currency=EUR"}, 1)
    crawl(refresh=True)
    assert site.sent("Cookie")["/"] is None


def test_what_has_expired_or_been_deleted_stays_gone(serve, crawl):
    cookies = "brief=1; Max-Age=1\r\nSet-Cookie: deleted=1\r\nSet-Cookie: kept=\xe9; HttpOnly"
    site = serve(shop(cookies, 3) | {"/1": Answer(headers={"Set-Cookie": "deleted=; Max-Age=0"})})
    for pages in 2, 3:
        crawl(site.url, max_pages=pages, per_host=1)
    time.sleep(1)
    crawl(max_pages=4)
    assert site.sent("Cookie")["/2"] == "kept=\xe9"
    with crawl.folder.reading() as store:
        assert store.db.execute("SELECT name, http_only FROM cookies").fetchall() == [("kept", 1)]


@pytest.mark.parametrize(("password", "options"), [("me:pw@", {}), ("", {"header": "X-Key: 1"})])
def test_a_crawl_with_credentials_stores_no_cookie(serve, crawl, password, options):
    other = serve(shop("t=sesame", 0))
    site = serve(shop("s=sesame", 1) | {"/0": to(other.url)})
    crawl(site.url.replace("//", f"//{password}"), scope="any", private="allow", **options)
    assert "/" in other.paths and not any(b"sesame" in path.read_bytes() for path in crawl.state.iterdir())


def test_the_lead_and_its_workers_share_cookies(serve, crawl, tmp_path):
    def page(visit):
        """A chain, in which each page expects the cookie that the page before it has set."""
        n, has_joined = int(visit.path[1:]), "has joined" in leading.err
        end[0] = end[0] if has_joined else n + 30
        text = f"<title>{visit.headers['Cookie']}</title>" + to(n + 1) * (n < end[0])
        return Answer(text, headers={"Set-Cookie": f"n={n + 1}"}, wait=0 if has_joined else 0.1)

    site, server, end = serve({...: page}), Server(tmp_path), [30]
    try:
        crawl.command("worker", "--redis", server.url, "--parsers", 1)
        leading = crawl.start(f"{site.url}/0", "--redis", server.url, "--parsers", 1, "--follow-traps")
        leading.ends()
    finally:
        server.stop()
    pages = [page for path, page in crawl.pages.items() if path != "/0"]
    assert [page.title for page in pages] == [f"n={n + 1}" for n in range(len(pages))]
    assert len({page.worker for page in pages}) == 2
