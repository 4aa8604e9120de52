"""What a link check and an audit need to know of a page, besides its links and its head."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core import headers, urls
from ...core.model import Kind, Link
from ...core.results import ParseResult
from ...parse import header_links, links
from ...parse.head import links_in_head
from ...parse.jobs import Job
from ...parse.resolving import Resolver
from . import ANCHORS, SIGNALS
from .results import PageSignals

Roots = Sequence[LexborHTMLParser | LexborNode]
"""A page's tree, and its shadow roots."""

MAX_TEXT = 200
_PROMPT_REFRESH = re.compile(r"\s*(?:10|\d)(?!\d)")  # A longer wait leaves the page there to be read.
_DATA_TYPES = re.compile(r"json|template", re.IGNORECASE)
# Those of a <link> that name a document. Others, such as preconnect or pingback, name nothing to GET.
_RELATIONS = {"author", "contents", "copyright", "first", "help", "index", "last", "license", "prefetch"}
_RELATIONS |= {"privacy-policy", "search", "sitemap", "terms-of-service", "up"}
_OTHER_FORMATS = ("application/pdf", "application/epub+zip", "text/markdown")


def related_documents(tree: LexborHTMLParser) -> Iterator[str]:
    """The hrefs of the <link> elements that only a link check follows."""
    for node in tree.tags("link"):
        attributes = node.attributes
        relations, kind = (attributes.get("rel") or "").lower().split(), attributes.get("type") or ""
        is_document = not _RELATIONS.isdisjoint(relations) and "opensearch" not in kind  # That is an asset.
        if (is_document or kind in _OTHER_FORMATS) and (href := attributes.get("href")):
            yield href


def drop_other_sites(hrefs: links.Hrefs, resolver: Resolver, site: str) -> None:
    """For a folder with no --base-url, whose hreflang and rel=next links may name its published copy."""

    def is_elsewhere(href: str) -> bool:
        return not (url := resolver.url(href)) or urls.origin(url).site != site

    dropped = {href for href, _ in hrefs.related if is_elsewhere(href)}
    hrefs.followed = [href for href in hrefs.followed if href not in dropped]
    hrefs.unfollowed = [href for href in hrefs.unfollowed if href not in dropped]


def canonical_href(tree: LexborHTMLParser, job: Job) -> str | None:
    """The one that search engines take."""
    return links_in_head(tree).canonical or header_links.read(job.headers).canonical


def canonical_link(href: str | None, job: Job, resolver: Resolver, site: str | None) -> Link | None:
    """A link check takes the canonical URL as a link. With a `site`, only if it is on that one."""
    link = resolver.link(href.strip().partition("#")[0]) if href else None
    if link is None or link[1] == urls.fingerprint(job.url):
        return None
    return link if site is None or (link[2] != Kind.INVALID and urls.origin(link[0]).site == site) else None


def of_other_site(tree: LexborHTMLParser, job: Job, resolver: Resolver) -> ParseResult:
    """Only the anchors matter, of a page that is requested to check a link."""
    markup = PageSignals()
    if has_scripts(tree) or refresh_target(tree, job, resolver):
        markup["may_make_anchors"] = True
    names = anchors([tree])
    # GitHub and GitLab put this before each id, and a script takes it off again.
    names += [name.removeprefix("user-content-") for name in names if name.startswith("user-content-")]
    return ParseResult().adding(ANCHORS, names).adding(SIGNALS, markup)


def has_scripts(tree: LexborHTMLParser) -> bool:
    return any(not _DATA_TYPES.search(node.attributes.get("type") or "") for node in tree.tags("script"))


def refresh_target(tree: LexborHTMLParser, job: Job, resolver: Resolver) -> str | None:
    """Where the page sends its reader, if it is only a meta refresh."""
    values = [node.attributes.get("content") or "" for node in tree.css("meta[http-equiv=refresh i]")]
    for value in filter(_PROMPT_REFRESH.match, [*headers.values(job.headers, "refresh"), *values]):
        url = resolver.url(links.refresh_target(value) or "")
        if url and url.partition("#")[0] not in (job.url, resolver.base):
            return url
    return None


def link_texts(roots: Roots, resolver: Resolver) -> dict[str, str]:
    return keyed_texts(((href, name_of(node)) for href, node in _labelled(roots)), resolver)


def keyed_texts(links: Iterable[tuple[str, str]], resolver: Resolver) -> dict[str, str]:
    """The first text that each link has, keyed as `TEXTS` is."""
    texts: dict[str, str] = {}
    for href, text in links:
        address, _, fragment = href.strip().partition("#")
        if text and (link := resolver.link(href if urls.route(href) else address)):
            key = str(link[1])
            if fragment:
                texts.setdefault(f"{key}#{fragment}", text)
            texts.setdefault(key, text)
    return {
        key: text for key, text in texts.items() if "#" not in key or texts[key.partition("#")[0]] != text
    }


def _labelled(roots: Roots) -> Iterator[tuple[str, LexborNode]]:
    for selector, attribute in ("a[href], area[href]", "href"), ("img[src][alt]", "src"):
        for node in (node for root in roots for node in root.css(selector)):
            if href := node.attributes.get(attribute):
                yield href, node


def name_of(node: LexborNode) -> str:
    """A link's text, or else what a screen reader would say for it."""
    if text := line(node.text()):
        return text
    for labelled in node.css("[aria-label], [alt], [title]"):  # The node itself may match.
        attributes = labelled.attributes
        if text := line(
            attributes.get("aria-label") or attributes.get("alt") or attributes.get("title") or ""
        ):
            return text
    return ""


def line(text: str) -> str:
    return " ".join(text.split(maxsplit=MAX_TEXT))[:MAX_TEXT]


def anchors(roots: Iterable[LexborHTMLParser | LexborNode]) -> list[str]:
    names: list[str | None] = []
    for root in roots:
        names += [node.id for node in root.css("[id]")]
        names += [node.attrs.get("name") for node in root.css("a[name]")]
    return list(dict.fromkeys(filter(None, names)))


def fragments(hrefs: links.Hrefs, resolver: Resolver) -> list[tuple[int, str]]:
    """The fragments that need a target. `#top`, text fragments and scripts' routes do not."""
    found: dict[tuple[int, str], None] = {}
    for href in hrefs.followed + hrefs.unfollowed:
        address, _, fragment = href.strip().partition("#")
        fragment = fragment.partition(":~:")[0]
        needs_target = fragment and fragment[0] not in "!/" and unquote(fragment).lower() != "top"
        if needs_target and (link := resolver.link(address)):
            found[link[1], fragment] = None
    return list(found)
