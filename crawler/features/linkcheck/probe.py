"""A link check asks each site for a page that cannot exist, to learn what its soft 404s look like."""

from collections.abc import Callable
from functools import partial

from ...core import urls
from ...core.model import PAGE_KINDS, Entry, Format, Kind, Request, SkipReason
from ...core.results import Outcome
from ...frontier.host import Host
from ...frontier.queues import SideRequest
from ...frontier.scope import Scope
from ...store.database import Store
from . import SIGNALS, probes_table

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
        may_ask = partial(self._may_ask, host, is_allowed)
        for url in (f"{origin.url}/{NAME}", f"{beside}/{NAME}"):
            if self._scope.contains(url) and may_ask(url):
                self._under_way.add(origin.site)
                host.retry(
                    SideRequest(
                        Request(url, Kind.SOFT_404_PROBE),
                        owner=host.id,
                        on_done=partial(self._on_done, origin.site),
                        may_follow=lambda target: _is_respelled(target) and may_ask(target),
                        redirects_left=_MAX_HOPS,
                    )
                )
                return

    def _may_ask(self, host: Host, is_allowed: Callable[[str], bool], url: str) -> bool:
        is_own = urls.origin(url).host == host.name and is_allowed(url)
        return is_own and not isinstance(self._scope.check(url, Kind.PAGE, 0), SkipReason)

    def _on_done(self, site: str, entry: SideRequest, outcome: Outcome, target: str | None, _: float) -> None:
        is_barred = target and entry.redirects_left and _is_respelled(target)
        parsed, status = outcome.parsed, None if is_barred else outcome.response.status
        answer = probes_table.Answer(
            status, target, parsed.title, parsed.get(SIGNALS) or {}, outcome.response.digest
        )
        with self._store.transaction():
            probes_table.save(self._store, site, answer)
        self._under_way.discard(site)


def _is_respelled(target: str) -> bool:
    """The site may first add a slash or a language to the URL."""
    return NAME in urls.target(target).partition("?")[0]
