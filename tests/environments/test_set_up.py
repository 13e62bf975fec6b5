"""A task's setup.sh, run once in a sandbox with no privileges."""

import hashlib
import io
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.gym import bare_layout, published_layout, write_task
from tests.support.project import role, wait_for
from tests.support.services import require


def visit(hub, page):
    """A command that asks the test's server for a page, and fails unless there is one."""
    host, port = hub.address.split(":")
    return f"exec 3<>/dev/tcp/{host}/{port}; printf 'GET {page} HTTP/1.0\\r\\n\\r\\n' >&3; grep -q '^HTTP.* 200' <&3"


def wheel(name, files):
    archive, info = io.BytesIO(), f"{name}-1.0.dist-info"
    about = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n", "RECORD": ""}
    about["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    with zipfile.ZipFile(archive, "w") as zipped:
        for path, text in (files | {f"{info}/{file}": text for file, text in about.items()}).items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100755 << 16
            zipped.writestr(entry, text)
    file = f"{name}-1.0-py3-none-any.whl"
    return {f"/simple/{name}/": f'<a href="/{file}">{file}</a>'.encode(), f"/{file}": archive.getvalue()}


def test_a_failed_set_up_is_never_taken_for_ready(project, hub):
    task = write_task(project.base / "k", bare_layout(f"mkdir ~/half; echo the cause >&2; {visit(hub, '/mirror')}"))
    output = project.eat("eval", task, status=1)
    assert all(part in output for part in ("setup.sh ended with status 1", "| the cause", "tries again"))
    assert "to be made once" in project.eat("run", task, "--offline", "--dry-run")
    hub.pages["/mirror"] = b""
    assert "scores 1" in project.eat("eval", task)
    write_task(task, {"environment/setup.sh": "false && echo ENV_READY k\ntrue\n"})
    assert "without printing ENV_READY" in project.eat("eval", task, status=1)


@pytest.mark.slow
def test_a_killed_set_up_starts_afresh_and_two_runs_share_one(project, hub):
    setup = f"mkdir ~/half; ({visit(hub, '/began')}) || :; until ({visit(hub, '/go')}); do sleep 0.1; done"
    task = write_task(project.base / "k", bare_layout(setup, "test -d ~/half"))
    killed = project.start("eval", task)
    wait_for(lambda: "/go" in hub.requests)
    killed.kill()
    both = [project.start("eval", task) for _ in range(2)]
    wait_for(lambda: any("Waiting for another" in path.read_text() for path in project.base.glob("output-*")))
    hub.pages["/go"] = b""
    assert all("scores 1" in project.finish(process) for process in both)
    assert hub.requests.count("/began") == 2


@pytest.mark.slow
def test_pip_uv_apt_and_sudo_change_only_the_tasks_environment(project, hub):
    """pip and apt are real. The `uv` that the index serves only records how it was called."""
    require(shutil.which("apt-get"), "apt")
    control = "Package: eat-tool\nVersion: 1\nArchitecture: all\nMaintainer: t <t@localhost>\nDescription: t\n"
    write_task(project.base / "deb", {"DEBIAN/control": control, "usr/bin/eat-tool": "#!/bin/sh\necho from-apt\n"})
    subprocess.run(["dpkg-deb", "-b", "deb", "tool.deb"], cwd=project.base, check=True, capture_output=True)
    deb = hub.pages["/apt/tool.deb"] = (project.base / "tool.deb").read_bytes()
    index = f"{control}Filename: tool.deb\nSize: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n"
    hub.pages |= {"/apt/./Packages": index.encode(), **wheel("fastlib", {"fastlib.py": "print('from-pip')"})}
    hub.pages |= wheel("uv", {"uv-1.0.data/scripts/uv": '#!/bin/sh\necho "uv $*" > ~/uv-call\n'})
    apt = write_task(project.base / "apt", {"sources.list": f"deb [trusted=yes] http://{hub.address}/apt ./\n"})
    write_task(apt, {"apt.conf": f'Dir::Etc "{apt}";\n'})
    project.env |= {"PIP_INDEX_URL": f"http://{hub.address}/simple", "APT_CONFIG": str(apt / "apt.conf")}
    project.env["PATH"] = f"{sys.prefix}/bin:/usr/bin:/bin"
    setup = "sudo apt-get update && sudo -E DEBIAN_FRONTEND=noninteractive apt-get install -y bash eat-tool\n"
    setup += "id agent || sudo useradd -m agent; sudo chown -R agent:agent /app; sudo ldconfig\n"
    setup += f"pip install fastlib; uv pip install --system x; ! touch {sys.prefix}/x /usr/bin/x; test $(id -u) != 0"
    task = write_task(
        project.base / "k", bare_layout(setup, "eat-tool; python -c 'import fastlib, click'; cat ~/uv-call")
    )
    output = project.eat("eval", task, "--mount", apt)
    assert all(f"\n{line}\n" in output for line in ("from-apt", "from-pip", "uv pip install x")), output
    assert not shutil.which("eat-tool") and subprocess.run([sys.executable, "-c", "import fastlib"]).returncode


def test_nothing_that_a_worker_does_to_the_environment_reaches_the_judge(project):
    setup = "mkdir -p .work/venv /opt/kit; echo 1 | tee .work/venv/n /opt/kit/n ~/n"
    check = "test \"$(cat .work/venv/n /opt/kit/n ~/n)\" = $'1\\n1\\n1'"
    task = write_task(project.base / "k", published_layout(setup, check))
    cache = project.base / "home/.cache/eat"
    spoil = (
        f"echo 9 | tee .work/venv/n /opt/kit/n ~/n; ls /tests {task}/tests {cache}/*/* ; echo 2 > tasks/k/kernel.txt"
    )
    project.eat(
        "run",
        task,
        "--run-id",
        "r1",
        "--iterations",
        1,
        *project.team(role("w", spoil)),
        "--mount",
        project.base / "home",
    )
    assert project.status()["champion"]["score"] == 2
    assert "test.sh" not in project.output("1-w") and "ready.json" not in project.output("1-w")


def test_a_stale_build_that_stands_in_for_the_candidate_is_noticed(project):
    files = published_layout("mkdir tasks/k/build; cp tasks/k/kernel.txt tasks/k/build/")
    files = {path: text.replace("< tasks/k/kernel.txt", "< tasks/k/build/kernel.txt") for path, text in files.items()}
    assert "ignores the editable files" in project.eat(
        "tasks", "check", write_task(project.base / "k", files), status=1
    )


@pytest.mark.parametrize("sandbox", ["bwrap", "docker"])
def test_a_task_saved_on_windows_is_set_up_and_scored(project, upstream, sandbox, request):
    """As after `hf download`, no file can be executed."""
    if sandbox == "docker":
        project.env |= request.getfixturevalue("engine").env
    more = {"environment/refs.txt": f"# mine\n\n fast\t{upstream} \n", "environment/workspace/tool": "#!/bin/sh\n:\n"}
    files = published_layout("./tool; grep -x '# mine' \"$(dirname $0)/refs.txt\"", "./tool", more)
    files["environment/Dockerfile"] = files["environment/Dockerfile"].replace("setup.sh /setup.sh", "*.sh *.txt /")
    files = {p: t if "kernel" in p else "\ufeff" + t.replace("\n", "\r\n") for p, t in files.items()}
    task = write_task(project.base / "my task", files)
    for path in files:
        (task / path).chmod(0o644)
    assert "scores 1" in project.eat("eval", task)


def test_a_reference_that_cannot_be_fetched_is_named(project, upstream):
    files = {path: text for path, text in bare_layout().items() if "setup.sh" not in path}
    task = write_task(project.base / "k", files | {"environment/refs.txt": f"fast {upstream.split()[0]} {'1' * 40}\n"})
    assert "The reference fast can't be fetched" in project.eat("eval", task, status=1)
    write_task(task, {"environment/refs.txt": "\nfast https://localhost/x main\n"})
    assert "refs.txt, line 2" in project.eat("eval", task, status=2)
