"""The bodies that have arrived, and wait in the mirror's hidden folder until the crawl ends.

Each is named after its URL and its content, and is there before its record is committed. So a kill leaves
nothing to undo, and a maintenance page never takes the place of the file that it stood in for.
"""

from hashlib import sha256
from pathlib import Path

from ...core import codings, urls
from ...core.model import Format, Kind, Request, Response
from ...fetch.keepers import Exchange, Keepers
from ...fetch.spool import Draft, Payload, naming_disk_errors, room_in
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.manifest import Manifest

MIRRORED = (200, 203)
_BODILESS = (Format.UNREAD, Format.ARCHIVED)


def version(digest: int | None, size: int) -> str:
    """It tells one of a URL's bodies from another."""
    return f"{(digest or 0) % 2**64:x}-{size}"


def is_stored_whole(response: Response) -> bool:
    return response.format not in _BODILESS and not response.truncated


class Arrivals:
    def __init__(self, root: Path, state: StateFolder) -> None:
        self.root = root.resolve()
        hidden = self.root / ".mirror"
        self.manifest = hidden / "manifest.jsonl"
        self.folder = hidden / sha256(bytes(state.path.resolve())).hexdigest()[:16]
        """Several crawls may write to one mirror, as the parts of one do."""
        with naming_disk_errors(self.root):
            self.folder.mkdir(parents=True, exist_ok=True)

    def path(self, url: str, body_version: str) -> Path:
        return self.folder / f"{urls.fingerprint(url) % 2**64:016x}-{body_version}"


class Stock:
    """The mirror's keeper."""

    def __init__(self, arrivals: Arrivals, store: Store, keepers: Keepers) -> None:
        self._arrivals, self._keepers, self.folder = arrivals, keepers, arrivals.folder
        with naming_disk_errors(arrivals.root):
            self._manifest = Manifest(store.db, arrivals.root, arrivals.manifest)
            for left in self.folder.glob("*.partial"):
                left.unlink()

    def room(self, promised: int) -> int:
        return room_in(self.folder, promised, copies=1 + len(self._keepers.each))

    def keep(self, exchange: Exchange, response: Response, payload: Payload) -> None:
        if exchange.cut or response.error or response.status not in MIRRORED:
            return
        if not exchange.request.startswith(b"GET ") or (
            is_stored_whole(response) and not exchange.is_side_request
        ):
            return
        draft, coded = Draft(self.folder), response.headers.get("content-encoding", "").replace("\n", ",")
        try:
            with naming_disk_errors(self._arrivals.root):
                with draft.path.open("wb") as file:
                    file.writelines(codings.stream(self._keepers.pieces(payload), codings.named_in(coded)))
                draft.path.replace(self._arrivals.path(exchange.url, version(response.digest, response.size)))
        except codings.CodingError:
            pass  # The mirror says that it lacks this one.
        finally:
            draft.discard()

    def lacks(self, request: Request, stored: Response) -> bool:
        is_wanted = (
            request.kind not in (Kind.CHECK, Kind.ROBOTS, Kind.SOFT_404_PROBE) and request.method == "GET"
        )
        has_failed = stored.error or (stored.truncated and stored.format == Format.ARCHIVED)
        if not is_wanted or has_failed or stored.status not in MIRRORED or is_stored_whole(stored):
            return False
        wanted, line = (
            version(stored.digest, stored.size),
            self._manifest.of_url(urls.fingerprint(request.url)),
        )
        is_in_place = line and line.state == wanted and (self._arrivals.root / line.file).exists()
        return not (is_in_place or self._arrivals.path(request.url, wanted).exists())
