"""A watched sandbox reports what goes past its proxy. Every address here is claimed by its own loopback."""

import asyncio
import os
import random
from dataclasses import replace

import pytest

from eat.redact import Redactor
from eat.sandbox import watch
from eat.sandbox.lasting import Lasting
from eat.sandbox.output import Log, execute
from eat.sandbox.packets import attempt
from eat.sandbox.tunnel import MAX_REFUSALS, proxy
from tests.sandbox.test_contract import box, isolated  # noqa: F401
from tests.support.docker import engine  # noqa: F401

# It stops before sending anything unless the addresses are the sandbox's own, and its resolver is too.
TRIES = """
import os, re, socket
socket.socket().bind(("192.0.2.1", 0))
if os.path.exists("/etc/resolv.conf"):
    assert set(re.findall(r"(?m)^nameserver (.*)", open("/etc/resolv.conf").read())) == {"127.0.0.1"}
rights = int(re.search(r"CapBnd:\\s*(\\w+)", open("/proc/self/status").read())[1], 16)
assert not rights & (1 << 12 | 1 << 13), "NET_ADMIN or NET_RAW"
with socket.create_server(("127.0.0.1", 0)) as own:
    socket.create_connection(own.getsockname()).send(b"x")
for _ in range(50):
    assert socket.socket().connect_ex(("192.0.2.1", 443))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("192.0.2.2", 123))
if re.search(r"(?m)^0{32} 00 .* 8\\w{7} +lo$", open("/proc/net/ipv6_route").read()):
    assert socket.socket(socket.AF_INET6).connect_ex(("2001:db8::1", 22))
    print("IPv6")
for name in (b"Code.invalid", b"eat"):
    try:
        socket.getaddrinfo(name, 80)
    except OSError:
        pass
"""
NESTING = """
import os, socket, subprocess, sys
from pathlib import Path
from eat.sandbox import nested
from eat.sandbox.tap import INBOX
KNOCK = "import socket as s; s.socket().bind(('192.0.2.1', 0)); s.socket().connect_ex(('192.0.2.1', %d))"
def start(code, **more):
    return nested.start_candidate([sys.executable, "-ISc", code], Path("/app"), **more)
"""
bwrap = pytest.mark.parametrize("box", ["bwrap"], indirect=True)


def watched(box, code, flags=""):  # noqa: F811
    refused = []
    (box.tree / "eval.py").write_text(code)
    status, output = box.run(f"{box.python} {flags} eval.py", services=[proxy([], refused.append)], watched=True)
    assert status == 0, output
    return refused, output


def tried(output):
    return ["192.0.2.1:443", "192.0.2.2:123 (UDP)", *["[2001:db8::1]:22"] * ("IPv6" in output), "code.invalid (DNS)"]


@isolated
def test_connections_and_look_ups_past_the_proxy_are_each_reported_once(box):  # noqa: F811
    refused, output = watched(box, TRIES, "-IS")
    assert refused == tried(output)


@pytest.mark.parametrize("gpus", ["", "0"], ids=["own pids", "the eval's pids"])
@pytest.mark.parametrize("box", ["bwrap", "docker"], indirect=True)
def test_so_are_those_of_a_nested_candidate_which_reaches_nothing_of_the_eval(box, gpus):  # noqa: F811
    apart = """
import sys
assert socket.socket().connect_ex(("127.0.0.1", int(os.environ["PROXY"])))
assert socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).connect_ex("\\0eat-taps")
os.write(int(os.environ["ANSWER"]), " ".join(INHERITED).encode())
sys.exit(7)
"""
    inherited = "import os\nINHERITED = [str(fd) for fd in range(3, 99) if os.path.exists(f'/dev/fd/{fd}')]"
    code = f"""
os.environ["EAT_GPUS"] = {gpus!r}
answer, answering = os.pipe()
env = dict(PROXY=os.environ["HTTPS_PROXY"].rpartition(":")[2], ANSWER=str(answering))
assert start({inherited + TRIES + apart!r}, env=env, pass_fds=[answering]).wait() == 7
assert os.read(answer, 99).decode() == str(answering)
"""
    refused, output = watched(box, NESTING + code)
    assert refused == tried(output)


