"""An audit downloads no image or document, so it records the size that the site states."""

from ...core.model import Format, Kind, Lease
from ...core.results import Outcome

_MOST_DIGITS = 12


class StatedSizes:
    async def process(self, lease: Lease, outcome: Outcome, /) -> Outcome:
        response = outcome.response
        is_unread = response.format == Format.UNREAD and response.status == 200 and not response.size
        stated = response.headers.get("content-length", "")
        if not (is_unread and lease.request.kind != Kind.CHECK and stated.isdecimal()):
            return outcome
        return outcome._replace(response=response._replace(size=int(stated[:_MOST_DIGITS])))

    async def keep(self) -> None:
        """It has nothing to do between responses."""
