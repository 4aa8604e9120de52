"""What became of a URL, by which rule, and what would change that."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from ...bloom import FilterFileError, ScalableBloomFilter
from ...core import messages, urls
from ...core.model import Error, Kind, Reason
from ...core.results import Page
from ...features.refresh.copying import WALL
from ...frontier import seen
from ...frontier.checkpoint import read_checkpoint
from ...frontier.scope import KNOWN
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.skips import WAITING, Skip, is_sampled
from ...store.urls import Url
from ..settings import build_settings

REMEDIES: dict[str, str] = {
    Reason.SCOPE: "--scope domain or --scope any would crawl it, and --check-external would check it",
    Reason.DEPTH: "a greater --depth would reach it",
    Reason.EXCLUDED: "change --exclude or --include, or give it as a seed",
    Reason.ROBOTS: "--ignore-robots would fetch it, if the site is yours to overrule",
    Reason.NOFOLLOW: "--ignore-robots would follow it, as would a link check",
    Reason.TRAP: "an --include that matches it overrides the rule",
    Reason.UNSAFE: "an --include that matches it overrides the rule",
    Reason.PRIVATE: "--private allow would fetch it",
    Reason.KNOWN: "give it as a seed, or drop the list with --known ''",
    Reason.BLOCKED: "`crawler block remove HOST` lifts the block",
    Reason.LIMIT: "a greater --max-pages-per-host would fetch it",
    Reason.INVALID: "fix the link on the page that holds it",
    Reason.PART: "with --redis, the parts pass such links to each other",
    WALL.reason: "--refresh tries the site again, and --restart accepts it as it is",
}
_OPENS_A_PATTERN = "--follow-traps, or an --include that matches it, would fetch it"


class Explanation(NamedTuple):
    url: str
    state: str
    reason: str | None
    detail: str
    path: list[str]
    hint: str | None = None
    status: int | None = None
    depth: int | None = None


class Explainer:
    """One crawl, to be asked about URLs."""

    def __init__(self, folder: StateFolder, store: Store) -> None:
        self._folder, self._store = folder, store

    def why(self, url: str) -> Explanation:
        answer = self._look_up(url)
        if answer is None and "#" in url and not self._is_rendered:
            return self.why(urls.document(url))
        if answer is None and self._store.meta.used_script:  # A POST, or a request with a key.
            fingerprint = self._store.urls.requested_as(url)
            answer = None if fingerprint is None else self._look_up(url, fingerprint)
        return answer or self._in_another_part(url) or self._unknown(url)

    @property
    def _is_rendered(self) -> bool:
        return build_settings(self._store.meta.settings).needs.routes

    def _look_up(self, url: str, fingerprint: int | None = None) -> Explanation | None:
        store, fingerprint = self._store, urls.fingerprint(url) if fingerprint is None else fingerprint
        if skip := store.skips.get(fingerprint):
            return self._skipped(url, skip)
        # The filter has no false negatives: if it lacks the URL, only rows newer than it need a search.
        checkpoint = self._checkpoint
        is_ruled_out = checkpoint is not None and seen.keys([fingerprint])[0] not in checkpoint
        newer_than = checkpoint.metadata["mark"] if checkpoint is not None and is_ruled_out else 0
        if admitted := store.urls.find(fingerprint, after=newer_than):
            page = store.records.page(admitted.id)
            return self._fetched(url, admitted, page) if page else self._queued(url, admitted)
        if not is_ruled_out and store.known.holds(fingerprint):
            return Explanation(url, "skipped", KNOWN.reason, KNOWN.detail, [], REMEDIES[Reason.KNOWN])
        if found := store.doubts.holding(fingerprint):
            detail = "the filter took it for a repeat; it will be judged before the crawl ends"
            return Explanation(url, "queued", None, detail, self._path(found.parent), depth=found.depth)
        return None

    @cached_property
    def _checkpoint(self) -> ScalableBloomFilter | None:
        with suppress(OSError, FilterFileError):
            return read_checkpoint(self._folder.checkpoint, self._store)
        return None

    def _skipped(self, url: str, skip: Skip) -> Explanation:
        if is_sampled(skip):
            state = "queued" if skip.reason == WAITING.reason else "skipped"
            path = self._path(skip.parent)
            return Explanation(
                url, state, skip.reason or None, skip.detail, path, _OPENS_A_PATTERN, depth=skip.depth
            )
        hint = (
            f"--depth {skip.depth} would reach it"
            if skip.reason == Reason.DEPTH
            else REMEDIES.get(skip.reason)
        )
        return Explanation(
            url, "skipped", skip.reason, skip.detail, self._path(skip.parent), hint, depth=skip.depth
        )

    def _fetched(self, url: str, admitted: Url, page: Page) -> Explanation:
        detail = f"{page.error} ({page.error_detail})" if page.error else f"status {page.status}"
        detail += f", redirecting to {page.redirect}" if page.redirect else ""
        detail += f", requested as {page.url}" if page.url != url else ""
        detail += ", only to check the link" if admitted.kind == Kind.CHECK else ""
        detail += ", rendered" if page.rendered else ""
        if items := len(self._store.items.of(admitted.id)):
            detail += f", with {messages.count(items, 'item')}"
        hint = None
        if page.error == Error.HANDLER:
            hint = "fix the handler, and run again with --retry-failed"
        elif page.error == Error.TIMEOUT:
            hint = "--retry-failed would try again, perhaps with a longer --timeout"
        elif page.error or page.status == 429 or (page.status or 0) >= 500:
            hint = "--retry-failed would try again"
        elif page.truncated and page.error_detail:
            hint = f"{page.error_detail}; --retry-failed would fetch it again"
        elif page.truncated:
            hint = "its body was cut short, so links may be missing: see --max-bytes"
        elif not page.rendered and (record := self._store.records.get(admitted.id)) and record.is_shell:
            hint = "it has scripts and hardly any text: --render auto would run them"
        path = self._path(admitted.parent)
        return Explanation(
            url, "fetched", page.error, f"{detail}, at {page.fetched_at}", path, hint, page.status, page.depth
        )

    def _queued(self, url: str, admitted: Url) -> Explanation:
        host = urls.origin(admitted.url).host
        host_id = self._store.hosts.find(host)
        place, aside = self._store.queue.find(host_id, admitted), self._store.hosts.load(host_id)[2].aside
        ahead = self._store.queue.ahead_of(place) if place else 0
        detail = (
            f"{host} is set aside: {aside}" if aside else f"it is number {ahead + 1:,} in the queue of {host}"
        )
        hint = None if self._folder.is_running() else "`crawler resume` carries on with the queue"
        return Explanation(
            url, "queued", None, detail, self._path(admitted.parent), hint, depth=admitted.depth
        )

    def _in_another_part(self, url: str) -> Explanation | None:
        if not (part := self._store.meta.settings.get("part")):
            return None
        from ...features.parts.split import Split
        from ...features.parts.tables import OutboundLinks

        if not (refusal := Split(part).refusal(url)):
            return None
        hint = "ask with that part's --state"
        if link := OutboundLinks(self._store.db).get(urls.fingerprint(url)):
            detail = f"{refusal.detail}, to which the link is passed"
            return Explanation(
                url, "skipped", Reason.PART, detail, self._path(link.parent), hint, depth=link.depth
            )
        return Explanation(url, "unknown", None, refusal.detail, [], hint)

    def _unknown(self, url: str) -> Explanation:
        detail, hint = "no handler has asked for it", "yield it from a handler, or give it as a seed"
        if not self._store.meta.used_script:
            detail = "no page that was crawled links to it"
            hint = "give it as a seed, or try --sitemaps"
            hint += "" if self._is_rendered else "; --render auto finds the links that JavaScript makes"
        detail += "" if self._store.is_finished() else ", so far"
        if twin := next(filter(None, map(self._look_up, _twins(url))), None):
            hint = f"the crawl does know {twin.url} ({twin.state})"
        return Explanation(url, "unknown", None, detail, [], hint)

    def _path(self, parent: int | None) -> list[str]:
        path: dict[int, str] = {}
        while parent is not None and parent not in path:
            url = self._store.urls.get(parent)
            path[parent], parent = url.url, url.parent
        return list(path.values())[::-1]


def _twins(url: str) -> list[str]:
    """Other URLs that a person might take for the same."""
    scheme, _, rest = url.partition("://")
    other_scheme = "http" if scheme == "https" else "https"
    other_host = rest.removeprefix("www.") if rest.startswith("www.") else f"www.{rest}"
    other_slash = (
        [] if "?" in url or urls.target(url) == "/" else [url[:-1] if url.endswith("/") else f"{url}/"]
    )
    return [*other_slash, f"{other_scheme}://{rest}", f"{scheme}://{other_host}"]
