"""The headers that say who the user is: which go with a request, and which must not be kept."""

import re
from collections.abc import Callable, Mapping

from multidict import CIMultiDict

from ..core import requests, urls
from ..core.model import Headers, Kind, Lease
from ..core.settings import Settings
from ..core.settings.headers import is_secret_header
from .cookies.file import read_cookies
from .cookies.jar import Jar, Rank

# Not every token: a handler may need one such as X-Next-Page-Token to go on.
_CREDENTIAL = re.compile(r"(auth\w*|access|refresh|id|api|[cx]srf|security)[-_]?(token|key)|jwt|sess|secret")
_HANDED_OUT = re.compile(r'("(?:access|refresh|id|auth)[-_]?token"\s*:\s*")[^"]*', re.IGNORECASE)
_REDACTED = "REDACTED"
_SHORTEST_SECRET = 8


class Credentials:
    def __init__(self, settings: Settings) -> None:
        cookies, self._given_storage = read_cookies(settings.cookies) if settings.cookies else ([], {})
        self.cookies, self.storage = Jar(cookies), self._given_storage
        """The storage is for the browser's tabs. It is replaced, and never changed."""
        self._passwords: Mapping[tuple[str, bool], str] = {}
        self._has_credentials = settings.has_credentials
        self._headers = CIMultiDict(settings.headers)
        self._typed_cookies = _take_cookies(self._headers)
        self.login_headers: Callable[[Lease], Mapping[str, str]] | None = None
        """Gives those that a script's login has set, if this request may have them."""

    def log_out(self) -> None:
        """Drop what a script's login was given."""
        self.cookies.log_out()
        self.storage = self._given_storage

    def use_passwords(self, passwords: Mapping[tuple[str, bool], str]) -> None:
        """By a site, and whether it is reached over https: its Authorization header."""
        self._passwords = passwords

    @property
    def secret_in_responses(self) -> tuple[str, ...]:
        """A signed-in crawl's new cookies are as secret as its first ones."""
        return ("set-cookie", "set-cookie2") if self._is_signed_in else ()

    @property
    def shareable_cookies(self) -> Jar | None:
        """The jar, if its cookies may be stored and given to workers."""
        return None if self._is_signed_in else self.cookies

    @property
    def _is_signed_in(self) -> bool:
        return self._has_credentials or bool(self._passwords)

    def headers(self, lease: Lease) -> CIMultiDict[str]:
        url = lease.request.url
        headers = self._headers.copy() if lease.secrets else CIMultiDict()
        if password := self._password(url):
            headers["Authorization"] = password
        typed = self._typed_cookies if lease.secrets else []
        if self.login_headers:
            headers.update(self.login_headers(lease))
            typed = typed + _take_cookies(headers)
        if requests.uses_cookies(lease.request) and (
            cookies := self.cookies.header(url, lease.secrets, typed)
        ):
            headers["Cookie"] = cookies
        return headers

    def receive(self, lease: Lease, headers: dict[str, str], by_script: bool = False) -> None:
        """Keep a response's cookies, and take the secret headers out of it."""
        if "set-cookie" in headers and requests.uses_cookies(lease.request):
            url = lease.request.url
            # A host that may have secrets may also have been sent a cookie that another's password earned.
            is_secret = (lease.secrets and self._is_signed_in) or self._password(url)
            rank = Rank.SECRET if is_secret else Rank.PUBLIC
            rank = Rank.LOGIN if lease.request.kind == Kind.LOGIN else rank
            self.cookies.receive(url, headers["set-cookie"].split("\n"), rank, by_script)
        for name in self.secret_in_responses:
            headers.pop(name, None)

    def secrets_among(self, received: Headers, lease: Lease) -> set[str]:
        """The names of those not to keep. A site may renew a key in a header of its own, or repeat one."""
        if not self._is_signed_in:
            return set()
        sent, secrets = self._sent(lease)
        return {
            name
            for name, value in received.items()
            if name not in ("location", "link", "content-type")  # The record or its links repeat these.
            and (name in sent or _CREDENTIAL.search(name) or any(map(value.__contains__, secrets)))
        }

    def redacted(self, text: str, lease: Lease) -> str:
        """A URL or a body, less the credentials that it repeats or hands out."""
        if not self._is_signed_in:
            return text
        kinds = (items for site in self.storage.values() for items in site.values())
        tokens = (token for items in kinds for item in items for token in _tokens(*map(str, item)))
        for secret in (*self._sent(lease)[1], *tokens):
            text = text.replace(secret, _REDACTED)
        return _HANDED_OUT.sub(rf"\1{_REDACTED}", text)

    def _sent(self, lease: Lease) -> tuple[dict[str, str], list[str]]:
        """The secret headers of a request, and the secrets in them."""
        sent = {name.lower(): value for name, value in self.headers(lease).items() if is_secret_header(name)}
        words = (
            word for value in sent.values() for word in re.split(r"(?:^|;)[^;= ]*=|; ?[^=]*=|\S+ ", value)
        )
        return sent, [word for word in words if len(word) >= _SHORTEST_SECRET]

    def _password(self, url: str) -> str | None:
        if not self._passwords:
            return None
        origin = urls.origin(url)
        return self._passwords.get((origin.site, origin.secure))


def _tokens(name: str, value: str) -> list[str]:
    """An app's storage holds names and settings too, which are no secrets."""
    is_secret = is_secret_header(name.lower()) and len(value) >= _SHORTEST_SECRET
    return [value] * is_secret + re.findall(r"[\w.~+/=-]{40,}", value)


def _take_cookies(headers: CIMultiDict[str]) -> list[str]:
    typed = ";".join(headers.popall("Cookie", ())).encode().split(b";")
    return [pair.decode("latin-1") for pair in map(bytes.strip, typed) if pair]
