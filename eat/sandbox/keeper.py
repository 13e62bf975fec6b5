"""Keeps a sandbox alive and runs each command that the run sends, so that a later one finds what an earlier one left.

Run as a script with `python -I -S`. Its argument is a socket to the run, which sends a `relay.py` for each command.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys

sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))

from eat.sandbox.enter import account, become, give, receive
from eat.sandbox.init import kill, open_ports, reap, spawn

PIPE_BYTES = 1 << 20


def message(source: _socket.socket) -> dict:  # type: ignore[type-arg]
    size = int.from_bytes(source.recv(4, _socket.MSG_WAITALL))
    return dict(marshal.loads(source.recv(size, _socket.MSG_WAITALL)))


def upload(source: str, target: str) -> None:
    """Whatever an earlier command put there goes."""
    import shutil

    if os.path.isdir(target) and not os.path.islink(target):
        shutil.rmtree(target)
    elif os.path.lexists(target):
        os.unlink(target)
    shutil.copytree(source, target, symlinks=True)


def begin(relay: _socket.socket) -> tuple[int, _socket.socket, dict[int, int]]:
    """The command's process, the run's channel, and for each pipe of its output the run's own."""
    place, (stdin, stdout, stderr, descriptor) = message(relay), receive(relay)
    for received in (stdin, stdout, stderr, descriptor, relay.fileno()):
        os.set_inheritable(received, False)
    os.dup2(stderr, 2)
    channel = _socket.socket(fileno=descriptor)
    config, env = message(channel), dict(os.environ)
    if place["user"]:
        uid, gid, home = account(place["user"])
        env["HOME"] = env["HOME"] if env["HOME"] in place["lent"] else home
        for folder in place["lent"] if uid else ():
            give(folder, uid, gid)
        for target, source in place["uploads"].items():
            upload(source, target)
        become(place["user"])
    os.chdir(place["cwd"])
    os.dup2(stdin, 0)
    outputs = {}
    # A server that the command leaves behind holds these pipes open, and the run's must end with the command.
    for number, theirs in ((1, stdout), (2, stderr)):
        reader, writer = os.pipe()
        os.dup2(writer, number)
        os.close(writer)
        outputs[reader] = theirs
    env |= config["env"] | open_ports(channel, config["services"])
    command = spawn(config["argv"], env, config["cpus"], None)
    for own in (0, 1, 2, stdin):
        os.close(own)
    return command, channel, outputs


def pass_on(outputs: dict[int, int], timeout: float | None, *others: int) -> list[int]:
    """Returns what was ready."""
    ready: list[int] = select.select([*outputs, *others], [], [], timeout)[0]
    for reader in set(ready) & set(outputs):
        if not (data := os.read(reader, PIPE_BYTES)):
            os.close(outputs.pop(reader))
        while data:
            data = data[os.write(outputs[reader], data) :]
    return ready


def serve(relay: _socket.socket) -> None:
    wake, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    command, channel, outputs = begin(relay)
    while (status := reap(command)) is None:
        ready = pass_on(outputs, None, wake, channel.fileno())
        if wake in ready:
            os.read(wake, 4096)
        if channel.fileno() in ready:
            kill(-command)
            kill(command)
            status = 137
            break
    pass_on(outputs, 0)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for theirs in outputs.values():
        os.dup2(nowhere, theirs)
    relay.send(bytes([status]))
    while outputs:
        pass_on(outputs, None)


def main() -> None:
    run = _socket.socket(_socket.AF_UNIX)
    run.connect(sys.argv[1])
    _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
    for caught in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):  # An agent may well run `pkill python`.
        _signal.signal(caught, lambda *_: None)
    while sent := run.recvmsg(1, _socket.CMSG_SPACE(4))[1]:
        relay = _socket.socket(fileno=int.from_bytes(sent[0][2], sys.byteorder))
        if not os.fork():
            run.close()
            relay.setblocking(True)
            return serve(relay)
        relay.close()


if __name__ == "__main__":
    main()
