"""Pages that used to differ and are now alike, as those of a site or a section under maintenance are."""

from collections.abc import Iterator

from ...core import urls
from ...core.model import Kind
from ...store.database import Store
from .earlier import Earlier

_LEAST = 3
_SIZE_OF_A_TOKEN = 100  # A challenge or an error page differs from one request to the next by about this.
_GROUPS = f"""SELECT url, group_concat(fingerprint) FROM records JOIN urls USING (id)
    WHERE records.kind IN ({Kind.PAGE}, {Kind.SEED}) AND status BETWEEN 200 AND 299 AND {{0}} NOT NULL
        AND {{1}}
    GROUP BY substr(url, 1, instr(substr(url, 9), '/') + 8), {{0}}
    HAVING count(*) >= {_LEAST} AND max(bytes) - min(bytes) <= {_SIZE_OF_A_TOKEN}"""


def alike_pages(store: Store, earlier: Earlier) -> Iterator[tuple[str, list[int]]]:
    """Each group's site and fingerprints. A page can be in two: by its body, and by its title and size."""
    # A rendered page's size is that of the shell that all its app's pages share.
    for column, field, condition in ("digest", "body", "true"), ("title", "title", "NOT rendered"):
        for url, listed in store.db.execute(_GROUPS.format(column, condition)).fetchall():
            group, before = list(map(int, listed.split(","))), set()
            for page in filter(None, map(earlier.summary, group)):
                before.add(getattr(page, field))
                if len(before) == _LEAST:
                    yield urls.origin(url).site, group
                    break
