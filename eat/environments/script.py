"""Making an environment with the task's setup.sh, in a sandbox and without privileges."""

import os
import re
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from eat.environments.built import hidden_files, lend, lend_additions, sort_workspace
from eat.environments.cache import SetUpFailed
from eat.environments.copies import copy_environment, copy_workspace
from eat.files import remove
from eat.sandbox.base import HOME, Sandbox, Spec
from eat.sandbox.environment import Environment
from eat.sandbox.mounts import Mount, read_only, system_mounts
from eat.sandbox.opening import additions, opened
from eat.sandbox.output import Log, execute
from eat.sandbox.toolchains import toolchain_env, toolchain_folders
from eat.tasks.dockerfile import read_dockerfile
from eat.tasks.files import cache_root
from eat.tasks.model import Task
from eat.tasks.references import REFS
from eat.threads import to_end
from eat.workspace.surroundings import in_task_shell, total_memory

HERE = Path(__file__).resolve().parent
SCRIPTS, LAYER, PACKAGES, DOWNLOADS = "/eat/environment", "/eat/python", "/eat/packages", "/eat/downloads"
TOOLKITS = {"ROCM_PATH": "/opt/rocm", "CUDA_HOME": "/usr/local/cuda"}
# What the user's own downloads go through: proxies, mirrors and certificates.
NETWORK_VARIABLES = re.compile(
    r"(?i)(https?|all|no)_proxy|(PIP|UV)_(\w*INDEX\w*|FIND_LINKS|TRUSTED_HOST|CERT|NATIVE_TLS)|HF_ENDPOINT|APT_CONFIG"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO"
)
NETWORK_FILES = ("/etc/resolv.conf", "/etc/pip.conf", "/etc/uv", "/etc/apt", "/etc/dpkg", "/var/lib/dpkg")
USER_FILES = {"PIP_CONFIG_FILE": (".config/pip/pip.conf", ".pip/pip.conf"), "UV_CONFIG_FILE": (".config/uv/uv.toml",)}
READY = "ENV_READY"
# An image's user can make these when they are first needed. Here only set-up can.
CACHE_VARIABLES = re.compile(r"\w+_(CACHE(_DIR|_HOME|_PATH)?|(EXTENSIONS|JIT)_DIR)")
SET_UP = 'bash "$1" || exit; mkdir -p "${@:2}" 2>/dev/null; :'


async def from_script(
    task: Task, package: Path, folder: Path, sandbox: Sandbox, log: Log, env: Mapping[str, str], shown: Sequence[str]
) -> Environment:
    """`env` and the paths `shown` are what the user opened to it."""
    places = {SCRIPTS: "environment", task.root: "app", REFS: "refs", LAYER: "python", PACKAGES: "packages"}
    own = {target: folder / name for target, name in (places | {DOWNLOADS: "downloads"}).items()}
    await to_end(_lay_out, package, own, task.root)
    users = toolchain_env(os.environ)
    environment = Environment(
        env=_lasting_env(task, package, users), tools=sorted(map(str, toolchain_folders(users, [])))
    )
    machine = system_mounts(map(Path, environment.tools), [Path.home(), cache_root(), package])
    passing, files = _network()
    machine += map(read_only, [*files, *shown])
    mounts = opened(machine, folder / "root") if sandbox.isolated else machine
    mounts = [mount for mount in mounts if not _is_in_the_way(mount, environment.tools)]
    mounts += [Mount(str(path), target, "scripts" if target == SCRIPTS else "rw") for target, path in own.items()]
    passing |= {
        **environment.env,
        **env,
        "PATH": f"{HERE}/shims:{environment.env['PATH']}",
        "EAT_PYTHON": sys.executable,
    }
    spec = Spec(task.root, mounts, passing, folder, total_memory(), online=True)
    await _set_up(task, sandbox, spec, log, users["PYTHONUSERBASE"])
    if sandbox.isolated:
        furniture = [read_only(path) for path in (HOME, "/tmp", "/eat/sbin", "/etc/passwd")]
        await to_end(lend_additions, environment, additions(folder / "root", "/", [*mounts, *furniture]))
    await to_end(_collect, environment, spec, own, task)
    return environment


def from_workspace(task: Task, package: Path, folder: Path) -> Environment:
    """For a task with no set-up, whose eat/ must only be put into its workspace."""
    environment = Environment()
    (folder / "app").mkdir()
    copy_workspace(package, folder / "app")
    sort_workspace(environment, folder / "app", task)
    return environment


def _is_in_the_way(mount: Mount, tools: Sequence[str]) -> bool:
    """A Python such as /opt/venv that the user isn't using. An earlier set-up by hand may have left it."""
    folder = Path(mount.source)
    used = any(Path(tool).is_relative_to(folder) for tool in (*tools, sys.prefix))
    return folder.parent == Path("/opt") and not used and os.path.exists(folder / "pyvenv.cfg")


