"""What a worker's or a job's sandbox shows of the task and of the machine."""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from eat.journal.folder import RunFolder
from eat.paths import PACKAGE
from eat.sandbox.base import Refused, Spec
from eat.sandbox.environment import Environment
from eat.sandbox.mounts import Mount, read_only
from eat.sandbox.runtime import PYTHON, runtime_mounts
from eat.sandbox.tunnel import proxy
from eat.settings import Settings
from eat.tasks.model import Carried, Snapshot, Task
from eat.tasks.needs import find_needs
from eat.tasks.references import REFS
from eat.workspace.carry import Carrier
from eat.workspace.surroundings import clean_room_covers, in_task_shell, private_paths, surroundings, total_memory
from eat.workspace.tree import SHARED_OBJECTS

STATE = "/eat/state"


class View:
    def __init__(
        self,
        task: Task,
        snapshot: Snapshot,
        folder: RunFolder,
        settings: Settings,
        environ: Mapping[str, str],
        environment: Environment,
    ) -> None:
        self.task, self.folder, self.environment = task, folder, environment
        self.carried = Carried() if environment.start else snapshot.carried
        self.needs = find_needs(task, settings.env, environ)
        self.memory_bytes = settings.memory_mb << 20 if settings.memory_mb else total_memory() // 2
        self._users_memory_mb = settings.memory_mb
        carried = {path: Path(task.source, path) for path in self.carried.mounted}
        self.private = private_paths(task, environment, folder.path)
        self.machine, self.env = surroundings(
            task, environment, environ, private=self.private, carried=list(carried.values()), opened=settings.mounts
        )
        self._own_env = {"EAT_ROOT": task.root, "EAT_STATE": STATE, "TASK": task.name}
        self._own_env |= {"EAT_REFS": REFS} if task.references else {}
        self._own_env |= {name: environ[name] for name in settings.env if name in environ}
        self.env |= self.needs.everyones_env | self._own_env
        inside = [Mount(str(source), f"{task.root}/{path}") for path, source in carried.items()]
        self._covers = clean_room_covers(task, environment, [*self.machine, *environment.copies, *inside])
        forbidden = [mount.target.removeprefix(f"{task.root}/") for mount in self._covers]
        self._carrier = Carrier(Path(task.source), self.carried, forbidden)

    def spec(
        self,
        tree: Path,
        scratch: Path,
        objects: Path,
        *,
        with_hidden: bool = False,
        mounts: Sequence[Mount] = (),
        env: Mapping[str, str] | None = None,
        cpus: Sequence[int] = (),
    ) -> Spec:
        """`tree` at the task's root, with the ignored environments and data mounted into it."""
        root, environment = self.task.root, self.environment
        inside = [Mount(str(objects), SHARED_OBJECTS), *self._carrier.mounts(scratch, with_hidden=with_hidden)]
        workspace = [Mount(str(tree), root, "rw"), *(m._replace(target=f"{root}/{m.target}") for m in inside)]
        spec = Spec(
            cwd=root,
            mounts=[*self.machine, Mount(str(self.folder.state), STATE)],
            env={**self.env, **(env or {})},
            scratch=scratch,
            memory_bytes=self.memory_bytes,
            cpus=cpus,
            watched=self.task.config.clean_room,
            image=environment.image,
            user=self.task.package.agent_user or environment.user,
        )
        if environment.image and self.task.stateful:
            package = self.task.package
            spec = replace(spec, memory_bytes=self._memory(package.agent_memory_mb), cpu_limit=package.agent_cpus)
            return replace(spec, cwd=package.workdir or environment.workdir, mounts=[*spec.mounts, *mounts])
        # A worker shares these with its jobs. An eval keeps the image's own.
        is_new, own = not (scratch / "home").exists(), [] if with_hidden and environment.image else spec.own_folders
        for folder in own if is_new else ():
            _copy(environment.copies, folder)
        # A folder that set-up added to the system is made anew, so that a cache in it can be written. A cluster's node
        # is sent a worker's home, but makes these from its own set-up.
        for target in (mount.target for mount in environment.mounts if mount.mode == "hide"):
            own.append(Mount(str(place := scratch / "added" / target.lstrip("/")), target, "rw"))
            if not place.exists():
                place.mkdir(parents=True)
                _copy(environment.copies, own[-1])
        if not environment.image and any(mount.target.startswith(REFS + "/") for mount in environment.mounts):
            # Without namespaces, EAT_REFS must name a folder that holds links to them all.
            (scratch / "refs").mkdir(exist_ok=True)
            own.append(Mount(str(scratch / "refs"), REFS, "rw"))
        shown = [*spec.mounts, *own, *workspace, *(() if with_hidden else self._covers), *mounts]
        for folder in (workspace[0], *own):
            _clear_the_way(shown, folder)
        return replace(spec, mounts=shown)

    def for_job(self, spec: Spec, refused: Refused, hosts: Sequence[str] = ()) -> Spec:
        """With the variables, files and hosts that the task declares for its jobs; `hosts` if it declares none."""
        needs, hosts = self.needs, self.needs.hosts or hosts
        spec = replace(spec, env={**spec.env, **needs.env}, mounts=[*spec.mounts, *map(read_only, needs.files)])
        if needs.hosts:
            ssh = [Mount(str(PACKAGE / "sandbox/ssh_config"), "/etc/ssh/ssh_config")]
            ssh += [Mount(str(known), "/eat/known_hosts") for known in Path.home().glob(".ssh/known_hosts")]
            env = {**spec.env, "EAT_CONNECT": str(PACKAGE / "sandbox/connect.py")}
            spec = replace(spec, env=env, mounts=[*spec.mounts, *ssh])
        if hosts or self.task.config.clean_room:
            return replace(spec, services=[*spec.services, proxy(hosts, refused)])
        return spec

    def for_verifier(self, spec: Spec, refused: Refused) -> Spec:
        """As the task's verifier runs. In an image of its own, it gets only the artifacts of the workspace."""
        package, environment = self.task.package, self.environment.verifier or self.environment
        if self.environment.verifier:
            root, own = self.task.root, {*self.machine, *self.environment.mounts}
            around = [m for m in spec.mounts if m not in own and not f"{m.target}/".startswith(f"{root}/")]
            trees = [mount.source for mount in spec.mounts if mount.target == root]
            kept = (Mount(tree + path.removeprefix(root), path, "rw") for tree in trees for path in package.artifacts)
            artifacts = [m for m in kept if f"{m.target}/".startswith(f"{root}/") and os.path.exists(m.source)]
            jobs_own = {name: value for name, value in spec.env.items() if self.env.get(name) != value}
            env = {**environment.env, **self._own_env, **jobs_own, "EAT_PYTHON": PYTHON}
            spec = replace(spec, image=environment.image, mounts=[*runtime_mounts(), *around, *artifacts], env=env)
        spec = self.for_job(spec, refused, package.verifier_hosts)
        workdir = package.verifier_workdir if package.own_environment else package.workdir
        return replace(
            spec,
            cwd=(workdir or environment.workdir) if self.task.packaged and environment.image else spec.cwd,
            env={**spec.env, **self.needs.verifier_env},
            user=package.verifier_user or environment.user,
            memory_bytes=self._memory(package.memory_mb),
            cpu_limit=package.cpus,
        )

    def furnish(self, tree: Path, *, with_hidden: bool = False) -> None:
        """Add scratch folders, small ignored files and what set-up built to a fresh checkout."""
        for path in self.task.config.scratch:
            if not set(path) & set("*?[") and not os.path.lexists(tree / path):
                (tree / path).mkdir(parents=True)
        self._carrier.copy_files(tree, with_hidden=with_hidden)
        _copy(self.environment.copies, Mount(str(tree), self.task.root))

    def command(self, script: str, *arguments: str, as_verifier: bool = False) -> list[str]:
        """Run `script` in bash, with the task's services started and its variables set."""
        own = self.environment.verifier if as_verifier else None
        entrypoint = (own or self.environment).entrypoint if self.task.packaged else []
        services = f"{shlex.join(entrypoint)} sleep infinity </dev/null >/dev/null 2>&1 &\n" if entrypoint else ""
        if own:
            return ["bash", "-c", services + script, "eat", *arguments]
        return in_task_shell(self.task, services + self.task.package.healthcheck + script, *arguments)

    def _memory(self, tasks_mb: int | None) -> int:
        return (self._users_memory_mb or tasks_mb or 0) << 20 or self.memory_bytes


def _copy(copies: Iterable[Mount], into: Mount) -> None:
    """Times are kept, so that a build takes a fresh checkout for newer. A `hide` is an empty folder."""
    for source, target, mode in copies:
        place = Path(into.source + target.removeprefix(into.target))
        if target.startswith(into.target + "/") and not os.path.lexists(place):
            if not place.resolve().is_relative_to(Path(into.source).resolve()):
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if mode == "hide":
                place.mkdir()
            elif os.path.isdir(source) and not os.path.islink(source):
                shutil.copytree(source, place, symlinks=True)
            else:
                shutil.copy2(source, place, follow_symlinks=False)


def _clear_the_way(mounts: Iterable[Mount], folder: Mount) -> None:
    """A worker can put a link where a mount point's folder was."""
    targets = {mount.target for mount in mounts}
    for target in targets:
        if target.startswith(folder.target + "/"):
            for parent in reversed(Path(target.removeprefix(folder.target + "/")).parents[:-1]):
                if f"{folder.target}/{parent}" in targets:
                    break
                if Path(folder.source, parent).is_symlink():
                    Path(folder.source, parent).unlink()
