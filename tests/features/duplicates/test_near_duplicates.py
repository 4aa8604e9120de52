"""Near-duplicates, and the MinHash that finds them."""

import pytest
from sites import Answer, to

from crawler.features.duplicates import minhash
from features.traps.shapes import prose


@pytest.mark.parametrize("words", [60, 400, 5000])
def test_sketches_estimate_what_texts_share(words):
    text, quarter = prose(0, words), prose(1, words // 4)
    whole, edited, longer = map(minhash.sketch, (text, f"{text} and", f"{quarter} {text} {quarter}"))
    assert minhash.similarity(whole, edited) > minhash.SIMILARITY > minhash.similarity(whole, longer) > 0.5
    assert set(minhash.bands(whole)) & set(minhash.bands(edited))


def test_near_duplicates_are_named_and_survive_a_refresh(serve, crawl):
    story = prose("story", 300)
    bodies = {"/": to("/a", "/b", "/c", "/d"), "/a": story, "/b": f"{story} too", "/c": story, "/d": prose(1)}

    def answer(visit):
        status = 304 if visit.headers["If-None-Match"] else 200
        return Answer(bodies[visit.path] * (status == 200), status, headers={"ETag": '"1"'})

    site = serve({...: answer})
    for refresh in (False, True):
        pages = crawl(site.url, content="text", concurrency=1, refresh=refresh)
        assert {
            path: record.near_duplicate_of for path, record in pages.items() if record.near_duplicate_of
        } == {"/b": f"{site.url}/a"}
    assert pages["/b"].not_modified
