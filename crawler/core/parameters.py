"""Taking the parameters that --strip-param names off a URL."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote_plus


def stripper(names: Sequence[str]) -> Callable[[str], str] | None:
    """A function from a URL to the same without those parameters. None if there are no names."""
    if not names:
        return None
    named = re.compile("|".join(re.escape(name).replace(r"\*", ".*") for name in names), re.DOTALL)

    def is_named(part: str) -> bool:
        name = part.partition("=")[0]
        return bool(named.fullmatch(name) or named.fullmatch(unquote_plus(name)))

    def strip(url: str) -> str:
        document, mark, route = url.partition("#")
        path, _, query = document.partition("?")
        kept = "&".join(part for part in query.split("&") if not is_named(part))
        return url if kept == query else (f"{path}?{kept}" if kept else path) + mark + route

    return strip
