"""A broad crawl as on the real web: real pages, many hosts, TLS, gzip and latency."""

import asyncio
import gzip
import multiprocessing
import re
import socket
import ssl
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

import click
import uvloop

from .measuring import PEERS, beside_option, check, checkouts, peers_python, print_table, program, scratch
from .servers import Server, host, isolate
from .speed import HEADING, PYTHON_MANUAL, compare

_SECTIONS = ("tutorial", "howto", "faq", "reference", "c-api", "whatsnew", "extending", "using")
_AT_ONCE = 100
_LATENCY = 0.1
_TAKES_GZIP = re.compile(rb"(?im)^accept-encoding:.*gzip")

_Pages = Mapping[tuple[str, str], bytes]
"""By host and path, gzipped."""


@click.command()
@click.option("--hosts", default=200)
@click.option("--only", default="", help="Run only the crawlers whose names match this regular expression.")
@click.option("--runs", default=3)
@beside_option
def web(hosts: int, only: str, runs: int, beside: Path | None) -> None:
    """Real pages on many hosts, over TLS with gzip and latency, beside Scrapy, Crawlee and wget2."""
    check(PYTHON_MANUAL.is_dir(), f"{PYTHON_MANUAL} is missing: install python3.11-doc")
    python = peers_python()  # Installing the peers needs the network.
    isolate()
    sections = dict(zip(map(host, range(hosts)), cycle(_SECTIONS)))
    with scratch() as folder, _serving(_pages(sections), folder) as server:
        seeds = [f"https://{name}:{server.port}/{section}/index.html" for name, section in sections.items()]
        flags = ["-q", "--scope", "prefix", "-c", _AT_ONCE, "--ca-file", folder / "certificate.pem"]
        commands = {f"bloom-crawler{label}": [*it, *flags, *seeds] for label, it in checkouts(beside).items()}
        for peer in "Scrapy", "Crawlee":
            commands[f"{peer}, tuned"] = [python, PEERS / f"with_{peer.lower()}.py", *seeds, "tuned"]
        commands["wget2"] = [
            *(program("wget2"), "--quiet", "--recursive", "--level=0", "--no-parent", "--no-ocsp"),
            *(f"--max-threads={_AT_ONCE}", f"--ca-certificate={folder / 'certificate.pem'}", *seeds),
        ]
        wanted = {name: command for name, command in commands.items() if re.search(only, name)}
        print_table([f"{hosts} hosts", *HEADING], compare(server, wanted, runs))


def _pages(sections: Mapping[str, str]) -> _Pages:
    """Each host has one section of the manual. A comment keeps its pages from being copies of another's."""
    return {
        (name, f"/{section}/{file.name}"): gzip.compress(file.read_bytes() + f"<!--{name}-->".encode(), 6)
        for name, section in sections.items()
        for file in (PYTHON_MANUAL / section).glob("*.html")
    }


def _certified(names: set[str], folder: Path) -> ssl.SSLContext:
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(
        [
            *(program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=benchmark"),
            *("-addext", "subjectAltName=" + ",".join(f"IP:{name}" for name in names)),
            *("-out", certificate, "-keyout", key),
        ],
        check=True,
        capture_output=True,
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return context


@contextmanager
def _serving(pages: _Pages, folder: Path) -> Iterator[Server]:
    context = _certified({name for name, _ in pages}, folder)
    with socket.create_server(("", 0), backlog=4096) as listener:
        server = Server(listener.getsockname()[1], folder / "requests.log")
        server.log.touch()
        process = multiprocessing.get_context("fork").Process(
            target=lambda: uvloop.run(_serve(listener, context, pages, server.log))
        )
        process.start()
        try:
            yield server
        finally:
            process.kill()
            process.join()


async def _serve(listener: socket.socket, context: ssl.SSLContext, pages: _Pages, log: Path) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        name = writer.get_extra_info("sockname")[0]
        with suppress(OSError, asyncio.IncompleteReadError):
            while request := await reader.readuntil(b"\r\n\r\n"):
                path = request.split(b" ", 2)[1].decode()
                body = pages.get((name, path), b"") if _TAKES_GZIP.search(request) else b""
                status, coding = (200, "Content-Encoding: gzip\r\n") if body else (404, "")
                lines.write(f"0 {name} {status} {path}\n")
                await asyncio.sleep(_LATENCY)
                head = f"HTTP/1.1 {status} -\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n"
                writer.write(f"{head}{coding}\r\n".encode() + body)
        writer.close()

    with log.open("a", buffering=1) as lines:
        server = await asyncio.start_server(converse, sock=listener, ssl=context, backlog=4096)
        await server.serve_forever()
