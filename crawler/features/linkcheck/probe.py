"""A link check asks each site for a page that cannot exist, to learn what its soft 404s look like."""

from collections.abc import Callable

from ...core import urls
from ...core.model import PAGE_KINDS, Entry, Format, Kind, Request, SkipReason, pack, unpack
from ...core.results import Outcome
from ...frontier.decide import Decision, Redirect
from ...frontier.host import Host
from ...frontier.queues import Prerequisite
from ...frontier.scope import Scope
from ...store.database import Store
from . import probes_table

NAME = "no-such-page-qzxvkw"
_MAX_HOPS = 3


class Soft404Probe:
    def __init__(self, store: Store, scope: Scope) -> None:
        self._store, self._scope = store, scope
        self._under_way: set[str] = set()

    def after_page(
        self, host: Host, entry: Entry, outcome: Outcome, is_allowed: Callable[[str], bool]
    ) -> None:
        """Ask once the site has given a page, when its address and its robots.txt are known."""
        request = entry.request
        if request.kind not in PAGE_KINDS or outcome.response.format != Format.HTML:
            return
        origin = urls.origin(request.url)
        if origin.site in self._under_way or probes_table.answer(self._store, origin.site):
            return
        beside = request.url.partition("?")[0].rpartition("/")[0]
        for url in (f"{origin.url}/{NAME}", f"{beside}/{NAME}"):
            if self._scope.contains(url) and self._ask(host, url, origin.site, b"", is_allowed):
                self._under_way.add(origin.site)
                return

    def complete(
        self,
        host: Host,
        entry: Prerequisite,
        outcome: Outcome,
        decision: Decision,
        is_allowed: Callable[[str], bool],
    ) -> None:
        target = decision.target[0] if isinstance(decision, Redirect) else None
        # The site may first add a slash or a language to the URL.
        is_hop = (
            target and NAME in urls.target(target).partition("?")[0] and len(unpack(entry.chain)) < _MAX_HOPS
        )
        if target and is_hop and self._ask(host, target, entry.origin, entry.chain + pack([0]), is_allowed):
            return
        parsed, status = outcome.parsed, None if is_hop else outcome.response.status
        answer = probes_table.Answer(
            status, target, parsed.title, parsed.markup or {}, outcome.response.digest
        )
        with self._store.transaction():
            probes_table.save(self._store, entry.origin, answer)
        self._under_way.discard(entry.origin)

    def _ask(self, host: Host, url: str, site: str, chain: bytes, is_allowed: Callable[[str], bool]) -> bool:
        """False if a rule forbids it."""
        if not url.startswith("http") or urls.origin(url).host != host.name:
            return False
        if not is_allowed(url) or isinstance(self._scope.check(url, Kind.PAGE, 0), SkipReason):
            return False
        host.retry(Prerequisite(Request(url, Kind.SOFT_404_PROBE), chain=chain, owner=host.id, origin=site))
        return True
