"""The parts of a split crawl, which pass links to each other through Redis and end together.

Each part's store is the truth. Redis holds only what the parts say again and again, so it may lose anything.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ...core.errors import UsageError
from ...core.gaps import Code, Gap
from ...core.settings import Settings, readers
from ...core.settings.flags import Topic, flag_name
from ...store.steps import Tables
from ..feature import Feature
from ..workers import WorkersSettings

if TYPE_CHECKING:
    from ...frontier.admission import Admission
    from ...frontier.seams import LinkGate
    from ...store.database import Store


_TABLES = """
-- The links to other parts' hosts.
CREATE TABLE outbound (
    part INTEGER NOT NULL, sequence INTEGER NOT NULL, fingerprint INTEGER NOT NULL, url TEXT NOT NULL,
    kind INTEGER NOT NULL, request TEXT, parent INTEGER, depth INTEGER NOT NULL, chain BLOB NOT NULL,
    is_new INTEGER NOT NULL, PRIMARY KEY (part, sequence)
) WITHOUT ROWID;
CREATE INDEX outbound_by_fingerprint ON outbound (fingerprint);
"""


class PartsSettings(WorkersSettings):
    # fmt: off
    part: str | None = Topic.MACHINES(
        None, "Be number K of N crawls that split the sites between them. With --redis, they pass links to "
        "each other.", readers.part, "K/N")
    # fmt: on


class PartsFeature(Feature):
    settings = PartsSettings

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if not PartsSettings.of(settings).part:
            return
        for name in filter(settings.chosen.get, ("audit", "fail_on_broken", "expect_redirects", "junit")):
            raise UsageError(
                f"{flag_name(name)} cannot be used with --part, since no part sees the whole crawl"
            )
        if settings.base_url:
            raise UsageError("a FOLDER cannot be used with --part, since it is one site")

    def tables(self) -> Tables:
        return Tables(_TABLES)

    def gate(self, settings: Settings, store: "Store", admission: "Admission") -> "LinkGate | None":
        if not (own := PartsSettings.of(settings)).part:
            return None
        from .gate import LinkExchange

        return LinkExchange(store, own, admission)

    def gaps(self, store: "Store") -> Iterable[Gap]:
        from ...store.queries import first_url

        if store.meta.awaits_parts:
            hint = "the parts have not finished together: run them all again, with --redis"
            yield Gap(Code.PARTS, 1, first_url(store), hint, is_fatal=store.meta.stopped_by != "time")


FEATURE = PartsFeature()
