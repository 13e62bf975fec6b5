"""A sandbox's way out: connections to allowed hosts, passed on unread."""

import asyncio
import socket
import urllib.request
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from eat.sandbox.base import Refused, Service
from eat.text import brief

PROXY_ENV = {
    **dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), "http://127.0.0.1:{port}"),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
}
WEB_PORTS = (80, 443)
MAX_REFUSALS = 100
"""So many refused addresses are recorded for one agent or job."""
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def is_allowed(host: str, port: int, allowed: Sequence[str]) -> bool:
    """`name` allows the web's two ports, `name:port` that one and `name:*` any.

    A name can be `*.domain` or a range such as `10.0.0.0/8`. `*` alone is left to the proxy, which must look it up.
    """
    for pattern in (pattern.strip().lower() for pattern in allowed if pattern.strip() != "*"):
        name, colon, ports = pattern.rpartition(":")
        if ports in ("*", str(port)) if colon else port in WEB_PORTS:
            name = name.strip("[]") if colon else pattern
            with suppress(ValueError):
                if ip_address(host) in ip_network(name, strict=False):
                    return True
            if fnmatchcase(host.lower(), name):
                return True
    return False


async def public_address(host: str, port: int) -> str | None:
    """The address to connect to, unless `host` is this machine or on its own networks, which `*` doesn't open."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return host if _outer_proxy(host) else None
    addresses = [str(row[4][0]) for row in found]
    if not all(ip_address(address).is_global for address in addresses):
        return None
    return host if _outer_proxy(host) else addresses[0]


def proxy(allowed: Sequence[str], refused: Refused) -> Service:
    """An HTTP proxy that connects only to `allowed` hosts."""
    told: set[str] = set()

    def refuse(address: str) -> None:
        if address not in told and len(told) < MAX_REFUSALS:
            told.add(address)
            refused(brief(address, 300))

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        line, _, headers = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
        method, target, version = line.decode().split()
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        host, port = url.hostname or "", url.port or 80
        address = host if is_allowed(host, port, allowed) else None
        if not address and "*" in allowed and port in WEB_PORTS:
            address = await public_address(host, port)
        if not address:
            refuse(f"{host}:{port}")
            writer.write(b"HTTP/1.1 403 EAT allows no connection to this host\r\ncontent-length: 0\r\n\r\n")
            return
        outside = await _connect(address, port)
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        else:
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            outside[1].write(f"{method} {path} {version}\r\nconnection: close\r\n".encode() + headers)
        await _join((reader, writer), outside)

    return _service(PROXY_ENV, handle)._replace(refused=refuse)


def forward(env: Mapping[str, str], host: str, port: int) -> Service:
    """One port of the sandbox's loopback that leads to one address outside."""

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await _join((reader, writer), await asyncio.open_connection(host, port))

    return _service(env, handle)


def _service(env: Mapping[str, str], handle: Callable[..., Awaitable[None]]) -> Service:
    async def guarded(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with (
            closing(writer),
            suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError, asyncio.CancelledError),
        ):
            await handle(reader, writer)

    return Service(env, lambda listener: asyncio.start_server(guarded, sock=listener))


def _outer_proxy(host: str) -> SplitResult | None:
    outer = urlsplit(urllib.request.getproxies().get("https", ""))
    return outer if outer.hostname and not urllib.request.proxy_bypass(host) else None


async def _connect(host: str, port: int) -> Streams:
    """Directly, or through the machine's own proxy if it has one."""
    if not (outer := _outer_proxy(host)):
        return await asyncio.open_connection(host, port)
    reader, writer = await asyncio.open_connection(outer.hostname, outer.port or 80)
    login = b64encode(unquote(f"{outer.username}:{outer.password}").encode()).decode()
    authorization = f"proxy-authorization: Basic {login}\r\n" if outer.username else ""
    writer.write(f"CONNECT {host}:{port} HTTP/1.1\r\nhost: {host}:{port}\r\n{authorization}\r\n".encode())
    if (await reader.readuntil(b"\r\n\r\n")).split()[1] != b"200":
        writer.close()
        raise ConnectionRefusedError(host)
    return reader, writer


async def _join(inside: Streams, outside: Streams) -> None:
    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()

    with closing(outside[1]):
        await asyncio.gather(copy(inside[0], outside[1]), copy(outside[0], inside[1]))
