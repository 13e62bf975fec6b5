"""Hearing of the connections and look-ups that go past the proxy, and find no network. The run's side of `tap.py`."""

import asyncio
import re
import socket
import struct
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

from eat.sandbox.base import Refused, Spec
from eat.sandbox.door import open_door

RunTap = Callable[[str, socket.socket], Awaitable[str]]
"""Runs `tap.py` with the door in this folder, in the network of this socket. Returns what it printed."""
SYN, ACK, ECHO_REQUESTS = 0x02, 0x10, ((socket.IPPROTO_ICMP, 8), (socket.IPPROTO_ICMPV6, 128))
# Programs look up the sandbox's own name and addresses.
OWN_NAMES = re.compile(r"eat|(.*\.)?localhost|[0-9.]+\.127\.in-addr\.arpa")
BATCH, BUFFERED = 64, 1 << 14


def watcher(spec: Spec) -> Refused | None:
    """Whoever hears of the proxy's refusals hears of the others."""
    return next(filter(None, (service.refused for service in spec.services)), None) if spec.watched else None


def attempt(packet: bytes) -> str | None:
    """What an IP packet tried to reach. None for a reply, and for the rest of a connection."""
    with suppress(IndexError, ValueError, struct.error):
        if packet[0] >> 4 == 4:
            host, protocol, body = str(ip_address(packet[16:20])), packet[9], packet[4 * (packet[0] & 15) :]
            if int.from_bytes(packet[6:8]) & 0x1FFF:  # A later fragment has no port.
                return None
        else:
            host, protocol, body = f"[{ip_address(packet[24:40])}]", packet[6], packet[40:]
        (port,) = struct.unpack_from("!H", body, 2)
        if protocol == socket.IPPROTO_TCP and body[13] & (SYN | ACK) == SYN:
            return f"{host}:{port}"
        if protocol == socket.IPPROTO_UDP and port == 53 and (name := _asked_name(body[20:])):
            return None if OWN_NAMES.fullmatch(name) else f"{name} (DNS)"
        if protocol == socket.IPPROTO_UDP:
            return f"{host}:{port} (UDP)"
        if (protocol, body[0]) in ECHO_REQUESTS:
            return f"{host} (ping)"
    return None


def _asked_name(question: bytes) -> str:
    labels = []
    while question and 0 < (size := question[0]) < 64:
        labels.append("".join(chr(byte) if 32 < byte < 127 else "?" for byte in question[1 : size + 1]))
        question = question[size + 1 :]
    return ".".join(labels).lower()[:253]


@asynccontextmanager
async def watching(run_tap: RunTap, member: socket.socket, refused: Refused) -> AsyncIterator[None]:
    """Where the kernel allows no tap, connections are still blocked, and the one record says that they go unseen."""
    with open_door() as (folder, door):
        said, descriptors = await run_tap(folder, member), list[int]()
        with suppress(BlockingIOError), door.accept()[0] as connection:
            descriptors = socket.recv_fds(connection, 1, 1)[1]
    if not descriptors:
        cause = said.strip().rpartition("\n")[2]
        refused(f"any address past the proxy, unrecorded on this machine ({cause})")
        yield
        return

    def read(most: int) -> None:
        with suppress(OSError):
            for _ in range(most):
                if address := attempt(tap.recv(512)):
                    refused(address)

    loop = asyncio.get_running_loop()
    with socket.socket(fileno=descriptors[0]) as tap:
        tap.setblocking(False)
        loop.add_reader(tap, read, BATCH)
        try:
            yield
        finally:
            loop.remove_reader(tap)
            read(BUFFERED)
