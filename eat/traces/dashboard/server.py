"""Serving the page and its parts on loopback, to the page alone and to its own user."""

import os
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import unquote

import msgspec

from eat.errors import BadInput
from eat.traces.dashboard.html import LIBRARY, library, served_page
from eat.traces.dashboard.parts import Parts, listing
from eat.traces.sources import Source

OWN_NAMES = ("127.0.0.1", "localhost")
STRANGER = b"This dashboard answers only the user who started it. If that is you, use the last address that it printed."
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Dashboard(ThreadingHTTPServer):
    def __init__(self, find: Callable[[], list[Source]], port: int) -> None:
        """`find` is asked again at each look, so that new runs appear."""
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.key = secrets.token_urlsafe(16)
        """At the start of a path, it admits a connection that another account has made for the user."""
        self._find, self._runs, self._lock = find, dict[str, Parts](), Lock()

    def part(self, kind: str, run: str = "", item: str = "") -> Any:
        """Only `runs` looks at the folders again, so that the parts of one view agree."""
        with self._lock:
            if kind == "runs" or run not in self._runs:
                problems = self._look()
            parts = self._runs.get(run)
            return listing(list(self._runs.values()), problems) if kind == "runs" else parts and parts.get(kind, item)

    def _look(self) -> list[str]:
        """A damaged run is reported, and leaves the others to be seen."""
        sources, problems, self._runs = self._find(), [], {}
        for source in sources:
            try:
                self._runs[source.name] = Parts(source)
            except (BadInput, OSError) as error:
                problems.append(str(error))
        return problems


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard

    def do_GET(self) -> None:
        words = [unquote(word) for word in self.path.partition("?")[0].split("/")[1:]]
        if not self._is_own():
            return self._answer(HTTPStatus.FORBIDDEN, b"This dashboard answers only its own page.")
        if words and secrets.compare_digest(words[0].encode(errors="replace"), self.server.key.encode()):
            words = words[1:]
        elif _owner(self.client_address, self.connection.getsockname()) != os.geteuid():
            return self._answer(HTTPStatus.FORBIDDEN, STRANGER)
        if words == [""]:
            return self._answer(HTTPStatus.OK, served_page().encode(), "text/html")
        if words == [LIBRARY]:
            return self._answer(HTTPStatus.OK, library(), "text/javascript")
        try:
            part = self.server.part(*words[1:]) if words[:1] == ["data"] and 1 < len(words) < 5 else None
        except (BadInput, OSError) as error:
            return self._answer(HTTPStatus.INTERNAL_SERVER_ERROR, str(error).encode(errors="replace"))
        if part is None:
            return self._answer(HTTPStatus.NOT_FOUND, b"There is no such part.")
        self._answer(HTTPStatus.OK, msgspec.json.encode(part), "application/json")

    def _is_own(self) -> bool:
        """The host's name stops DNS rebinding. Its port is free, since a tunnel can bring the page to another."""
        host = self.headers.get("Host", "")
        return (
            host.partition(":")[0] in OWN_NAMES
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        )

    def _answer(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        for name, value in {**HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _owner(client: tuple[str, int], server: tuple[str, int]) -> int | None:
    """The user whose process made this connection. An ssh tunnel's is the user who logged in."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}" for host, port in (client, server)
    ]
    with suppress(OSError):
        for fields in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
            # Only while it is established: the kernel lists a closed one as root's.
            if fields[1:4] == [*ends, "01"]:
                return int(fields[7])
    return None
