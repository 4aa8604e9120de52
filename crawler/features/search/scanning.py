"""Passing stored pages through the parser processes, in order and in bounded memory."""

import asyncio
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from ...core.errors import UsageError
from ...core.model import Format, Kind, Request, Response
from ...core.results import ParseResult
from ...core.settings import Settings
from ...core.tables import Row
from ...parse.jobs import ExtractorSpec
from ...parse.pool import ParserPool
from ...store.pages import ANSWERED, MAY_BE_HTML, MissingBodyError, StoredPage, StoredPages
from . import MATCHES, NO_BODY, Unsearched

_PAGES_AHEAD = 256
_BYTES_AHEAD = 32 << 20
_PAGES_A_TURN = 8

Deliver = Callable[[StoredPage, ParseResult], None]


def scan(bodies: Iterable[tuple[StoredPage, Response]], extractor: ExtractorSpec, deliver: Deliver) -> None:
    asyncio.run(_scan(bodies, extractor, deliver))


async def _scan(
    bodies: Iterable[tuple[StoredPage, Response]], extractor: ExtractorSpec, deliver: Deliver
) -> None:
    waiting: deque[tuple[StoredPage, int, asyncio.Future[ParseResult]]] = deque()
    held, taken = 0, count()

    async def take() -> int:
        page, size, result = waiting.popleft()
        deliver(page, await result)
        if next(taken) % _PAGES_A_TURN == 0:
            await asyncio.sleep(0)  # The parsers get more work meanwhile, and Ctrl-C is heard.
        return size

    async with ParserPool(Settings(), [extractor]) as parsers:
        for page, response in bodies:
            # In this form the parser leaves the page to the extractor, and looks for no links.
            result = parsers.parse(Request(page.url, Kind.CHECK), response._replace(format=Format.HTML))
            waiting.append((page, len(response.body), result))
            held += len(response.body)
            while len(waiting) > _PAGES_AHEAD or held > _BYTES_AHEAD:
                held -= await take()
        while waiting:
            await take()


def _checked(kind: str, pattern: str) -> ExtractorSpec:
    """`kind` is Regex or Css. Raises UsageError for a pattern that is none."""
    from ...parse.selectors import check_selector

    if not pattern or pattern.encode(errors="replace").decode() != pattern:
        raise UsageError(f"--{kind.lower()} needs a pattern, in UTF-8")
    if kind == "Css":
        check_selector("--css", pattern)
    else:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"--regex {pattern!r} is not a regular expression: {error}") from None
    return ExtractorSpec(f"{__package__}.extractors.{kind}", {"pattern": pattern})


class Matcher:
    """It hands over the pages that match, up to `limit` over all the crawls that it is given."""

    def __init__(self, kind: str, pattern: str, found: Callable[[Row], None], limit: int | None) -> None:
        self._extractor, self._found, self._left = _checked(kind, pattern), found, limit or math.inf

    def find(self, pages: StoredPages) -> tuple[int, list[Unsearched]]:
        """Gives how many pages were searched, and which were not."""
        searched = 0
        unsearched: dict[str, Unsearched] = {}

        def deliver(page: StoredPage, parsed: ParseResult) -> None:
            nonlocal searched
            searched += not parsed.failure
            if cause := parsed.failure:
                unsearched.setdefault(cause, Unsearched(cause, page.url)).count += 1
            elif self._left and (matches := parsed.get(MATCHES)):
                self._found({"url": page.url, "title": page.title, "matches": matches})
                self._left -= 1

        scan(self._bodies(pages, deliver), self._extractor, deliver)
        return searched, list(unsearched.values())

    def _bodies(self, pages: StoredPages, deliver: Deliver) -> Iterator[tuple[StoredPage, Response]]:
        for page in pages.where(f"{ANSWERED} AND {MAY_BE_HTML}"):
            if not self._left:
                return
            try:
                if (response := pages.response(page)).format == Format.HTML:
                    yield page, response
            except MissingBodyError:
                deliver(page, ParseResult(failure=NO_BODY))