@bwrap
def test_taps_of_ended_candidates_are_let_go_and_a_living_one_is_kept(box, monkeypatch):  # noqa: F811
    monkeypatch.setattr(watch, "SWEEP_FROM", 2)
    monkeypatch.setattr(watch, "MAX_NESTED", 4)
    code = """
first = start("input(); " + KNOCK % 99, stdin=subprocess.PIPE)
for port in range(1, 8):
    start(KNOCK % port).wait()
first.communicate(b"\\n")
"""
    before = os.listdir("/proc/self/fd")
    assert sorted(watched(box, NESTING + code)[0]) == [f"192.0.2.1:{port}" for port in (*range(1, 8), 99)]
    assert len(os.listdir("/proc/self/fd")) <= len(before)


@bwrap
def test_a_candidate_that_goes_unwatched_still_runs_and_the_record_says_why(box, monkeypatch):  # noqa: F811
    monkeypatch.setattr(watch, "MAX_NESTED", 0)
    code = """
assert start("").wait() == 0
assert start("", writable=[Path("/missing")]).wait() == 1
nested.script = lambda name: [sys.executable, "-ISc", "raise OSError('not \\\\x1b[2Jpermitted')"]
assert start(f"import socket as s; assert s.socket(s.AF_UNIX, s.SOCK_DGRAM).connect_ex({INBOX!r})").wait() == 0
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as run:
    run.connect(INBOX)
    socket.send_fds(run, [b"a file"], [os.open("eval.py", os.O_RDONLY)])
    socket.send_fds(run, [b"no tap"], [run.fileno()])
"""
    causes = ["more than 0 at once", "OSError: not permitted", "a file", "no tap"]
    expected = [f"any address from a nested sandbox, unrecorded on this machine ({cause})" for cause in causes]
    assert watched(box, NESTING + code)[0] == expected


@bwrap
def test_a_lasting_sandbox_is_watched_and_a_scan_is_cut_short(box):  # noqa: F811
    refused = []
    spec = replace(box.spec, services=[proxy([], refused.append)], watched=True)
    scan = "import socket as s; s.socket().bind(('192.0.2.1', 0))\n"
    scan += "for port in range(1, 2000): s.socket().connect_ex(('192.0.2.1', port))"

    async def run():
        sandbox = Lasting(box.sandbox, list)
        with Log(None, Redactor()) as log:
            await execute(sandbox, spec, [box.python, "-ISc", scan], log)
        await sandbox.aclose()

    asyncio.run(run())
    assert refused[0] == "192.0.2.1:1" and len(set(refused)) == len(refused) == MAX_REFUSALS


def test_a_machine_that_allows_no_tap_says_so_in_place_of_the_records():
    refused = []

    async def fails(door, member):
        return "Traceback\nOSError: not permitted\n"

    async def run():
        async with watch.watching(fails, None, refused.append):
            pass

    asyncio.run(run())
    assert len(refused) == 1 and "unrecorded on this machine (OSError: not permitted)" in refused[0]


def test_any_packet_is_plain_text_or_nothing():
    draw, found = random.Random(0), set()
    look_up = bytes([0x45, *bytes(8), 17, *bytes(10), 0, 9, 0, 53, *bytes(16), 3, *b"a\x1b\n", 1, *b"b", 0])
    assert attempt(look_up) == "a??.b (DNS)"
    for _ in range(3000):
        packet = bytearray(look_up + draw.randbytes(40))
        for place in draw.sample(range(50), 2):
            packet[place] = draw.choice([0x60, 1, 6, 58, draw.randrange(256)])
        found.add(attempt(bytes(packet[: draw.randrange(100)])))
    assert None in found and all(text.isascii() and text.isprintable() for text in found - {None})
