"""A task: an instruction, a start workspace, an eval and the paths that agents may edit."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from eat.tasks.config import TaskConfig
from eat.tasks.references import Reference
from eat.tasks.screen import Screen

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

HOOKS = ("pre_team", "snapshot", "done")


def matcher(patterns: list[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # `eat status` reads tasks, and matches nothing

    return GitIgnoreSpec.from_lines(patterns)


def anchored(globs: list[str]) -> list[str]:
    return ["/" + glob.lstrip("/") for glob in globs]


def is_secret(path: str) -> bool:
    return any(part.startswith(".env") for part in path.split("/"))


class Recipe(msgspec.Struct, omit_defaults=True):
    """How the environment is made. Paths are in `folder`, the packaged task."""

    folder: str = ""
    digest: str = ""
    modes: str = ""
    image: str = ""
    """To pull, rather than build environment/Dockerfile."""
    dockerfile: bool = False
    setup: bool = False
    """environment/setup.sh can stand in for the image."""
    upload_to: str | None = None
    """Where environment/ is copied to in a pulled image. Empty for its working folder."""
    verifier_image: str = ""
    verifier_dockerfile: bool = False
    timeout_sec: float = 0

    @property
    def has_image(self) -> bool:
        return bool(self.image) or self.dockerfile

    @property
    def has_verifier(self) -> bool:
        return bool(self.verifier_image) or self.verifier_dockerfile


class Package(msgspec.Struct, omit_defaults=True):
    """What Harbor's task.toml says of how commands run. Variables are as written, with `${NAME}` left in."""

    artifacts: list[str] = []
    separate: bool = False
    workdir: str = ""
    env: dict[str, str] = {}
    verifier_env: dict[str, str] = {}
    solution_env: dict[str, str] = {}
    agent_user: str = ""
    verifier_user: str = ""
    verifier_hosts: list[str] = []
    agent_timeout_sec: float | None = None
    memory_mb: int | None = None
    """Of the verifier, as `cpus` is."""
    cpus: float | None = None
    agent_memory_mb: int | None = None
    agent_cpus: float | None = None
    storage_mb: int | None = None
    own_environment: bool = False
    """The verifier has a [verifier.environment], so `env` and `workdir` are not for it."""
    verifier_workdir: str = ""
    excluded: dict[str, list[str]] = {}
    """For an artifact, tar's patterns for what stays behind."""
    healthcheck: str = ""
    """A script that returns once the environment is healthy."""

    @property
    def kept_artifacts(self) -> list[str]:
        """Those that are more than logs."""
        return [path for path in self.artifacts if not path.startswith("/logs/")]


class Task(msgspec.Struct, dict=True):
    name: str
    instruction: str
    config: TaskConfig
    source: str
    """The folder that holds the start state."""
    root: str
    """Where every sandbox sees its workspace."""
    eval_script: str
    tests: str | None = None
    """A packaged task's verifier, seen by the judge alone at /tests. None for a user's repository."""
    solution: str | None = None
    env_script: str | None = None
    hooks: list[str] = []
    gpus: int = 0
    """How many GPUs an eval can't do without."""
    references: list[Reference] = []
    forbidden: list[Reference] = []
    recipe: Recipe | None = None
    """None if it runs on this machine as it is."""
    package: Package = msgspec.field(default_factory=Package)
    gym: str = ""
    """Its name in the catalogue of EAT Gym."""
    revision: str = ""
    """Of the data set that it was downloaded from."""
    installed: bool = False
    """`source` is a repository that `eat tasks fetch` made of a packaged task."""
    remarks: list[str] = []
    screen: Screen | None = None
    """Of a step environment's task."""

    @property
    def awaited(self) -> bool:
        """A Gym task that is known only from the catalogue so far."""
        return bool(self.gym) and not self.packaged

    @property
    def stateful(self) -> bool:
        """Its result is whatever an agent leaves in the environment, and no set of files."""
        return self.packaged and not self.config.editable

    def worker_hosts(self, allowed_by_user: Sequence[str]) -> list[str]:
        return [] if self.config.clean_room else [*self.config.allowed_hosts, *allowed_by_user]

    def reads_web(self, allowed_by_user: Sequence[str]) -> bool:
        """Whether workers may search the web and fetch any page."""
        return "*" in self.worker_hosts(allowed_by_user)

    @property
    def packaged(self) -> bool:
        return self.tests is not None

    @property
    def sign(self) -> int:
        """Multiplying scores by this makes larger better."""
        return 1 if self.config.direction == "maximize" else -1

    @property
    def shows_log(self) -> bool:
        """Code that an eval imports can print hidden files, so their log is kept from agents."""
        return self.config.show_log or not (self.packaged or self.config.hidden)

    @cached_property
    def _editable(self) -> "GitIgnoreSpec":
        return matcher(anchored(self.config.editable))

    @cached_property
    def _hidden(self) -> "GitIgnoreSpec":
        return matcher(self.config.hidden)

    @cached_property
    def _protected(self) -> "GitIgnoreSpec":
        return matcher(self.config.protected)

    def is_hidden(self, path: str) -> bool:
        return bool(self.config.hidden) and self._hidden.match_file(path)

    def is_editable(self, path: str) -> bool:
        protected = path.split("/")[0] == "eat" or ".git" in path.lower().split("/") or self._protected.match_file(path)
        return self._editable.match_file(path) and not (protected or is_secret(path) or self.is_hidden(path))


class Carried(msgspec.Struct, omit_defaults=True):
    """The ignored parts of the user's folder, which stay where they are. Paths are from the folder's root."""

    mounted: list[str] = []
    judge_only: list[str] = []
    """Hidden, and so mounted for the judge alone."""
    covered: list[str] = []
    """Secrets inside mounted folders."""
    covered_hidden: list[str] = []
    """Hidden files inside mounted folders, which only the judge sees."""
    left: list[str] = []
    """Build output, which the eval must build again."""


class Snapshot(msgspec.Struct):
    """The task's start state, as a run stores it."""

    commit: str
    tree: str
    pack: str
    """The name of the pack that holds it."""
    carried: Carried
    origin: str | None
    """The user's own commit at the time."""
