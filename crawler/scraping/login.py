"""Logging in with the user's `login` function, at the start and whenever the session has expired.

Invariants:
- While `login` runs, no other request of this process is under way to the hosts that it concerns.
- Its requests keep the host's delay, and nothing that they send or get is stored or shown.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .. import model
from ..fetch.protocol import Fetcher
from ..messages import Warnings
from ..model import PAGE_KINDS, Claim, Kind, StateError
from ..parse.pool import ParserPool
from ..policy import access, headers, politeness, requests, urls
from ..policy.addresses import is_loopback
from ..policy.decide import MAX_HOPS
from ..settings import Settings
from .request import Request, to_send
from .response import Response
from .scraper import has_tree
from .script import place_of

Access = Callable[[urls.Origin], tuple[bool, bool]]
"""Whether an origin may be at a non-public address, and whether it gets the user's secrets."""

_MAX_USELESS_LOGINS = 10
_MAX_USELESS_LOGINS_ONCE_PROVED = 100  # A site may have many pages in a row that this account may not see.


class Session:
    """What `login` gets. It follows redirects, and the cookies that it is given are the crawl's."""

    def __init__(self, send: Callable[[model.Request], Awaitable[Response]]) -> None:
        self._send = send

    async def get(
        self, url: str, *, params: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        return await self._send(to_send(Request(url, params=params, headers=headers)))

    async def post(
        self,
        url: str,
        *,
        form: Mapping[str, Any] | None = None,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        request = Request(url, method="POST", form=form, json=json, params=params, headers=headers)
        return await self._send(to_send(request))


Login = Callable[[Session], Awaitable[object]]


class _NoAnswerError(ConnectionError):
    """Its message is ours, and so holds no secret."""


class _LoginPages:
    """The pages that `login` fetches. A redirect to one of them means that the session has expired.

    Those after its last POST are landing pages, to which a site may also send a user who is logged in.
    """

    def __init__(self) -> None:
        self.fetched: list[tuple[str, str]] = []
        """The method and the URL of each request of the latest login."""
        self._forms: list[str] = []
        self._landings: set[str] = set()
        self._cleared: set[str] = set()

    def learn(self) -> None:
        posts = [n for n, (method, _) in enumerate(self.fetched, 1) if method == "POST"]
        visited, end = [url for _, url in self.fetched], max(posts, default=len(self.fetched))
        self._forms = visited[:end]
        self._landings = set(map(_page, visited[end:])).difference(self._cleared, map(_page, self._forms))

    def has(self, url: str) -> bool:
        return _page(url) in self._landings or any(_is_at(form, url, url) for form in self._forms)

    def turn_away(self, request: model.Request, target: str | None) -> bool:
        if target is None:
            return False
        if _page(target) in self._landings:
            return requests.is_repeatable(request)  # A POST that has worked often ends there.
        return any(_is_at(form, target, request.url) for form in self._forms)

    def clear_landing(self, target: str | None) -> bool:
        """A redirect to a landing page straight after a fresh login is an ordinary one. True if it was."""
        if target is None or (page := _page(target)) not in self._landings:
            return False
        self._landings.remove(page)
        self._cleared.add(page)
        return True


class LoginFetcher:
    """A fetcher that stays logged in."""

    def __init__(
        self, login: Login, settings: Settings, fetcher: Fetcher, parsers: ParserPool, access: Access | None
    ) -> None:
        self._login, self._settings, self._access = login, settings, access
        self._fetcher, self._parsers = fetcher, parsers
        self._tickets = itertools.count(-1, -1)
        self._pages = _LoginPages()
        self._closed_resources: set[str] = set()
        """What rendered pages are refused even after a fresh login."""
        self._hosts: set[str] = set()
        self._first: urls.Origin | None = None
        self._last: tuple[str, int] | None = None
        """The origin and the status of the login's latest answer."""
        self._delay, self._under_way = 0.0, 0
        self._is_open, self._is_quiet = asyncio.Event(), asyncio.Event()
        self._useless_logins, self._max_useless_logins = 0, _MAX_USELESS_LOGINS
        self._refusals = Warnings("URLs that are refused after a fresh login")

    async def start(self) -> None:
        await self._log_in()
        self._is_open.set()

    async def fetch(self, claim: Claim, on_sent: Callable[[], None]) -> model.Response:
        if not claim.secrets and urls.origin(claim.request.url).host not in self._hosts:
            return await self._fetcher.fetch(claim, on_sent)
        while not self._is_open.is_set():
            await self._is_open.wait()
        self._under_way += 1
        self._is_quiet.clear()
        try:
            response = await self._fetcher.fetch(claim, on_sent)
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._is_quiet.set()
        if not self._is_refusal(claim.request, response):
            return response
        if not self._is_open.is_set():
            return response._replace(logged_out=True)
        return await self._renew(claim, headers.redirect_target(claim.request.url, response))

    def release(self, claim: Claim) -> None:
        self._fetcher.release(claim)

    async def _renew(self, claim: Claim, sent_to: str | None) -> model.Response:
        """Log in, and send the request again before any other. A refusal is then about its URL."""
        self._is_open.clear()
        await self._is_quiet.wait()
        self._fetcher.release(claim)
        self._delay = claim.delay
        await self._log_in()
        response = await self._fetcher.fetch(claim, lambda: None)
        is_harmless = sent_to == headers.redirect_target(
            claim.request.url, response
        ) and self._pages.clear_landing(sent_to)
        if claim.request.kind == Kind.RESOURCE and response.status == 401:
            self._closed_resources.add(_page(claim.request.url))
        elif self._is_refusal(claim.request, response):
            self._refusals.warn(f"{claim.request.url} is refused straight after a fresh login")
            self._useless_logins += 1
            if (count := self._useless_logins) >= self._max_useless_logins:
                raise StateError(f"login does not work: the site has refused {count} pages in a row after it")
        await asyncio.sleep(claim.delay)
        self._is_open.set()
        return response._replace(after_login=not is_harmless)

    def _is_refusal(self, request: model.Request, response: model.Response) -> bool:
        if request.kind == Kind.RESOURCE:  # An app's documents are often public, and only its data is not.
            closed = self._closed_resources
            is_new = len(closed) < _MAX_USELESS_LOGINS and _page(request.url) not in closed
            return response.status == 401 and is_new
        if request.kind not in PAGE_KINDS or response.status is None or response.status in request.accept:
            return False
        if 200 <= response.status < 300 and not self._pages.has(request.url):
            self._useless_logins, self._max_useless_logins = 0, _MAX_USELESS_LOGINS_ONCE_PROVED
        return response.status == 401 or self._pages.turn_away(
            request, headers.redirect_target(request.url, response)
        )

    async def _log_in(self) -> None:
        self._last, self._pages.fetched = None, []
        try:
            await self._login(Session(self._send))
        except StateError:
            raise
        except (Exception, SystemExit) as failure:  # noqa: BLE001 - It is the user's code.
            place = place_of(failure, getattr(getattr(self._login, "__code__", None), "co_filename", "login"))
            if isinstance(failure, _NoAnswerError):
                raise StateError(f"login failed at {place}: {failure}") from None
            cause = f"{type(failure).__name__} (its message may hold a secret, and is not shown)"
            raise StateError(f"login failed at {place}: it raised {cause}") from None
        self._check_last_answer()
        self._pages.learn()

    def _check_last_answer(self) -> None:
        if self._last and self._last[1] >= 400:
            raise StateError(f"login failed: {self._last[0]} answered {self._last[1]}")

    async def _send(self, request: model.Request) -> Response:
        request = request._replace(kind=Kind.LOGIN)
        for _ in range(MAX_HOPS):
            response = await self._exchange(request)
            if (target := headers.redirect_target(request.url, response)) is None:
                return Response(request, response, await has_tree(self._parsers, request, response))
            request = requests.redirected(request, response.status or 0, target)
        raise _NoAnswerError(f"{urls.origin(request.url).url} redirects without end")

    async def _exchange(self, request: model.Request) -> model.Response:
        origin, settings = urls.origin(request.url), self._settings
        if (own_delay := settings.delay) is None:
            own_delay = 0.0 if is_loopback(origin.host) else politeness.DEFAULT_DELAY
        if self._last is None:  # Each later one has been waited for already.
            await asyncio.sleep(max(self._delay, own_delay))
        self._hosts.add(origin.host)
        self._first = self._first or origin
        # The script names its first host as a user names a seed. Any other may be the site's choice.
        is_first = origin.host == self._first.host
        trusted = access.is_trusted(origin, is_first, settings)
        secrets = access.gets_secrets(origin, is_first, not self._first.secure, settings)
        if self._access:
            is_seed_trusted, secrets = self._access(origin)
            trusted = trusted or is_seed_trusted
        claim = Claim(next(self._tickets), request, trusted, secrets)
        response = await self._fetcher.fetch(claim, lambda: None)
        self._fetcher.release(claim)
        await asyncio.sleep(max(self._delay, own_delay))
        if response.status is None or response.error:
            cause = "it is not at a public address (see --private)" if response.private else response.detail
            raise _NoAnswerError(f"{origin.url} did not answer: {cause}")
        self._pages.fetched.append((request.method, request.url))
        self._last = origin.url, response.status
        return response


def _page(url: str) -> str:
    """Without the query, in which a site notes where the user was going."""
    return urls.key(url).partition("?")[0].partition("//")[2]


def _is_at(form: str, url: str, source: str) -> bool:
    """On a site whose pages are all one script, such as index.php, only the query tells them apart."""
    if _page(url) != _page(form):
        return False
    wanted, given = (set(urls.key(it).partition("?")[2].split("&")) for it in (form, url))
    return _page(source) != _page(form) or wanted <= given
