"""The browser as a program: where it is, the flags that shut its network, and its profile folder."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ...model import UsageError

MAX_HEAP_MB = 512
MAX_PROCESS_MB = 2048  # Array buffers and some of the DOM lie outside the heap.
_PROFILE_PREFIX = "bloom-crawler-browser-"
_NAMES = (
    *("chromium-headless-shell", "chrome-headless-shell", "headless_shell"),  # These take the least CPU.
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"),
    "/opt/google/chrome/chrome",
    "/opt/microsoft/msedge/msedge",
    *(
        f"/Applications/{it}.app/Contents/MacOS/{it}"
        for it in ("Chromium", "Google Chrome", "Microsoft Edge")
    ),
)
HOW_TO_INSTALL = (
    "install Chromium, Chrome or Edge (on Debian: apt install chromium-headless-shell), "
    "or give the path of one with --browser"
)

# WebSockets, WebTransport, WebRTC and prefetches are not intercepted. These flags leave them nowhere to go.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_UNUSED_FEATURES = (
    *("BackForwardCache", "RenderDocument", "ProactivelySwapBrowsingInstance", "PaintHolding"),
    *("SpareRendererForSitePerProcess", "IsolateSandboxedIframes", "HttpsUpgrades", "Prerender2"),
    *("MediaRouter", "OptimizationHints", "Translate", "WebRtcHideLocalIpsWithMdns"),
)
_FLAGS = (
    *("--headless", "--remote-debugging-pipe", "--no-first-run", "--no-startup-window", "--mute-audio"),
    *("--disable-background-networking", "--disable-component-update", "--disable-extensions"),
    *("--disable-sync", "--disable-breakpad", "--disable-dev-shm-usage", "--block-new-web-contents"),
    *("--password-store=basic", "--use-mock-keychain"),
    *("--disable-background-timer-throttling", "--disable-renderer-backgrounding"),
    *("--disable-gpu", "--disable-software-rasterizer", "--in-process-gpu", "--disable-smooth-scrolling"),
    # A tab has one process, which reports all of its frames. No two tabs share a process or any storage.
    "--disable-site-isolation-trials",
    *("--enable-features=NetworkServiceInProcess2", "--enable-low-end-device-mode"),  # These save memory.
    f"--disable-features={','.join(_UNUSED_FEATURES)}",
    f"--js-flags=--max-old-space-size={MAX_HEAP_MB}",
)


def find(given: str | None) -> str:
    """The path of the browser. Raises UsageError if there is none."""
    if sys.platform == "win32":
        raise UsageError("--render does not work on Windows, except under WSL")
    if path := next(filter(None, map(shutil.which, [given] if given else _NAMES)), None):
        return path
    missing = f"--browser {given} is not a program" if given else "rendering needs a browser"
    raise UsageError(f"{missing}: {HOW_TO_INSTALL}")


def command(path: str, profile: Path, user_agent: str, loads_images: bool) -> list[str]:
    """It speaks CDP on standard input and output, which the shell moves to where Chromium expects them."""
    flags = [*_FLAGS, *_NO_NETWORK, f"--user-data-dir={profile}", f"--user-agent={user_agent}"]
    if not loads_images:
        flags += ["--blink-settings=imagesEnabled=false", "--disable-remote-fonts"]
    if os.geteuid() == 0:  # Chromium refuses to start its sandbox as root.
        flags.append("--no-sandbox")
    limit = f"ulimit -d {MAX_PROCESS_MB * 1024} 2>/dev/null; " if sys.platform == "linux" else ""
    return ["/bin/sh", "-c", limit + 'exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null', path, *flags]


class Profile:
    """A temporary folder. It is locked while in use, which tells it from one that a killed crawl has left."""

    def __init__(self) -> None:
        lock = None
        while lock is None:  # Another crawl may take it for abandoned, in the instant before it is locked.
            self.path = Path(tempfile.mkdtemp(prefix=_PROFILE_PREFIX))
            lock = _lock(self.path)
        self._lock = lock

    def remove(self) -> None:
        _remove(self.path, self._lock)


def remove_abandoned_profiles() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PROFILE_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and (lock := _lock(folder)) is not None:
                _remove(folder, lock)


def _remove(folder: Path, lock: int) -> None:
    with suppress(OSError):  # A full browser keeps a socket in a folder of its own, to make its path short.
        outside = (folder / "SingletonSocket").readlink().parent
        for name in "SingletonSocket", "SingletonCookie":
            (outside / name).unlink(missing_ok=True)
        outside.rmdir()
    shutil.rmtree(folder, ignore_errors=True)
    os.close(lock)


def _lock(folder: Path) -> int | None:
    """The descriptor that holds the lock, or None if the folder is another's or has gone."""
    import fcntl

    with suppress(FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if folder.exists():
                return descriptor
        os.close(descriptor)
    return None
