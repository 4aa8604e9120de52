"""Random sites, on real servers."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from sites import HANG_UP, Answer, Site, moved, plain, to

ADDRESSES = "127.0.0.1", "127.0.0.3"
"""In a crawl of two parts, each has one."""
ENDLESS = "/e?by="
MEDIA = {"html": "text/html; charset=utf-8", "image": "image/png", "script": "text/javascript"}
NOINDEX = "<meta name=robots content=noindex>"
SHELL = "<title>App</title><div id=app></div><script src=/js/app.js></script>"
APP = """
fetch('/js/data' + location.pathname + location.search).then(answer => answer.text()).then(markup => {
  document.title = location.pathname + location.search;
  app.innerHTML = CLICKS ? '<button>Show</button>' : markup;
  app.onclick = event => event.isTrusted && (app.innerHTML = markup);
});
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
    text: str = ""
    is_app: bool = False
    """Only a browser sees its title, text and links. Of the script: only after a click."""

    @property
    def is_page(self):
        return (self.type, self.status) == ("html", 200)

    @property
    def markup(self):
        tags = [f"<a href={url}></a>" for url in self.links] + [f"<img src={url}>" for url in self.assets]
        tags += [f"<a rel=nofollow href={url}></a>" for url in self.nofollow]
        return f"<main><p>{self.text}</p></main>" * bool(self.text) + "".join(tags) + self.extra

    def body(self, path):
        if self.type in ("urlset", "sitemapindex"):
            tag = "url" if self.type == "urlset" else "sitemap"
            entries = "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in self.links)
            return f"<{self.type}>{entries}</{self.type}>"
        if self.type == "script":
            return APP.replace("CLICKS", str(int(self.is_app)))
        return SHELL if self.is_app else f"<title>{path}</title>{self.markup}"

    def answer(self, visit):
        if self.status is None:
            return HANG_UP
        if self.status != 200:
            return moved(self.links[0]) if self.links else Answer(status=self.status)
        body = self.body(visit.path)
        if visit.headers["If-None-Match"] == (tag := f'"{hash(body)}"'):
            return Answer(status=304)
        return Answer(body, type=MEDIA.get(self.type, "text/xml"), headers={"ETag": tag})


class Web:
    """Two sites. Paths under /r are forbidden by robots.txt, and those under /e have no end."""

    def __init__(self, chance, servers, has_script):
        self.servers, self.origins = servers, [server.url for server in servers]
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
        embedded = [url for url in pages if self.nodes[url].status != 302 or not self._leaves_home(url)]
        for url, node in self.pages.items():
            count = 3 if url == self.seeds[0] else chance.choice([0, 1, 1, 2, 2, 3])
            node.links = chance.sample(pages, count) + chance.sample(maps + images, chance.random() < 0.15)
            node.nofollow = [
                link for link in chance.sample(pages, chance.random() < 0.3) if link not in node.links
            ]
            node.assets = chance.sample(images + embedded, chance.choice([0, 0, 1, 2]))
            node.extra = NOINDEX * (len(node.links) % 2 == 0)
            node.extra += f"<a href={ENDLESS}></a>" * (not has_script and url.endswith("0"))
        for server in servers:
            named = [f"Sitemap: {url}\n" for url in self.sitemaps[server.url] if "/sitemap.xml" not in url]
            server.pages["/robots.txt"] = plain(f"User-agent: *\nDisallow: /r/\n{''.join(named)}")
            self.nodes[f"{server.url}/js/app.js"] = Node("script")
            server.pages[...] = partial(self.answer, server.url)

    @property
    def pages(self):
        return {url: node for url, node in self.nodes.items() if node.is_page}

    def node(self, url):
        return self.nodes.get(url, Node(status=404))

    def origin(self, url):
        return next(origin for origin in self.origins if url.startswith(origin))

    def path(self, url):
        return url.removeprefix(self.origin(url))

    def chain(self, url):
        """The URL, and those that it redirects to. A loop ends with a URL that comes a second time."""
        passed = [url]
        while self.nodes[url].status == 302 and passed.count(url) == 1:
            passed.append(url := self.nodes[url].links[0])
        return passed

    def write(self, chance):
        """Give each page a text of its own."""
        for node in self.pages.values():
            node.text = " ".join("".join(chance.choices("etaoinshré", k=6)) for _ in range(60)) + "."

    def make_apps(self, chance, clicks=False):
        for origin in self.origins:
            self.nodes[f"{origin}/js/app.js"].is_app = clicks
        for url, node in self.pages.items():
            node.is_app = url == self.seeds[0] or chance.random() < 0.3

    def answer(self, origin, visit):
        if visit.path.startswith(ENDLESS):
            return "<title>A list</title>" + to(f"{visit.path}a", f"{visit.path}b")
        if visit.path.startswith("/js/data/"):
            return Answer(self.nodes[origin + visit.path.removeprefix("/js/data")].markup)
        return self.node(origin + visit.path).answer(visit)

    def _add_sitemaps(self, chance, origin, pages):
        root = origin + chance.choice(["/sitemap.xml", "/m/root"])
        parts = [f"{origin}/m/{n}" for n in range(3)]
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
        return any(self.origin(hop) != self.origins[0] for hop in self.chain(url))


@contextmanager
def serving(chance, has_script):
    with ExitStack() as stack:
        servers = [Site({}, address) for address in ADDRESSES]
        for server in servers:
            stack.callback(server.stop)
        yield Web(chance, servers, has_script)
