"""Reading where a packet was going."""

import re
import socket
import struct
from contextlib import suppress
from ipaddress import ip_address

SYN, ACK, ECHO_REQUESTS = 0x02, 0x10, ((socket.IPPROTO_ICMP, 8), (socket.IPPROTO_ICMPV6, 128))
# Programs look up the sandbox's own name and addresses.
OWN_NAMES = re.compile(r"eat|(.*\.)?localhost|[0-9.]+\.127\.in-addr\.arpa")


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
