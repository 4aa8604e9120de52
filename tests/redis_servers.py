"""Real Redis servers on loopback, single or in a Cluster."""

import socket
import subprocess
import threading
from contextlib import suppress

import redis
from driving import program
from sites import free_port, until


class Server:
    def __init__(self, folder, *options, password=None):
        self.port, self._folder = free_port(), folder
        self._options = [*options, *(["--requirepass", password] if password else [])]
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def command(self):
        return [program("redis-server"), "--save", ""]

    def start(self):
        command = [*self.command(), "--bind", "127.0.0.1", "--port", self.port, *self._options]
        self._process = subprocess.Popen(list(map(str, command)), cwd=self._folder, stdout=subprocess.DEVNULL)
        until(lambda: socket.socket().connect_ex(("127.0.0.1", self.port)) == 0)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def send_signal(self, number):
        self._process.send_signal(number)

    def keys(self):
        return self.client.keys()


class Kvrocks(Server):
    """It has Bloom filters of its own."""

    def command(self):
        return [program("kvrocks"), "--dir", self._folder / "kvrocks", "--workers", 2]


class Cluster:
    def __init__(self, folder):
        buses = [free_port() for _ in range(3)]
        self.nodes = [
            Server(
                folder,
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                bus,
                "--cluster-config-file",
                f"{bus}.conf",
            )
            for bus in buses
        ]
        self.url = self.nodes[0].url
        for n, node in enumerate(self.nodes):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", n * 16384 // 3, (n + 1) * 16384 // 3 - 1)
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
        for node in self.nodes[1:]:
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", self.nodes[0].port, buses[0])
        until(
            lambda: all(
                b"cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO") for node in self.nodes
            )
        )

    def stop(self):
        for node in self.nodes:
            node.stop()

    def keys(self):
        return [key for node in self.nodes for key in node.keys()]  # noqa: SIM118


class Wire:
    """A relay in front of a server, which can be cut."""

    def __init__(self, port):
        self._listener, self._port = socket.create_server(("127.0.0.1", 0)), port
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.is_cut, self._open = False, []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_cut = True
        while self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while near := self._listener.accept()[0]:
            if self.is_cut:
                near.close()
                continue
            far = socket.create_connection(("127.0.0.1", self._port))
            self._open += [near, far]
            for pair in (near, far), (far, near):
                threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
