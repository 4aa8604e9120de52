"""The reference crawler, which reads the model of a site and makes no request."""

import re
from typing import NamedTuple

CHECK, ASSET, PAGE, SITEMAP = "check", "asset", "page", "sitemap"
DEMAND = {CHECK: 0, ASSET: 1, PAGE: 2, SITEMAP: 2}


class Wanted(NamedTuple):
    role: str
    depth: int

    @property
    def rank(self):
        return DEMAND[self.role], -self.depth


def expected(web, seeds, settings):
    """Each URL that must have a record."""
    best, frames = {}, {}
    sites = set(web.origins if settings["scope"] == "any" else map(web.origin, seeds))
    ignores_nofollow = any(map(settings.get, ("ignore_robots", "check_external", "script", "audit")))
    is_kept = settings.get("warc") or settings.get("mirror")

    def offer(url, role, depth, is_seed=False):
        origin = web.origin(url)
        if origin not in sites and role != SITEMAP and not (role == ASSET and is_kept):
            # At depth 0, a seed has moved here.
            if not (settings["check_external"] or (settings.get("audit") and role == PAGE and not depth)):
                return
            role = CHECK if role == PAGE else role
        if not is_seed and any(re.search(pattern, url) for pattern in settings["exclude"]):
            return
        if role == PAGE and settings["depth"] is not None and depth > settings["depth"]:
            return
        if url in best and Wanted(role, depth).rank <= best[url].rank:
            # A page is first read as a frame if that route is shorter, and its assets keep that depth.
            if role == ASSET and is_kept and is_allowed(url) and depth < frames.get(url, best[url].depth):
                frames[url] = depth
                visit(web.node(url), origin, role, depth)
            return
        best[url] = Wanted(role, depth)
        for sitemap in web.sitemaps[origin] if settings["sitemaps"] and origin in sites else ():
            offer(sitemap, SITEMAP, 0)
        if is_allowed(url):
            visit(node := web.node(url), origin, role, depth)
            is_page = role == PAGE and node.status not in (302, None) and node.type == "html"
            if settings["sitemaps"] and is_page and not depth and url != f"{origin}/":
                offer(url.rpartition("/")[0] + "/sitemap.xml", SITEMAP, 0)

    def is_allowed(url):
        return "/r/" not in url or settings["ignore_robots"]

    def visit(node, origin, role, depth):
        if node.status == 302:
            offer(node.links[0], PAGE if role == CHECK else role, depth)
        elif node.type == "html" and (DEMAND[role] == 2 or (role == ASSET and is_kept)):  # As a frame.
            for url in (node.links + node.nofollow * ignores_nofollow) * (role != ASSET):
                offer(url, PAGE, depth + 1)
            shown = node.assets * (role != ASSET or not node.is_app)
            for url in (shown + [f"{origin}/js/app.js"] * node.is_app) * settings["assets"]:
                offer(url, ASSET, depth + 1)
        elif DEMAND[role] == 2 and (settings["sitemaps"] or not depth):
            for url in node.links:
                offer(url, *((SITEMAP, depth) if node.type == "sitemapindex" else (PAGE, depth + 1)))

    for seed in seeds:
        offer(seed, PAGE, 0, is_seed=True)
    return {url: wanted for url, wanted in best.items() if is_allowed(url)}
