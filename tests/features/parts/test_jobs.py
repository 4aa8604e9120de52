"""A job that uses many features gives the same in parts, and with a worker, as in one process."""

from collections import Counter
from pathlib import Path

import pytest
from driving import program
from fastwarc.warc import ArchiveIterator, WarcRecordType
from redis_servers import Server
from sites import Answer, moved, plain, to, until

from crawler.features.parts.split import Split

PAGES = 8
BANNER = "This catalogue is for an old season."
SCRIPT = """
import crawler

async def login(session):
    for shop in {shops}:
        await session.submit(await session.get(shop + "/login"), "form", dict(password="sesame"))

def handle(response):
    for link in response.links():
        yield response.follow(link.url, ware, actions=[crawler.Click("button")])

def ware(response):
    yield dict(name=response.url, price=response.get("b"), asked=len(response.fetched))
"""
BUTTON = (
    "<button onclick=\"fetch('/price' + location.pathname).then(it => it.text())"
    '.then(price => outerHTML = `<b>${price}</b>`)">Price</button>'
)


class Shop:
    """Behind a login, each ware shows its price after a click."""

    def __init__(self, serve, address):
        self.prices = {f"/{n}": str(n) for n in range(PAGES)}
        self.site = serve({"/login": self._login, ...: self._page}, address)

    def _login(self, visit):
        if visit.body == b"password=sesame":
            return moved("/welcome", **{"Set-Cookie": "visitor=a-long-session-key"})
        return "<form method=post><input type=password name=password></form>"

    def _page(self, visit):
        if visit.headers["Cookie"] != "visitor=a-long-session-key":
            return Answer(status=401)
        if visit.path.startswith("/price"):
            return plain(self.prices[visit.path.removeprefix("/price")])
        if visit.path not in self.prices:
            return to(*self.prices)
        own = f"Ware {visit.path} has words of its own, and it has enough of them to be worth the reading."
        return f"<main><h1>Ware {visit.path}</h1><p>{BANNER}<p>{own}<h2>Price</h2>{BUTTON}</main>"


@pytest.fixture
def shops(serve):
    """One in each of two parts."""
    program("chromium-headless-shell")
    owners = {Split("1/2").owner(f"http://127.0.0.{n}/"): f"127.0.0.{n}" for n in range(2, 30)}
    shops = [Shop(serve, address) for address in owners.values()]
    Path("shop.py").write_text(SCRIPT.format(shops=[shop.site.url for shop in shops]))
    return shops


@pytest.fixture
def in_parts(crawl):
    return lambda *arguments: crawl.start(*arguments, "--parts", 2).ends(seconds=120)


@pytest.fixture
def with_a_worker(crawl, shops, tmp_path):
    def run(*arguments):
        worker = crawl.command("worker", "--redis", server.url, "--script", "shop.py", "--parsers", 1)
        for shop in shops:
            shop.site.pages["/robots.txt"] = lambda visit: until(lambda: "Joined" in worker.err) and plain("")
        crawl.start(*arguments, "--redis", server.url, "-c", 1).ends(seconds=120)
        worker.ends()
        assert len(crawl.stats["by_worker"]) == 2

    server = Server(tmp_path)
    yield run
    server.stop()


def archived(crawl):
    found = Counter()
    for path in crawl.state.glob("warc/*.warc.gz"):
        with path.open("rb") as file:
            records = ArchiveIterator(file, WarcRecordType.response)
            found.update(record.headers["WARC-Target-URI"] for record in records)
    return found


@pytest.mark.parametrize("way", ["in_parts", "with_a_worker"])
def test_a_nightly_scrape_with_a_login_actions_content_and_an_archive(way, request, crawl, shops):
    flags = "--script shop.py --item-key name --content markdown --warc --parsers 1 --tabs 2 --refresh"
    night = [*(shop.site.url for shop in shops), *flags.split()]
    prices = {shop.site.url + path: price for shop in shops for path, price in shop.prices.items()}
    run = request.getfixturevalue(way)

    run(*night)
    items = crawl.rows("export", "items")
    assert sorted((row["name"], row["price"], row["asked"]) for row in items) == [
        (name, price, 1) for name, price in sorted(prices.items())
    ]
    assert [row["change"] for row in crawl.rows("export", "changes")] == ["added"] * len(prices)
    contents = [page.content for page in crawl.records if page.url in prices]
    assert [("words of its own" in text, BANNER in text) for text in contents] == [(True, False)] * len(
        prices
    )
    clicked = {f"{shop.site.url}/price{path}" for shop in shops for path in shop.prices}
    assert {url: archived(crawl)[url] for url in {*prices, *clicked}} == dict.fromkeys({*prices, *clicked}, 1)

    shops[0].prices["/1"] = "99"
    del shops[1].prices["/2"]
    run(*night)
    assert {row["item"]["name"]: row["change"] for row in crawl.rows("export", "changes")} == {
        f"{shops[0].site.url}/1": "changed",
        f"{shops[1].site.url}/2": "removed",
    }
    stored = b"".join(file.read_bytes() for file in crawl.state.rglob("*") if file.is_file())
    assert b"sesame" not in stored and b"a-long-session-key" not in stored
