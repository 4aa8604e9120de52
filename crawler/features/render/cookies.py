"""Keeping a tab's cookies in step with the crawl's jar, which alone decides what is sent.

The tab holds only what `document.cookie` may show. What a script changes there goes into the jar.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import formatdate

from ...core import urls
from ...core.model import Lease
from ...fetch.cookies.cookie import Cookie, domains_of
from ...fetch.credentials import Credentials
from .cdp import CommandError, Message

_Key = tuple[str, str, str]
"""Name, domain and path. The domain starts with a dot if the cookie is also for the hosts under it."""


class TabCookies:
    """`call` sends a command to the tab, and `read` gives all the cookies that it holds."""

    def __init__(
        self,
        credentials: Credentials,
        call: Callable[..., Awaitable[Message]],
        read: Callable[[], Awaitable[Message]],
    ) -> None:
        self._credentials, self._call, self._read = credentials, call, read
        self._held: dict[_Key, Message] = {}
        self._given: dict[_Key, Cookie] = {}
        self._lock = asyncio.Lock()

    async def take(self, page: Lease) -> None:
        """Put into the jar what the page's scripts have set or deleted."""
        async with self._lock:
            before, self._held = self._held, await self._all(page)
            lines = [_set_cookie(cookie) for key, cookie in self._held.items() if before.get(key) != cookie]
            lines += [
                _set_cookie(cookie) + "; Max-Age=0" for key, cookie in before.items() if key not in self._held
            ]
            if lines:
                self._credentials.receive(page, {"set-cookie": "\n".join(lines)}, by_script=True)

    async def give(self, page: Lease) -> None:
        """Show the page what has changed in the jar."""
        async with self._lock:
            readable = self._credentials.cookies.for_scripts(urls.document(page.request.url), page.secrets)
            given, self._given = self._given, {_key(cookie): cookie for cookie in readable}
            changed = [key for key in given.keys() | self._given if given.get(key) != self._given.get(key)]
            if not (changed := [key for key in changed if not self._agrees(key)]):
                return
            for key in changed:
                with suppress(CommandError):  # The browser is stricter than the jar.
                    await self._write(key, page.request.url)
            held = await self._all(page)
            self._held = {key: cookie for key, cookie in self._held.items() if key not in changed}
            self._held |= {key: held[key] for key in changed if key in held}

    def _agrees(self, key: _Key) -> bool:
        return key in self._held and key in self._given and _value(self._held[key]) == self._given[key].value

    async def _write(self, key: _Key, url: str) -> None:
        name, domain, path = key
        place = {"domain": domain} if domain.startswith(".") else {"url": urls.origin(url).url}
        if (cookie := self._given.get(key)) is None:
            await self._call("Network.deleteCookies", name=name, domain=domain, path=path)
        else:
            value = cookie.value.encode("latin-1").decode(errors="replace")
            await self._call(
                "Network.setCookie", name=name, value=value, path=path, secure=cookie.secure, **place
            )

    async def _all(self, page: Lease) -> dict[_Key, Message]:
        """Less those that another host's frame has set for itself."""
        host, held = urls.origin(page.request.url).host, (await self._read())["cookies"]
        own = {host, *(f".{domain}" for domain in domains_of(host))}
        return {
            (cookie["name"], cookie["domain"], cookie["path"]): cookie
            for cookie in held
            if cookie["domain"] in own
        }


def _key(cookie: Cookie) -> _Key:
    return cookie.name, cookie.domain if cookie.host_only else f".{cookie.domain}", cookie.path


def _value(cookie: Message) -> str:
    """The jar holds bytes, read as Latin-1."""
    return str(cookie["value"]).encode(errors="replace").decode("latin-1")


def _set_cookie(cookie: Message) -> str:
    domain = cookie["domain"]
    name = cookie["name"].encode(errors="replace").decode("latin-1")
    parts = [f"{name}={_value(cookie)}", f"Path={cookie['path']}"]
    parts += [f"Domain={domain}"] * domain.startswith(".") + ["Secure"] * cookie["secure"]
    if not cookie["session"]:
        parts.append(f"Expires={formatdate(cookie['expires'], usegmt=True)}")
    return "; ".join(parts)
