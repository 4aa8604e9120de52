"""The URLs that went unfetched because their patterns were closed."""

from collections.abc import Iterator

from ...core.gaps import Code, Gap, some
from ...core.messages import count
from ...core.model import Reason
from ...store import queries
from ...store.database import Store
from .tables import Sampling


def closed_patterns(store: Store) -> Iterator[Gap]:
    if closed := Sampling(store.db).closed():
        skipped = sum(each.skipped for each in closed)
        named = some([each.pattern for each in closed], "pattern")
        hint = (
            f"{count(skipped, 'URL')} went unfetched, in patterns that look endless ({named}): "
            "--follow-traps fetches them, and --exclude leaves them out"
        )
        yield Gap(
            Code.CLOSED_PATTERNS, skipped, queries.first_skip(store, Reason.TRAP, in_pattern=True), hint
        )
