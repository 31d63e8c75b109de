"""A loopback proxy that makes a database server seem far away, and counts the round trips."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """`url` leads to the same database as `target`, `delay_s` later for each round trip."""

    def __init__(self, target: str, delay_s: float = 0) -> None:
        parts = urlsplit(target)
        self._target, self._delay_s = ("127.0.0.1", parts.port), delay_s
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = target.replace(f":{parts.port}/", f":{self._listener.getsockname()[1]}/")
        self.answered_at: list[float] = []
        """When the answer of each round trip began to arrive."""
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def round_trips(self) -> int:
        return len(self.answered_at)

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=(client,), daemon=True).start()

    def _connect(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            asked = threading.Event()
            threading.Thread(target=self._ask, args=(client, server, asked), daemon=True).start()
            while data := server.recv(1 << 20):
                if asked.is_set():
                    asked.clear()
                    time.sleep(self._delay_s)
                    self.answered_at.append(time.perf_counter())
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def _ask(client: socket.socket, server: socket.socket, asked: threading.Event) -> None:
        with suppress(OSError):
            while data := client.recv(1 << 20):
                asked.set()
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)
