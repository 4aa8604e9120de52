"""URL... stock|tuned: crawl a site, or many seeds' folders, and keep each page's URL and title."""

import asyncio
import sys
from typing import Any
from urllib.parse import urljoin

import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient

*SEEDS, MODE = sys.argv[1:]
SCOPE, AT_ONCE = ("/", 32) if len(SEEDS) == 1 else (".", 100)
seen = set(SEEDS)


async def handle(context: Any) -> None:
    if "html" not in context.http_response.headers.get("content-type", ""):
        return
    url = context.request.url
    await context.push_data({"url": url, "title": context.selector.xpath("//title/text()").get()})
    if MODE == "stock":
        await context.enqueue_links()
        return
    hrefs = {href.partition("#")[0] for href in context.selector.root.xpath("//a/@href")}
    scope = urljoin(url, SCOPE)
    new = {link for href in hrefs if (link := urljoin(url, href)).startswith(scope)} - seen
    seen.update(new)
    if new:
        await context.add_requests(list(new))


async def crawl(**tuning: object) -> None:
    await ParselCrawler(request_handler=handle, configure_logging=False, **tuning).run(SEEDS)


if MODE == "stock":
    asyncio.run(crawl())
else:
    pace = ConcurrencySettings(min_concurrency=AT_ONCE, desired_concurrency=AT_ONCE, max_concurrency=AT_ONCE)
    client = ImpitHttpClient(verify=False)
    uvloop.run(
        crawl(
            storage_client=MemoryStorageClient(),
            http_client=client,
            concurrency_settings=pace,
            use_session_pool=False,
        )
    )
