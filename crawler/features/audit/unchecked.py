"""What a check has left out by rule, each with the way to check it. The gaps are the verdict's."""

from collections.abc import Iterator
from itertools import islice

from ...core import folders, messages, urls
from ...core.model import Reason
from ...core.settings import Settings
from ...store.database import Store
from ..linkcheck import LinkCheckSettings
from ..linkcheck.survey import image_sizes, skipped_sitemaps
from . import AuditSettings
from .site import Site

_BY_RULE = {
    Reason.SCOPE: "out of scope went unchecked: --check-external checks other sites",
    Reason.DEPTH: "past --depth went unchecked: --depth none lifts the limit",
    Reason.EXCLUDED: "that --exclude or --include leaves out went unchecked",
    Reason.ROBOTS: "that robots.txt disallows went unchecked: on your own site, --ignore-robots lifts that",
    Reason.NOFOLLOW: "marked nofollow went unchecked: a link check or --audit follows such links",
    Reason.UNSAFE: "that may log out or edit went unchecked: an --include that matches lets them in",
    Reason.PRIVATE: "at private addresses went unchecked: --private allow permits them",
    Reason.BLOCKED: "on blocked hosts went unchecked: `crawler block list` names the hosts",
}


def left_out(site: Site, settings: Settings) -> Iterator[str]:
    """The links that a complete check has still not verified."""
    store = site.store
    if not site.has_links:
        yield "No link was checked, since the crawl ran with --no-links: run it again with --links."
        return
    if refused := site.check.unverified():
        yield f"{messages.count(refused, 'link')} could not be verified: the site turns crawlers away."
    if anchors := sum(1 for _ in site.check.anchors.unverified()):
        yield (
            f"{messages.count(anchors, 'anchor')} could not be verified: "
            "a script may handle the part after the #, or the page needs a login, or was not read whole."
        )
    if settings.exclude and (
        left := {link.url for _, link in site.check.anchors.missing() if site.check.is_excluded(link.url)}
    ):
        yield f"--exclude left out {messages.count(len(left), 'missing anchor')}."
    if settings.needs.link_verdict and (unknown := list(islice(_sites_without_answer(site), 3))):
        yield f"Soft 404s were not looked for on {', '.join(unknown)}: no answer to a made-up URL shows them."
    if site.files.answers_for_any_path():
        yield "Links to missing files could not be seen: the rule for /* in _redirects answers for them."
    if store.meta.used_script:
        yield "Only the links that the script follows were checked: a crawl without it checks them all."
    yield from _skipped(store)
    if not settings.assets:
        yield "Images, scripts and style sheets were not checked: --assets checks them."
    if not LinkCheckSettings.of(settings).check_anchors:
        yield "Anchors were not checked: --check-anchors checks them."
    if site.base_url == folders.DEFAULT_BASE and site.survey.has_canonical_outside(site.base_url):
        yield "Canonical URLs and translations on other hosts were not checked: --base-url checks them."


def of_audit(site: Site, settings: AuditSettings) -> Iterator[str]:
    """The rules that could not be applied."""
    if site.files.is_markdown:
        yield "Markdown sources are checked only for broken links: audit the built site for the rest."
        return
    if not settings.audit:
        yield (
            "Headings, link text, alt text, mixed content, hreflang, structured data and "
            "near-duplicates were not checked: --audit checks them."
        )
    if next(site.survey.pages(), None) and not next(site.survey.audited(), None):
        yield "No page is indexable, so no page rule was applied: each gives way to another URL."
    if settings.audit and (unsized := len(image_sizes(site.store, 0, 0))):
        yield f"The size of {messages.count(unsized, 'image')} was not checked: the site does not state it."
    yield from _about_sitemaps(site, settings)
    if not site.has_every_link:
        yield "Orphans and deep pages were not looked for: that needs a finished crawl of every link."
    if settings.skip_rule:
        yield f"--skip-rule left out {', '.join(settings.skip_rule)}: --skip-rule '' applies every rule."


def _about_sitemaps(site: Site, settings: Settings) -> Iterator[str]:
    sitemaps = list(islice(site.survey.sitemaps(), 1))
    unseen = "pages missing from one" if site.base_url else "orphans, and pages missing from one,"
    if not sitemaps:
        verb, advice = ("found", "") if settings.sitemaps else ("read", ": --sitemaps reads them")
        yield f"No sitemap was {verb}, so {unseen} were not looked for{advice}."
    elif unread := next((sitemap for sitemap in site.survey.sitemaps() if not sitemap.is_whole), None):
        yield f"The sitemap {unread.url} was not read whole, so pages missing from it were not looked for."
    elif not site.mapped_sites:
        flag = "--base-url" if site.base_url else "--scope"
        yield f"The sitemap {sitemaps[0].url} lists no indexable page of this crawl: see {flag}."


def _sites_without_answer(site: Site) -> Iterator[str]:
    pages = () if site.base_url else site.survey.audited()
    names = dict.fromkeys(urls.origin(page.url).site for page in pages)
    return (name for name in names if not site.soft_404s.answer(name))


def _skipped(store: Store) -> Iterator[str]:
    counts = store.counts("skip")
    counts[Reason.SCOPE] = counts.get(Reason.SCOPE, 0) - skipped_sitemaps(store)
    return (
        f"{messages.count(counts[reason], 'URL')} {rest}."
        for reason, rest in _BY_RULE.items()
        if counts.get(reason, 0) > 0
    )
