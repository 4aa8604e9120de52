"""Reading a crawl while another process replaces it."""

from sites import until, web


def test_a_reader_that_outlasts_a_restart_harms_neither_crawl(serve, crawl):
    site = serve({...: web(200, wait=0.01)})
    crawl(f"{site.url}/0", max_pages=5)
    with crawl.folder.reading() as store:
        command = crawl.start("resume", "--restart", "--max-pages", "none")
        until(lambda: len(site.paths) > 100 and crawl.stats["pages"] > 5)
        command.destroy()
        pages = crawl.stats["pages"]
        assert len(list(store.records.pages())) == 5
    assert crawl.stats["pages"] == pages
