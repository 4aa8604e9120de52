"""Finding the gaps. It reads running tallies and the troubled records, so a large crawl takes no longer."""

from collections.abc import Iterator

from ...core.gaps import Code, Gap, some, such_as
from ...core.messages import count
from ...core.model import Reason
from ...core.settings import Settings
from ...features.registry import FEATURES
from ...store import logins, queries
from ...store.database import Store
from ..kept import added_late
from ..settings import build_settings
from .failures import of_records

_NEGLIGIBLE_LOSS = 0.01  # Pages, as the filter's error rate predicts them.
_BY_SKIP = {
    Reason.LIMIT: (Code.HOST_LIMIT, "past --max-pages-per-host", "--max-pages-per-host none lifts the limit"),
    Reason.KNOWN: (Code.KNOWN, "in a --known list", "--known '' drops the list, to follow their links too"),
    Reason.PRIVATE: (Code.PRIVATE, "at a non-public address", "--private allow permits that"),
    Reason.TRAP: (Code.SPELLING, "in what looks like a trap", "an --include that matches lets them in"),
    Reason.PART: (Code.PARTS, "that another part owns", "run the parts again with --redis"),
}


def find_gaps(store: Store) -> list[Gap]:
    """Worst first. What the user's or the site's rules leave out is no gap, and nor is a 404 or a 410."""
    settings = build_settings(store.meta.settings)
    is_scrape = store.meta.used_script or settings.needs.items
    gaps = [gap for feature in FEATURES for gap in feature.gaps(store)]
    if store.meta.gaps_in_parts is not None:  # Only the parts can tell.
        return [gap for gap in gaps if gap.code == Code.PARTS or list(gap) in store.meta.gaps_in_parts]
    gaps += [
        *of_the_start(store, is_scrape),
        *_login_wall(store, is_scrape),
        *of_records(store, settings, is_scrape),
        *_left_to_do(store, settings),
        *_skipped(store, sum(gap.count for gap in gaps if gap.code == Code.CLOSED_PATTERNS)),
        *_by_settings(store, settings),
    ]
    return sorted(gaps, key=lambda gap: list(Code).index(Code(gap.code)))


def of_the_start(store: Store, is_scrape: bool) -> Iterator[Gap]:
    """The ways in which a crawl gets nowhere."""
    if store.meta.used_login and logins.turned_away_every_seed(store):
        hint = (
            "login does not work: the site refused every seed after it. "
            "Fix it, and run again with --retry-failed"
        )
        yield Gap(Code.LOGIN_FAILED, 1, queries.first_url(store), hint, is_fatal=True)
    elif queries.has_read_a_page(store) or not queries.owns_a_seed(store):
        return
    elif not store.counts("status"):
        cause = queries.first_failure(store) or "The run ended before its first answer"
        yield Gap(Code.NO_ANSWER, 1, queries.first_url(store), f"no page answered. {cause}", is_fatal=True)
    elif not (store.meta.settings.get("depth") == 0 and queries.moved_seed(store)):  # That is its answer.
        hint = f"no page was read: {_why_nothing(store)}"
        yield Gap(Code.NOTHING_READ, 1, queries.first_url(store), hint, is_fatal=is_scrape)


def _why_nothing(store: Store) -> str:
    statuses = {status for status in store.counts("status") if not 300 <= status < 400}
    if statuses and statuses <= {401, 407}:
        return "every page asks for credentials. Run it again with -H, --cookies or a password in the URL"
    if statuses and statuses <= {403, 429, 503}:
        return (
            f"every page was refused with {min(statuses)}, as sites do to crawlers that they do not know. "
            "If the site is yours, let this User-Agent in; see also --user-agent, --cookies and --delay"
        )
    if min(statuses, default=0) >= 500:
        return "every page had a server error. Run it again when the site is back"
    if moved := queries.moved_seed(store):
        return "{} redirects to {}. If that is the site to crawl, give it as a seed, or see --scope".format(
            *moved
        )
    if outside := store.counts("skip").get(Reason.SCOPE):
        return f"{count(outside, 'URL')} lay out of scope: see --scope"
    return "`crawler why URL` says what became of a seed"


