"""Archives outlive a refresh and a restart."""

import gzip

from sites import Answer


def test_no_command_deletes_an_archive(serve, crawl):
    site = serve({})
    steps = [(200, {}), (500, {"refresh": True}), (200, {"refresh": True}), *[(200, {"restart": True})] * 2]
    for night, (status, flags) in enumerate(steps):
        site.pages["/"] = Answer(f"night {night}", status)
        crawl(site.url, warc=True, retries=0, **flags)
    kept = b"".join(gzip.decompress(path.read_bytes()) for path in crawl.state.rglob("*.warc.gz"))
    assert [kept.count(b"night %d" % night) for night in range(5)] == [1] * 5
