"""Reading the screenshots out of the stored responses."""

from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from ...core.compression import DamagedBodyError
from ...core.errors import UsageError
from ...core.messages import count, log
from ...store import filenames
from ...store.folder import StateFolder
from ...store.pages import StoredPage, StoredPages
from ...store.responses import Responses
from . import snapshots


def screenshot(responses: Responses, page: StoredPage) -> str:
    """In Base64. Empty if the page has none."""
    with suppress(DamagedBodyError):
        if page.rendered and (stored := responses.get(page.fingerprint)):
            return snapshots.read(stored.original).screenshot
    return ""


def export(folder: StateFolder, output: str | None) -> str:
    if output in (None, "-"):
        raise UsageError("export screenshots needs a folder to write to: -o DIR")
    written = lacking = 0
    with folder.reading() as store, Responses.reading(folder.path, store.meta.created_at) as responses:
        if not store.meta.settings.get("screenshots"):
            raise UsageError("this crawl took no screenshots: run it again with --screenshots")
        for page in StoredPages(store, responses).where("rendered"):
            if not (picture := screenshot(responses, page)):
                lacking += 1
                continue
            *folders, name = filenames.parts_of(page.url, lambda name: name.removesuffix(".html"))
            # Requests may differ only in their actions or their routes, so the URL is not name enough.
            _write(Path(output, *folders, f"{name}~{page.fingerprint % 2**64:016x}.png"), b64decode(picture))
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
