"""Reading the screenshots out of the stored responses."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.compression import DamagedBodyError
from ...core.errors import UsageError
from ...core.messages import count, log
from ...store import filenames
from ...store.database import Store
from ...store.folder import StateFolder
from ...store.pages import StoredPages
from ...store.responses import Responses
from . import snapshots


def screenshots(store: Store) -> Iterator[tuple[int, str, int, str | None]]:
    """Each rendered page's id, URL and fingerprint, and its PNG in Base64 if it has one."""
    with StoredPages.of(store) as pages, Responses.reading(store.path.parent, store.meta.created_at) as kept:
        for page in pages.where("rendered"):
            picture = None
            with suppress(DamagedBodyError):
                if stored := kept.get(page.fingerprint):
                    picture = snapshots.read(stored.original).screenshot
            yield page.id, page.url, page.fingerprint, picture or None


def export(folder: StateFolder, output: str | None) -> str:
    if output in (None, "-"):
        raise UsageError("export screenshots needs a folder to write to: -o DIR")
    written = lacking = 0
    with folder.reading() as store:
        if not store.meta.settings.get("screenshots"):
            raise UsageError("this crawl took no screenshots: run it again with --screenshots")
        for _, url, fingerprint, picture in screenshots(store):
            if picture is None:
                lacking += 1
                continue
            *folders, name = filenames.parts_of(url, lambda name: name.removesuffix(".html"))
            # Requests may differ only in their actions or their routes, so the URL is not name enough.
            _write(Path(output, *folders, f"{name}~{fingerprint % 2**64:016x}.png"), b64decode(picture))
            written += 1
    if lacking:
        log.warning("%s had no stored screenshot: --replay takes them", count(lacking, "rendered page"))
    return f"Wrote {count(written, 'screenshot')} to {output}"


def _write(path: Path, picture: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (partial := path.with_name(f".{path.name}.partial")).write_bytes(picture)
        partial.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
