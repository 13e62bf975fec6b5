"""A team: one supervisor decision, as `--team` reads it and `propose_team` submits it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from eat.options import Options

MAX_ROLES = 64


class Tuning(Struct, forbid_unknown_fields=True, omit_defaults=True):
    knobs: Annotated[list[str], Meta(description="The declared constants to search; all of them if empty.")] = []
    trials: Annotated[int, Meta(description="How many evals to spend.", ge=1, le=10_000)] = 20
    method: Annotated[
        Literal["tpe", "random", "near"], Meta(description="`near` stays close to the present values.")
    ] = "tpe"


class Role(Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: Annotated[
        str, Meta(description="Letters, digits, `-` and `_`. Keep the name while the role keeps its purpose.")
    ]
    prompt: Annotated[str, Meta(description="Its goal, method and evidence to bring back.", max_length=50_000)] = ""
    agent: Annotated[
        str,
        Meta(description="`claude-code`, `tuner` (free) or `command` (free). GPT needs `codex`; Gemini `gemini-cli`."),
    ] = "claude-code"
    command: Annotated[
        str, Meta(description="For a `command` role: run by bash in the workspace.", max_length=100_000)
    ] = ""
    tune: Tuning | None = None
    options: Options | None = None
    model: str | None = None
    budget_usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    minutes: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    gpus: Annotated[
        int, Meta(description="GPUs held for the role's whole life. Evals and profiling need none.", ge=0)
    ] = 0
    start_from: Annotated[str, Meta(description="`champion`, `start`, a candidate's commit or a role in `after`.")] = (
        "champion"
    )
    after: Annotated[list[str], Meta(description="Roles of this team that must end first.")] = []
    parent: Annotated[str, Meta(description="The name of the earlier role that this one mutates.")] = ""
    change: Annotated[str, Meta(description="What differs from the parent, and why.", max_length=5_000)] = ""

    def __post_init__(self) -> None:
        self.name, self.start_from, self.parent = self.name.strip(), self.start_from.strip(), self.parent.strip()
        self.after = [name.strip() for name in self.after]
        if self.start_from not in self.after:
            self.start_from = self.start_from.lower()
        self.agent = self.agent.strip() if ":" in self.agent else self.agent.strip().lower().replace("_", "-")
        self.model = (self.model or "").strip() or None


class Team(Struct, forbid_unknown_fields=True):
    roles: Annotated[list[Role], Meta(min_length=1, max_length=MAX_ROLES)]
    diagnosis: Annotated[
        str, Meta(description="Why the score is where it is, with the evidence.", max_length=20_000)
    ] = ""
