"""URL BROWSER TABS OUTPUT [CLICK]: render a site with Crawlee, without images, and keep its pages."""

import sys
from typing import Any

import uvloop
from crawlee import ConcurrencySettings
from crawlee.browsers import BrowserPool, PlaywrightBrowserPlugin
from crawlee.crawlers import PlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient

SEED, BROWSER, TABS, OUTPUT, *CLICK = sys.argv[1:]


async def block_images(context: Any) -> None:
    await context.block_requests(url_patterns=[".png", ".jpg", ".woff2"])


async def handle(context: Any) -> None:
    await context.page.wait_for_load_state("networkidle")
    for css in CLICK:
        while await (button := context.page.locator(css)).count():
            rows = await context.page.locator("li").count()
            await button.click()
            await context.page.locator("li").nth(rows).wait_for()
    await context.push_data({"url": context.request.url, "html": await context.page.content()})
    await context.enqueue_links()


async def crawl() -> None:
    launch = {"executable_path": BROWSER, "headless": True, "chromium_sandbox": False}
    tabs = int(TABS)
    crawler = PlaywrightCrawler(
        request_handler=handle,
        browser_pool=BrowserPool(plugins=[PlaywrightBrowserPlugin(browser_launch_options=launch)]),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=tabs, desired_concurrency=tabs, max_concurrency=tabs
        ),
        storage_client=MemoryStorageClient(),
        use_session_pool=False,
        configure_logging=False,
    )
    crawler.pre_navigation_hook(block_images)
    await crawler.run([SEED])
    await crawler.export_data(OUTPUT)


uvloop.run(crawl())
