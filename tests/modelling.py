"""The model test: a reference crawler, over random sites and random sequences of settings and stops.

While the settings only widen, the store must end equal to the model's answer. Once they have narrowed, it
must hold that answer and every earlier record. `python modelling.py FIRST LAST` runs a range of seeds.
"""

import asyncio
import json
import logging
import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, aclosing
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

from sites import HANG_UP, Answer, Site, moved, plain, to

from crawler import api
from crawler.model import PAGE_KINDS
from crawler.settings import read_settings
from crawler.settings.tuning import Tuning
from crawler.store.folder import StateFolder

CHECK, ASSET, PAGE, SITEMAP = "check", "asset", "page", "sitemap"
DEMAND = {CHECK: 0, ASSET: 1, PAGE: 2, SITEMAP: 2}
ENDLESS = "/e?by="
NOINDEX = "<meta name=robots content=noindex>"
SCRIPT = """
def handle(response):
    yield [{"url": response.url, "row": row} for row in range(2)]
    yield response.links()
"""


@dataclass
class Node:
    type: str = "html"
    status: int | None = 200
    links: list = field(default_factory=list)
    """A redirect's target, a sitemap's entries, or a page's links."""
    nofollow: list = field(default_factory=list)
    assets: list = field(default_factory=list)
    extra: str = ""
    """Markup that must not change which of the nodes are fetched."""

    def answer(self, visit):
        if self.status != 200:
            return (
                moved(self.links[0]) if self.links else Answer(status=self.status) if self.status else HANG_UP
            )
        if visit.headers["If-None-Match"]:
            return Answer(status=304)
        if self.type in ("urlset", "sitemapindex"):
            tag = "url" if self.type == "urlset" else "sitemap"
            body = "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in self.links)
            return Answer(f"<{self.type}>{body}</{self.type}>", type="text/xml", headers={"ETag": '"1"'})
        tags = [f"<a href={it}></a>" for it in self.links] + [f"<img src={it}>" for it in self.assets]
        tags += [f"<a rel=nofollow href={it}></a>" for it in self.nofollow]
        media = "text/html" if self.type == "html" else "image/png"
        return Answer(
            f"<title>{visit.path}</title>{''.join(tags)}{self.extra}", type=media, headers={"ETag": '"1"'}
        )


class Web:
    """Two sites. Paths under /r are forbidden by robots.txt, and those under /e have no end."""

    def __init__(self, chance, servers, has_script):
        self.origins = [server.url for server in servers]
        pages = [
            f"{self.origins[n % 5 == 4]}/{chance.choice('aaabbcr')}/{n}{'?id=x' * (n % 3 == 1)}"
            for n in range(chance.randint(12, 45))
        ]
        self.seeds = [f"{self.origins[0]}/", *chance.sample(pages, 2)]
        self.nodes, self.sitemaps = {}, {}
        images = [f"{chance.choice(self.origins)}/i/{n}" for n in range(4)]
        for url in pages:
            luck = chance.random()
            status = 302 if luck < 0.15 else chance.choice([404, 500, None]) if luck < 0.23 else 200
            self.nodes[url] = Node(status=status, links=[chance.choice(pages)] * (status == 302))
        self.nodes |= {self.seeds[0]: Node(), **{url: Node("image") for url in images}}
        maps = [url for origin in self.origins for url in self._add_sitemaps(chance, origin, pages)]
        maps = [] if has_script else maps  # A sitemap that is also a link goes to the handler, or is read.
        # Another site's redirect leads to a page if it is checked, and not if it is an asset.
        embedded = [it for it in pages if self.nodes[it].status != 302 or not self._leaves_home(it)]
        for url, node in self.nodes.items():
            if (node.type, node.status) == ("html", 200):
                count = 3 if url == self.seeds[0] else chance.choice([0, 1, 1, 2, 2, 3])
                node.links = chance.sample(pages, count) + chance.sample(
                    maps + images, chance.random() < 0.15
                )
                node.nofollow = [
                    it for it in chance.sample(pages, chance.random() < 0.3) if it not in node.links
                ]
                node.assets = chance.sample(images + embedded, chance.choice([0, 0, 1, 2]))
                node.extra = NOINDEX * (len(node.links) % 2 == 0)
                node.extra += f"<a href={ENDLESS}></a>" * (not has_script and url.endswith("0"))
        for server in servers:
            named = "".join(
                f"Sitemap: {url}\n" for url in self.sitemaps[server.url] if "/sitemap.xml" not in url
            )
            server.pages["/robots.txt"] = plain(f"User-agent: *\nDisallow: /r/\n{named}")
            server.pages[...] = partial(self._answer, server.url)

    def _answer(self, origin, visit):
        if visit.path.startswith(ENDLESS):
            return "<title>A list</title>" + to(f"{visit.path}a", f"{visit.path}b")
        return self.nodes.get(origin + visit.path, Node(status=404)).answer(visit)

    def _add_sitemaps(self, chance, origin, pages):
        root, parts = (
            origin + chance.choice(["/sitemap.xml", "/m/root"]),
            [f"{origin}/m/{n}" for n in range(3)],
        )
        self.sitemaps[origin] = [root]
        self.nodes[root] = Node("sitemapindex", links=parts[:2])
        self.nodes[parts[0]] = Node(status=302, links=[parts[2]])
        self.nodes |= {
            url: Node("urlset", links=chance.sample(pages, chance.randint(0, 3))) for url in parts[1:]
        }
        for path in "/m/feed", "/a/sitemap.xml":
            self.nodes[origin + path] = Node("urlset", links=chance.sample(pages, 2))
        return [root, parts[1], f"{origin}/m/feed"]

    def _leaves_home(self, url):
        passed = []
        while url not in passed and self.nodes[url].status == 302:
            passed.append(url)
            url = self.nodes[url].links[0]
        return not all(it.startswith(self.origins[0]) for it in [*passed, url])


