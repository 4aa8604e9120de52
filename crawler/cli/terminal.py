"""Words for people. Text from a site is defused here before it reaches a terminal."""

import io
import logging
import os
import sys
from pathlib import Path

from ..core.messages import plain

_log = logging.getLogger("crawler")


def say(text: str = "") -> None:
    try:
        print(plain(text), file=sys.stderr, flush=True)
    except OSError:  # The terminal has gone, which is no reason to lose a crawl.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def fail(message: str, status: int) -> int:
    say(f"error: {message}")
    return status


def close_output() -> int:
    """The reader has had enough. Keep Python from writing the rest at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())
        if record.exc_info and (error := record.exc_info[1]):
            _show_frames(error)


def _show_frames(error: BaseException) -> None:
    """Where the user's code has failed, without the frames of ours around it."""
    import traceback

    ours = str(Path(__file__).parents[1]) + os.sep
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)
    ]
    *_, cause = traceback.format_exception_only(type(error), error)
    for line in "".join([*traceback.format_list(frames), f"  {cause[:2000]}"]).splitlines():
        say(line)


def set_up() -> None:
    # A stream that was closed at the start would leave its number to the event loop, and libuv aborts then.
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="", write_through=False)
    _log.addHandler(_Handler())
    _log.setLevel(logging.INFO)
    logging.getLogger("aiohttp").addHandler(logging.NullHandler())  # It remarks on sites' odd cookies.


def be_quiet() -> None:
    _log.setLevel(logging.WARNING)
