"""A web crawler that can be killed at any instant and loses nothing.

    for page in crawler.crawl(["https://example.org"], depth=2):
        print(page.status, page.url)

The names in `__all__`, here and in `crawler.bloom`, are public. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import crawl, scrape
    from .core.actions import Click, Fill, Press, Run, Scroll, Select, WaitFor
    from .core.errors import HandlerError, StateError, UsageError
    from .core.gaps import IncompleteError
    from .core.results import Page
    from .features.scripts.login import Session
    from .features.scripts.request import Request
    from .features.scripts.response import Failure, LoggedOut, Response, Retry

__version__ = "2.0.0"
__all__ = [
    "Click",
    "Failure",
    "Fill",
    "HandlerError",
    "IncompleteError",
    "LoggedOut",
    "Page",
    "Press",
    "Request",
    "Response",
    "Retry",
    "Run",
    "Scroll",
    "Select",
    "Session",
    "StateError",
    "UsageError",
    "WaitFor",
    "__version__",
    "crawl",
    "scrape",
]
_MODULES = {
    "crawl": ".api",
    "scrape": ".api",
    **dict.fromkeys(["Click", "Fill", "Press", "Run", "Scroll", "Select", "WaitFor"], ".core.actions"),
    "IncompleteError": ".core.gaps",
    "Page": ".core.results",
    "Request": ".features.scripts.request",
    **dict.fromkeys(["Failure", "LoggedOut", "Response", "Retry"], ".features.scripts.response"),
    "Session": ".features.scripts.login",
}

if not TYPE_CHECKING:  # A type checker would take this to mean that any name exists.

    def __getattr__(name: str) -> Any:
        # On first use, so that `crawler --version`, the parsers and `crawler.bloom` never load aiohttp.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES.get(name, ".core.errors"), __name__), name)


def __dir__() -> list[str]:
    return __all__
