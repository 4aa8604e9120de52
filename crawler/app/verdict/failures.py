"""The gaps that records show: URLs that were requested, and not read whole."""

from collections import defaultdict
from collections.abc import Container, Iterator

from ...core import cuts, formats
from ...core.gaps import Code, Gap, such_as
from ...core.messages import count
from ...core.model import Error, Kind
from ...core.settings import Settings
from ...features.linkcheck import LinkCheckSettings
from ...store.database import Store
from .troubles import Trouble, troubles

_TEMPORARY = (408, 425, 429)
_DENIED = (401, 403, 407)
_WORDING = {
    Code.HANDLER_FAILED: ("a handler failed on {}", "page", "fix it, and run again with --retry-failed"),
    Code.FAILED_PAGES: ("{} failed", "page", "--retry-failed tries again"),
    Code.REFUSED_PAGES: (
        "the site refused {}",
        "page",
        "--accept STATUS takes that as fine, and --refresh asks again, perhaps with other credentials",
    ),
    Code.FAILED_ASSETS: ("{} failed", "asset", "--retry-failed tries again"),
    Code.CUT_BODIES: (
        "{} could not be read whole",
        "URL",
        "--retry-failed tries again, perhaps with a greater --max-bytes or --timeout",
    ),
    Code.INCOMPLETE_RENDERS: (
        "{} could not be rendered whole",
        "page",
        "`crawler why URL` has the cause, and --retry-failed tries again",
    ),
    Code.APP_SHELLS: (
        "{} had JavaScript and hardly any text",
        "page",
        "--render auto would run the scripts",
    ),
}


def of_records(store: Store, settings: Settings, is_scrape: bool) -> Iterator[Gap]:
    by_code, accepted = defaultdict(list), LinkCheckSettings.of(settings).accept
    for trouble in troubles(store):
        if code := _code(trouble, settings, accepted):
            by_code[code].append(trouble)
    for code, found in by_code.items():
        (what, noun, advice), first = _WORDING[code], found[0]
        total, cause = sum(trouble.records for trouble in found), first.error or first.status
        example = first.url if cause == 200 else f"{first.url}, with {cause}"
        hint = f"{what.format(count(total, noun))}{such_as(example, total)}: {advice}"
        is_fatal = any(_spoils_items(code, trouble) for trouble in found) and is_scrape
        is_fatal |= settings.needs.whole_bodies and any(map(_spoils_archive, found))
        yield Gap(code, total, first.url, hint, any(map(_hides_links, found)), is_fatal)


def _code(trouble: Trouble, settings: Settings, accepted: Container[int]) -> Code | None:
    status = trouble.status or 0
    is_asset, is_accepted = trouble.kind == Kind.ASSET, trouble.is_accepted or status in accepted
    if trouble.error == Error.HANDLER:
        return Code.HANDLER_FAILED
    if is_asset and not (trouble.is_on_crawled_host or settings.needs.whole_bodies):
        return None  # Like an outside link, it is either broken or unverified.
    if status in (404, 410) or (is_accepted and not (trouble.error or trouble.is_cut)):
        return None
    if trouble.error or (not is_accepted and (status >= 500 or status in _TEMPORARY)):
        return Code.FAILED_ASSETS if is_asset else Code.FAILED_PAGES
    if status >= 400 and not is_accepted:
        # /sitemap.xml is only a guess, and many hosts answer 403 for a file that they do not have.
        is_guess = trouble.kind == Kind.SITEMAP and not trouble.has_parent
        return None if is_guess else Code.FAILED_ASSETS if is_asset else Code.REFUSED_PAGES
    if trouble.is_cut:
        return Code.INCOMPLETE_RENDERS if trouble.is_rendered else Code.CUT_BODIES
    return Code.APP_SHELLS if trouble.is_shell else None


def _hides_links(trouble: Trouble) -> bool:
    is_other_file = (
        trouble.status == 200 and trouble.content_type and not formats.is_html(trouble.content_type)
    )
    return trouble.kind == Kind.SITEMAP or not (trouble.kind == Kind.ASSET or is_other_file)


def _spoils_items(code: Code, trouble: Trouble) -> bool:
    if trouble.is_taken:
        return False
    if code == Code.REFUSED_PAGES:
        return trouble.status in _DENIED
    # A page that never settles may well have given all its items, and a script's own bound is its choice.
    may_be_whole = trouble.detail.startswith((cuts.NO_MATCH, cuts.UNSETTLED, cuts.ROUNDS))
    return trouble.kind != Kind.ASSET and not may_be_whole


def _spoils_archive(trouble: Trouble) -> bool:
    """A cut that the user asked for does not, and nor does one in reading a body that is archived whole."""
    if not trouble.is_cut or trouble.detail.startswith((cuts.AT_MAX_BYTES, cuts.PARTLY_READ)):
        return False
    if trouble.error or trouble.detail.startswith((cuts.AT_SIZE, cuts.AT_TIME, cuts.BROKEN, cuts.NO_ROOM)):
        return True
    return not (trouble.detail or trouble.is_rendered or trouble.kind == Kind.SITEMAP)
