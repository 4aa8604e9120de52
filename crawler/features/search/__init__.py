"""Searching the stored pages: by words in `index.py`, and by a pattern or a selector in `scanning.py`."""

from dataclasses import dataclass

from ...core.gaps import such_as
from ...core.messages import count
from ...core.results import Result

TEXTS = Result[list[str]]("texts")
"""Of a page's main part, and of the rest."""
MATCHES = Result[list[str]]("matches")
NO_BODY = "no stored body"


@dataclass
class Unsearched:
    """Pages that a search could not look at, for one cause."""

    cause: str
    example: str
    count: int = 0

    @property
    def warning(self) -> str:
        pages = f"{count(self.count, 'page')} could not be searched{such_as(self.example, self.count)}"
        if self.cause == NO_BODY:
            return f"{pages}, for want of a stored body: `crawler resume --replay` fetches what is missing"
        return f"{pages}: {self.cause}"
