"""A web crawler that can be killed at any instant and loses nothing.

    async for page in crawler.crawl(["https://example.org"], depth=2):
        print(page.status, page.url)

The names in `__all__`, here and in `crawler.bloom`, are public. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import crawl
    from .model import Page, StateError, UsageError

__version__ = "1.0.0"
__all__ = ["Page", "StateError", "UsageError", "__version__", "crawl"]


def __getattr__(name: str) -> Any:
    # On first use, so that `crawler --version`, the parsers and `crawler.bloom` never load aiohttp.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api" if name == "crawl" else ".model", __name__), name)


def __dir__() -> list[str]:
    return __all__
