"""Which parts have their newest work on another machine. The list outlives the crawl's store."""

import json
from pathlib import Path

from ...core.errors import StateError


class Homes:
    def __init__(self, parts: Path) -> None:
        self._path = parts / "homes.json"
        try:
            stored = json.loads(self._path.read_text()) if self._path.exists() else {}
        except ValueError:
            raise StateError(f"{self._path} is damaged. Delete it, and the parts go on from here") from None
        self.disks: dict[int, str] = {int(number): disk for number, disk in stored.get("disks", {}).items()}
        """The disk on which each part last ran."""
        self.away: set[int] = set(stored.get("away", ()))

    def note(self, number: int, disk: str, is_away: bool) -> None:
        self.disks[number] = disk
        (self.away.add if is_away else self.away.discard)(number)
        draft = self._path.with_suffix(".partial")
        draft.write_text(json.dumps({"disks": self.disks, "away": sorted(self.away)}))
        draft.replace(self._path)
