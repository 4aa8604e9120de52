"""One run of the user's `login` function, and whether it has failed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from typing import Any

from multidict import CIMultiDict

from ...core import model, urls
from ...core.actions import Action, ActionError, Browse
from ...core.errors import SelectorError, StateError, UsageError
from ...core.model import Kind
from ...core.settings import Settings
from ...frontier.redirects import follow
from ...parse.pool import ParserPool
from .body import Node
from .payloads import Files, field_names
from .request import Request, checked_headers, from_page, to_send
from .response import Response
from .scraper import has_tree
from .script import place_of


class Session:
    """What `login` gets. It follows redirects, and the cookies that it is given are the crawl's."""

    def __init__(self, send: Callable[[Request, Response | None], Awaitable[Response]]) -> None:
        self._send = send
        self.headers: MutableMapping[str, str] = CIMultiDict()
        """They go with this login's later requests and with the crawl's, and are secrets like those of -H."""

    async def get(
        self, url: str, *, params: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        return await self._send(Request(url, params=params, headers=headers), None)

    async def post(
        self,
        url: str,
        *,
        form: Mapping[str, Any] | None = None,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | str | None = None,
        files: Files | None = None,
    ) -> Response:
        request = Request(
            url, method="POST", form=form, json=json, params=params, headers=headers, body=body, files=files
        )
        return await self._send(request, None)

    async def browse(self, url: str, actions: Iterable[Action] = ()) -> Response:
        """Open the page in the browser, and act on it. Its cookies and storage then reach every tab."""
        return await self._send(Request(url, actions=actions, render=True), None)

    async def submit(
        self,
        page: Response,
        form: str = "form",
        fields: Mapping[str, Any] | None = None,
        *,
        files: Files | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Send a form of that page, as `Response.submit` would."""
        try:
            request = page.submit(form, fields, files=files, headers=headers)
        except SelectorError as error:
            raise SelectorError(f"{error}. That page answered {page.status}") from None
        return await self._send(request, page)


Login = Callable[[Session], Awaitable[object]]


class LoginAttempt:
    """`exchange` sends one request, politely."""

    def __init__(
        self,
        exchange: Callable[[model.Request], Awaitable[model.Response]],
        parsers: ParserPool,
        settings: Settings,
        browse: Browse | None,
    ) -> None:
        self._browse, self._is_asked_again = browse, False
        self._exchange, self._parsers, self._settings = exchange, parsers, settings
        self.fetched: list[tuple[str, str]] = []
        """The method and the URL of each request."""
        self.headers: dict[str, str] = {}
        """Those of the session, as they stood at its last request or at its end."""
        self._session = Session(self._send)
        self._last: Response | None = None
        self._sent_fields: set[str] = set()

    async def run(self, login: Login) -> None:
        """Raises StateError, with no secret in its message, if the login has failed."""
        try:
            await login(self._session)
            self._take_headers()
        except StateError:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as failure:  # noqa: BLE001 - The user's code.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            place = place_of(failure, getattr(getattr(login, "__code__", None), "co_filename", "login"))
            if isinstance(failure, _ExplainedError | SelectorError | ActionError):
                raise StateError(f"login failed at {place}: {failure}") from None
            cause = f"{type(failure).__name__} (its message may hold a secret, and is not shown)"
            raise StateError(f"login failed at {place}: it raised {cause}") from None
        if last := self._last:
            site = urls.origin(last.url).url
            if last.status >= 400:
                raise StateError(f"login failed: {site} answered {last.status}")
            if self._is_asked_again or self._sent_fields & _login_fields(last):
                raise StateError(f"login failed: {site} asked for the password again, so it may be wrong")

    def _take_headers(self) -> None:
        try:
            self.headers = checked_headers(self._session.headers)
        except UsageError as error:
            raise _ExplainedError(str(error).replace("a Request's", "the session's")) from None

    async def _send(self, wanted: Request, page: Response | None) -> Response:
        self._take_headers()
        source, html = (page.url, page.body) if (page := page or self._last) else (wanted.url, b"")
        request = from_page(wanted, to_send(wanted)._replace(kind=Kind.LOGIN), source, html, self._settings)
        self._sent_fields.update(field_names(request.body))
        request, response = await follow(request, self._answer)
        if response.error:
            raise _ExplainedError(f"{urls.origin(request.url).url} redirects without end")
        self._is_asked_again = False
        if request.render and (response.status or 0) < 400:
            request, response = await self._act(request, response)
        self._last = Response(request, response, await has_tree(self._parsers, request, response))
        return self._last

    async def _act(
        self, request: model.Request, response: model.Response
    ) -> tuple[model.Request, model.Response]:
        assert self._browse
        try:
            url, html, self._is_asked_again = await self._browse(request, response, self._exchange)
        except UsageError as error:  # There is no browser.
            raise _ExplainedError(error) from None
        headers = {"content-type": "text/html; charset=utf-8"}
        return request._replace(url=url), response._replace(
            headers=headers, body=html.encode(errors="replace")
        )

    async def _answer(self, request: model.Request) -> model.Response:
        response = await self._exchange(request)
        if response.status is None or response.error:
            cause = "it is not at a public address (see --private)" if response.private else response.detail
            raise _ExplainedError(f"{urls.origin(request.url).url} did not answer: {cause}")
        self.fetched.append((request.method, request.url))
        return response


class _ExplainedError(ConnectionError):
    """Its message is ours, and so holds no secret."""


def _login_fields(page: Response) -> set[str | None]:
    """The names of its password fields. A form that has several is for changing a password."""
    by_form: dict[int | None, list[Node]] = {}
    for field in page.css("input[type=password i]"):
        form = field.parent
        while form is not None and form.tag != "form":
            form = form.parent
        by_form.setdefault(form.mem_id if form else None, []).append(field)
    return {fields[0].attributes.get("name") for fields in by_form.values() if len(fields) == 1}
