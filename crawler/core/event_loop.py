"""The event loop of a process that crawls."""

import asyncio
import gc
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    # A crawl makes few cycles, and would otherwise spend its time walking the modules and the caches.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    if sys.platform == "win32":
        return asyncio.run(main)
    import resource

    import uvloop

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536) if hard > 0 else 10_240), hard)
        )
    return uvloop.run(main)
