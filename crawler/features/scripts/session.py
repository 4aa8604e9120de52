"""One run of the user's `login` function, and whether it has failed."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

from ...core import headers, model, requests, urls
from ...core.errors import StateError
from ...core.model import Kind
from ...core.settings import Settings
from ...frontier.decide import MAX_HOPS
from ...parse.pool import ParserPool
from .body import Node
from .request import Request, to_send
from .response import Response
from .scraper import has_tree
from .script import place_of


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


class LoginAttempt:
    """`exchange` sends one request, politely."""

    def __init__(
        self,
        exchange: Callable[[model.Request], Awaitable[model.Response]],
        parsers: ParserPool,
        settings: Settings,
    ) -> None:
        self._exchange, self._parsers, self._settings = exchange, parsers, settings
        self.fetched: list[tuple[str, str]] = []
        """The method and the URL of each request."""
        self._last: Response | None = None
        self._sent_fields: set[str] = set()

    async def run(self, login: Login) -> None:
        """Raises StateError, with no secret in its message, if the login has failed."""
        try:
            await login(Session(self._send))
        except StateError:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as failure:  # noqa: BLE001 - The user's code.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            place = place_of(failure, getattr(getattr(login, "__code__", None), "co_filename", "login"))
            if isinstance(failure, _NoAnswerError):
                raise StateError(f"login failed at {place}: {failure}") from None
            cause = f"{type(failure).__name__} (its message may hold a secret, and is not shown)"
            raise StateError(f"login failed at {place}: it raised {cause}") from None
        if last := self._last:
            site = urls.origin(last.url).url
            if last.status >= 400:
                raise StateError(f"login failed: {site} answered {last.status}")
            if self._sent_fields & _login_fields(last):
                raise StateError(f"login failed: {site} asked for the password again, so it may be wrong")

    async def _send(self, request: model.Request) -> Response:
        page, html = (self._last.url, self._last.body) if self._last else (request.url, b"")
        request = requests.as_from_page(request._replace(kind=Kind.LOGIN), page, html, self._settings)
        self._sent_fields.update(_field_names(request))
        for _ in range(MAX_HOPS):
            response = await self._exchange(request)
            if response.status is None or response.error:
                cause = (
                    "it is not at a public address (see --private)" if response.private else response.detail
                )
                raise _NoAnswerError(f"{urls.origin(request.url).url} did not answer: {cause}")
            self.fetched.append((request.method, request.url))
            if (target := headers.redirect_target(request.url, response)) is None:
                self._last = Response(request, response, await has_tree(self._parsers, request, response))
                return self._last
            request = requests.redirected(request, response.status, target)
        raise _NoAnswerError(f"{urls.origin(request.url).url} redirects without end")


class _NoAnswerError(ConnectionError):
    """Its message is ours, and so holds no secret."""


def _field_names(request: model.Request) -> list[str]:
    with suppress(ValueError):
        return list(fields) if isinstance(fields := json.loads(request.body), dict) else []
    return list(parse_qs(request.body.decode(), keep_blank_values=True))


def _login_fields(page: Response) -> set[str | None]:
    """The names of its password fields. A form that has several is for changing a password."""
    by_form: dict[int | None, list[Node]] = {}
    for field in page.css("input[type=password i]"):
        form = field.parent
        while form is not None and form.tag != "form":
            form = form.parent
        by_form.setdefault(form.mem_id if form else None, []).append(field)
    return {fields[0].attributes.get("name") for fields in by_form.values() if len(fields) == 1}
