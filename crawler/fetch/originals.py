"""The first stage: it notes each response as it came, less its secrets, for the commit to store."""

import re

from ..core.compression import COMPRESSED, compress
from ..core.model import Headers, Lease
from ..core.rereading import original_of
from ..core.results import Outcome
from ..core.settings import Settings
from .credentials import Credentials

_ALWAYS_SECRET = frozenset({"set-cookie", "set-cookie2", "cookie", "authorization", "authentication-info"})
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
        if secret := self._credentials.secrets_among(kept, lease):
            kept = {name: value for name, value in kept.items() if name not in secret}
        kept = without_secrets(kept)
        bare = response if kept is response.headers else response._replace(headers=kept)
        original = original_of(bare, body, lease.request, self._settings)
        return Outcome(response._replace(original=original), parsed, worker)

    async def keep(self) -> None:
        """It has nothing to do between responses."""


def without_secrets(received: Headers) -> Headers:
    if "#" in received.get("location", ""):
        received = {**received, "location": _PARAMETERS_IN_FRAGMENT.sub("#=", received["location"])}
    if _ALWAYS_SECRET.isdisjoint(received):
        return received
    return {name: value for name, value in received.items() if name not in _ALWAYS_SECRET}