async def _set_up(task: Task, sandbox: Sandbox, spec: Spec, log: Log, users_packages: str) -> None:
    layer = [str(HERE / "layer.sh"), "bare" if task.config.clean_room else "layered", users_packages]
    caches = [path for name, path in spec.env.items() if CACHE_VARIABLES.fullmatch(name) and os.path.isabs(path)]
    setup = in_task_shell(task, SET_UP, f"{SCRIPTS}/setup.sh", *(caches if sandbox.isolated else ()))
    argv = ["bash", "-c", 'bash "$1" "$2" "$3" && exec "${@:4}"', "eat", *layer, *setup]
    if status := (await execute(sandbox, spec, argv, log)).status:
        raise SetUpFailed(f"setup.sh ended with status {status}")
    promised = re.search(rf"(?m)^[^#\n]*{READY}", (spec.scratch / "environment/setup.sh").read_text(errors="replace"))
    if promised and READY not in log.recent:
        raise SetUpFailed(f"setup.sh ended without printing {READY}")


def _lay_out(package: Path, own: Mapping[str, Path], root: str) -> None:
    copy_environment(package, own[SCRIPTS])
    for path in own.values():
        path.mkdir(exist_ok=True)
    copy_workspace(package, own[root])


def _lasting_env(task: Task, package: Path, users: Mapping[str, str]) -> dict[str, str]:
    """For set-up and for every sandbox after it. The Dockerfile's variables often say where set-up installs."""
    env = {name: path for name, path in TOOLKITS.items() if os.path.isdir(path)}
    env |= {name: value for name, value in users.items() if name not in ("PYTHONPATH", "CONDA_PREFIX")}
    toolkits = [f"{env[name]}/bin" for name in TOOLKITS if name in env]
    unpacked = [f"{PACKAGES}/usr/{name}" for name in ("bin", "sbin", "games")]
    path = env["PATH"] = ":".join(
        [f"{LAYER}/bin", f"{HOME}/.local/bin", env["PATH"], "/usr/local/bin", *toolkits, *unpacked]
    )
    libraries = f"{PACKAGES}/usr/lib/{sysconfig.get_config_var('MULTIARCH') or ''}:{PACKAGES}/usr/lib"
    for name, more in (
        ("LD_LIBRARY_PATH", f"{libraries}:/usr/local/lib"),
        ("LIBRARY_PATH", libraries),
        ("CPATH", f"{PACKAGES}/usr/include"),
    ):
        env[name] = ":".join(filter(None, [env.get(name), more]))
    env |= {"VIRTUAL_ENV": LAYER, "PYTHONUSERBASE": f"{HOME}/.local", "EAT_ROOT": task.root, "EAT_REFS": REFS}
    env = read_dockerfile(package / "environment/Dockerfile", env)[0]
    # A Dockerfile that spells out the system's folders must not get the machine's pip.
    first = [entry for entry in env["PATH"].split(":") if not re.fullmatch(r"(/usr(/local)?)?/s?bin", entry)]
    entries = env["PATH"].split(":") if path in env["PATH"] else [*first, *path.split(":")]
    return env | {"PATH": ":".join(dict.fromkeys(entries))}


def _network() -> tuple[dict[str, str], list[str]]:
    env = {name: value for name, value in os.environ.items() if NETWORK_VARIABLES.fullmatch(name)}
    for name, usual in USER_FILES.items():
        candidates = [os.environ.get(name, ""), *(str(Path.home() / path) for path in usual)]
        if found := next(filter(os.path.isfile, candidates), None):
            env[name] = found
    files = [path for path in (*NETWORK_FILES, *env.values()) if os.path.isabs(path) and os.path.exists(path)]
    env |= {"EAT_LAYER": LAYER, "EAT_PACKAGES": PACKAGES, "EAT_DOWNLOADS": DOWNLOADS, "UV_LINK_MODE": "copy"}
    env["UV_COMPILE_BYTECODE"] = "1"  # Later the environment is read-only, and each eval would compile it again.
    return env | {"PIP_CACHE_DIR": f"{DOWNLOADS}/pip", "UV_CACHE_DIR": f"{DOWNLOADS}/uv"}, files


def _collect(environment: Environment, spec: Spec, own: Mapping[str, Path], task: Task) -> None:
    remove(own[DOWNLOADS])
    for path in hidden_files(task, shipped := own[SCRIPTS] / "workspace"):
        (shipped / path).unlink()
    sort_workspace(environment, own[task.root], task)
    environment.mounts += [Mount(str(own[target]), target, "overlay") for target in (SCRIPTS, LAYER, PACKAGES)]
    environment.mounts += [Mount(str(path), f"{REFS}/{path.name}", "overlay") for path in sorted(own[REFS].iterdir())]
    for folder in spec.own_folders:
        lend(environment, additions(Path(folder.source), folder.target, spec.mounts))
