"""Telling `#/guide?id=install`, a place on a page, from `#/product?id=7`, a page of its own."""

import re
from contextlib import suppress
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from ..core import urls

_WITH_ID = re.compile(r"([^#]*#[/!][^?#]*)\?(?:([^#]*)&)?id=([^&#]*)(?:&([^#]*))?")


def without_places(hrefs: list[str], tree: LexborHTMLParser, url: str) -> list[str]:
    """The hrefs, less each `id` parameter of a route that only names a place. `url` is the page's own."""
    if not any("id=" in href and "#" in href for href in hrefs):
        return hrefs
    is_docsify = tree.css_first("script[src*=docsify]") is not None
    own, ids = _absolute(url, url), {node.id for node in tree.css("[id]")}
    linked = {own, *(_absolute(url, href) for href in hrefs)}

    def plain(href: str) -> str:
        if not (match := _WITH_ID.fullmatch(href.strip())):
            return href
        query, name = "&".join(filter(None, [match[2], match[4]])), unquote(match[3])
        bare = f"{match[1]}?{query}" if query else match[1]
        target = _absolute(url, bare)
        # Another page's elements are unknown. A word is taken for one, if that page is also linked whole.
        is_likely = target in linked and not any(map(str.isdigit, name))
        return bare if is_docsify or name == "top" or (target == own and name in ids) or is_likely else href

    return list(map(plain, hrefs))


def _absolute(base: str, href: str) -> str | None:
    with suppress(ValueError):
        return (url := urls.resolve(base, href)) and url + urls.route(href)
    return None
