"""A built site, served on loopback in place of the address at which it will be published."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from os.path import isdir, isfile
from pathlib import Path

from aiohttp import web

from ...core import folders, urls


@asynccontextmanager
async def serve_folder(folder: Path, base_url: str) -> AsyncIterator[Callable[[str], str | None]]:
    """Gives a function from a URL to its local twin, or to None if the folder does not cover it."""
    site, mount = urls.origin(base_url).site, urls.target(base_url)
    runner = web.ServerRunner(
        web.Server(partial(_respond, folder, mount), access_log=None, max_line_size=1 << 16)
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        local = f"http://127.0.0.1:{runner.addresses[0][1]}"

        def stand_in(url: str) -> str | None:
            target = urls.target(url)
            covered = (target.partition("?")[0] + "/").startswith(mount) or target == "/robots.txt"
            return local + target if covered and urls.origin(url).site == site else None

        yield stand_in
    finally:
        await runner.cleanup()


async def _respond(folder: Path, mount: str, request: web.BaseRequest) -> web.StreamResponse:
    """Answer as static hosts do: a folder by its index, and /about by about.html."""
    path = request.raw_path.partition("?")[0]
    files = [folder / name for name in folders.files_for(mount, path)]
    # Unlike pathlib's, this test takes a name that is too long for one that is absent.
    if file := next(filter(isfile, files), None):
        return web.FileResponse(file)
    folders_there = ((folder / index).parent for index in folders.files_for(mount, f"{path}/"))
    if not path.endswith("/") and any(map(isdir, folders_there)):
        return web.Response(status=301, headers={"Location": f"./{path.rpartition('/')[2]}/"})
    return web.Response(status=404)
