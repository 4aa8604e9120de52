"""A parser process: jobs in on standard input, results out, each under a time and a memory limit."""

import ctypes
import gc
import json
import signal
import sys
import traceback

from selectolax.lexbor import SelectolaxError

from ..core.compression import COMPRESSED, compress
from ..core.model import Format
from ..core.results import ParseResult
from . import jobs
from .parser import Parser

_PR_SET_PDEATHSIG = 1


def main() -> None:
    _confine()
    gc.set_threshold(50_000, 20, 20)  # Otherwise the collector would keep walking the caches.
    options, extractors = json.loads(sys.argv[1])
    parser = Parser(jobs.Options(*options), [jobs.ExtractorSpec(*spec) for spec in extractors])
    with open(0, "rb", buffering=1 << 18) as source, open(1, "wb") as sink:
        sink.write(jobs.LENGTH.pack(0))
        sink.flush()
        for job in jobs.read_jobs(source):
            sink.write(_answer(parser, job))
            sink.flush()


def _answer(parser: Parser, job: jobs.Job) -> bytes:
    if sys.platform != "win32":
        # The signal's default action ends the process, even inside C code. It counts CPU time, so a
        # busy or suspended machine fails no page.
        seconds = jobs.LONG_CPU_SECONDS if job.format in (Format.SITEMAP, Format.PDF) else jobs.CPU_SECONDS
        signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        compressed = compress(job.body) if job.compresses else None
        return jobs.frame_result(parser.parse(job).adding(COMPRESSED, compressed))
    except (MemoryError, SelectolaxError):
        return jobs.frame_result(ParseResult(failure="parsing it took too much memory"))
    except BaseException as bug:  # noqa: BLE001  A panic in a Rust library is not an Exception.
        failure = f"a bug in the crawler: parsing raised {type(bug).__name__}, and the page is not at fault"
        return jobs.frame_result(ParseResult(failure=failure), traceback.format_exc())


def _confine() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # The crawl finishes its pages first, and then ends us.
    if sys.platform == "linux":
        import resource

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # Elsewhere, the end of input ends us.
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        limit = jobs.MEMORY_BYTES if hard == resource.RLIM_INFINITY else min(hard, jobs.MEMORY_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))


if __name__ == "__main__":
    main()
