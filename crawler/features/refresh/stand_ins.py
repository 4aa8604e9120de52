"""Answers that only stand in for their pages: a maintenance page, or a login form."""

import json
from collections.abc import Iterable, Iterator

from ...core import urls
from ...core.model import Kind, unpack
from ...store.database import Store
from ...store.schema import TROUBLED
from ..changes.earlier import Earlier

_LEAST = 3
_SIZE_OF_A_TOKEN = 100  # A challenge or an error page differs from one request to the next by about this.
_REPEATS = 20  # A page that asks for a login may name its own address this often, in links and scripts.
_MOST = 0.8
_GROUPS = f"""SELECT url, {{0}}, json_group_array(json_array(bytes, length(url), fingerprint))
    FROM records JOIN urls USING (id)
    WHERE records.kind IN ({Kind.PAGE}, {Kind.SEED}) AND status BETWEEN 200 AND 299 AND {{0}} NOT NULL
        AND {{1}}
    GROUP BY substr(url, 1, instr(substr(url, 9), '/') + 8), {{0}}
    HAVING count(*) >= {_LEAST}"""


def alike_pages(store: Store, earlier: Earlier) -> Iterator[tuple[str, list[int]]]:
    """The site and the fingerprints of each group of pages that used to differ.

    A page can be in two: by its body, and by its title and size.
    """
    # A rendered page's size is that of the shell that all its app's pages share.
    for column, field, condition in ("digest", "body", "true"), ("title", "title", "NOT rendered"):
        for url, shared, listed in store.db.execute(_GROUPS.format(column, condition)).fetchall():
            group, before = list[int](), set[object]()
            for fingerprint in _of_one_size(json.loads(listed)):
                page = earlier.summary(fingerprint)
                if page is None or getattr(page, field) != shared:
                    group.append(fingerprint)
                    before.update([getattr(page, field)] if page and len(before) < _LEAST else ())
            if len(before) == _LEAST:
                yield urls.origin(url).site, group


def _of_one_size(pages: list[list[int]]) -> list[int]:
    """Those of the usual size, if most are. A fault in a template can give real pages one title too."""
    usual_size, usual_length, _ = sorted(pages)[len(pages) // 2]
    near = [
        fingerprint
        for size, length, fingerprint in pages
        if abs(size - usual_size) <= _SIZE_OF_A_TOKEN + _REPEATS * abs(length - usual_length)
    ]
    return near if len(near) >= _MOST * len(pages) else []


def locked_pages(store: Store, earlier: Earlier) -> Iterator[int]:
    """The fingerprints of pages that now ask for a password, and have lost their title or a link."""
    query = (
        f"SELECT id, fingerprint, title FROM records JOIN urls USING (id) WHERE ({TROUBLED}) "
        "AND has_password_field AND status BETWEEN 200 AND 299"
    )
    for url_id, fingerprint, title in store.db.execute(query).fetchall() if store.meta.signed_in else ():
        if (old := earlier.version(fingerprint)) and old.is_page and not old.has_password_field:
            lost = set(unpack(old.links or b"")).difference(unpack(store.records.links(url_id).fingerprints))
            if title != old.title or (lost and not store.meta.links_dropped):
                yield fingerprint


def mark(store: Store, fingerprints: Iterable[int]) -> None:
    query = (
        "SELECT fingerprint, fetched_at, digest FROM records JOIN urls USING (id) "
        "WHERE fingerprint IN (SELECT value FROM json_each(?))"
    )
    listed = list(fingerprints)
    store.meta.stand_ins = list(map(list, store.db.execute(query, (json.dumps(listed),)))) if listed else []
