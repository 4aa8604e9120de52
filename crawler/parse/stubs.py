"""Pages that only forward their reader, as a static host's do in place of a redirect."""

import re

from ..core import headers
from ..core.results import ParseResult, Result
from . import links
from .document import Document, Extractor
from .text import has_little_text

STUB_TARGET = Result[str]("stub_target")
_SOON = re.compile(r"\s*\d(?!\d)")  # Under ten seconds. A longer wait is that of a session's end, say.


class StubFinder(Extractor):
    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        tags = document.tree.css("meta[http-equiv=refresh i]:not(noscript *)")
        values = headers.values(document.job.headers, "refresh")
        values += [tag.attributes.get("content") or "" for tag in tags]
        href = links.refresh_target(values[0]) if values and _SOON.match(values[0]) else None
        if not href or not has_little_text(document.tree, document.head.shadow_roots):
            return parsed
        return parsed.adding(STUB_TARGET, document.resolver.url(href))
