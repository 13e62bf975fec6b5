"""A task: an instruction, a start workspace, an eval and the paths that agents may edit."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import msgspec

from eat.tasks.references import Reference
from eat.tasks.screen import Screen
from eat.text import did_you_mean

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Seconds = Annotated[float, msgspec.Meta(gt=0, le=7 * 86400)]
DIRECTIONS = ("maximize", "minimize")
HOOKS = ("pre_team", "snapshot", "done")


class Jobs(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """What evals and `eat gpu` need of the user's machine. A file or a host can be `$VARIABLE`."""

    env: list[str] = []
    files: list[str] = []
    hosts: list[str] = []
    """They reach these and no others."""


class TaskConfig(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """`eat/task.toml`, or `[metadata.eat]` in a Harbor task."""

    editable: list[str] = []
    """Globs from the workspace's root. Only these paths cross to the judge."""
    protected: list[str] = []
    """Patterns as in .gitignore. Never editable, even where `editable` matches."""
    hidden: list[str] = []
    """Patterns as in .gitignore. Only the judge sees these."""
    direction: str = "maximize"
    build: str | None = None
    """Runs before each eval, offline."""
    scratch: list[str] = []
    """Ignored folders that start empty."""
    timeout_sec: Seconds = 600
    zero_is_failure: bool = True
    allowed_hosts: list[str] = []
    """Hosts that workers may reach. `*` is the public web."""
    clean_room: bool = False
    """Agents get no network and no web tools, and of other people's code only `references`."""
    references: list[str] = []
    """What agents may read at /refs: paths, or repositories as `NAME URL COMMIT`."""
    forbidden: list[str] = []
    """What a clean room's agents may not read, fetch or copy: names of packages, paths or pinned repositories."""
    portable: bool = False
    """A packaged task that runs on EAT's own interpreter. Its Dockerfile is for Harbor alone."""
    jobs: Jobs = msgspec.field(default_factory=Jobs)
    image: str | None = None
    """A Docker image for a user's repository to run in."""
    gpu_models: list[str] = []
    """An eval's GPUs must have one of these in their name."""
    reward: str = "reward"
    """The key of reward.json that is the score, where it has several."""
    valid_start: bool = False
    """The start is known to be correct, so if it scores as incorrect the environment is broken."""
    show_log: bool = False
    """The eval keeps the candidate from its hidden files, so agents may read its log."""
    keeps_cache: bool = False
    """The eval keeps the candidate from $EAT_KEPT_CACHE, a folder that lasts from one eval to the next."""
    heldout: bool = False
    """The eval uses other inputs when EAT_SPLIT is `heldout`."""
    requires: list[str] = []
    """Modules that EAT's interpreter must have."""
    gpu_requires: list[str] = []
    """Modules that it must also have on a GPU."""
    extra: str | None = None
    """The pip extra of EAT that provides them."""

    def __post_init__(self) -> None:
        self.direction = self.direction.strip().lower().replace("ise", "ize")
        if self.direction not in DIRECTIONS:
            raise ValueError(f"`direction` can't be `{self.direction}`. {did_you_mean(self.direction, DIRECTIONS)}")
        self.editable, self.protected, self.hidden, self.scratch = (
            [clean_glob(glob) for glob in globs] for globs in (self.editable, self.protected, self.hidden, self.scratch)
        )
        self.image, self.reward = (self.image or "").strip() or None, self.reward.strip()
        if urls := [host for host in self.allowed_hosts if re.search(r"://|\s|,|[a-zA-Z]/", host.strip())]:
            raise ValueError(f"`allowed_hosts` has `{urls[0]}`. Give each host alone, such as pypi.org")
        if self.clean_room and (self.allowed_hosts or self.jobs.hosts):
            raise ValueError("a clean room has no network, so it can't allow hosts. Remove them or `clean_room`")


def clean_glob(glob: str) -> str:
    cleaned = posixpath.normpath(glob.strip().replace("\\", "/"))
    if not glob.strip() or cleaned.split("/")[0] == ".." or cleaned.startswith("!"):
        raise ValueError(f"`{glob}` names nothing inside the task's folder. Give a path or glob such as `src/**`")
    return "**" if cleaned == "." else cleaned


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
