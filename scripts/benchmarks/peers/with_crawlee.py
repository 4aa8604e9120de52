"""URL stock|tuned: crawl a site with Crawlee, and keep each page's URL and title."""

import asyncio
import sys
from typing import Any
from urllib.parse import urljoin

import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.storage_clients import MemoryStorageClient

SEED, MODE = sys.argv[1:]
SITE = urljoin(SEED, "/")
seen = {SEED}


async def handle(context: Any) -> None:
    if "html" not in context.http_response.headers.get("content-type", ""):
        return
    url = context.request.url
    await context.push_data({"url": url, "title": context.selector.xpath("//title/text()").get()})
    if MODE == "stock":
        await context.enqueue_links()
        return
    hrefs = {href.partition("#")[0] for href in context.selector.root.xpath("//a/@href")}
    new = {link for href in hrefs if (link := urljoin(url, href)).startswith(SITE)} - seen
    seen.update(new)
    if new:
        await context.add_requests(list(new))


async def crawl(**tuning: object) -> None:
    await ParselCrawler(request_handler=handle, configure_logging=False, **tuning).run([SEED])


if MODE == "stock":
    asyncio.run(crawl())
else:
    pace = ConcurrencySettings(min_concurrency=32, desired_concurrency=32, max_concurrency=32)
    uvloop.run(crawl(storage_client=MemoryStorageClient(), concurrency_settings=pace, use_session_pool=False))
