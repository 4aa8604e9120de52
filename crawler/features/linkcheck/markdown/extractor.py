"""A source's links and anchors, in the form in which a link check keeps those of a page."""

from collections.abc import Iterator
from dataclasses import dataclass

from ....core import headers
from ....core.model import Format, Kind, Links
from ....core.results import FRAGMENTS, ParseResult
from ....parse import decoding
from ....parse.document import Document
from ....parse.jobs import Job
from ....parse.links import Hrefs
from ....parse.resolving import Resolvers
from .. import ANCHORS, TEXTS, markup
from ..extractor import LinkDetails
from .reader import Occurrence, Source
from .repository import href_at


@dataclass
class MarkdownLinks(LinkDetails):
    """Only a seed's links are checked. Any other file is read for its anchors."""

    base_url: str = ""
    checks_images: bool = True

    def read(self, job: Job, resolvers: Resolvers) -> ParseResult | None:
        if job.kind == Kind.CHECK:
            return super().read(job, resolvers)
        if job.format != Format.TEXT or not job.url.startswith(self.base_url):
            return ParseResult()
        source = Source(decoding.other_text(headers.content_type(job.headers), job.body)[1])
        hrefs, resolver = Hrefs(), resolvers.at(job.url)
        is_chosen = job.kind == Kind.SEED and job.url != self.base_url
        links = list(checked_links(source, job.url, self.base_url)) if is_chosen else []
        hrefs.followed = [href for href, link in links if not link.is_image]
        hrefs.assets = [href for href, link in links if link.is_image and self.checks_images]
        parsed = ParseResult(Links.of(hrefs.resolve(resolver)))
        if self.keeps_anchors:
            parsed = parsed.adding(ANCHORS, list(dict.fromkeys(source.anchors)))
            parsed = parsed.adding(FRAGMENTS, markup.fragments(hrefs, resolver))
        texts = ((href, markup.line(link.text)) for href, link in links)
        return parsed.adding(TEXTS, markup.keyed_texts(texts, resolver))

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        return ParseResult().adding(ANCHORS, markup.anchors(document.roots))


def checked_links(source: Source, url: str, base_url: str) -> Iterator[tuple[str, Occurrence]]:
    return ((href, link) for link in source.links if (href := href_at(link.href.strip(), url, base_url)))
