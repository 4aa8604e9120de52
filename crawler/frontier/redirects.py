"""Redirects: the request that comes next, and following them for a caller that wants only the last answer.

The crawl does not `follow`. It queues each hop, so that each has a record.
"""

from collections.abc import Awaitable, Callable

from ..core import headers, requests, urls
from ..core.model import PAGE_KINDS, Error, Request, Response

MAX_HOPS = 20


def next_hop(request: Request, response: Response, routes: bool = False) -> Request | None:
    """None unless it redirects to a valid URL on the web. `routes` is that of `Needs`."""
    if (url := headers.redirect_target(request.url, response)) is None:
        return None
    if request.kind in PAGE_KINDS and requests.keeps_route(request, routes):
        location = headers.location(response) or ""
        url += urls.route(location if "#" in location else request.url)  # RFC 9110, section 10.2.2.
    return requests.redirected(request, response.status or 0, url)


def as_loop(response: Response, hops: int, hop: Request) -> Response:
    detail = f"after {hops} redirects, it still redirects to {hop.url[:200]}"
    return response._replace(error=Error.REDIRECT_LOOP, detail=detail)


async def follow(
    request: Request,
    send: Callable[[Request], Awaitable[Response]],
    most: int = MAX_HOPS,
    routes: bool = False,
) -> tuple[Request, Response]:
    """The last request, and its response. Past `most` redirects, that has an error."""
    response, hops = await send(request), 0
    while hop := next_hop(request, response, routes):
        if hops == most:
            return request, as_loop(response, hops, hop)
        request, response, hops = hop, await send(hop), hops + 1
    return request, response
