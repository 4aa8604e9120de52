"""URL css|xpath: scrape the generated shop with a tuned Scrapy, into items.jsonl."""

import sys
from collections.abc import Iterator
from typing import Any

from scrapy import Spider
from scrapy.crawler import CrawlerProcess

SETTINGS = {
    "FEEDS": {"items.jsonl": {"format": "jsonlines"}},
    "LOG_LEVEL": "WARNING",
    "DOWNLOAD_DELAY": 0,
    "CONCURRENT_REQUESTS": 32,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
    "COOKIES_ENABLED": False,
    "REFERER_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
}


class Shop(Spider):  # type: ignore[misc]
    name, start_urls = "shop", (sys.argv[1],)

    def parse(self, response: Any) -> Iterator[object]:
        shelf = response.css("h1::text").get()
        for href in response.css(".card a::attr(href)").getall():
            yield response.follow(href, self.product, cb_kwargs={"shelf": shelf})
        yield from response.follow_all(css=".pager a")

    def product(self, response: Any, shelf: str) -> Iterator[object]:
        yield {
            "name": response.css("h1::text").get(),
            "price": response.css(".price::text").get(),
            "photo": response.urljoin(response.css(".photo::attr(src)").get()),
            "tags": response.css(".tags li::text").getall(),
            "shelf": shelf,
        }


class ShopByXPath(Shop):
    def parse(self, response: Any) -> Iterator[object]:
        shelf = response.xpath("//h1/text()").get()
        for href in response.xpath("//div[@class='card']/a/@href").getall():
            yield response.follow(href, self.product, cb_kwargs={"shelf": shelf})
        yield from response.follow_all(xpath="//div[@class='pager']/a")

    def product(self, response: Any, shelf: str) -> Iterator[object]:
        yield {
            "name": response.xpath("//h1/text()").get(),
            "price": response.xpath("//b[@class='price']/text()").get(),
            "photo": response.urljoin(response.xpath("//img[@class='photo']/@src").get()),
            "tags": response.xpath("//ul[@class='tags']/li/text()").getall(),
            "shelf": shelf,
        }


process = CrawlerProcess(SETTINGS)
process.crawl({"css": Shop, "xpath": ShopByXPath}[sys.argv[2]])
process.start()
