"""The rules about what hides a site, or a part of it, from search engines."""

import re
from collections import Counter
from collections.abc import Iterator

from ...core import urls
from ...core.messages import count
from ..linkcheck import survey
from .rule import ERROR, WARNING, Issue, rule
from .site import Site

_DEEPEST_SECTION = 3
_FEWEST_PAGES = 2
_USUALLY_HIDDEN = re.compile(
    r"/(_.*|wp-.*|.*admin.*|(my-?)?accounts?|api|auth|authors?|basket|cart|cgi-bin|cdn-cgi|checkout|drafts?"
    r"|(log|sign)-?(in|out|up)|page|preview|print|private|register|search|tags?|tmp|users?)/",
    re.IGNORECASE,
)


@rule(
    ERROR,
    "The whole site is hidden from search engines",
    why="No page of it will be listed. That is right only for a staging or a private site.",
    fix="Before the site goes live, take out the noindex, or the line in robots.txt that disallows /.",
)
def site_not_indexable(site: Site) -> Iterator[Issue]:
    return (Issue(url, why) for url, why in _hidden_sites(site).values())


def _hidden_sites(site: Site) -> dict[str, tuple[str, str]]:
    roots = (f"{origin}/" for origin in reversed(site.robots.origins(site.is_own)))
    hidden = {
        urls.origin(url).site: (url, f"every page {why}")
        for url in roots
        if (why := site.robots.why_disallowed(url))
    }
    for page in site.survey.pages() if hidden else ():
        if not site.robots.why_disallowed(page.url):  # An Allow line has opened some of it.
            hidden.pop(urls.origin(page.url).site, None)
    for name, page in site.noindex_sites.items():
        hidden[name] = f"{urls.origin(page.url).url}/", f"every page that was read {site.why_noindex(page)}"
    return {} if site.files.is_markdown else hidden


@rule(
    ERROR,
    "The home page is hidden from search engines",
    why="It is the page that people find when they search for the site's name.",
    fix="Take the noindex off the page, or let robots.txt allow it.",
)
def home_not_indexable(site: Site) -> Iterator[Issue]:
    hidden, seed = _hidden_sites(site), survey.first_seed(site.store) or ""
    homes = [site.base_url] if site.base_url else [f"{url}/" for url in site.robots.origins(site.is_own)]
    homes += [seed] * (seed.endswith("/") and not site.base_url)
    for end in dict.fromkeys(site.graph.chain(urls.fingerprint(home))[-1] for home in homes):
        url, page = site.graph.url(end), site.page_at(end)
        if not (url and site.is_own(url)) or urls.origin(url).site in hidden or site.files.is_markdown:
            continue
        if why := (page and site.why_noindex(page)) or site.robots.why_disallowed(url):
            yield Issue(url, f"it {why}")


@rule(
    WARNING,
    "Sections are hidden from search engines",
    why="The site links to pages in this folder, but none of them can be listed.",
    fix="If people should find them, take out the noindex, or the Disallow line in robots.txt.",
)
def section_not_indexable(site: Site) -> Iterator[Issue]:
    hidden: dict[str, str] = {}
    sizes = Counter[str]()
    for url, why in _verdicts(site):
        for folder in _folders(url) if why else ():
            hidden.setdefault(folder, why or "")
            sizes[folder] += "?" not in url
    for url, why in _verdicts(site) if hidden else ():
        for folder in () if why else _folders(url):
            hidden.pop(folder, None)
    outer = "\0"
    for folder in sorted(hidden):
        is_whole = sizes[folder] >= _FEWEST_PAGES or site.why_disallowed(folder)
        if is_whole and not folder.startswith(outer) and not _USUALLY_HIDDEN.search(urls.target(folder)):
            outer = folder
            yield Issue(folder, f"every page found in it {hidden[folder]}")


def _verdicts(site: Site) -> Iterator[tuple[str, str | None]]:
    """Each page's URL, and why it is hidden, if it is."""
    for page in site.survey.pages():
        yield page.url, site.why_hidden(page) or site.why_disallowed(page.url)
    for url in filter(site.is_own, survey.refused_pages(site.store)):
        yield url, site.why_disallowed(url)


def _folders(url: str) -> list[str]:
    names = urls.target(url).partition("?")[0].split("/")[1:-1][:_DEEPEST_SECTION]
    return [f"{urls.origin(url).url}/{'/'.join(names[: at + 1])}/" for at in range(len(names))]


@rule(
    ERROR,
    "Canonical URLs are on another host",
    why="Search engines list that host's page in place of this one. That is right only for a copy.",
    fix="Name the page's own address, and check the site's URL in the settings of whatever builds it.",
)
def canonical_other_host(site: Site) -> Iterator[Issue]:
    """Pages that name their own path on one other host are one finding, since one setting does that."""
    mirrored = Counter[tuple[str, str]]()
    for page in site.survey.with_other_canonical():
        if (host := site.canonical_host(page)) and not site.why_hidden(page):
            if urls.target(page.canonical or "").partition("?")[0] == urls.target(page.url).partition("?")[0]:
                mirrored[urls.origin(page.url).url, host] += 1
            else:
                yield Issue(page.url, f"it names {page.canonical}")
    for (own, host), pages in mirrored.items():
        yield Issue(f"{own}/", f"the same path on {host} is named by {count(pages, 'page')}")


@rule(
    WARNING,
    "robots.txt blocks scripts or style sheets",
    why="Search engines draw a page as a browser does, and without these files they may take it for broken.",
    fix="Allow the file in robots.txt.",
)
def asset_blocked(site: Site) -> Iterator[Issue]:
    for url in filter(site.is_own, survey.scripts_and_styles(site.store)):
        if (why := site.why_disallowed(url)) and "/cdn-cgi/" not in url:
            yield Issue(url, f"it {why}")
