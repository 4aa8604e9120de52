"""What a script's function yields for one page: its items and its requests."""

import inspect
from collections.abc import AsyncIterable, Callable, Iterable
from typing import Any

from ...core import model, requests
from ...core.errors import UsageError
from ...core.model import Kind, Link, Links
from ...core.results import ParseResult
from ...core.settings import Settings
from .request import Request, from_page, to_send
from .script import Handlers
from .values import as_item, as_json

MAX_ITEM_BYTES = 16_000_000
MAX_PAGE_BYTES = 64_000_000
MAX_YIELDS = 250_000


class Yields:
    """An item is turned into JSON at once, since its handler may go on to change it."""

    def __init__(
        self,
        handlers: Handlers,
        page: model.Request,
        body: bytes,
        settings: Settings,
        strip: Callable[[str], str],
    ) -> None:
        self._handlers, self._page, self._body = handlers, page, body
        self._settings, self._strip = settings, strip
        self._count = self._bytes = 0
        self.items: list[str] = []
        self.links: dict[int, Link] = {}
        self.requests: dict[int, str] = {}

    def added_to(self, parsed: ParseResult, assets: Iterable[Link] = ()) -> ParseResult:
        links = Links.of([*self.links.values(), *assets])
        return parsed._replace(links=links, items=self.items, requests=list(self.requests.items()))

    def take_from(self, call: Callable[[], Any]) -> Any:
        """Gives the exception that it raises, or what it returns if that is to be awaited."""
        try:
            if inspect.isawaitable(result := call()) or isinstance(result, AsyncIterable):
                return result
            self.add_all(result)
        except BaseException as failure:  # noqa: BLE001 - It is the user's code.
            return failure
        return None

    def add_all(self, result: Any) -> None:
        is_many = (
            isinstance(result, Iterable) and not isinstance(result, str | bytes) and as_item(result) is None
        )
        for value in result if is_many else () if result is None else [result]:
            self.add(value)

    def add(self, value: Any) -> None:
        self._count += 1
        if isinstance(value, Request):
            self._add_request(value)
        elif (item := as_item(value)) is not None:
            self.items.append(text := as_json(item, "an item"))
            if (size := len(text) if text.isascii() else len(text.encode())) > MAX_ITEM_BYTES:
                raise UsageError(f"an item is larger than {MAX_ITEM_BYTES // 10**6} MB")
            self._bytes += size
        elif isinstance(value, list | tuple):
            self.add_all(value)
        else:
            raise UsageError(
                f"it yielded {type(value).__name__}, which is neither an item (a dict) nor a Request"
            )
        if self._count > MAX_YIELDS or self._bytes > MAX_PAGE_BYTES:
            raise UsageError(
                f"it yielded more than {MAX_YIELDS:,} times, or {MAX_PAGE_BYTES // 10**6} MB, for one page"
            )

    def _add_request(self, yielded: Request) -> None:
        names = self._handlers.names(yielded, self._page.handler)
        request = to_send(yielded, *names, renders=self._settings.needs.routes)
        request = from_page(yielded, request, self._page.url, self._body, self._settings)
        if request.kind == Kind.PAGE:
            request = request._replace(url=self._strip(request.url))
        link = requests.link(request)
        earlier = self.links.get(link[1])
        # The first counts, unless it is a link that --scope may refuse, and this one is not.
        if earlier is None or (earlier[2], link[2]) == (Kind.PAGE, Kind.REQUEST):
            self.links[link[1]] = link[0], link[1], int(link[2])
            self.requests.pop(link[1], None)
            if stored := requests.stored(request):
                self.requests[link[1]] = stored
            self._bytes += len(link[0]) + len(stored or "")
