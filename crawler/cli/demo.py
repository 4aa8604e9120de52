"""The built-in site: auditing it, and serving it for the tutorial."""

from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ..core.errors import UsageError
from . import terminal

SITE = Path(__file__).with_name("demo_site")
BASE_URL = "http://demo.localhost/"


def audit(state: str) -> int:
    from .crawling import run_crawl

    terminal.say("Auditing a small site about Bloom filters, served from this machine.")
    given = {"state": state, "base_url": BASE_URL, "forget_settings": True, "audit": True}
    return run_crawl([str(SITE)], given | {"exclude": ("/drafts/",)})


def serve(port: int) -> int:
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, directory=str(SITE)))
    except OSError as error:
        raise UsageError(f"cannot serve on port {port}: {error.strerror}. Give --serve another") from None
    terminal.say(f"Serving http://localhost:{server.server_port}/ until you press Ctrl-C.")
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
    return 0


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/sitemap.xml":
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "application/xml")
        self.end_headers()
        sitemap = (SITE / "sitemap.xml").read_text("utf-8")
        self.wfile.write(sitemap.replace(BASE_URL, f"http://{self.headers['Host']}/").encode())
        return None

    def log_error(self, *_: object) -> None:
        """The line for the request has its status already."""
