"""Bringing the store of a whole crawl up to date with its parts, where no run has done so."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory

from ...core.errors import UsageError
from ...features.parts.homes import Homes
from ...store.folder import BusyError, StateFolder
from ..folders import state_folder

_INHERITED = (
    *("runs", "scope", "judged_by", "prepared", "is_refresh"),
    *("used_script", "used_login", "script_hash", "signed_in"),
)


def catch_up_unless_running(folder: StateFolder) -> None:
    if _is_behind(folder):
        with suppress(BusyError), folder.locked():
            catch_up(folder)


@contextmanager
def as_one(parts: Sequence[StateFolder]) -> Iterator[StateFolder]:
    """A temporary whole, of parts that were started by hand and may be anywhere."""
    with TemporaryDirectory(prefix="crawler-") as scratch:
        (whole := state_folder(scratch)).parts.mkdir()
        for part in parts:
            with part.reading() as store:
                number = store.meta.settings.get("part", "").partition("/")[0]
                if not number or store.meta.whole_id or (whole.parts / number).exists():
                    raise UsageError("this export takes one --state at a time, or the parts of one crawl")
            (whole.parts / number).symlink_to(part.path.resolve())
        catch_up(whole)
        yield whole


def catch_up(folder: StateFolder) -> None:
    """The folder is locked. Either its last run was killed, or its parts were started by hand."""
    if not _is_behind(folder):
        return
    from .merge import merge  # Most readers find nothing to do.

    stamps = _stamps(folder) if _is_by_hand(folder) else []
    if stamps:
        _take_after_parts(folder, stamps)
    with folder.writing() as whole:
        for _ in merge(folder, whole):
            pass
        with whole.transaction():
            whole.meta.parts_by_hand = stamps


def _is_by_hand(folder: StateFolder) -> bool:
    if not folder.exists():
        return True
    with folder.reading() as store:
        return bool(store.meta.parts_by_hand)


def _is_behind(folder: StateFolder) -> bool:
    if not folder.exists():
        return bool(_stamps(folder))
    with folder.reading() as store:
        if stamps := store.meta.parts_by_hand:
            return store.meta.gaps_in_parts is not None or stamps != _stamps(folder)
        return store.meta.gaps_in_parts is not None and not Homes(folder.parts).away


def _stamps(folder: StateFolder) -> list[list[float]]:
    """For each part that was started by hand: its number, when it began, and when it last changed."""
    stamps = []
    for path in sorted(folder.parts.glob("*/crawl.db")):
        with (part := state_folder(path.parent)).reading() as store:
            number = store.meta.settings.get("part", "").partition("/")[0]
            if store.meta.whole_id or not number:
                continue
            if number != path.parent.name:
                raise UsageError(f"{part.path} holds part {number}: name its folder {folder.parts / number}")
            stamps.append([int(number), store.meta.created_at, part.last_run()])
    return stamps


def _take_after_parts(folder: StateFolder, stamps: list[list[float]]) -> None:
    """When all the parts have started over, so does the whole, and `diff` can compare the two."""
    began = min(stamp[1] for stamp in stamps)
    with ExitStack() as stack:
        parts = [
            stack.enter_context(state_folder(folder.parts / str(stamp[0])).reading()) for stamp in stamps
        ]
        model = max(parts, key=lambda part: len(part.meta.runs)).meta
        is_new = has_earlier = folder.exists()
        if has_earlier:
            with folder.reading() as old:
                is_new = old.meta.created_at != began
        if is_new:
            from ...features.changes.current import remember

            remember(folder)
        if not has_earlier:  # It is about to hold copies of the parts' private files.
            folder.path.chmod(0o700)
        is_kept = has_earlier and not is_new
        whole = stack.enter_context(folder.writing() if is_kept else folder.starting_afresh(has_earlier))
        settings = model.settings
        whole.meta.settings = {"parts": int(settings.pop("part").partition("/")[2]), **settings}
        whole.meta.id, whole.meta.created_at = whole.meta.id or os.urandom(8).hex(), began
        whole.meta.parts_by_hand, whole.meta.gaps_in_parts = stamps, []
        for name in _INHERITED:
            setattr(whole.meta, name, getattr(model, name))
