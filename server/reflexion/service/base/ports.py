"""The port of a server or a dashboard. It is taken first, so that a failure is a plain message."""

import errno
import socket

from reflexion_store import ReflexionError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        other = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise ReflexionError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another with {other}."
        ) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
