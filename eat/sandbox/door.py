"""A socket in the file system, at which a process in another namespace reaches the run."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

NAME = "socket"


@contextmanager
def open_door() -> Iterator[tuple[str, socket.socket]]:
    """The folder to mount, and the listener at NAME in it. A socket's path must be short, and a run's can lie deep."""
    with tempfile.TemporaryDirectory(prefix="eat-door-") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/{NAME}")
        listener.listen()
        listener.setblocking(False)
        yield folder, listener
