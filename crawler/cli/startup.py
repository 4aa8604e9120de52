"""Loading the crawler for a command that crawls. That costs as much as hundreds of pages do."""

import gc
from collections.abc import Mapping
from typing import Any


def load(given: Mapping[str, Any]) -> None:
    gc.disable()  # Importing makes no garbage. `loop.run` turns the collector on again.
    if not (given.get("script") or given.get("config")):  # The user's own code may use aiohttp's defaults.
        from ..fetch.transports.tls import import_aiohttp_without_certificates

        import_aiohttp_without_certificates()
