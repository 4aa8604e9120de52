"""A login's `session.browse`. It has its own browser, since all of the crawl's tabs may be waiting for it."""

import asyncio
from collections.abc import Awaitable, Callable

from ...core import headers
from ...core.actions import ActionError, Browsed
from ...core.model import Kind, Lease, Request, Response
from ...fetch.credentials import Credentials
from ...frontier.side_requests import Sending
from ...parse import decoding
from . import RenderSettings, exchange
from .acting import Actor
from .browser import Browser
from .snapshots import Recipe
from .visit import PageError, Visit

Send = Callable[[Request], Awaitable[Response]]


class _LoginResources:
    """What the page loads goes as the login's own requests do: one at a time, and never kept."""

    def __init__(self, send: Send) -> None:
        self._send, self._turn = send, asyncio.Lock()

    def cached(self, url: str, page: Lease) -> None:
        return None

    async def fetch(self, request: Request, page: Lease, sending: Sending) -> Response:
        async with self._turn:
            return await self._send(request._replace(kind=Kind.LOGIN))

    fetch_shared = fetch


async def browse(
    settings: RenderSettings, credentials: Credentials, request: Request, response: Response, send: Send
) -> Browsed:
    encoding = decoding.html_text(headers.content_type(response.headers), response.body)[0]

    async def sign_in(visit: Visit) -> Browsed:
        actor = Actor(visit, Recipe(max_clicks=settings.max_clicks))
        snapshot = await actor.perform(exchange.document(response, encoding))
        if snapshot.failure:
            raise ActionError(snapshot.failure)
        await visit.keep_storage()
        credentials.storage = credentials.storage | visit.storage
        return Browsed(snapshot.url, snapshot.html, await actor.is_asked_again())

    browser = Browser(settings, _LoginResources(send), credentials)
    try:
        return await browser.visit(Lease(0, request, trusted=True, secrets=True), sign_in)
    except PageError as error:
        raise ActionError(f"its page could not be used: {error}") from None
    finally:
        await browser.close()
