"""URL... stock|tuned: crawl a site, or many seeds' folders, and write each page's URL and title."""

import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

*SEEDS, MODE = sys.argv[1:]
SCOPE, AT_ONCE = ("/", 32) if len(SEEDS) == 1 else (".", 100)
SETTINGS = {"FEEDS": {"pages.jsonl": {"format": "jsonlines"}}, "LOG_LEVEL": "WARNING", "DOWNLOAD_DELAY": 0}
TUNING = {
    "CONCURRENT_REQUESTS": AT_ONCE,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "COOKIES_ENABLED": False,
    "REFERER_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
}


class Site(Spider):  # type: ignore[misc]
    name, start_urls = "site", SEEDS

    def __init__(self) -> None:
        super().__init__()
        self.extractor, self.seen = LinkExtractor(allow=f"^{urljoin(SEEDS[0], SCOPE)}"), set(SEEDS)

    def parse(self, response: Any) -> Iterator[object]:
        if not isinstance(response, HtmlResponse):
            return
        yield {"url": response.url, "title": response.xpath("//title/text()").get()}
        if MODE == "stock":
            yield from response.follow_all(self.extractor.extract_links(response))
            return
        # Most of Scrapy's time goes on extracting links and on making requests that it then drops.
        scope = urljoin(response.url, SCOPE)
        for href in {href.partition("#")[0] for href in response.selector.root.xpath("//a/@href")}:
            if (url := urljoin(response.url, href)).startswith(scope) and url not in self.seen:
                self.seen.add(url)
                yield Request(url, dont_filter=True)


process = CrawlerProcess(SETTINGS | (TUNING if MODE == "tuned" else {}))
process.crawl(Site)
process.start()