def _login_wall(store: Store, is_scrape: bool) -> Iterator[Gap]:
    """Without credentials, a page that asks for a login is just not public, unless every seed is one."""
    if store.meta.signed_in:
        walled = [*logins.redirects_to_login(store), *logins.forms_in_place(store)]
        advice = "the login may have expired. Run again with fresh credentials and --retry-failed"
    else:
        walled = logins.seeds_sent_to_login(store)
        advice = "give -H, --cookies or a script's `login`"
    if walled:
        example = store.urls.get(min(walled)).url
        what = f"{count(len(walled), 'URL')} led to a login{such_as(example, len(walled))}"
        yield Gap(Code.LOGIN_WALL, len(walled), example, f"{what}: {advice}", is_fatal=is_scrape)


def _left_to_do(store: Store, settings: Settings) -> Iterator[Gap]:
    meta, queued = store.meta, store.hosts.totals().queued + queries.waiting_links(store)
    if hosts := store.hosts.set_aside(-1):
        named = [f"{host} still has {count(left, 'URL')} queued: {cause}" for host, left, cause in hosts]
        aside = sum(left for _, left, _ in hosts)
        hint = f"{some(named, 'host')}. The next run tries again"
        yield Gap(Code.SET_ASIDE, aside, queries.first_queued(store, hosts[0][0]), hint, is_fatal=True)
        queued -= aside
    example = queries.first_queued(store) or queries.first_url(store)
    if meta.failure:
        yield Gap(Code.RUN_FAILED, 1, example, f"the last run failed: {meta.failure}", is_fatal=True)
    if meta.stopped_by == "outage":
        hint = "no host has answered for minutes: check the network, and run again"
        yield Gap(Code.NETWORK_DOWN, queued, example, hint, is_fatal=True)
    is_explained = bool(hosts or meta.awaits_parts)
    if queued or not (is_explained or store.is_finished()) or queries.has_unlinked_files_left(store):
        resume = "crawler resume" + " --max-pages none" * bool(settings.max_pages)
        left = f", with {count(queued, 'URL')} still queued" if queued else ""
        yield Gap(Code.UNFINISHED, queued, example, f"the crawl is unfinished{left}: `{resume}` carries on")


def _skipped(store: Store, in_closed_patterns: int) -> Iterator[Gap]:
    counts = store.counts("skip")
    counts[Reason.TRAP] = counts.get(Reason.TRAP, 0) - in_closed_patterns
    if "part" in store.meta.settings:  # Its owner may have fetched it. Only the whole crawl can tell.
        counts.pop(Reason.PART, None)
    for reason, (code, where, advice) in _BY_SKIP.items():
        if (number := counts.get(reason, 0)) > 0 and reason == Reason.PRIVATE:
            number = queries.private_pages(store)
        if number > 0:
            example = queries.first_skip(store, reason)
            hint = f"{count(number, 'URL')} {where} went unfetched{such_as(example, number)}: {advice}"
            yield Gap(code, number, example, hint)


def _by_settings(store: Store, settings: Settings) -> Iterator[Gap]:
    if late := added_late(store, settings):
        flags = " or ".join(filter(None, [", ".join(late[:-1]), late[-1]]))
        hint = (
            f"some pages were read without {flags}: --replay reads them again, fetching those that are "
            "not stored, and --refresh fetches them all"
        )
        yield Gap(Code.LATE_SETTINGS, len(late), queries.first_url(store), hint, "--render" in late)
    if (lost := store.meta.estimated_lost) > _NEGLIGIBLE_LOSS:
        hint = "--no-verify may have lost pages: --restart --verify loses none"
        yield Gap(Code.NO_VERIFY, max(round(lost), 1), queries.first_url(store), hint)