def expected(web, seeds, settings):
    """The reference crawler. Gives the depth of each URL that must have a record."""
    best, sites = {}, {origin for origin in web.origins for seed in seeds if seed.startswith(origin)}
    sites = set(web.origins) if settings["scope"] == "any" else sites
    checks_links = settings["check_external"] or settings["assets"] or bool(settings["script"])

    def offer(url, role, depth, is_seed=False):
        origin = next(it for it in web.origins if url.startswith(it))
        if origin not in sites and role != SITEMAP:
            if not settings["check_external"]:
                return
            role = CHECK if role == PAGE else role
        if not is_seed and any(re.search(pattern, url) for pattern in settings["exclude"]):
            return
        if role == PAGE and settings["depth"] is not None and depth > settings["depth"]:
            return
        if (DEMAND[role], -depth) <= best.get(url, (-1, 0)):
            return
        best[url] = DEMAND[role], -depth
        for sitemap in web.sitemaps[origin] if settings["sitemaps"] and origin in sites else ():
            offer(sitemap, SITEMAP, 0)
        if is_allowed(url):
            node = web.nodes.get(url, Node(status=404))
            visit(node, role, depth)
            is_page = role == PAGE and node.status not in (302, None) and node.type == "html"
            if settings["sitemaps"] and is_page and not depth and url != f"{origin}/":
                offer(url.rpartition("/")[0] + "/sitemap.xml", SITEMAP, 0)

    def is_allowed(url):
        return "/r/" not in url or settings["ignore_robots"]

    def visit(node, role, depth):
        if node.status == 302:
            offer(node.links[0], PAGE if role == CHECK else role, depth)
        elif node.type == "html" and DEMAND[role] == 2:
            for url in node.links + node.nofollow * (settings["ignore_robots"] or checks_links):
                offer(url, PAGE, depth + 1)
            for url in node.assets * settings["assets"]:
                offer(url, ASSET, depth + 1)
        elif DEMAND[role] == 2 and (settings["sitemaps"] or not depth):
            for url in node.links:
                offer(url, *((SITEMAP, depth) if node.type == "sitemapindex" else (PAGE, depth + 1)))

    for seed in seeds:
        offer(seed, PAGE, 0, is_seed=True)
    return {url: -rank[1] for url, rank in best.items() if is_allowed(url)}


def change(chance, web, seeds, settings):
    """Change one setting, or add a seed. True if that may leave records that a fresh crawl would not make."""
    before = dict(settings)
    name = chance.choice(
        [
            "depth",
            "depth",
            "exclude",
            "exclude",
            "sitemaps",
            "seeds",
            "scope",
            "ignore_robots",
            "check_external",
        ]
    )
    if not settings["links"] and name not in ("depth", "exclude", "sitemaps"):
        return False  # docs/limits.md says what a crawl cannot work out again without its links.
    if name == "seeds":
        seeds.append(chance.choice(web.seeds))
        return settings["check_external"]
    if name == "depth":
        if settings["depth"] is not None or settings["links"]:
            settings["depth"] = chance.choice(
                [None, 1, 2, (settings["depth"] or 1) + 1, (settings["depth"] or 2) + 2]
            )
        return (settings["depth"] or 99) < (before["depth"] or 99)
    if name == "exclude":
        settings["exclude"] = chance.choice([[], [], ["/b/"], ["/c/"], ["/b/", "/c/"]])
        return not set(settings["exclude"]) <= set(before["exclude"])
    if name == "scope":
        settings["scope"] = chance.choice(["any", "any", "host"])
        return settings["scope"] == "host" or settings["check_external"]
    settings[name] = chance.random() < 0.8
    # With no robots.txt stored, --sitemaps also tries /sitemap.xml.
    return before[name] > settings[name] or (name == "sitemaps" and settings["ignore_robots"])


