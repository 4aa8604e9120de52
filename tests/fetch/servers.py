"""Servers for the transports' tests: nginx, proxies, and one that speaks HTTP/2 as badly as a test asks."""

import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import NamedTuple

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from sites import until

NGINX = """
daemon off; master_process off; pid {port}.pid; events {{}}
http {{
    log_format short '$server_protocol $remote_addr $connection $request_uri'; access_log {port}.log short;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    proxy_buffering off; proxy_set_header Host $http_host; client_max_body_size 0;
    server {{
        listen 127.0.0.1:{port} ssl http2; ssl_certificate site.pem; ssl_certificate_key site.pem;
        location / {{ proxy_pass {site}; }}
        {directives}
    }}
}}
"""


class Logged(NamedTuple):
    protocol: str
    client: str
    connection: str
    path: str


@contextmanager
def daemon(command, port):
    def is_listening():
        assert process.poll() is None, f"{command[0]} has ended"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            until(is_listening)
            yield process
        finally:
            process.kill()


class Scripted(ThreadingTCPServer):
    """`answer(h2, stream, path)` queues an answer. Over HTTP/1.1, each page says "old"."""

    daemon_threads = True

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain("site.pem")
        self.tls.set_alpn_protocols(["h2", "http/1.1"])
        self.answer, self.url = answer, f"https://127.0.0.1:{self.server_address[1]}"
        self.asked, self.resets = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


class _Handler(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), self.server.tls.wrap_socket(self.request, server_side=True) as client:
            if client.selected_alpn_protocol() == "h2":
                self._speak_http2(client)
            while request := client.recv(1 << 16):
                self.server.asked.append(("http/1.1", request.split()[1].decode()))
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 3\r\n\r\nold")

    def _speak_http2(self, client):
        lax = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        h2 = H2Connection(H2Configuration(client_side=False, **lax))
        h2.initiate_connection()
        while data := client.recv(1 << 16):
            raw = b""
            for event in h2.receive_data(data):
                if isinstance(event, events.RequestReceived):
                    path = dict(event.headers)[b":path"].decode()
                    self.server.asked.append(("h2", path))
                    raw += self.server.answer(h2, event.stream_id, path) or b""
                elif isinstance(event, events.StreamReset):
                    self.server.resets.append(event.error_code)
            client.sendall(h2.data_to_send() + raw)
