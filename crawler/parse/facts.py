"""From a job to its facts, whatever the body's format."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib import encoding as w3

from ..model import Facts, Format, Kind, Link, Links
from ..policy import headers, robots
from . import assets, content, fields, header_links, links, sitemaps
from .head import Head, read_head
from .jobs import Job, Options
from .resolving import Resolver, Resolvers

MAX_SRCDOC_DEPTH = 3
# XML lets any element close itself. Parsed as HTML, one of these would swallow the rest of the page.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|noframes|noembed|select)(\s[^<>]*?)?/>")


class Parser:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._resolvers = Resolvers()

    def parse(self, job: Job) -> Facts:
        facts, meta_robots = self._page(job) if job.format == Format.HTML else (self._other(job), [])
        has_header_links = "link" in job.headers or "refresh" in job.headers
        # An asset leads to no page, and a sitemap index only to sitemaps.
        if has_header_links and job.kind != Kind.ASSET and Kind.SITEMAP not in facts.links.kinds:
            facts = self._with_header_links(facts, job)
        if tags := [*headers.values(job.headers, "x-robots-tag"), *meta_robots]:
            facts = facts.obeying(robots.directives(tags, self._options.token))
        return facts

    def _other(self, job: Job) -> Facts:
        content_type = headers.content_type(job.headers)
        if job.format == Format.SITEMAP:
            body, cut = sitemaps.unzip(job.body)
            xml_declaration = body[: body.find(b"?>", 0, 1024) + 2]
            _, text = _decode(content_type, body, w3.html_body_declared_encoding(xml_declaration))
            return sitemaps.read(text, self._resolvers.at(job.url), cut)
        if job.format == Format.TEXT:
            return Facts(content=_decode(content_type, job.body)[1])
        if job.format == Format.CSS:
            encoding, text = _decode(content_type, job.body)
            found = self._resolvers.at(job.url, encoding).links(assets.in_css(text), Kind.ASSET)
            return Facts(Links.of(found.values()))
        return Facts()

    def _page(self, job: Job) -> tuple[Facts, list[str]]:
        """The facts, and the values of the robots meta tags."""
        options, content_type = self._options, headers.content_type(job.headers)
        # w3lib 2.6.0 panics on a body that ends in "<meta".
        body = job.body + b"\n" if job.body[-5:].lower() == b"<meta" else job.body
        encoding, text = w3.html_to_unicode(content_type, body)
        if "xhtml" in content_type:
            tree = _tree(_SELF_CLOSED.sub(r"<\1\2></\1>", text))
        else:  # Lexbor reads UTF-8, so a body that is valid UTF-8 need not be encoded again.
            is_utf8 = encoding == "utf-8" and "\ufffd" not in text
            tree = _tree(body.removeprefix(BOM_UTF8) if is_utf8 else text)
        head = read_head(tree, job.url, options.token)
        resolver, hrefs = self._resolvers.at(head.base or job.url, encoding), self._hrefs(tree, head)
        # Without a <base>, a bare fragment stays on the page, and is no link to it.
        found = hrefs.resolve(resolver, skip_bare=resolver.base == job.url)
        facts = Facts(
            _merged([*found, *self._in_srcdocs(head, resolver)]) if head.srcdocs else Links.of(found),
            title=head.title,
            description=head.description,
            canonical=head.hrefs.canonical and resolver.url(head.hrefs.canonical),
            language=head.language,
            anchors=links.anchors([tree, *head.shadow_roots]) if options.anchors else None,
            fragments=hrefs.fragments(resolver) if options.anchors else None,
            fields=fields.fields(tree, options.extract, resolver) if options.extract else None,
            # This comes last, since it prunes the tree.
            content=content.render(tree, text, options, resolver) if options.content else None,
        )
        return facts, head.robots

    def _hrefs(self, tree: LexborHTMLParser, head: Head) -> links.Hrefs:
        hrefs = links.Hrefs()
        hrefs.add_elements(tree.tags("a"))
        for shadow_root in head.shadow_roots:
            hrefs.add_elements(shadow_root.css("a"))
        hrefs.followed += head.hrefs.followed
        hrefs.unfollowed += head.hrefs.unfollowed
        if self._options.assets:
            hrefs.assets = assets.in_page([tree, *head.shadow_roots], self._options)
        return hrefs

    def _in_srcdocs(self, outer: Head, outer_resolver: Resolver, depth: int = 1) -> Iterable[Link]:
        """An inline frame has the base of the page around it, unless it names its own."""
        for markup in outer.srcdocs if depth <= MAX_SRCDOC_DEPTH else ():
            tree = _tree(markup)
            head = read_head(tree, outer_resolver.base, self._options.token)
            resolver = self._resolvers.at(head.base or outer_resolver.base)
            yield from self._hrefs(tree, head).resolve(resolver)
            yield from self._in_srcdocs(head, resolver, depth + 1)

    def _with_header_links(self, facts: Facts, job: Job) -> Facts:
        hrefs = header_links.read(job.headers)
        if not self._options.assets:
            hrefs.assets.clear()
        resolver = self._resolvers.at(job.url)
        found = hrefs.resolve(resolver)
        return facts._replace(
            links=_merged([*facts.links.each(), *found]) if found else facts.links,
            canonical=facts.canonical or (resolver.url(hrefs.canonical) if hrefs.canonical else None),
        )


def _tree(markup: str | bytes) -> LexborHTMLParser:
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def _decode(content_type: str, body: bytes, declared: str | None = None) -> tuple[str, str]:
    """The encoding and the text of a body that is not HTML, where a meta tag is just text."""
    marked, mark = w3.read_bom(body)
    encoding = marked or w3.http_content_type_encoding(content_type) or declared or "utf-8"
    return encoding, w3.to_unicode(body.removeprefix(mark or b""), encoding)


def _merged(found: Iterable[Link]) -> Links:
    """Each URL at most once as a link and once as an asset. A followed link outweighs a nofollow."""
    kept: dict[tuple[int, bool], Link] = {}
    for link in found:
        key = link[1], link[2] == Kind.ASSET
        if key not in kept or (kept[key][2], link[2]) == (Kind.NOFOLLOW, Kind.PAGE):
            kept[key] = link
    return Links.of(kept.values())
