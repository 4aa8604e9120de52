"""A page as extractors see it, in a parser process."""

from dataclasses import dataclass, field
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..core.results import ParseResult
from . import shadow
from .head import Head
from .jobs import Job
from .links import Hrefs
from .resolving import Resolver, Resolvers


@dataclass
class Document:
    job: Job
    text: str
    """Empty if the page was only scanned."""
    tree: LexborHTMLParser
    head: Head
    resolver: Resolver
    hrefs: Hrefs = field(default_factory=Hrefs)

    @property
    def roots(self) -> list[LexborHTMLParser | LexborNode]:
        """The tree and its shadow roots."""
        return [self.tree, *self.head.shadow_roots]

    @cached_property
    def trees(self) -> shadow.Trees:
        """The first has the shadow roots where a browser shows them. Asking for this moves them there."""
        return shadow.flatten(self.tree) if self.head.shadow_roots else [self.tree]


class Extractor:
    """What a feature reads from a body. Each method does nothing unless it is overridden."""

    needs_tree = True
    """Otherwise a long page may be scanned for its head and links alone, and `extract` is not called."""

    def is_scan_enough(self, document: Document, parsed: ParseResult) -> bool:
        """Of a page that was only scanned. False if it needs its tree after all."""
        return True

    def read(self, job: Job, resolvers: Resolvers) -> ParseResult | None:
        """The result for a body that is not an HTML page of the crawl, if the extractor reads such bodies."""
        return None

    def find_links(self, document: Document) -> None:
        """Change `document.hrefs`, which has those of the `a` elements so far."""

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        """Hand over a result with `parsed.adding`."""
        return parsed
