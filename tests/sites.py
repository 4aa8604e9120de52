"""Real HTTP servers on loopback, whose answers a test writes."""

import socket
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from socketserver import TCPServer


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    type: str | None = "text/html; charset=utf-8"
    headers: dict = field(default_factory=dict)
    wait: float = 0


@dataclass
class Raw:
    """Bytes as they are, with pauses given as numbers. The connection then closes."""

    pieces: list


@dataclass
class Visit:
    path: str
    headers: object
    at: float
    port: int
    method: str = "GET"
    body: bytes = b""


HANG_UP = Raw([])
MISSING = Answer(status=404)


def to(*hrefs):
    return "\n".join(f'<a href="{href}">to</a>' for href in hrefs)


def moved(location, status=302, **headers):
    return Answer(status=status, headers={"Location": location, **headers})


def plain(text):
    return Answer(text, type="text/plain")


def closing(answer):
    """The connection looks as if it were kept, and then closes with its next request unread."""
    return Raw([_spelled(answer), 0.1])


def listing(tag, *urls):
    entry = "url" if tag == "urlset" else "sitemap"
    return Answer(
        f"<{tag}>{''.join(f'<{entry}><loc>{url}</loc></{entry}>' for url in urls)}</{tag}>", type="text/xml"
    )


def first(*answers):
    """Each answer once, and the last from then on."""
    remaining = iter(answers)
    return lambda visit: next(remaining, answers[-1])


def web(size, wait=0.0):
    """Pages /0 to /size-1, each with three children and two links back into the site."""

    def page(visit):
        n = int(visit.path[1:] or 0)
        children = range(3 * n + 1, min(3 * n + 4, size))
        return Answer(
            f"<title>{n}</title>" + to(*(f"/{k}" for k in (*children, n // 2, n * 31 % size))), wait=wait
        )

    return page


def until(condition, seconds=30):
    deadline, used = time.monotonic() + seconds, time.thread_time()
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(
            min(0.01 + 5 * (time.thread_time() - used), 0.05)
        )  # A costly question is asked less often.
        used = time.thread_time()
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Site(ThreadingHTTPServer):
    """`pages` maps a path, or ... for all others, to HTML, an Answer, Raw, or a function of the Visit."""

    request_queue_size = 512

    def __init__(self, pages, address, tls=None, port=0):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.pages = {"/robots.txt": MISSING, ...: MISSING, **pages}
        self.host, self.port = address, self.server_address[1]
        self.url = (
            f"{'https' if tls else 'http'}://{f'[{address}]' if ':' in address else address}:{self.port}"
        )
        self.visits = []
        self.at_once = self.most_at_once = 0
        self.lock = threading.Lock()
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def server_bind(self):
        TCPServer.server_bind(self)  # HTTPServer's would look up the address's name.

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def _accept(self):
        """`serve_forever` would poll."""
        with suppress(OSError):
            while True:
                self.process_request(*self.get_request())

    def stop(self):
        with suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)
        self._accepting.join()
        self.server_close()

    @property
    def paths(self):
        return Counter(visit.path for visit in self.visits if visit.path != "/robots.txt")

    @property
    def gaps(self):
        return [later.at - earlier.at for earlier, later in pairwise(self.visits)]

    def sent(self, header):
        return {visit.path: visit.headers[header] for visit in self.visits}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server
        visit = Visit(self.requestline.split(" ")[1], self.headers, time.monotonic(), self.client_address[1])
        visit.method, visit.body = self.command, self.rfile.read(int(self.headers["Content-Length"] or 0))
        site.visits.append(visit)
        with site.lock:
            site.at_once += 1
            site.most_at_once = max(site.most_at_once, site.at_once)
        answer = site.pages.get(visit.path, site.pages[...])
        while callable(answer):
            answer = answer(visit)
        answer = Answer(answer) if isinstance(answer, str | bytes) else answer
        time.sleep(getattr(answer, "wait", 0))
        with site.lock:
            site.at_once -= 1
        self.close_connection = isinstance(answer, Raw)
        for piece in answer.pieces if isinstance(answer, Raw) else [_spelled(answer)]:
            self.wfile.write(piece) if isinstance(piece, bytes) else time.sleep(piece)

    do_POST = do_PUT = do_GET

    def log_message(self, *ignored):
        pass


def _spelled(answer):
    body = answer.body.encode() if isinstance(answer.body, str) else answer.body
    headers = {"Content-Type": answer.type, "Content-Length": len(body), **answer.headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value is not None)
    return f"HTTP/1.1 {answer.status} Whatever\r\n{head}\r\n".encode("latin-1") + body
