"""The browser as a program: where it is, who runs it, the flags that shut its network, and its profile."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import UsageError

MAX_HEAP_MB = 512
MAX_PROCESS_MB = 2048  # Array buffers and some of the DOM lie outside the heap.
_PROFILE_PREFIX = "bloom-crawler-browser-"
_INNER = "profile"  # The browser's user owns this, and the crawler's owns the folder around it.
_NAMES = (
    *("chromium-headless-shell", "chrome-headless-shell", "headless_shell"),  # These take the least CPU.
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"),
    "/opt/google/chrome/chrome",
    "/opt/microsoft/msedge/msedge",
    *(
        f"/Applications/{name}.app/Contents/MacOS/{name}"
        for name in ("Chromium", "Google Chrome", "Microsoft Edge")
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
# It runs in a process of its own, since the event loop can neither change a child's user nor its descriptors.
_LAUNCHER = f"""
import os, resource, sys
user, *command = sys.argv[1:]
os.dup2(0, 3), os.dup2(1, 4)
os.dup2(null := os.open(os.devnull, os.O_RDWR), 0), os.dup2(null, 1)
limits = {{*resource.getrlimit(resource.RLIMIT_DATA), {MAX_PROCESS_MB << 20}}} - {{resource.RLIM_INFINITY}}
try:
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (min(limits), min(limits)))
    if user:
        os.chdir("/"), os.setgroups([]), os.setgid(int(user)), os.setuid(int(user))
    os.execv(command[0], command)
except OSError as error:
    sys.exit(f"{{'the user nobody cannot run it' if user else 'it cannot be run'}}: {{error.strerror}}")
"""
_NOBODY = 65534
_SHARED_TEMP = Path("/tmp")
_HARMLESS_VARIABLES = ("PATH", "LANG", "LC_", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_", "CHROME_")


class Way(NamedTuple):
    """A way to start a browser."""

    path: str
    has_sandbox: bool
    user: int | None
    """None for the crawler's own."""


def find(given: str | None) -> list[str]:
    """The paths of the browsers, the best first. Raises UsageError if there is none."""
    if sys.platform == "win32":
        raise UsageError("--render does not work on Windows, except under WSL")
    paths: dict[Path, str] = {}
    for path in map(Path, filter(None, map(shutil.which, [given] if given else _NAMES))):
        paths.setdefault(path.resolve(), str(path.absolute()))
    if paths:
        return list(paths.values())
    missing = f"--browser {given} is not a program" if given else "rendering needs a browser"
    raise UsageError(f"{missing}: {HOW_TO_INSTALL}")


def ways(given: str | None) -> list[Way]:
    """The safest first. Chromium has no sandbox as root, so root starts it as nobody."""
    paths = find(given)
    user = _NOBODY if os.geteuid() == 0 else None
    kinds = dict.fromkeys([(True, user), (False, user), (False, None)])
    return [Way(path, *kind) for kind in kinds for path in paths]


def command(way: Way, profile: Path, user_agent: str, loads_images: bool) -> list[str]:
    """It speaks CDP on standard input and output, which the launcher moves to where Chromium expects them."""
    flags = [*_FLAGS, *_NO_NETWORK, f"--user-data-dir={profile}", f"--user-agent={user_agent}"]
    if not loads_images:
        flags += ["--blink-settings=imagesEnabled=false", "--disable-remote-fonts"]
    if not way.has_sandbox:
        flags.append("--no-sandbox")
    return [sys.executable, "-ISc", _LAUNCHER, str(way.user or ""), way.path, *flags]


def environment(way: Way, profile: Path) -> Mapping[str, str]:
    """Another user is not given the secrets that root's variables may hold."""
    if way.user is None:
        return os.environ
    harmless = {name: value for name, value in os.environ.items() if name.startswith(_HARMLESS_VARIABLES)}
    return harmless | {"HOME": str(profile), "TMPDIR": str(_temp_folder(way.user))}


class Profile:
    """A temporary folder. It is locked while in use, which tells it from one that a killed crawl has left."""

    def __init__(self, user: int | None) -> None:
        lock = None
        while lock is None:  # Another crawl may take it for abandoned, in the instant before it is locked.
            self._folder = Path(tempfile.mkdtemp(prefix=_PROFILE_PREFIX, dir=_temp_folder(user)))
            lock = _lock(self._folder)
        self._lock = lock
        self.path = self._folder / _INNER
        try:
            self.path.mkdir(0o700)
            if user is not None:
                self._folder.chmod(0o711)
                os.chown(self.path, user, user)
        except OSError as error:
            self.remove()
            raise OSError(f"its user cannot be given a profile folder: {error.strerror}") from None

    def remove(self) -> None:
        _remove(self._folder, self._lock)


def remove_abandoned_profiles() -> None:
    for temp in {_temp_folder(None), _temp_folder(_NOBODY)}:
        for folder in temp.glob(f"{_PROFILE_PREFIX}*"):
            with suppress(OSError):
                if folder.lstat().st_uid == os.geteuid() and (lock := _lock(folder)) is not None:
                    _remove(folder, lock)


def _temp_folder(user: int | None) -> Path:
    """Root's own may be closed to other users."""
    own = Path(tempfile.gettempdir()).resolve()
    if user is None:
        return own
    is_open = own.stat().st_mode & stat.S_IWOTH and all(
        up.stat().st_mode & stat.S_IXOTH for up in own.parents
    )
    return own if is_open else _SHARED_TEMP


def _remove(folder: Path, lock: int) -> None:
    with suppress(OSError):  # A full browser keeps a socket in a folder of its own, to make its path short.
        outside = (folder / _INNER / "SingletonSocket").readlink().parent
        if outside.lstat().st_uid == (folder / _INNER).lstat().st_uid:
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
