"""What a crawl does when the parser itself fails."""

import pytest
from sites import Answer

from crawler.core.errors import StateError


@pytest.fixture
def break_library(tmp_path, monkeypatch):
    """Parser processes inherit sys.path, so a module put first on it stands in for an installed one."""

    def replace(name, source):
        (folder := tmp_path / "libraries").mkdir()
        (folder / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(folder)

    return replace


@pytest.mark.parametrize("error", ["KeyError", "BaseException"])
def test_a_bug_in_the_parser_is_shown_as_ours_and_the_crawl_goes_on(
    serve, crawl, break_library, caplog, error
):
    break_library("html_to_markdown", f"def __getattr__(name):\n    raise {error}('the cause')")
    site = serve({"/text": Answer("words", type="text/plain"), ...: "<p>page"})
    pages = crawl(*(f"{site.url}/{path}" for path in [*range(8), "text"]), content="text")
    assert pages.pop("/text").content == "words"
    assert [page.error for page in pages.values()] == ["too_complex"] * 8
    assert pages["/0"].error_detail.startswith(f"a bug in the crawler: parsing raised {error}")
    shown = [message for message in caplog.messages if "Traceback" in message]
    assert len(shown) == 3
    assert all(part in shown[0] for part in (site.url, "convert.py", "the cause"))


def test_a_crash_of_the_parser_shows_its_last_words(serve, crawl, break_library, caplog):
    break_library("html_to_markdown", "import os\nos.write(2, b'the cause')\nos._exit(3)")
    site = serve({"/": "<p>page"})
    assert crawl(site.url, content="text")["/"].error_detail == "parsing it crashed the parser"
    assert f"{site.url}/: parsing it crashed the parser: the cause" in caplog.messages


def test_a_parser_that_cannot_start_says_why(serve, crawl, break_library):
    break_library("selectolax", "raise ImportError('the cause')")
    with pytest.raises(StateError, match=r"cannot start a parser process .*ImportError: the cause"):
        crawl(serve({"/": "<p>page"}).url)
