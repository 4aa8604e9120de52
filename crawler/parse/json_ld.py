"""A page's JSON-LD."""

import json
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser


def blocks(tree: LexborHTMLParser) -> Iterator[Any]:
    """Each block's value, or else the exception that says why it is not JSON."""
    for script in tree.css('script[type^="application/ld+json" i]'):
        try:
            if text := script.text().strip():
                yield json.loads(text, strict=False)  # Sites leave line breaks in strings.
        except (ValueError, RecursionError) as error:
            yield error
