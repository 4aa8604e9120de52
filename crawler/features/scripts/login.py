"""Staying logged in: the user's `login` runs at the start, and whenever the session has expired.

Invariants:
- While `login` runs, no other request of this process is under way to the hosts that it concerns.
- Its requests keep the host's delay, and nothing that they send or get is stored or shown.
- The session's headers go only to the site at which `login` starts, and where those of -H would go.
- A renewal runs in a task of its own, so it ends, and lets the other requests go on, even if the request
  that began it is cancelled. If it fails, they all fail.
"""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import parse_qsl

from ...core import access, headers, model, politeness, requests, urls
from ...core.actions import Browse
from ...core.addresses import is_loopback
from ...core.errors import StateError
from ...core.messages import Warnings
from ...core.model import EXEMPT_KINDS, PAGE_KINDS, Kind, Lease
from ...core.settings import Settings
from ...fetch.fetcher import HttpFetcher
from ...parse.pool import ParserPool
from .scraper import MAX_USELESS_LOGINS, MAX_USELESS_LOGINS_ONCE_PROVED
from .session import Login, LoginAttempt, Session
from .witness import HIDING_STATUSES, Witness, has_opened

__all__ = ["Login", "LoginFetcher", "Session"]

_ROUTING = frozenset(("title", "action", "do", "route", "view"))  # Others may say where the user was going.


