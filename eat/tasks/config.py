"""What a task's author sets: `eat/task.toml`, checked and tidied."""

import posixpath
import re
from typing import Annotated

import msgspec

from eat.text import did_you_mean

Seconds = Annotated[float, msgspec.Meta(gt=0, le=7 * 86400)]
DIRECTIONS = ("maximize", "minimize")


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
