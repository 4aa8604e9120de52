"""The rules about single pages. They apply to indexable HTML pages."""

from collections.abc import Iterator

from ...core import messages
from .rule import ERROR, NOTICE, WARNING, Issue, rule
from .site import Site

LONGEST_TITLE = 70
SLOWEST_SECONDS = 2
LARGEST_BYTES = 1_000_000


@rule(
    ERROR,
    "Pages have no title",
    why="The title names the page in tabs, bookmarks, search results and screen readers.",
    fix="Add a <title> that says what the page is about.",
)
def title_missing(site: Site) -> Iterator[Issue]:
    for page in site.survey.audited():
        if not page.title:
            yield Issue(page.url, "no <title>, or an empty one")


@rule(
    WARNING,
    "Pages share a title",
    why="Readers cannot tell the pages apart in tabs or in search results.",
    fix="Give each page a title of its own.",
)
def title_duplicate(site: Site) -> Iterator[Issue]:
    for url, title, count in site.survey.sharing("title", site.later_pages):
        yield Issue(url, f"{count:,} pages have the title: {title}")


@rule(
    WARNING,
    "Pages have more than one title",
    why="Browsers show the first, and search engines may show either.",
    fix="Keep one <title>. The second often comes from a theme and a plugin that each add their own.",
)
def title_multiple(site: Site) -> Iterator[Issue]:
    return (Issue(page.url, " / ".join(page.markup["titles"])) for page in site.first_pages(having="titles"))


@rule(
    NOTICE,
    "Titles are long",
    why=f"Search results cut a title short at about {LONGEST_TITLE} characters.",
    fix="Shorten the title, or put the words that matter first.",
)
def title_long(site: Site) -> Iterator[Issue]:
    for page in site.first_pages():
        if page.title and len(page.title) > LONGEST_TITLE:
            yield Issue(page.url, f"{len(page.title):,} characters: {page.title}")


@rule(
    NOTICE,
    "Pages have no description",
    why="Search results and link previews then show whatever text they find.",
    fix='Add a <meta name="description"> that sums the page up.',
)
def description_missing(site: Site) -> Iterator[Issue]:
    for page in site.first_pages():
        if not (page.description or page.truncated):
            yield Issue(page.url, "no meta description, or an empty one")


@rule(
    NOTICE,
    "Pages share a description",
    why="A description that fits many pages tells the reader nothing about this one.",
    fix="Write a description for each page.",
)
def description_duplicate(site: Site) -> Iterator[Issue]:
    for url, description, count in site.survey.sharing("description", site.later_pages):
        yield Issue(url, f"{count:,} pages have the description: {description}")


@rule(
    WARNING,
    "Pages have no main heading",
    why="Readers, screen readers and search engines look to the <h1> for what the page is about.",
    fix="Put the page's heading in an <h1>.",
)
def h1_missing(site: Site) -> Iterator[Issue]:
    for page in site.first_pages(having="words"):
        if "h1" not in page.markup and not page.truncated:
            yield Issue(page.url, "no <h1>, or an empty one")


@rule(
    WARNING,
    "Pages do not state their language",
    why="A screen reader then pronounces the text in the reader's default language.",
    fix='Add the language to the first tag, as in <html lang="en">.',
)
def lang_missing(site: Site) -> Iterator[Issue]:
    return (Issue(page.url, "no lang on <html>") for page in site.survey.audited() if not page.language)


@rule(
    WARNING,
    "Images have no alt text",
    why="A screen reader can only read out the name of the file.",
    fix='Describe the image in its alt attribute, or give it alt="" if it is only decoration.',
)
def image_without_alt(site: Site) -> Iterator[Issue]:
    for page in site.survey.audited(having="images_without_alt"):
        yield from (Issue(url, "no alt attribute", page.url) for url in page.markup["images_without_alt"])


@rule(
    ERROR,
    "Structured data cannot be read",
    why="Search engines ignore a JSON-LD block that is not valid JSON.",
    fix="Write the block with a JSON library, and not by hand or from a template.",
)
def structured_data_invalid(site: Site) -> Iterator[Issue]:
    for page in site.survey.audited(having="structured_data_errors"):
        if not page.truncated:
            yield Issue(page.url, "; ".join(page.markup["structured_data_errors"][:3]))


@rule(
    WARNING,
    "Pages are exact copies",
    why="Search engines pick one of the URLs, and links to the page are split among them.",
    fix="Redirect the copy to one URL, or name that URL as canonical.",
)
def duplicate(site: Site) -> Iterator[Issue]:
    return (Issue(url, f"the same as {first}") for url, first in site.survey.copies())


@rule(
    NOTICE,
    "Pages are nearly the same",
    why="Pages that differ by a few words compete with each other, and search engines may list only one.",
    fix="Merge the pages, name one as canonical, or write what sets each apart.",
)
def near_duplicate(site: Site) -> Iterator[Issue]:
    return (
        Issue(url, f"nearly the same as {first}") for url, first in site.survey.near_copies(site.later_pages)
    )


@rule(
    WARNING,
    "Pages are slow",
    why=f"The HTML alone took over {SLOWEST_SECONDS} seconds to arrive, and nothing is shown before it.",
    fix="Cache the page, or find what the server spends the time on.",
)
def slow(site: Site) -> Iterator[Issue]:
    for page in () if site.base_url else site.survey.audited():
        if page.elapsed_ms > SLOWEST_SECONDS * 1000:
            yield Issue(page.url, messages.duration(page.elapsed_ms / 1000))


@rule(
    NOTICE,
    "Pages are large",
    why=f"Over {messages.size(LARGEST_BYTES)} of HTML is slow to load and to lay out on a phone.",
    fix="Split the page, or move inline data, scripts and images to files.",
)
def large(site: Site) -> Iterator[Issue]:
    for page in site.survey.audited():
        if page.bytes > LARGEST_BYTES:
            yield Issue(page.url, f"{'over ' * page.truncated}{messages.size(page.bytes)} of HTML")
