"""Makes a sandbox's network show what it refuses. Run with `python -I -S`, before the sandbox's command and outside it.

Every address becomes the sandbox's own, so a packet for any of them crosses its loopback and is refused there. The
tap, a socket that sees those packets, is sent to the run.

    tap.py DOOR [MEMBER]   The run listens at the path DOOR. MEMBER is the descriptor of a socket in the network to
                           enter first. The run also gets that network's INBOX.
    tap.py --nested PID    From inside a sandbox, for the one that PID is making there. The tap goes to the INBOX.
"""

import _socket
import ctypes
import fcntl
import os
import struct
import sys
import time

INBOX = "\0eat-taps"
"""Such a name belongs to one network, so no nested sandbox can reach it."""
SIOCGIFFLAGS, UP = 0x8913, 1
SIOCGSKNS, NS_GET_USERNS, SO_ATTACH_FILTER, EVERY_PROTOCOL = 0x894C, 0xB701, 26, 3
RTM_NEWROUTE, CREATE_AND_ANSWER, MAIN_TABLE, BOOT, HOST_SCOPE, LOCAL, RTA_OIF = 24, 0x405, 254, 3, 254, 2, 4
WORD, HALF, BYTE, AND, EQUAL, RETURN, PACKET_TYPE = 0x20, 0x28, 0x30, 0x54, 0x15, 0x06, 0xFFFFF004
# Classic BPF, which spares the run the sandbox's talk with the gateway and with itself. A row is an operation, the rows
# to go to if a comparison holds and if it doesn't, and an operand.
FILTER = {
    "start": [(WORD, "", "", PACKET_TYPE), (EQUAL, "", "drop", _socket.PACKET_HOST)],
    "version": [(BYTE, "", "", 0), (AND, "", "", 0xF0), (EQUAL, "", "IPv6", 0x40)],
    "IPv4": [(BYTE, "", "", 16), (EQUAL, "", "keep", 127)],
    "IPv4 look-up": [(BYTE, "", "", 9), (EQUAL, "", "drop", 17), (HALF, "", "", 22), (EQUAL, "keep", "drop", 53)],
    "IPv6": [(WORD, "", "", 24), (EQUAL, "", "keep", 0)],
    "IPv6 look-up": [(BYTE, "", "", 6), (EQUAL, "", "drop", 17), (HALF, "", "", 42), (EQUAL, "keep", "drop", 53)],
    "keep": [(RETURN, "", "", 512)],
    "drop": [(RETURN, "", "", 0)],
}


def enter(network: int) -> None:
    """Whoever made a user namespace has every right in it, and none of its processes needs any."""
    for namespace in (fcntl.ioctl(network, NS_GET_USERNS), network):
        if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def claim_every_address(family: int) -> int:
    """`ip route add local default dev lo`. Returns the kernel's error number."""
    route = struct.pack("8BI", family, 0, 0, 0, MAIN_TABLE, BOOT, HOST_SCOPE, LOCAL, 0)
    route += struct.pack("HHI", 8, RTA_OIF, _socket.if_nametoindex("lo"))
    kernel = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW)
    kernel.send(struct.pack("IHHII", 16 + len(route), RTM_NEWROUTE, CREATE_AND_ANSWER, 0, 0) + route)
    return -int(struct.unpack_from("i", kernel.recv(4096), 16)[0])


def open_tap() -> _socket.socket:
    rows = [(name, *row) for name, block in FILTER.items() for row in block]
    names = [row[0] for row in rows]
    code = b"".join(
        struct.pack("HBBI", operation, *(names.index(to) - at - 1 if to else 0 for to in (yes, no)), operand)
        for at, (_, operation, yes, no, operand) in enumerate(rows)
    )
    program = ctypes.create_string_buffer(code)
    tap = _socket.socket(_socket.AF_PACKET, _socket.SOCK_DGRAM, _socket.htons(EVERY_PROTOCOL))
    tap.setsockopt(_socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(rows), ctypes.addressof(program)))
    tap.setsockopt(_socket.SOL_SOCKET, _socket.SO_RCVBUF, 4 << 20)
    return tap


def hand_over(run: _socket.socket, message: str, *more: _socket.socket) -> None:
    tap = open_tap()
    if error := claim_every_address(_socket.AF_INET):
        sys.exit(os.strerror(error))
    claim_every_address(_socket.AF_INET6)  # A machine without IPv6 refuses that.
    descriptors = b"".join(struct.pack("i", each.fileno()) for each in (tap, *more))
    run.sendmsg([message.encode()], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])


def outermost(door: str, member: str = "") -> None:
    run = _socket.socket(_socket.AF_UNIX)
    run.connect(door)
    if member:
        enter(fcntl.ioctl(int(member), SIOCGSKNS))
    inbox = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    inbox.bind(INBOX)
    hand_over(run, "!", inbox)


def nested(pid: str) -> None:
    run, network = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM), f"/proc/{pid}/ns/net"
    run.connect(INBOX)
    try:
        name = os.readlink(network)
        enter(os.open(network, os.O_RDONLY))
        # bubblewrap names its process before it has brought the loopback up, and a route needs that.
        member, request = _socket.socket(), struct.pack("40s", b"lo")
        while not struct.unpack_from("H", fcntl.ioctl(member, SIOCGIFFLAGS, request), 16)[0] & UP:
            os.stat(network)
            time.sleep(0.001)
    except OSError as error:
        if isinstance(error, FileNotFoundError) or not os.path.exists(f"/proc/{pid}"):
            return  # It could not make the sandbox, and says why itself.
        raise
    hand_over(run, name)


if __name__ == "__main__":
    if sys.argv[1] == "--nested":
        nested(sys.argv[2])
    else:
        outermost(*sys.argv[1:])
