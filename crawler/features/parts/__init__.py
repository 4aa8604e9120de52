"""The parts of a split crawl, which pass links to each other and end together. Start at `part.py`.

Each part's store is the truth. The exchange holds only what the parts say again and again, so it may lose
anything. It is Redis for parts that are started by hand, and `caller.py` for those of --parts.
"""

from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import UsageError
from ...core.gaps import Code, Gap
from ...core.settings import Settings, readers
from ...core.settings.flags import Life, Topic, flag_name
from ...store.steps import Tables
from ..feature import Feature
from ..workers import WorkersSettings

if TYPE_CHECKING:
    from ...frontier.admission import Admission
    from ...frontier.seams import LinkGate
    from ...store.database import Store
    from .line import LineExchange
    from .messages import Order

MAX_PARTS = 100
"""Each reads the status of every other, so the traffic grows faster than their number."""
_NEED_THE_WHOLE = ("audit", "fail_on_broken", "expect_redirects", "junit")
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
    parts: int | None = Topic.MACHINES(
        None, "Split the sites between this many processes, on this machine or on --cluster.",
        readers.whole(1, MAX_PARTS), "N")
    cluster: str | None = Topic.MACHINES(
        None, "The Dask scheduler on whose workers the parts run. Never stored.", readers.url("tcp", "tls"),
        "ADDRESS", life=Life.RUN)
    collect: bool = Topic.MACHINES(True, "Leave the parts' folders on their machines.", life=Life.RUN)
    part: str | None = Topic.MACHINES(
        None, "Be number K of N crawls that split the sites between them. With --redis, they pass links to "
        "each other.", readers.part, "K/N")
    # fmt: on

    # Of a part that has a caller.
    order: "Order | None" = None
    exchange: "LineExchange | None" = None


def _check_whole(settings: PartsSettings) -> None:
    chosen = settings.chosen
    refused = {
        "--part": (settings.part, "it starts all the parts itself"),
        "--redis": (settings.redis, "Dask carries the parts' links"),
        "--no-verify": (not settings.verify, "a part must be sure of the links that it has"),
        "a FOLDER": (settings.base_url, "that is one site"),
        "--mirror": (chosen.get("mirror"), "parts cannot share its folder: use --warc, then `export mirror`"),
        "-o -": (settings.output == "-", "the pages come together at the end: give -o FILE"),
        "--verbose": (settings.verbose, "the pages come together at the end"),
    }
    for name, (is_given, reason) in refused.items():
        if is_given:
            raise UsageError(f"{name} cannot be used with --parts, since {reason}")
    for name in () if settings.collect else filter(chosen.get, ("output", *_NEED_THE_WHOLE)):
        raise UsageError(f"{flag_name(name)} needs the parts' pages, which --no-collect leaves behind")
    for name in filter(chosen.get, ("script", "cookies")):
        if not Path(chosen[name]).is_file():
            raise UsageError(f"with --parts, {flag_name(name)} must be a file, and {chosen[name]} is none")
    if not (find_spec("distributed") and find_spec("cryptography")):
        raise UsageError("--parts needs Dask: pip install 'bloom-crawler[cluster]'")


class PartsFeature(Feature):
    settings = PartsSettings

    def check(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if (own := PartsSettings.of(settings)).parts:
            return _check_whole(own)
        if own.cluster or not own.collect:
            raise UsageError(f"{'--cluster' if own.cluster else '--no-collect'} needs --parts N")
        if not own.part or own.order:
            return None
        for name in filter(settings.chosen.get, _NEED_THE_WHOLE):
            raise UsageError(
                f"{flag_name(name)} cannot be used with --part, which sees only its own sites: use --parts"
            )
        if settings.base_url:
            raise UsageError("a FOLDER cannot be used with --part, since it is one site")
        return None

    def tables(self) -> Tables:
        return Tables(_TABLES)

    def gate(self, settings: Settings, store: "Store", admission: "Admission") -> "LinkGate | None":
        if not (own := PartsSettings.of(settings)).part:
            return None
        from .gate import LinkExchange

        return LinkExchange(store, own, admission)

    def gaps(self, store: "Store") -> Iterable[Gap]:
        from ...store.queries import first_url

        meta = store.meta
        if meta.gaps_in_parts is not None:
            yield from (Gap(*stored) for stored in meta.gaps_in_parts if stored[0] != Code.PARTS)
            hint = (
                "the parts' latest pages are not in this folder yet: they come when a run ends, "
                "unless it has --no-collect"
            )
            yield Gap(Code.PARTS, 1, first_url(store), hint)
        elif meta.awaits_parts and "parts" in meta.settings and not meta.parts_by_hand:
            if not store.queue.length:  # Otherwise that is the gap.
                hint = "the parts have yet to finish together: `crawler resume` carries on"
                yield Gap(Code.UNFINISHED, 0, first_url(store), hint)
        elif meta.awaits_parts:
            hint = "the parts have not finished together: run them all again, with --redis"
            yield Gap(Code.PARTS, 1, first_url(store), hint, is_fatal=meta.stopped_by != "time")


FEATURE = PartsFeature()
