"""A URL's template: what is left of it without its numbers and its parameters' values.

The URLs of one template are taken to come from the same code on the server, so a few can stand for all.
"""

import re
from typing import NamedTuple

_ESCAPE_OR_DIGITS = re.compile(r"(%[0-9A-F]{2})|[0-9]+")


class Template(NamedTuple):
    segments: tuple[str, ...]
    """Of the path. The last is empty after a trailing slash."""
    parameters: tuple[str, ...]
    """Their names, sorted. A value that has no name is `*`."""

    @classmethod
    def of(cls, target: str) -> "Template":
        """`target` is a URL's path and query."""
        path, _, query = target.partition("?")
        parts = (part.partition("=") for part in query.split("&") if part)
        names = {masked(name) if equals else "*" for name, equals, _ in parts}
        return cls(tuple(map(masked, path.split("/")[1:])), tuple(sorted(names)))


def masked(text: str) -> str:
    """With `{n}` for each number. The digits of a percent escape are no number."""
    return text if text.isalpha() else _ESCAPE_OR_DIGITS.sub(lambda match: match[1] or "{n}", text)
