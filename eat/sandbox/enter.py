"""The first process of a container: takes over the run's pipes, starts `init.py` and gives the files back afterwards.

Run as a script with `python -I -S`, so it imports only what is built in. Its argument is a socket to `relay.py`.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys


def receive(relay: _socket.socket) -> list[int]:
    _, ((_, _, data),), _, _ = relay.recvmsg(1, _socket.CMSG_SPACE(16))
    return [int.from_bytes(data[start : start + 4], sys.byteorder) for start in range(0, 16, 4)]


def rows(file: str) -> list[list[str]]:
    if not os.path.exists(file):
        return []
    with open(file, errors="replace") as lines:
        return [line.rstrip("\n").split(":") for line in lines]


def account(user: str) -> tuple[int, int, str]:
    """The numbers and the home of `name` or `name:group`. The image's C library isn't this process's own."""

    def row(file: str, name: str) -> list[str]:
        for fields in rows(file):
            if name in fields[:3:2]:
                return fields
        if not name.isdecimal():
            sys.exit(f"the image has no user or group `{name}`")
        return ["", "", name, "0", "", "/"]

    name, _, group = user.partition(":")
    fields = row("/etc/passwd", name)
    return int(fields[2]), int(row("/etc/group", group)[2] if group else fields[3]), fields[5]


def give(folder: str, uid: int, gid: int, mounted: tuple[str, ...] = ()) -> None:
    """Follows no link, and leaves out what is `mounted` inside, which can be a whole environment."""
    for path, folders, files, parent in os.fwalk(folder):
        folders[:] = [name for name in folders if f"{path}/{name}" not in mounted]
        for name in (".", *folders, *files):
            try:
                if os.lstat(name, dir_fd=parent).st_uid != uid:
                    os.chown(name, uid, gid, dir_fd=parent, follow_symlinks=False)
            except OSError:
                continue


def become(user: str) -> None:
    """With the groups that the image gives the user, and those of the leased devices."""
    if user:
        uid, gid, _ = account(user)
        name = next((fields[0] for fields in rows("/etc/passwd") if fields[2:3] == [str(uid)]), None)
        groups = {int(fields[2]) for fields in rows("/etc/group") if name in fields[-1].split(",")}
        os.setgroups([*{gid, *groups, *filter(None, os.getgroups())}])
        os.setgid(gid)
        os.setuid(uid)


def start(init: list[str], pipes: list[int], user: str, home: str) -> int:
    if pid := os.fork():
        return pid
    become(user)
    for number, pipe in enumerate(pipes[:3]):
        os.dup2(pipe, number)
    for pipe in pipes[:3]:
        os.close(pipe)
    os.set_inheritable(pipes[3], True)
    os.execve(init[0], [*init, str(pipes[3])], {"HOME": home})


def main() -> None:
    relay = _socket.socket(_socket.AF_UNIX)
    relay.connect(sys.argv[1])
    config = marshal.loads(relay.recv(int.from_bytes(relay.recv(4, _socket.MSG_WAITALL)), _socket.MSG_WAITALL))
    pipes = receive(relay)
    os.dup2(pipes[2], 2)
    uid, gid, home = account(config["user"]) if config["user"] else (os.getuid(), os.getgid(), "/")
    owners = {folder: os.stat(folder) for folder in config["lent"]}
    try:
        # What the image keeps in its home must still be found from the one that the run lends.
        if config["home"] in owners and home != "/" and os.path.isdir(home):
            for name in set(os.listdir(home)) - set(os.listdir(config["home"])):
                os.symlink(f"{home}/{name}", f"{config['home']}/{name}")
        for folder in owners if uid else ():
            give(folder, uid, gid, config["mounted"])
        wake, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        _signal.set_wakeup_fd(waker)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        init, status = start(config["init"], pipes, config["user"], home), 137
        os.close(pipes[3])
        while relay.fileno() not in select.select([relay.fileno(), wake], [], [])[0]:
            os.read(wake, 4096)
            if (ended := os.waitpid(init, os.WNOHANG))[0]:
                status = os.WEXITSTATUS(ended[1]) if os.WIFEXITED(ended[1]) else 137
                break
    finally:
        try:
            os.kill(-1, _signal.SIGKILL)
            while True:
                os.wait()
        except (ProcessLookupError, ChildProcessError):
            pass
        for folder, owner in owners.items():
            give(folder, owner.st_uid, owner.st_gid, config["mounted"])
    relay.send(bytes([status]))


if __name__ == "__main__":
    main()
