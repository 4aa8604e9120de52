"""URL stock|tuned: crawl a site with Scrapy, and write each page's URL and title."""

import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

SEED, MODE = sys.argv[1:]
SITE = urljoin(SEED, "/")
SETTINGS = {"FEEDS": {"pages.jsonl": {"format": "jsonlines"}}, "LOG_LEVEL": "WARNING", "DOWNLOAD_DELAY": 0}
TUNING = {
    "CONCURRENT_REQUESTS": 32,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
    "COOKIES_ENABLED": False,
    "REFERER_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
}


class Site(Spider):  # type: ignore[misc]
    name, start_urls = "site", (SEED,)

    def __init__(self) -> None:
        super().__init__()
        self.extractor, self.seen = LinkExtractor(allow=f"^{SITE}"), {SEED}

    def parse(self, response: Any) -> Iterator[object]:
        if not isinstance(response, HtmlResponse):
            return
        yield {"url": response.url, "title": response.xpath("//title/text()").get()}
        if MODE == "stock":
            yield from response.follow_all(self.extractor.extract_links(response))
            return
        # Most of Scrapy's time goes on extracting links and on making requests that it then drops.
        for href in {href.partition("#")[0] for href in response.selector.root.xpath("//a/@href")}:
            if (url := urljoin(response.url, href)).startswith(SITE) and url not in self.seen:
                self.seen.add(url)
                yield Request(url, dont_filter=True)


process = CrawlerProcess(SETTINGS | (TUNING if MODE == "tuned" else {}))
process.crawl(Site)
process.start()
