"""Telling a real 403 or 404 from one that a site gives to a visitor whose session has ended.

A witness is a page that opens only with the session. If it opens after a 404, the session was good at the
time of that 404. This costs a request, where a fresh login costs several and may get the account locked.
"""

import math
import time
from collections import deque
from collections.abc import Awaitable, Callable

from ...core import requests
from ...core.model import Kind, Request, Response

HIDING_STATUSES = (403, 404)
_CANDIDATES = 3
_LOGIN_INTERVAL = 60.0

Send = Callable[[Request], Awaitable[Response]]


def has_opened(response: Response) -> bool:
    return response.status is not None and (200 <= response.status < 300 or response.status == 304)


class Witness:
    """That of one origin. `is_denial` knows the site's plainer ways of turning a visitor away."""

    def __init__(self, is_denial: Callable[[Request, Response], bool]) -> None:
        self._is_denial = is_denial
        self._page: Request | None = None
        self._candidates: deque[Request] = deque(maxlen=_CANDIDATES)
        self._unproved, self._doubted_at = 0, -math.inf

    def opened(self, request: Request, needed_login: bool = False) -> None:
        if request.method == "GET" and not request.body:
            if needed_login:
                self._page = _as_check(request)
            elif self._page is None:
                self._candidates.append(request)

    async def vouches(self, send: Send) -> bool:
        """Whether the session may be taken as good. If not, a fresh login must settle it."""
        while self._page is None and self._candidates:
            page = _as_check(self._candidates.pop())
            response = await send(page._replace(headers={**page.headers, **requests.NO_COOKIES}))
            if response.status in HIDING_STATUSES or self._is_denial(page, response):
                self._page = page
        if self._page is None:
            return not self._is_login_due()
        if not has_opened(await send(self._page)):
            self._page = None  # It may be the page that has gone.
        return self._page is not None

    def _is_login_due(self) -> bool:
        """With no witness, the 1st, 2nd, 4th, 8th... doubt earns a login, and so does one a minute."""
        self._unproved += 1
        now = time.monotonic()
        if is_due := self._unproved.bit_count() == 1 or now - self._doubted_at > _LOGIN_INTERVAL:
            self._doubted_at = now
        return is_due


def _as_check(request: Request) -> Request:
    """Its body is neither read nor archived."""
    return Request(request.url, Kind.CHECK, headers=request.headers)