async def run(state, seeds, settings, stop=None, after=0):
    """One run. A kill is a copy of the state folder as it stands between two steps of the event loop."""
    stops = {"max_pages": "none", "max_pages_per_host": "none"}
    stops |= {stop: after / 500 if stop == "max_time" else after} if str(stop).startswith("max_") else {}
    given = read_settings({**settings, **stops, "state": state, "depth": settings["depth"] or "none"})
    given["tuning"] = Tuning(first_retry=0.001, doubts=settings["capacity"], active_hosts=after % 3 + 1)
    async with asyncio.timeout(60), aclosing(api.pages(seeds, given)) as pages:
        async for _ in pages:
            if stop in ("kill", "break") and not (after := after - 1):
                if stop == "kill":
                    shutil.copytree(
                        state, state.with_name("killed"), ignore=shutil.ignore_patterns("*-shm", "*.lock")
                    )
                break
    if state.with_name("killed").exists():
        shutil.rmtree(state)
        state.with_name("killed").rename(state)
    with StateFolder(state).reading() as store:
        records = [page for _, page in store.records.pages()]
        assert len({page.url for page in records}) == len(records), "a URL was recorded twice"
        assert stop or store.is_finished()
        handled = [
            url.url for url, it in store.records.with_urls() if it.is_success and it.kind in PAGE_KINDS
        ]
        items = Counter(tuple(json.loads(item).values()) for _, item in store.items.after())
        assert items == Counter(product(handled if settings["script"] else [], range(2))), "the items differ"
    return {page.url: page for page in records if ENDLESS not in page.url}


def check_sequence(seed, folder):
    chance, state = random.Random(seed), folder / "state"
    with ExitStack() as stack:
        servers = [Site({}, f"127.0.0.{n}") for n in (1, 2)]
        for server in servers:
            stack.callback(server.stop)
        script = folder / "script.py" if seed % 4 == 3 else None
        if script:
            script.write_text(SCRIPT)
        web = Web(chance, servers, script)
        seeds, links = web.seeds[:1], chance.random() < 0.85
        settings = {
            "depth": chance.choice([None, 1, 2, 3]), "exclude": chance.choice([[], ["/b/"]]),
            "scope": "host",
            "sitemaps": chance.random() < 0.2, "ignore_robots": False, "check_external": False,
            "links": links, "script": script,
            "assets": links and chance.random() < 0.4, "private": "allow", "retries": chance.randint(0, 1),
            "parsers": 1, "per_host": chance.choice([1, 2, 8]),
            **chance.choice([{"capacity": 4, "error_rate": 0.5}, {"capacity": 1000}]),
        }  # fmt: skip
        has_narrowed, earlier, story = False, set(), []
        for _ in range(chance.randint(1, 4)):
            stop = chance.choice(
                [None, None, None, "kill", "break", "max_pages", "max_pages_per_host", "max_time"]
            )
            story.append((list(seeds), dict(settings), stop))
            got = asyncio.run(run(state, seeds, settings, stop, chance.randint(1, 12)))
            earlier = (
                set(got) if stop else earlier | set(got)
            )  # A stop may find a URL due to be fetched again.
            for _ in range(chance.randint(1, 2)):
                has_narrowed |= change(chance, web, seeds, settings)
        story.append((seeds, settings))
        got = asyncio.run(run(state, seeds, settings | {"retry_failed": chance.random() < 0.2}))
        _compare(web, got, expected(web, seeds, settings), settings, earlier if has_narrowed else None, story)
        if chance.random() < 0.3:
            got = asyncio.run(run(state, seeds, settings | {"refresh": True}))
            _compare(web, got, expected(web, seeds, settings), settings, None, [*story, "refresh"])


def _compare(web, got, wanted, settings, earlier, story):
    """With `earlier`, the settings have narrowed."""
    missing, extra = (wanted.keys() | (earlier or set())) - got.keys(), got.keys() - wanted.keys()
    assert not missing, f"missing {missing} after {story}"
    assert earlier is not None or not extra, f"extra {extra} after {story}"
    for url, depth in wanted.items():
        status = web.nodes.get(url, Node(status=404)).status
        assert got[url].status == status, f"{url} has {got[url].status} after {story}"
        if settings["depth"] is not None and earlier is None:
            assert got[url].depth == depth, f"{url} is at {got[url].depth}, not {depth}, after {story}"


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    failures = 0
    for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        with tempfile.TemporaryDirectory(prefix="crawler-model-") as scratch:
            try:
                check_sequence(number, Path(scratch))
            except (AssertionError, TimeoutError) as failure:
                failures += 1
                print(f"Sequence {number}: {failure!r}", flush=True)
    sys.exit(bool(failures))
