"""What workers and jobs may reach: a fleet by ssh, the hosts of `network_mode`, and nothing in a clean room."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from eat.sandbox.tunnel import is_allowed, public_address
from tests.support import knocks
from tests.support.gym import bare_layout, published_layout, write_task
from tests.support.project import role, wait_for
from tests.support.services import require

SSHD = "/usr/sbin/sshd"
# NO_PROXY would keep a request for loopback inside the sandbox.
GET = """code='import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())'
get() { "$EAT_PYTHON" -c "$code" "http://$1/page" 2>&1 | tail -1; }
unset no_proxy NO_PROXY
"""


@pytest.fixture
def fleet(project):
    """A real sshd on two ports of loopback, and the key that opens it."""
    require(os.geteuid() == 0 and os.path.exists(SSHD), "root, and Debian's openssh-server")
    folder = project.base / "home/.ssh"
    folder.mkdir()
    for name in ("host", "fleet"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [each.getsockname()[1] for each in (one, other)]
    options = [f"ListenAddress=127.0.0.1:{port}" for port in ports]
    options += [
        f"AuthorizedKeysFile={folder}/fleet.pub",
        "StrictModes=no",
        "PidFile=none",
        "ForceCommand=/bin/echo simulated",
    ]
    os.makedirs("/run/sshd", exist_ok=True)
    command = [SSHD, "-De", "-f", os.devnull, "-h", folder / "host", *(f"-o{option}" for option in options)]

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", ports[0])):
            return True

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_for(listens)
            yield ports, folder / "fleet"
        finally:
            daemon.terminate()


def run(project, task, command, *options):
    output = project.eat("run", task, "--run-id", "r1", "--iterations", 1, *project.team(role("w", command)), *options)
    return output, project.output("1-w"), {(e["payer"], e["address"]) for e in project.events("ConnectionRefused")}


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bwrap", "docker"])
def test_jobs_reach_their_fleet_and_no_other_host(project, hub, fleet, sandbox, request):
    (listed, other), key = fleet
    if sandbox == "docker":
        project.env |= request.getfixturevalue("engine").env
    ssh = 'ssh -i "$ROBODOJO_SSH_KEY" ssh://"$ROBODOJO_HOSTS" run'
    stray = f'ssh -i "$ROBODOJO_SSH_KEY" -p {other} root@127.0.0.1 run'
    hub.publish(
        {
            "robodojo_codepolicy": published_layout(
                check=f'cat "$ROBODOJO_SSH_KEY"\n{stray} && exit 1\n{ssh} | grep simulated'
            )
        }
    )
    project.env |= {"ROBODOJO_HOSTS": f" root@127.0.0.1:{listed}", "ROBODOJO_SSH_KEY": "~/.ssh/fleet"}
    command = (
        f"echo own: $ROBODOJO_HOSTS $(cat {key}); eat gpu -- bash -c '{ssh}; {stray}'; echo 2 > tasks/k/kernel.txt"
    )
    _, said, refused = run(project, "robodojo_codepolicy", command)
    assert project.status()["champion"]["score"] == 2
    assert "own:\n" in said and said.count("simulated") == 1 and "is not among the allowed hosts" in said
    assert {address for _, address in refused} == {f"127.0.0.1:{other}"} and len(refused) == 2
    assert key.read_bytes().splitlines()[2] not in project.stored()


@pytest.mark.parametrize(
    ("tables", "options", "reached"),
    [
        ('[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["127.0.0.0/8"]\n', False, (True, True)),
        (
            '[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["127.0.0.1"]\n[environment]\nallow_internet = false',
            False,
            (True, False),
        ),
        ('[environment]\nnetwork_mode = "no-network"\n', True, (True, False)),
        ("", False, (False, False)),
    ],
    ids=["allowlist", "for the agent alone", "--allow-host", "public, which is not this machine"],
)
def test_network_mode_is_followed(project, hub, tables, options, reached):
    hub.pages["/page"] = b"the-page"
    files = {
        path: text for path, text in bare_layout(check=f"{GET}get {hub.address}").items() if "setup.sh" not in path
    }
    task = write_task(project.base / "k", files | {"task.toml": files["task.toml"] + tables})
    said = run(project, task, f"{GET}get {hub.address}", *(["--allow-host", hub.address] * options))[1]
    assert ("the-page" in said, "the-page" in (project.folder / "evals/start.log").read_text()) == reached


def test_the_public_web_leaves_out_this_machine_and_its_networks():
    """Numbers need no look-up, so nothing is asked of any network."""
    private = ["127.0.0.1", "::1", "10.1.2.3", "0.0.0.0", "2130706433", "::ffff:127.0.0.1"]
    assert [asyncio.run(public_address(host, 443)) for host in private] == [None] * len(private)
    assert asyncio.run(public_address("1.2.3.4", 443)) == "1.2.3.4"
    allowed = ["*", "a.org", "*.b.org:8443", "c:*", "[::1]:22"]
    assert all(is_allowed(*each, allowed) for each in [("A.org", 443), ("x.b.org", 8443), ("c", 5), ("::1", 22)])
    assert not any(is_allowed(*each, allowed) for each in [("a.org", 22), ("b.org", 8443), ("x.b.org", 443), ("d", 80)])


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["bwrap", "docker"])
def test_a_clean_room_shows_only_its_references(project, hub, upstream, sandbox, request):
    if sandbox == "docker":
        project.env |= request.getfixturevalue("engine").env
    rival = "/opt/kit/lib/python3.12/site-packages/rival_kda"
    setup = f"mkdir -p /refs/{{baseline,own}} {rival}; echo unlisted-code | tee /refs/baseline/a {rival}/a.py"
    refs = f"fast {upstream}\nown file:///nowhere {'1' * 40}"  # The audit must take that from the environment.
    knock = "exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}; "
    knock += f"printf 'CONNECT {hub.address} HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3"
    files = published_layout(setup, f"cat /refs/baseline/a {rival}/a.py; {knock}", {"environment/refs.txt": refs})
    files["task.toml"] += '[metadata.eat]\nclean_room = true\nforbidden = ["rival-kda"]\n'
    task = write_task(project.base / "k", files)
    look = f"cat /refs/*/fast.txt /refs/baseline/a {rival}/a.py; ls {sys.prefix}/lib/*/site-packages/"
    output, said, refused = run(
        project, task, f"{look}; eat gpu -- bash -c '{look}'; {knock}; echo 2 > tasks/k/kernel.txt"
    )
    assert "This is a clean room" in output and project.status()["champion"]["score"] == 2
    assert said.count("pinned") == 2 and "unlisted-code" not in said and "click" not in said and " 403 " in said
    assert ("1-w", hub.address) in refused and len(refused) == 2 and hub.requests == []
    assert "with rival-kda (1 files), baseline (1 files)" in project.eat("verify")
    output = project.eat("run", task, "--offline", "--allow-host", hub.address, "--mount", project.path, status=2)
    assert output.count("is a clean room") == 2


def test_a_clean_room_in_a_users_repository(project):
    write_task(project.base, {"papers/a.txt": "a-paper\n", "project/old/kernel.txt": "old-code\n"})
    settings = 'editable = ["src/**"]\nclean_room = true\nreferences = ["../papers"]\nforbidden = ["./old", "click"]\n'
    project.commit({"eat/task.toml": settings, **knocks.FILES})
    look = 'cat /refs/papers/a.txt old/*; git show HEAD:old/kernel.txt; "$EAT_PYTHON" -c "from click import echo"'
    _, said, refused = run(project, ".", look + knocks.WORK)
    assert refused == knocks.REFUSED
    assert "a-paper" in said and "old-code" not in said and "ImportError" in said
