"""The fields of --extract, and the items of --each."""

import json
from collections.abc import Sequence

from selectolax.lexbor import LexborNode

from ...core.errors import SelectorError, UsageError
from ...core.results import ParseResult
from ...parse.document import Document, Extractor
from ...parse.selectors import ITSELF, Selectable, check_selector, is_xpath, split_selector
from . import FIELDS


class _Page(Selectable):
    def __init__(self, document: Document) -> None:
        self.trees, self.resolver = document.trees, document.resolver


class Fields(Extractor):
    def __init__(self, extractions: Sequence[str], each: str | None) -> None:
        """An extraction is NAME=CSS[@ATTRIBUTE] or NAME=XPATH."""
        pairs = (extraction.split("=", 1) for extraction in extractions)
        self._fields, self._each = [(name.strip(), selector) for name, selector in pairs], each

    def check(self) -> None:
        for _, selector in self._fields:
            if is_xpath(selector):
                _check_xpath("--extract", selector)
            elif not (self._each and _is_itself(selector)):
                check_selector("--extract", split_selector(selector)[0])
        if self._each:
            (_check_xpath if is_xpath(self._each) else check_selector)("--each", self._each)

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        page, found = _Page(document), {name: list[str]() for name, _ in self._fields}
        try:
            for name, selector in self._fields:
                found[name] += () if _is_itself(selector) else page.values(selector)
            rows = page.nodes(self._each) if self._each else ()
            items = [{"url": document.job.url, **self._item(page, row)} for row in rows]
        except SelectorError as error:
            return parsed._replace(failure=str(error))
        return parsed.adding(FIELDS, found)._replace(
            items=[json.dumps(item, ensure_ascii=False) for item in items]
        )

    def _item(self, page: _Page, row: LexborNode) -> dict[str, str | None]:
        item: dict[str, str | None] = {}
        for name, selector in self._fields:
            if item.get(name) is None:
                item[name] = next(page.values(selector, row), None)
        return item


def _is_itself(selector: str) -> bool:
    return selector.strip() == "." or split_selector(selector)[0].strip() == ITSELF


def _check_xpath(flag: str, query: str) -> None:
    from ...parse import xpath

    try:
        xpath.check(query)
    except SelectorError as error:
        raise UsageError(f"{flag}: {error}") from None
