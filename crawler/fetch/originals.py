"""The first stage: it notes each response as it came, less its secrets, for the commit to store."""

import re

from ..core.compression import COMPRESSED, compress
from ..core.model import Headers, Lease
from ..core.rereading import original_of
from ..core.results import Outcome
from ..core.settings import Settings
from ..core.settings.headers import is_secret_header
from .credentials import Credentials

_ALWAYS_SECRET = frozenset({"set-cookie", "set-cookie2", "cookie", "authorization", "authentication-info"})
# Not every token: a handler may need one such as X-Next-Page-Token to go on.
_CREDENTIAL = re.compile(r"(auth\w*|access|refresh|id|api|[cx]srf|security)[-_]?(token|key)|jwt|sess|secret")
_SHORTEST_SECRET = 8
_PARAMETERS_IN_FRAGMENT = re.compile(r"#(?![!/])[^=]*=.*")  # As OAuth hands over a token.


class Originals:
    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self._settings, self._credentials = settings, credentials

    async def process(self, lease: Lease, outcome: Outcome, /) -> Outcome:
        response, parsed, worker = outcome
        if response.original:
            return outcome
        if (body := parsed.get(COMPRESSED)) is None:
            body = compress(response.body)
        else:
            parsed = parsed.without(COMPRESSED)
        kept = response.headers
        if self._credentials.shareable_cookies is None:
            kept = self._without_credentials(kept, lease)
        kept = without_secrets(kept)
        bare = response if kept is response.headers else response._replace(headers=kept)
        original = original_of(bare, body, lease.request, self._settings)
        return Outcome(response._replace(original=original), parsed, worker)

    async def keep(self) -> None:
        """It has nothing to do between responses."""

    def _without_credentials(self, received: Headers, lease: Lease) -> Headers:
        """A site may renew a key in a header of its own, or repeat one that it was sent."""
        own = self._credentials.headers(lease)
        sent = {name.lower(): value for name, value in own.items() if is_secret_header(name)}
        words = (
            word for value in sent.values() for word in re.split(r"(?:^|;)[^;= ]*=|; ?[^=]*=|\S+ ", value)
        )
        secrets = [word for word in words if len(word) >= _SHORTEST_SECRET]
        return {
            name: value
            for name, value in received.items()
            if name in ("location", "link", "content-type")  # The record or its links repeat these.
            or not (name in sent or _CREDENTIAL.search(name) or any(map(value.__contains__, secrets)))
        }


def without_secrets(received: Headers) -> Headers:
    if "#" in received.get("location", ""):
        received = {**received, "location": _PARAMETERS_IN_FRAGMENT.sub("#=", received["location"])}
    if _ALWAYS_SECRET.isdisjoint(received):
        return received
    return {name: value for name, value in received.items() if name not in _ALWAYS_SECRET}
