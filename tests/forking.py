"""Quick starts for the parsers and the commands that tests run. Most of them live shorter than they load.

Each is forked from a server that has done the importing, and becomes an ordinary child of the test. A process
starts afresh if it has streams, limits or Python variables of its own, and so do all under COLD_STARTS=1.
"""

import ctypes
import gc
import inspect
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

COMMAND, PARSER = "crawler", "crawler.parse.worker"
PRELOADED = {
    COMMAND: "crawler.cli.crawling uvloop numpy redis.asyncio crawler.features.traps.gate crawler.app.report "
    "crawler.features.scripts.scraper",
    PARSER: "crawler.parse.worker crawler.features.traps.extractor crawler.features.render.shells "
    "frostwork.page html_to_markdown trafilatura",
}
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "SSL_")
PR_SET_CHILD_SUBREAPER = 36


def variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_AT_START)}


class Server:
    _lock = threading.Lock()

    def __init__(self, module, environment):
        self._module, self._environment = module, environment | {"OPENBLAS_NUM_THREADS": "1"}
        self._process = None

    def suits(self, environment):
        """A script's folder may have joined the path, at its end, where it hides no module."""
        wanted, own = variables(environment), variables(self._environment)
        path, own_path = (each.pop("PYTHONPATH", "") + os.pathsep for each in (wanted, own))
        return wanted == own and path.startswith(own_path)

    def fork(self, arguments, environment, streams):
        """Gives the process's id. The server forks twice, and the orphan falls to us as its subreaper."""
        with self._lock:
            self._process = self._process or self._start()
            prctl = ctypes.CDLL(None).prctl
            prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                request = json.dumps([arguments, dict(environment), str(Path.cwd())])
                socket.send_fds(self._channel, [request.encode()], streams)
                return int(self._channel.recv(20))
            finally:
                prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def _start(self):
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, tempfile.TemporaryFile() as output:
            return subprocess.Popen(
                [sys.executable, "-P", __file__, self._module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env=self._environment,
                start_new_session=True,
            )

    def stop(self):
        if self._process:
            self._channel.close()
            self._process.wait()


class Popen(subprocess.Popen):
    servers = {}  # noqa: RUF012
    may_fork = PARSER

    def _execute_child(self, *positional):
        given = inspect.signature(super()._execute_child).bind(*positional).arguments
        command, environment = given["args"], given["env"] or os.environ
        server = self.servers.get(self.may_fork)
        is_named = isinstance(command, list | tuple) and ("-m", self.may_fork) in pairwise(command[1:4])
        if not (server and is_named and server.suits(environment)):
            return super()._execute_child(*positional)
        streams = [given[name] for name in ("p2cread", "c2pwrite", "errwrite")]
        self.pid, self._child_created = server.fork(command[1:], environment, streams), True
        ends = "p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite"
        return self._close_pipe_fds(*map(given.get, ends))


@contextmanager
def servers():
    if sys.platform == "linux" and not os.environ.get("COLD_STARTS"):
        path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}  # As the parser pool sets it.
        Popen.servers |= {COMMAND: Server(COMMAND, os.environ), PARSER: Server(PARSER, os.environ | path)}
    with patch.object(subprocess, "Popen", Popen):
        yield
    for server in Popen.servers.values():
        server.stop()


def serve(channel):
    """Returns only in a forked process, with what it is to run."""
    while (received := socket.recv_fds(channel, 1 << 18, 3))[0]:
        request, streams, *_ = received
        gone, alive = os.pipe()
        if not (parent := os.fork()):
            if os.fork():
                os._exit(0)
            os.close(alive)
            os.read(gone, 1)  # A parser dies with its parent, so it must have its last one first.
            os.setsid()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            channel.send(str(os.getpid()).encode())
            channel.close()
            for descriptor in gone, *streams:
                os.close(descriptor)
            return json.loads(request)
        os.waitpid(parent, 0)
        for descriptor in gone, alive, *streams:
            os.close(descriptor)
    os._exit(0)


if __name__ == "__main__":
    module = sys.argv[1]
    for name in PRELOADED[module].split():
        with suppress(ImportError):  # The forked process then meets it, and says so.
            import_module(name)
    sys.modules.pop(PARSER, None)  # It is to run as __main__.
    gc.freeze()
    arguments, environment, folder = serve(socket.socket(fileno=int(sys.argv[2])))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The server may have inherited an ignored one.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = [] if arguments[0] == "-P" else [folder]
    sys.path += filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = arguments[arguments.index(module) :]
    runpy.run_module(module, run_name="__main__", alter_sys=True)
