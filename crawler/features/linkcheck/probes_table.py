"""Each site's answer to a request for a page that cannot exist."""

import json
from typing import NamedTuple

from ...store.database import Store
from .results import PageSignals


class Answer(NamedTuple):
    status: int | None
    redirect: str | None
    title: str | None
    markup: PageSignals
    digest: int | None = None


def save(store: Store, site: str, answer: Answer) -> None:
    store.db.execute("INSERT OR REPLACE INTO made_up VALUES (?, ?)", (site, json.dumps(answer)))


def answer(store: Store, site: str) -> Answer | None:
    row = store.db.execute("SELECT answer FROM made_up WHERE site = ?", (site,)).fetchone()
    return Answer(*json.loads(row[0])) if row else None


def any_exists(store: Store) -> bool:
    """Whether some site has answered with a page or a redirect."""
    query = "SELECT 1 FROM made_up WHERE json_extract(answer, '$[0]') < 400"
    return store.db.execute(query).fetchone() is not None
