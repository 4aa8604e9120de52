"""The tools. Their docstrings and annotations are what the caller reads.

The SDK runs those that are not `async` in a thread, so a long search holds up no page and no crawl.
"""

import json
import re
from collections import Counter
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import Field

from ..app.inputs.seeds import Seed, first_seed, from_urls
from ..app.page_reader import NotStoredError, PageError, PageReader
from ..app.queries import search
from ..app.queries.stats import gather
from ..app.queries.why import Explainer
from ..core.errors import UsageError
from ..core.tables import Row
from .crawls import DEFAULT_PAGES, Crawls

MAX_CHARACTERS = 20_000
"""Of one answer: about 5,000 tokens."""
_KEPT_PAGES = 8
_MAX_FINDINGS = 100

Url = Annotated[str, Field(description="It starts with https:// or http://.")]
Name = Annotated[str, Field(description="A crawl's name, such as python-docs.")]
Offset = Annotated[int, Field(ge=0, le=10**12, description="Where to go on, as the last answer has said.")]


class Tools:
    def __init__(self, reader: PageReader, crawls: Crawls) -> None:
        self._reader, self._crawls = reader, crawls
        self._long_pages: dict[tuple[str, str | None], tuple[str, list[str]]] = {}
        """The latest, each with its notes, so that a later part is of the same text and costs no request."""

    async def get_page(
        self,
        url: Url,
        name: Annotated[
            str | None, Field(description="Take the page from this crawl, with no request.")
        ] = None,
        offset: Offset = 0,
    ) -> str:
        """Read a web page's main content as Markdown. A long page comes in parts."""
        seed = _seed(url)
        key = seed.url, name
        text, notes = (offset and self._long_pages.get(key)) or await self._read(seed, name)
        if offset >= max(len(text), 1):
            raise UsageError(f"the page has only {len(text)} characters, so offset {offset} is past its end")
        self._long_pages.pop(key, None)
        if len(text) > MAX_CHARACTERS:
            self._long_pages = dict([*self._long_pages.items(), (key, (text, notes))][-_KEPT_PAGES:])
        if (end := offset + MAX_CHARACTERS) < len(text):
            end = text.rfind("\n", end - MAX_CHARACTERS // 4, end) + 1 or end
            notes = [*notes, f"The page has {len(text)} characters. For more, call again with offset={end}."]
        return text[offset:end] + "".join(f"\n\n[{note}]" for note in notes)

    async def _read(self, seed: Seed, name: str | None) -> tuple[str, list[str]]:
        if name is None:
            reading = await self._reader.read(seed)
        else:
            try:
                reading = await self._reader.read_stored(self._crawls.existing(name), seed.url)
            except NotStoredError as error:
                raise PageError(f"{error}: leave out name to fetch the page") from None
        text, gap = reading.content(), reading.gap()
        if gap and not text:
            raise PageError(gap)
        notes = [f"Warning: {gap}."] if gap else [] if text else ["The page has no text."]
        return text, notes + [f"It is at {reading.request.url}"] * (reading.request.url != reading.asked_for)

    async def start_crawl(
        self,
        url: Url,
        name: Name,
        max_pages: Annotated[
            int | None, Field(ge=1, le=10**9, description=f"{DEFAULT_PAGES} by default.")
        ] = None,
        depth: Annotated[int | None, Field(ge=0, le=10**6, description="How far to follow links.")] = None,
        scope: Annotated[
            Literal["host", "prefix", "domain"] | None,
            Field(description="host by default. prefix stays in the URL's folder; domain adds subdomains."),
        ] = None,
        sitemaps: Annotated[bool | None, Field(description="Also find pages through sitemaps.")] = None,
        audit: Annotated[bool | None, Field(description="Also check assets and anchors.")] = None,
        refresh: Annotated[bool, Field(description="Crawl a finished crawl's site again.")] = False,
    ) -> str:
        """Start to crawl a site in the background, at about four pages a second, and keep its pages.

        The same url and name carry on with a crawl that has stopped, perhaps with a greater max_pages.
        An argument that is left out then stays as it was.
        """
        choices = {"max_pages": max_pages, "depth": depth, "scope": scope}
        choices |= {"sitemaps": sitemaps, "audit": audit}
        limit = await self._crawls.start(name, _seed(url).url, choices, refresh)
        return f"The crawl {name} has started, and stops at {limit} pages. crawl_status says how it stands."

    def crawl_status(self, name: Name) -> str:
        """A crawl's figures. `state` is running, finished or stopped, and `gaps` is what it has missed."""
        with (folder := self._crawls.existing(name)).reading() as store:
            return _json(gather(folder, store))

    def search(
        self,
        name: Name,
        query: Annotated[
            str, Field(max_length=1000, description='Words that must all be there, or "a phrase".')
        ],
        limit: Annotated[int, Field(ge=1, le=50)] = 10,
        offset: Offset = 0,
    ) -> str:
        """Search a crawl's pages, also while it runs. It gives the best first, each with a snippet."""
        found: list[Row] = []
        warnings = search.by_words([self._crawls.existing(name)], query, found.append, limit + 1, offset)
        return _json({**_part("results", found, offset, limit), "warnings": warnings})

    def why(self, name: Name, url: Url) -> str:
        """Say why a crawl has, or has not, fetched a URL, and by which links it was found."""
        with (folder := self._crawls.existing(name)).reading() as store:
            return _json(Explainer(folder, store).why(_seed(url).url)._asdict())

    def findings(
        self,
        name: Name,
        rule: Annotated[str | None, Field(description="Only this rule's, such as broken-link.")] = None,
        offset: Offset = 0,
    ) -> str:
        """What is wrong with a crawled site, the worst first: broken links, missing titles and more."""
        from ..app.export.audits import audit_of  # It is slow to load.
        from ..features.audit.audit import RULES

        if rule is not None and rule not in RULES:
            raise UsageError(f"there is no such rule. The rules are {', '.join(RULES)}")
        counts, rows = Counter[str](), []
        with (folder := self._crawls.existing(name)).reading() as store:
            audit = audit_of(store)
            for finding in (finding for finding in audit.findings() if rule in (None, finding.rule)):
                if offset <= counts.total() <= offset + _MAX_FINDINGS:
                    rows.append(finding._asdict())
                counts[finding.rule] += 1
            missed = {"warnings": search.missed(folder, store), "unchecked": audit.unchecked()}
        return _json({"by_rule": counts, **_part("findings", rows, offset, _MAX_FINDINGS), **missed})


def _seed(url: str) -> Seed:
    if not re.match(r"\s*https?://", url, re.IGNORECASE):
        raise UsageError("the url must start with https:// or http://")
    if (seed := first_seed(from_urls([url], verb="use"))).authorization:
        raise UsageError("the url must not have a user or a password")
    return seed


def _part(what: str, rows: list[Row], offset: int, limit: int) -> dict[str, Any]:
    """As many rows as fit an answer. `rows` has one beyond the limit if there are more."""
    sizes = accumulate(len(_json(row)) for row in rows[:limit])
    kept = max(1, sum(size <= MAX_CHARACTERS for size in sizes))
    return {what: rows[:kept], "next_offset": offset + kept if rows[kept:] else None}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
