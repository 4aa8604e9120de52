"""From a job to its facts, whatever the body's format."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_to_unicode

from ..model import Facts, Format, Kind, Links
from ..policy import headers, robots
from . import assets, content, links, sitemaps
from .head import read_head
from .jobs import Job, Options
from .resolving import Resolvers

# XML lets any element close itself. Parsed as HTML, one of these would swallow the rest of the page.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|noframes|noembed|select)(\s[^<>]*?)?/>")


class Parser:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._resolvers = Resolvers()

    def parse(self, job: Job) -> Facts:
        if job.format == Format.SITEMAP:
            body, cut = sitemaps.unzip(job.body)
            return sitemaps.read(
                _decode(headers.content_type(job.headers), body)[1], self._resolvers.at(job.url), cut
            )
        encoding, text = _decode(headers.content_type(job.headers), job.body)
        if job.format == Format.TEXT:
            return Facts(content=text)
        if job.format == Format.CSS:
            found = self._resolvers.at(job.url, encoding).links(assets.in_css(text), Kind.ASSET)
            return Facts(Links.of(found.values()))
        return self._page(job, encoding, text)

    def _page(self, job: Job, encoding: str, text: str) -> Facts:
        options = self._options
        markup = (
            _SELF_CLOSED.sub(r"<\1\2></\1>", text) if "xhtml" in headers.content_type(job.headers) else text
        )
        tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
        head = read_head(tree, job.url, options.token)
        resolver = self._resolvers.at(head.base, encoding)
        directives = robots.directives(
            [*headers.values(job.headers, "x-robots-tag"), *head.robots], options.token
        )
        followed, unfollowed = links.hrefs(tree)
        followed += head.hrefs
        unfollowed += head.unfollowed
        if "nofollow" in directives:
            followed, unfollowed = [], followed + unfollowed
        # Without a <base>, a bare fragment stays on the page, and is no link to it.
        found = resolver.links(followed, Kind.PAGE, skip_bare=head.base == job.url)
        if unfollowed:
            found |= {
                fp: it for fp, it in resolver.links(unfollowed, Kind.NOFOLLOW).items() if fp not in found
            }
        # A URL may be both a link and an asset, since the rules for the two differ.
        needed = resolver.links(assets.in_page(tree, options), Kind.ASSET) if options.assets else {}
        return Facts(
            Links.of([*found.values(), *needed.values()]),
            title=head.title,
            description=head.description,
            canonical=head.canonical and resolver.url(head.canonical),
            language=head.language,
            noindex="noindex" in directives,
            anchors=links.anchors(tree) if options.anchors else None,
            fragments=links.fragments(followed + unfollowed, resolver) if options.anchors else None,
            fields=content.fields(tree, options.extract, resolver) if options.extract else None,
            content=content.render(tree, text, options, resolver)
            if options.content
            else None,  # Last: it prunes.
        )


def _decode(content_type: str, body: bytes) -> tuple[str, str]:
    """The encoding and the text."""
    # w3lib 2.6.0 panics on a body that ends in "<meta".
    cut_short = body[-5:].lower() == b"<meta"
    return html_to_unicode(content_type, body + b"\n" if cut_short else body)
