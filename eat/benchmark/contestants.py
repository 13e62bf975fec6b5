"""From --agent, --model and --config to those who take part."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from eat.agents.needs import model_of
from eat.agents.registry import AGENTS, is_unmetered, uses_model
from eat.benchmark.plan import Contestant, distinct
from eat.documents import convert, read_table
from eat.errors import BadInput
from eat.options import Options
from eat.settings import Settings
from eat.team import Role, Team

EVOLVING = "eat"
SPELLINGS = {"claudeagent": "ClaudeAgent"}
"""A role holds its agent's name in lower case."""
SOLO = "You are the whole team. Do the task as well as your limits allow, and keep on while you can still improve."
ORACLE = Contestant("oracle", team=Team([Role("oracle", agent="oracle")]), solo=True)


class Choice(Struct, forbid_unknown_fields=True):
    """One entry of FC-Eval's config file."""

    agent: str | None = None
    agent_import_path: str | None = None
    model: str | None = None
    agent_kwargs: dict[str, Any] | None = None
    model_kwargs: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if bool((self.agent or "").strip()) == bool((self.agent_import_path or "").strip()):
            raise ValueError("give exactly one of `agent` and `agent_import_path`")


def agent_names() -> list[str]:
    return [EVOLVING, *(SPELLINGS.get(name, name) for name in AGENTS)]


def read_contestants(
    agents: Sequence[str], models: Sequence[str], config: str | None, options: Options
) -> list[Contestant]:
    """Each agent takes part with each model. An entry of `config` that has a model keeps its own."""
    choices = [Choice(agent) for agent in agents if agent.strip()]
    if config:
        path = Path(config).expanduser()
        choices += convert(read_table(path), Annotated[list[Choice], Meta(min_length=1)], path)  # type: ignore[arg-type]
    if not choices:
        raise BadInput("No agent: name one, such as --agent oracle, --agent claude-code or --agent eat.")
    chosen: list[Contestant] = []
    for choice in choices:
        for model in [choice.model] if choice.model else models or [""]:
            if (contestant := _contestant(choice, model.strip() or None, options)) not in chosen:
                chosen.append(contestant)
    counts = Counter(each.label for each in chosen)
    labels = [f"{c.label} on {c.model}" if counts[c.label] > 1 and c.model else c.label for c in chosen]
    taken = [] if any(each.is_oracle for each in chosen) else [ORACLE.label]  # by the trials that are for reference
    labels = distinct([*taken, *labels])[len(taken) :]
    return [replace(each, label=label) for each, label in zip(chosen, labels, strict=True)]


def _contestant(choice: Choice, model: str | None, options: Options) -> Contestant:
    name = (choice.agent or choice.agent_import_path or "").strip()
    if name.lower() == EVOLVING:
        return Contestant(EVOLVING, model or Settings("").model)
    if name.lower().endswith((".toml", ".json", ".yaml", ".yml")):
        path = Path(name).expanduser()
        fixed = Contestant(path.stem, model, convert(read_table(path), Team, path))
        return fixed if fixed.pays else replace(fixed, model=None)
    own = replace(options, args=options.args | (choice.agent_kwargs or {}), model_kwargs=choice.model_kwargs or {})
    # FC-Eval's files give a model to every agent, and name it after one that uses none.
    role = Role(
        "solo",
        SOLO,
        name,
        model=None if model in ("nop", "oracle") else model,
        options=own if own != Options() else None,
    )
    role.model = model_of(role, Settings("")) if uses_model(role) else role.model if is_unmetered(role) else None
    label = SPELLINGS.get(role.agent) or role.agent.rpartition(":")[2]
    return Contestant(label, role.model, Team([role]), solo=True)