class _LoginPages:
    """The pages that `login` fetches. A redirect to one of them means that the session has expired.

    Those after its last POST are landing pages, to which a site may also send a user who is logged in.
    """

    def __init__(self) -> None:
        self._forms: list[str] = []
        self._landings: set[str] = set()
        self._cleared: set[str] = set()

    def learn(self, fetched: list[tuple[str, str]]) -> None:
        posts = [n for n, (method, _) in enumerate(fetched, 1) if method == "POST"]
        visited, end = [url for _, url in fetched], max(posts, default=len(fetched))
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
    """A fetcher that stays logged in. Unless it is started, it logs in when the first request needs that."""

    def __init__(
        self,
        login: Login,
        settings: Settings,
        http: HttpFetcher,
        parsers: ParserPool,
        access: access.Access,
        spans_sites: bool,
        browse: Browse | None = None,
    ) -> None:
        self._login, self._settings, self._access, self._browse = login, settings, access, browse
        self._fetcher, self._parsers, self._spans_sites = http, parsers, spans_sites
        http.credentials.login_headers = self._headers_for
        self._attempt: LoginAttempt | None = None
        self._sent_under: dict[int, LoginAttempt | None] = {}
        """By the ticket of each response in hand: the login whose headers its request had."""
        self._tickets = itertools.count(-1, -1)
        self._pages = _LoginPages()
        self._witnesses: dict[urls.Origin, Witness] = defaultdict(partial(Witness, self._is_turned_away))
        self._closed_resources: set[str] = set()
        """What rendered pages are refused even after a fresh login."""
        self._hosts: set[str] = set()
        self._first: urls.Origin | None = None
        self._delay, self._under_way, self._logins = 0.0, 0, 0
        self._is_quiet = asyncio.Event()
        self._is_quiet.set()
        self._renewal: asyncio.Task[model.Response | None] | None = None
        self._renewed_for: urls.Origin | None = None
        self._useless_logins, self._max_useless_logins = 0, MAX_USELESS_LOGINS
        self._denials = Warnings("URLs that are refused after a fresh login")

    async def start(self) -> None:
        await self._log_in()
        await self._pause(self._first)
        self._renewal = None

    async def close(self) -> None:
        """Raises what a renewal has raised, since the request that began it may be gone."""
        if renewal := self._renewal:
            renewal.cancel()
            await asyncio.wait([renewal])
            if not renewal.cancelled():
                renewal.result()

    async def fetch(self, lease: Lease, on_sent: Callable[[], None]) -> model.Response:
        request, origin = lease.request, urls.origin(lease.request.url)
        if request.kind == Kind.LOOKUP:
            return await self._fetcher.fetch(lease, on_sent)
        if not (self._logins or self._renewal):
            self._renewal = asyncio.create_task(self.start())
        while self._renewal and (self._concerns(lease, origin) or not self._logins):
            await asyncio.shield(self._renewal)
        if lease.logs_in:
            return await self._repeat(lease)
        self._sent_under[lease.ticket] = self._attempt
        if not self._concerns(lease, origin):
            return await self._fetcher.fetch(lease, on_sent)
        self._under_way += 1
        self._is_quiet.clear()
        try:
            response = await self._fetcher.fetch(lease, on_sent)
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._is_quiet.set()
        if has_opened(response) and request.kind in PAGE_KINDS and not self._pages.has(request.url):
            self._useless_logins, self._max_useless_logins = 0, MAX_USELESS_LOGINS_ONCE_PROVED
            self._witnesses[origin].opened(request)
        if request.kind == Kind.RESOURCE and has_opened(response):  # Its page has a new token now.
            self._closed_resources.discard(_page(request.url))
        is_refused = self._is_denial(request, response)
        if not (is_refused or _may_be_hidden(request, response)):
            return response
        self._fetcher.free(lease)
        if self._renewal is None:
            self._renewal = asyncio.create_task(self._renew(lease, response, is_refused))
            self._renewed_for = origin
            return await asyncio.shield(self._renewal) or response
        # That renewal waits for this request, so a witness that opens speaks for this one too.
        is_true = not is_refused and origin == self._renewed_for and not await asyncio.shield(self._renewal)
        return response._replace(logged_out=not is_true)

    def free(self, lease: Lease) -> None:
        self._sent_under.pop(lease.ticket, None)
        self._fetcher.free(lease)

    def _concerns(self, lease: Lease, origin: urls.Origin) -> bool:
        return lease.secrets or lease.logs_in or origin.host in self._hosts

    def _headers_for(self, lease: Lease) -> Mapping[str, str]:
        """This is asked again to clean the response for storage, when a new login may have begun."""
        attempt = self._sent_under.get(lease.ticket, self._attempt)
        if not (attempt and (own := attempt.headers)):
            return {}
        request, origin, first = lease.request, urls.origin(lease.request.url), self._first
        if request.kind == Kind.CHECK and not requests.uses_cookies(request):
            return {}  # A witness is asked for as a stranger.
        is_first = first is not None and origin.site == first.site and origin.secure >= first.secure
        if self._settings.secrets_for:
            may_have = lease.secrets or (is_first and request.kind == Kind.LOGIN)
        elif is_first:  # Another site's page must not be able to borrow them.
            may_have = lease.secrets or request.kind != Kind.RESOURCE
        else:
            may_have = lease.secrets and not self._spans_sites
        return own if may_have else {}

    async def _repeat(self, lease: Lease) -> model.Response:
        """Its handler has found the session over. One login serves all the requests that met the same."""
        if self._sent_under.get(lease.ticket) is not self._attempt:
            return model.Response(logged_out=True)
        self._fetcher.free(lease)
        self._renewal = asyncio.create_task(self._renew(lease, model.Response(), is_refused=True))
        self._renewed_for = None
        response = await asyncio.shield(self._renewal)
        assert response is not None
        return response

    async def _renew(self, lease: Lease, first: model.Response, is_refused: bool) -> model.Response | None:
        """Log in, and send the request again before any other. None if the session is still good."""
        await self._is_quiet.wait()
        self._delay, origin = lease.delay, urls.origin(lease.request.url)
        witness, response = self._witnesses[origin], None
        if is_refused or not await witness.vouches(partial(self._send_as, lease)):
            await self._log_in()
            await self._pause(origin)
            self._sent_under[lease.ticket] = self._attempt
            response = await self._fetcher.fetch(lease, lambda: None)
            if has_opened(response) and lease.request.kind in PAGE_KINDS:
                self._useless_logins, self._max_useless_logins = 0, MAX_USELESS_LOGINS_ONCE_PROVED
                witness.opened(lease.request, needed_login=first.status is not None)
            if is_refused:
                response = self._compare(lease.request, first, response)
        await self._pause(origin)
        self._renewal = None  # After a failure it stays, for every later request to meet.
        return response

    def _compare(
        self, request: model.Request, first: model.Response, second: model.Response
    ) -> model.Response:
        """A refusal straight after a fresh login is about its URL."""
        before, after = (headers.redirect_target(request.url, response) for response in (first, second))
        is_harmless = before == after and self._pages.clear_landing(before)
        if request.kind == Kind.RESOURCE and second.status == 401:
            self._closed_resources.add(_page(request.url))
        elif self._is_denial(request, second):
            self._denials.warn(f"{request.url} is refused straight after a fresh login")
            self._useless_logins += 1
            if (count := self._useless_logins) >= self._max_useless_logins:
                raise StateError(f"login does not work: the site has refused {count} pages in a row after it")
        return second._replace(after_login=not is_harmless)

    def _is_denial(self, request: model.Request, response: model.Response) -> bool:
        if request.kind == Kind.RESOURCE:  # An app's documents are often public, and only its data is not.
            closed = self._closed_resources
            is_new = len(closed) < MAX_USELESS_LOGINS and _page(request.url) not in closed
            return response.status == 401 and is_new
        is_judged = request.kind in PAGE_KINDS and response.status not in request.accept
        return is_judged and self._is_turned_away(request, response)

    def _is_turned_away(self, request: model.Request, response: model.Response) -> bool:
        target = headers.redirect_target(request.url, response)
        return response.status == 401 or self._pages.turn_away(request, target)

    async def _log_in(self) -> None:
        # The old session may be alive after all, and many sites show their form only to a stranger.
        self._fetcher.credentials.log_out()
        self._attempt = attempt = LoginAttempt(self._exchange, self._parsers, self._settings, self._browse)
        await attempt.run(self._login)
        self._logins += 1
        self._pages.learn(attempt.fetched)

    async def _exchange(self, request: model.Request) -> model.Response:
        origin = urls.origin(request.url)
        self._hosts.add(origin.host)
        self._first = self._first or origin
        trusted, secrets = self._access(origin)
        # The script names its first host as a user names a seed. Any other may be the site's choice.
        trusted = trusted or access.is_trusted(origin, origin.host == self._first.host, self._settings)
        return await self._send_as(Lease(0, request, trusted, secrets), request)

    async def _send_as(self, lease: Lease, request: model.Request) -> model.Response:
        """Send a request of our own, with that lease's permissions."""
        await self._pause(urls.origin(request.url))
        lease = lease._replace(ticket=next(self._tickets), request=request)
        try:
            may_resend = requests.is_repeatable(request)
            while (response := await self._fetcher.fetch(lease, lambda: None)).stale and (
                response.unsent or may_resend
            ):
                may_resend &= response.unsent
                await self._pause(urls.origin(request.url))
            return response
        finally:
            self._fetcher.free(lease)

    async def _pause(self, origin: urls.Origin | None) -> None:
        if (delay := self._settings.delay) is None:
            delay = 0.0 if origin is None or is_loopback(origin.host) else politeness.DEFAULT_DELAY
        await asyncio.sleep(max(self._delay, delay))


def _may_be_hidden(request: model.Request, response: model.Response) -> bool:
    """Some sites do not tell a stranger that a private page exists."""
    return response.status in HIDING_STATUSES and request.kind in (*PAGE_KINDS, *EXEMPT_KINDS)


def _page(url: str) -> str:
    """Without the query, in which a site notes where the user was going."""
    return urls.key(url).partition("?")[0].partition("//")[2]


def _is_at(form: str, url: str, source: str) -> bool:
    """On a site whose pages are all one script, such as index.php, only the query tells them apart."""
    if _page(url) != _page(form):
        return False
    wanted, given = (dict(parse_qsl(urls.key(address).partition("?")[2], True)) for address in (form, url))
    if _page(source) == _page(form):
        return wanted.items() <= given.items()
    return all(wanted[name] == given[name] for name in _ROUTING & wanted.keys() & given.keys())
