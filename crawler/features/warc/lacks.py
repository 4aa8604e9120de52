"""What the end of a run says of the assets and the bodies that an archive or a mirror does not have whole."""

import shlex
from collections.abc import Iterator

from ...core import cuts, messages
from ...core.model import Error, Kind
from ...core.settings import Settings
from ...store import records
from ...store.database import Store
from ...store.folder import StateFolder

_LISTED = 10
_LISTED_ASSETS = 50
_BATCH = 1000
# What the user has left out comes last.
_MISSING = f"""
    SELECT url, coalesce(error || coalesce(': ' || error_detail, ''), 'it answered ' || status), false
    FROM records JOIN urls USING (id)
    WHERE records.kind = {Kind.ASSET} AND (error NOT NULL OR status >= 400) AND NOT truncated
    UNION ALL SELECT url, detail, reason IN ('excluded', 'known') FROM skips WHERE kind = {Kind.ASSET}
"""


def missing_assets(store: Store) -> Iterator[str]:
    if total := store.db.execute(f"SELECT count(*) FROM ({_MISSING})").fetchone()[0]:
        yield f"{messages.count(total, 'asset')} {'is' if total == 1 else 'are'} missing:"
    for url, cause, _ in store.db.execute(f"{_MISSING} ORDER BY 3, 1 LIMIT {_LISTED_ASSETS}"):
        yield f"  {url}  ({cause})"
    if total > _LISTED_ASSETS:
        yield f"  and {total - _LISTED_ASSETS:,} more, which `crawler export` and `export skipped` have"


def cut_bodies(folder: StateFolder, store: Store, settings: Settings) -> Iterator[str]:
    """The lines that name the truncated records, and the command that fetches them again."""
    is_cut = f"{records.CUT} AND NOT rendered"  # The archive has a rendered page as it came.
    if not (total := sum(map(len, store.records.batches(is_cut, _BATCH)))):
        return
    yield f"{messages.count(total, 'record')} {'is' if total == 1 else 'are'} truncated:"
    listed, flags = 0, {}
    for batch in store.records.batches(is_cut, _BATCH):
        for url, record in batch:
            if (listed := listed + 1) <= _LISTED:
                yield f"  {url.url}  ({record.error_detail or 'only part of it could be read'})"
            if (detail := record.error_detail or "").startswith(cuts.AT_SIZE):
                flags["--max-bytes"] = f"{10 * settings.tuning.stream_bytes / 1e9:g}GB"
            elif detail.startswith(cuts.AT_TIME) or record.error == Error.TIMEOUT:
                flags["--timeout"] = f"{10 * settings.timeout:g}"
            elif not detail.startswith((cuts.BROKEN, cuts.NO_ROOM)):
                flags.setdefault("--max-bytes", "none")
    if total > _LISTED:
        yield f"  and {total - _LISTED:,} more, which `crawler export` marks as truncated"
    script = ["--script", path] if (path := settings.chosen.get("script")) else []
    words = ["crawler", "resume", "--state", str(folder.path), *script, "--retry-failed"]
    command = shlex.join([*words, *(word for flag in flags.items() for word in flag)])
    yield f"To fetch {'it' if total == 1 else 'them'} again: {command}"
