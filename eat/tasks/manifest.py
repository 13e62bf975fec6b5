"""Harbor's task.toml and compose file: what they can say, and what of that EAT can't do."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct, field

from eat.documents import read_table, spelling
from eat.errors import BadInput

Seconds = Annotated[float, msgspec.Meta(ge=0, le=7 * 86400)]
Limit = Annotated[float, msgspec.Meta(ge=0)]
"""Harbor takes any, and a large one is how a task says that there is none."""
LONGEST_SEC, LONGEST_EVAL_SEC = 365 * 86400, 7 * 86400
Megabytes = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]
Variables = dict[str, str | int | float]
NO_EFFECT = "It has no effect, in Harbor or here."
# EAT gives a container its devices, its shared memory and its first process itself.
COMPOSE_KEYS = {"devices", "group_add", "gpus", "runtime", "deploy", "ipc", "shm_size", "init", "security_opt"}


class Network(Struct):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: list[str] | None = None

    def hosts(self, otherwise: list[str]) -> list[str]:
        if self.network_mode == "allowlist" or (self.network_mode is None and self.allowed_hosts):
            return [f"{host.strip().rstrip('.')}:*" for host in self.allowed_hosts or ()]
        return {"public": ["*"], "no-network": [], None: otherwise}[self.network_mode]


class Healthcheck(Struct):
    command: str
    interval_sec: Seconds = 5
    timeout_sec: Seconds = 30
    start_period_sec: Seconds = 0
    start_interval_sec: Seconds = 5
    retries: int = 3


class Environment(Network):
    build_timeout_sec: Limit = 600
    docker_image: str | None = None
    os: str = "linux"
    cpus: Annotated[float, msgspec.Meta(ge=0, le=1 << 16)] | None = None
    memory_mb: Megabytes | None = None
    memory: str | None = None
    storage_mb: Megabytes | None = None
    storage: str | None = None
    gpus: Annotated[int, msgspec.Meta(ge=0)] = 0
    gpu_types: list[str] = []
    tpu: Any = None
    env: Variables = {}
    workdir: str | None = None
    skills_dir: str | None = None
    mcp_servers: list[Any] = []
    healthcheck: Healthcheck | None = None
    allow_internet: bool = True

    def baseline(self) -> list[str]:
        return self.hosts(["*"] if self.allow_internet else [])


class Agent(Network):
    timeout_sec: Limit | None = None
    user: str | int = ""


class Verifier(Network):
    timeout_sec: Limit = 600
    env: Variables = {}
    user: str | int = ""
    environment_mode: Literal["shared", "same", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Any] = []

    @property
    def separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class Solution(Struct):
    env: Variables = {}


class Artifact(Struct):
    source: str
    destination: str | None = None
    exclude: list[str] = []
    service: str = "main"


class Manifest(Struct):
    schema_version: Any = None
    version: Any = None
    source: Any = None
    task: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    artifacts: list[str | Artifact] = []
    steps: list[Any] = []
    multi_step_reward_strategy: Any = None
    agent: Agent = field(default_factory=Agent)
    verifier: Verifier = field(default_factory=Verifier)
    environment: Environment = field(default_factory=Environment)
    solution: Solution = field(default_factory=Solution)

    def __post_init__(self) -> None:
        self.agent.timeout_sec = self.agent.timeout_sec and min(self.agent.timeout_sec, LONGEST_SEC)
        self.verifier.timeout_sec = min(self.verifier.timeout_sec, LONGEST_EVAL_SEC)
        self.environment.build_timeout_sec = min(self.environment.build_timeout_sec, LONGEST_SEC)

    def unsupported(self) -> Iterator[str]:
        used: dict[str, object] = {
            "[[steps]]": self.steps,
            "verifier.collect": self.verifier.collect,
            "artifacts.service": [a for a in self.artifacts if isinstance(a, Artifact) and a.service != "main"],
        }
        for table, each in (("environment", self.environment), ("verifier.environment", self.verifier.environment)):
            if each:
                used[f"{table}.os = {each.os}"] = each.os.lower() != "linux"
                used |= {f"{table}.{key}": getattr(each, key) for key in ("tpu", "skills_dir", "mcp_servers")}
        if own := self.verifier.environment:
            used["verifier.environment.healthcheck"] = own.healthcheck
        return (name for name, value in used.items() if value)


def not_supported(what: object) -> str:
    return f"{what} is not supported. Use `harbor run` for this task."


def unknown_keys(table: dict[str, Any], read: Struct, prefix: str = "") -> Iterator[tuple[str, str, bool]]:
    """Each with its message, and whether it looks like a slip.

    Harbor drops these silently, and a `network_mode` that is misspelt or misplaced then means the open web.
    """
    for key, value in table.items():
        if key not in read.__struct_fields__:
            advice = _slip(spelling(key), read)
            yield key, f"`{prefix}{key}` is no key of Harbor's format. {advice or NO_EFFECT}", bool(advice)
            continue
        inner = getattr(read, key)
        for each, given in zip(inner, value, strict=True) if isinstance(inner, list) else [(inner, value)]:
            if isinstance(each, Struct):
                yield from unknown_keys(given, each, f"{prefix}{key}.")


def _slip(key: str, read: Struct) -> str | None:
    longer = [name for name in read.__struct_fields__ if name.startswith(f"{key}_")]
    if meant := get_close_matches(key, read.__struct_fields__, 1, cutoff=0.8) or longer:
        return f"Did you mean `{meant[0]}`?"
    if key in (*Network.__struct_fields__, "allow_internet"):
        return "Put it under [environment]."
    return "It belongs at the top of the file, before any [table]." if key == "artifacts" else None


def composed_offline(folder: Path) -> bool:
    """Whether the folder's compose file takes the network away. Anything more than devices is refused."""
    path = next((path for path in sorted(folder.glob("docker-compose.y*ml"))), None)
    if path is None:
        return False
    try:
        services = dict(read_table(path)["services"])
        main = dict(services.pop("main", None) or {})
    except (KeyError, TypeError, ValueError):
        raise BadInput(f"{path} is not YAML with a table of `services`.") from None
    offline = main.get("network_mode") == "none"
    refused = [f"the service `{name}`" for name in services]
    refused += [f"`{key}`" for key in main if key not in COMPOSE_KEYS and not (key == "network_mode" and offline)]
    if refused:
        raise BadInput(*(not_supported(f"{path}: {what}") for what in refused))
    return offline
