"""A link check asks each site for a page that cannot exist, to learn what its soft 404s look like."""

from ...core import urls
from ...core.model import PAGE_KINDS, Entry, Format, Kind, Outcome, Refusal, Request, pack, unpack
from ...core.robots import Robots
from ...core.settings import Settings
from ...frontier.decide import Decision, Redirect
from ...frontier.host import Host
from ...frontier.queues import Prerequisite
from ...frontier.robots import RobotsCache
from ...frontier.scope import Scope
from ...store.database import Store
from . import probes_table as made_up

NAME = "no-such-page-qzxvkw"
_MAX_HOPS = 3


class MadeUpPages:
    def __init__(self, store: Store, settings: Settings, scope: Scope, robots: RobotsCache) -> None:
        self._store, self._settings, self._scope, self._robots = store, settings, scope, robots
        self._under_way: set[str] = set()

    def after_page(self, host: Host, entry: Entry, outcome: Outcome, now: float) -> None:
        """Ask once the site has given a page, when its address and its robots.txt are known."""
        request = entry.request
        if (
            self._settings.base_url
            or request.kind not in PAGE_KINDS
            or outcome.response.format != Format.HTML
        ):
            return
        origin = urls.origin(request.url)
        if origin.site in self._under_way or made_up.answer(self._store, origin.site):
            return
        beside = request.url.partition("?")[0].rpartition("/")[0]
        for url in (f"{origin.url}/{NAME}", f"{beside}/{NAME}"):
            if self._scope.contains(url) and self._ask(host, url, origin.site, b"", now):
                self._under_way.add(origin.site)
                return

    def settle(
        self, host: Host, entry: Prerequisite, outcome: Outcome, decision: Decision, now: float
    ) -> None:
        target = decision.target[0] if isinstance(decision, Redirect) else None
        # The site may first add a slash or a language to the URL.
        is_hop = (
            target and NAME in urls.target(target).partition("?")[0] and len(unpack(entry.chain)) < _MAX_HOPS
        )
        if target and is_hop and self._ask(host, target, entry.origin, entry.chain + pack([0]), now):
            return
        facts, status = outcome.facts, None if is_hop else outcome.response.status
        answer = made_up.Answer(status, target, facts.title, facts.markup or {}, outcome.response.digest)
        with self._store.transaction():
            made_up.save(self._store, entry.origin, answer)
        self._under_way.discard(entry.origin)

    def _ask(self, host: Host, url: str, site: str, chain: bytes, now: float) -> bool:
        """False if a rule forbids it."""
        if not url.startswith("http") or (origin := urls.origin(url)).host != host.name:
            return False
        rules = self._robots.get(origin.url, now)
        is_allowed = self._settings.ignore_robots or (
            isinstance(rules, Robots) and not rules.forbids(urls.target(url))
        )
        if not is_allowed or isinstance(self._scope.judge(url, Kind.PAGE, 0), Refusal):
            return False
        host.retry(Prerequisite(Request(url, Kind.MADE_UP), chain=chain, owner=host.id, origin=site))
        return True
