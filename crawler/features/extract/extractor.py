"""The fields of --extract, and the items of --each."""

import json
from collections.abc import Sequence

from ...core.results import ParseResult
from ...parse.document import Document, Extractor
from ...parse.selectors import ITSELF, check_selector, inside, split_selector, value_of
from ...parse.shadow import select
from . import FIELDS


class Fields(Extractor):
    def __init__(self, extractions: Sequence[str], each: str | None) -> None:
        """An extraction is NAME=CSS[@ATTRIBUTE]."""
        pairs = (extraction.split("=", 1) for extraction in extractions)
        self._fields, self._each = [(name.strip(), *split_selector(css)) for name, css in pairs], each

    def check(self) -> None:
        for _, selector, _ in self._fields:
            if selector.strip() != ITSELF or not self._each:
                check_selector("--extract", selector)
        check_selector("--each", self._each or "*")

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        found: dict[str, list[str]] = {}
        for name, selector, attribute in self._fields:
            nodes = [] if selector.strip() == ITSELF else select(document.trees, selector)
            values = (value_of(node, attribute, document.resolver) for node in nodes)
            found.setdefault(name, []).extend(value for value in values if value is not None)
        return parsed.adding(FIELDS, found)._replace(
            items=self._items(document, self._each) if self._each else ()
        )

    def _items(self, document: Document, each: str) -> list[str]:
        """An item for each match, as JSON."""
        found = []
        for node in select(document.trees, each):
            item: dict[str, str | None] = {}
            for name, selector, attribute in self._fields:
                values = (value_of(match, attribute, document.resolver) for match in inside(node, selector))
                if item.get(name) is None:
                    item[name] = next((value for value in values if value is not None), None)
            found.append(json.dumps({"url": document.job.url, **item}, ensure_ascii=False))
        return found
