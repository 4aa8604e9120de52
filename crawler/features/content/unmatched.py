"""Pages on which --content-selector gives no text. Some never had any, and some have lost it."""

from collections.abc import Iterator

from ...core.gaps import Code, Gap, such_as
from ...core.messages import count
from ...store.database import Store
from ...store.scratch import temp_table
from . import UNMATCHED

_PAGES = f"FROM results JOIN records USING (sequence) JOIN urls USING (id) WHERE name = '{UNMATCHED.name}'"
_WITH_TEXT = "FROM records JOIN extras USING (sequence) JOIN urls USING (id) WHERE content != ''"


def compare(store: Store, previous: Store) -> None:
    """Mark those that had text in the previous crawl, or had lost it by then."""
    if not _count(store, "true")[0]:
        return
    had_text = temp_table(store.db, "(fingerprint INTEGER PRIMARY KEY)")
    query = f"SELECT fingerprint {_WITH_TEXT} UNION ALL SELECT fingerprint {_PAGES} AND value = 'true'"
    with store.transaction():
        store.db.executemany(f"INSERT OR IGNORE INTO {had_text} VALUES (?)", previous.db.execute(query))
        store.db.execute(
            f"UPDATE results SET value = 'true' WHERE name = '{UNMATCHED.name}' "
            f"AND sequence IN (SELECT sequence {_PAGES} AND fingerprint IN {had_text})"
        )


def gaps(store: Store, selector: str) -> Iterator[Gap]:
    number, example = _count(store, "value = 'true'")
    if number:
        hint = (
            f"--content-selector {selector} has stopped matching on {count(number, 'page')}"
            f"{such_as(example, number)}: change it, or accept the site as it is with --restart"
        )
    elif not _has_matched(store):
        number, example = _count(store, "true")
        hint = f"--content-selector {selector} matched no text on any page"
    if number:
        yield Gap(Code.CONTENT_SELECTOR, number, example, hint, hides_links=False)


def hints(store: Store, selector: str) -> Iterator[str]:
    number, example = _count(store, "value = 'false'")
    if number and _has_matched(store):
        pages = f"{count(number, 'page')}{such_as(example, number)}"
        yield f"--content-selector {selector} matched no text on {pages}"


def _has_matched(store: Store) -> bool:
    """A PDF or a text file has content whatever the selector."""
    return store.db.execute(f"SELECT 1 {_WITH_TEXT} AND content_type LIKE '%html%'").fetchone() is not None


def _count(store: Store, condition: str) -> tuple[int, str | None]:
    number, example = store.db.execute(f"SELECT count(*), min(url) {_PAGES} AND {condition}").fetchone()
    return number, example
