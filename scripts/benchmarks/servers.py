"""The servers that the benchmarks crawl, all on loopback."""

import asyncio
import multiprocessing
import os
import random
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import uvloop

from .measuring import check, program

_SO_TIMESTAMP, _TIMEVAL = 29, struct.Struct("ll")
_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
    types {{ text/html html; text/css css; }} default_type application/octet-stream;
    log_format short '$msec $server_addr $status $request_uri'; access_log requests.log short;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    log_not_found off; sendfile on; tcp_nopush on; keepalive_requests 1000000;
    server {{ listen 127.0.0.1:{port} {tls}; root {root}; }}
}}
"""


class Request(NamedTuple):
    at: float
    host: str
    status: int
    path: str


class Server(NamedTuple):
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def take_requests(self) -> list[Request]:
        """Those since the last call."""
        lines = [line.split(" ", 3) for line in self.log.read_text().splitlines()]
        os.truncate(self.log, 0)
        return [Request(float(at), host, int(status), path) for at, host, status, path in lines]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(port: int) -> None:
    for _ in range(500):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    check(False, f"the server on port {port} did not start")


@contextmanager
def daemon(command: list[object], port: int) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(port)
            yield
        finally:
            process.kill()


@contextmanager
def nginx(root: Path, folder: Path, certificate: Path | None = None) -> Iterator[Server]:
    """With a certificate, which holds its key too, it serves https and offers HTTP/2."""
    port = free_port()
    tls = (
        f"ssl http2; ssl_certificate {certificate}; ssl_certificate_key {certificate}" if certificate else ""
    )
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, root=root, tls=tls))
    with daemon([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port):
        yield Server(port, folder / "requests.log")


def generate_site(root: Path, pages: int) -> None:
    """Pages of 20 KB with 60 links: 20 of navigation, up to 10 to children, and the rest to random pages."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(2000)]

    def path(number: int) -> str:
        return f"/section{number % 100}/page{number}.html" if number else "/index.html"

    def text(count: int) -> str:
        return " ".join(chance.choices(words, k=count))

    menu = "".join(f'<li><a href="{path(number)}">{text(2)}</a></li>' for number in range(20))
    for number in range(pages):
        children = range(10 * number + 1, min(10 * number + 11, pages))
        targets = [*children, *chance.sample(range(pages), 40 - len(children))]
        body = "".join(
            f'<p>{text(32)} <a href="{path(it)}">{text(2)}</a> <em>{text(2)}</em> {text(30)}</p>\n'
            for it in targets
        )
        file = root / path(number)[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{text(4)}</title>'
            f'<meta name="description" content="{text(12)}"></head>'
            f"<body><nav><ul>{menu}</ul></nav><main><h1>{text(4)}</h1>{body}</main></body></html>"
        )


def tree(pages: int, branches: int, back_links: int = 2) -> Callable[[str], str | None]:
    """A site of /0 to /pages-1. Each links to its children, and to some pages that come before it."""

    def page(path: str) -> str | None:
        if not (last := path.rpartition("/")[2]).isdigit():
            return None
        number, folder = int(last), path.removesuffix(last)
        children = range(branches * number + 1, min(branches * (number + 1) + 1, pages))
        earlier = random.Random(number).choices(range(branches * number + 1)[:pages], k=back_links)
        return f"<title>{number}</title>" + "".join(
            [f"<a href={folder}{it}></a>" for it in (*children, *earlier)]
        )

    return page


def host(number: int) -> str:
    return f"127.{1 + number // 62_500}.{number // 250 % 250}.{1 + number % 250}"


@contextmanager
def made_up(
    page: Callable[[str], str | None], folder: Path, latency: float = 0, hosts: int = 0
) -> Iterator[Server]:
    """Answers from a function of the path. With `hosts`, on every loopback address: see `isolate`."""
    check(not hosts or _is_isolated(), "many hosts are served only inside a loopback-only namespace")
    with socket.create_server(("" if hosts else "127.0.0.1", 0), backlog=4096) as listener:
        server = Server(listener.getsockname()[1], folder / "requests.log")
        server.log.touch()
        # The kernel notes when each request arrives, so the times do not depend on how busy the server is.
        listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        process = multiprocessing.get_context("fork").Process(
            target=lambda: uvloop.run(_serve(listener, page, server.log, latency))
        )
        process.start()
        try:
            yield server
        finally:
            process.kill()
            process.join()


async def _serve(
    listener: socket.socket, page: Callable[[str], str | None], log: Path, latency: float
) -> None:
    loop = asyncio.get_running_loop()

    def accept() -> None:
        """All that are waiting. At one a round, a busy server would leave the last until they time out."""
        with suppress(BlockingIOError):
            while True:
                connection = listener.accept()[0]
                connection.setblocking(True)
                loop.add_reader(connection.fileno(), answer, connection)

    def answer(connection: socket.socket) -> None:
        try:  # On loopback, a short request arrives whole.
            request, [(*_, stamp)], *_ = connection.recvmsg(4096, socket.CMSG_SPACE(_TIMEVAL.size))
            path = request.split(b" ", 2)[1].decode()
        except (OSError, ValueError, IndexError):
            loop.remove_reader(connection.fileno())
            connection.close()
            return
        seconds, microseconds = _TIMEVAL.unpack(stamp)
        status = 404 if (body := page(path)) is None else 200
        lines.write(f"{seconds}.{microseconds:06} {connection.getsockname()[0]} {status} {path}\n")
        head = f"HTTP/1.1 {status} -\r\nContent-Type: text/html\r\nContent-Length: {len(body or '')}"
        loop.call_later(latency, send, connection, f"{head}\r\n\r\n{body or ''}".encode())

    def send(connection: socket.socket, reply: bytes) -> None:
        with suppress(OSError):
            connection.sendall(reply)

    with log.open("a", buffering=1) as lines:
        listener.setblocking(False)
        loop.add_reader(listener.fileno(), accept)
        await asyncio.Event().wait()


def _is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex() if name == "lo" or _is_up(name)] == ["lo"]


def _is_up(interface: str) -> bool:
    return bool(subprocess.check_output([program("ip"), "link", "show", "up", "dev", interface]))


def isolate() -> None:
    """Start this command again in a network namespace that has only loopback, unless it is in one."""
    if not _is_isolated():
        os.execv(program("unshare"), ["unshare", "--map-root-user", "--net", *sys.orig_argv])
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
