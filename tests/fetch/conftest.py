import asyncio
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
import trustme
from driving import program
from sites import free_port

from crawler.core.model import Kind, Lease, Request

from .servers import NGINX, Logged, daemon


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def certificates():
    """Writes ca.pem, and site.pem with its key."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1", "site.test").private_key_and_cert_chain_pem.write_to_path("site.pem")


@pytest.fixture
def nginx(serve, stack, certificates, tmp_path):
    """Starts a site behind nginx, which offers HTTP/2. Its `url` and `port` are nginx's."""

    def start(pages, directives=""):
        site, port = serve(pages), free_port()
        Path(f"{port}.conf").write_text(NGINX.format(port=port, site=site.url, directives=directives))
        command = [program("nginx"), "-p", tmp_path, "-c", f"{port}.conf", "-e", "stderr"]
        site.nginx = stack.enter_context(daemon(command, port))
        site.url, site.port = f"https://127.0.0.1:{port}", port
        site.log = lambda: [Logged(*line.split()) for line in Path(f"{port}.log").read_text().splitlines()]
        return site

    return start


@pytest.fixture
def socks(stack):
    """Starts a proxy whose connections come from 127.0.0.9, and gives its host and port."""

    def start(*flags):
        command = [program("microsocks"), "-i", "127.0.0.1", "-p", port := free_port(), "-b", "127.0.0.9"]
        stack.enter_context(daemon([*command, *flags], port))
        return f"127.0.0.1:{port}"

    return start


@pytest.fixture
def proxy(stack):
    """An HTTP proxy whose connections come from 127.0.0.9."""
    port = free_port()
    Path("proxy.conf").write_text(f"Port {port}\nListen 127.0.0.1\nBind 127.0.0.9\nBasicAuth me sesame\n")
    stack.enter_context(daemon([program("tinyproxy"), "-d", "-c", "proxy.conf"], port))
    return f"http://me:sesame@127.0.0.1:{port}"


@pytest.fixture
def ask():
    """Starts one request on a fetcher."""
    tickets = count()

    def start(fetcher, url, kind=Kind.PAGE, trusted=True, **request):
        lease = Lease(next(tickets), Request(url, kind, **request), trusted=trusted)
        return asyncio.create_task(fetcher.fetch(lease, lambda: None))

    return start
