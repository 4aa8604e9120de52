"""For the audit's rules: what a page tells search engines, and the faults in its markup."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core.results import ParseResult
from ...parse import header_links, json_ld
from ...parse.assets import feeds
from ...parse.document import Document, Extractor
from ...parse.head import Head, links_in_head
from ...parse.jobs import Job
from ...parse.links import in_svg
from ...parse.resolving import Resolver
from ..linkcheck import SIGNALS
from ..linkcheck.markup import Roots, canonical_href, line, name_of
from ..linkcheck.results import PageSignals

MAX_LISTED = 1000
"""Of each kind of fault, on one page."""
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_UPGRADE = "upgrade-insecure-requests"


class AuditSignals(Extractor):
    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        """A link check's extractor has run first."""
        signals = _read(document.tree, document.head, document.job, document.hrefs.assets, document.resolver)
        return parsed.adding(SIGNALS, (parsed.get(SIGNALS) or PageSignals()) | signals)


def _read(tree: LexborHTMLParser, head: Head, job: Job, assets: list[str], resolver: Resolver) -> PageSignals:
    """A list that would be empty is left out."""
    roots: Roots = [tree, *head.shadow_roots]
    markup = _for_search_engines(tree, head, job, resolver)
    if found := _distinct(_links_without_text(roots, resolver)):
        markup["links_without_text"] = found
    if found := _distinct(_images_without_alt(roots, resolver)):
        markup["images_without_alt"] = found
    if job.url.startswith("https:") and (found := _distinct(_insecure(tree, job, assets, resolver))):
        markup["insecure"] = found
    if found := _distinct(line(str(block)) for block in json_ld.blocks(tree) if isinstance(block, Exception)):
        markup["structured_data_errors"] = found
    return markup


def _for_search_engines(tree: LexborHTMLParser, head: Head, job: Job, resolver: Resolver) -> PageSignals:
    markup = PageSignals(robots=head.robots[:MAX_LISTED]) if head.robots else PageSignals()
    if head.hrefs.canonical and (href := canonical_href(tree, job)) != head.hrefs.canonical:
        markup["canonical"] = (href and resolver.url(href)) or ""
    hrefs = [node.attributes.get("href") for node in tree.css("head > link[rel~=canonical i]")]
    named = (resolver.url(href) for href in filter(None, [*hrefs, header_links.read(job.headers).canonical]))
    if (canonicals := _distinct(filter(None, named)))[1:]:
        markup["canonicals"] = canonicals[:3]
    if (titles := [line(node.text()) for node in tree.tags("title") if not in_svg(node)])[1:]:
        markup["titles"] = titles[:3]
    related = [*links_in_head(tree).related, *header_links.read(job.headers).related]
    if translations := [(code, url) for href, code in related if code and (url := resolver.url(href))]:
        markup["translations"] = translations[:MAX_LISTED]
    return markup


def _distinct(found: Iterator[str]) -> list[str]:
    return list(dict.fromkeys(found))[:MAX_LISTED]


def _links_without_text(roots: Roots, resolver: Resolver) -> Iterator[str]:
    nodes = [node for root in roots for node in root.css("a[href]")]
    for node, following in zip_longest(nodes, nodes[1:]):
        href = node.attributes.get("href") or ""
        if href.strip()[:1] in ("", "#") or name_of(node) or node.css_matches("[aria-labelledby]"):
            continue
        # A picture and its caption, or nested links, which a parser puts side by side.
        is_named_next = following and following.attributes.get("href") == href and name_of(following)
        if not (is_named_next or _is_hidden(node)) and (url := resolver.url(href)):
            yield url


def _images_without_alt(roots: Roots, resolver: Resolver) -> Iterator[str]:
    for node in (node for root in roots for node in root.css("img:not([alt])")):
        attributes = node.attributes
        is_named = any(attributes.get(name) for name in ("aria-label", "aria-labelledby", "title"))
        is_pixel = attributes.get("width") in ("0", "1") and attributes.get("height") in ("0", "1")
        if not (
            is_named or is_pixel or attributes.get("role") in ("none", "presentation") or _is_hidden(node)
        ):
            sources = (
                attributes.get("data-src"),
                attributes.get("src"),
                *(attributes.get("srcset") or "").split()[:1],
            )
            if url := next(filter(None, map(resolver.url, filter(None, sources))), None):
                yield url


def _is_hidden(node: LexborNode | None) -> bool:
    """From screen readers, as far as the markup tells."""
    for _ in range(100):  # Real pages nest less deeply, and this bounds the time for the others.
        if node is None or not node.is_element_node:
            break
        attributes = node.attributes
        if node.tag == "noscript" or "hidden" in attributes or attributes.get("aria-hidden") == "true":
            return True
        if _HIDING_STYLE.search(attributes.get("style") or ""):
            return True
        node = node.parent
    return False


def _insecure(tree: LexborHTMLParser, job: Job, assets: list[str], resolver: Resolver) -> Iterator[str]:
    policies = [
        meta.attributes.get("content") for meta in tree.css("meta[http-equiv=content-security-policy i]")
    ]
    if not any(
        _UPGRADE in (policy or "").lower()
        for policy in (*policies, job.headers.get("content-security-policy"))
    ):
        frames = (node.attributes.get("src") or "" for node in tree.css("iframe[src], frame[src]"))
        unloaded = feeds(tree)
        found = (resolver.url(href) or "" for href in (*assets, *frames) if href not in unloaded)
        yield from (url for url in found if url.startswith("http:"))
