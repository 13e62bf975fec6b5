"""The ways in which a profile's work is run."""

from dataclasses import dataclass, replace

COST_MECHANISMS = ("lean-tools", "keep-warm", "cache-lifetime", "handover")


@dataclass(frozen=True)
class Arm:
    off: tuple[str, ...] = ()
    gated: bool = True
    """Otherwise nothing is verified, and each iteration ends with one eval."""
    gpu_roles_per_phase: int | None = None
    """None for no phases."""
    hour_cache: bool = False
    """Whether every worker asks for it, whatever its waits."""


ORIGINAL = Arm((*COST_MECHANISMS, "overlap", "merge", "score-cache"), gated=False, gpu_roles_per_phase=4)
ARMS = {
    "ours": Arm(),
    "original": ORIGINAL,
    # Its arrangement, made to merge and verify as EAT does, and so to end with a verified gain too.
    "original-verified": Arm((*COST_MECHANISMS, "overlap"), gpu_roles_per_phase=4),
    # As its kernel runs were made: agents shared one file, and a subscription gets the one-hour cache.
    "original-as-run": replace(ORIGINAL, gpu_roles_per_phase=1, hour_cache=True),
    **{f"no-{name}": Arm((name,)) for name in (*COST_MECHANISMS, "overlap")},
    "short-cache-only": Arm(("keep-warm", "cache-lifetime")),
    "no-gate": Arm(gated=False),
}


def phases(parts, gpu_roles):
    """Each part in the earliest phase that follows what it needs and has a device for it. The longest go first."""
    placed, left = [], sorted(parts, key=lambda part: -part.calls)
    while left:
        waiting = {part.name for part in left}
        ready = [part for part in left if waiting.isdisjoint(part.needs)]
        placed.append([p for p in ready if not p.uses_gpu] + [p for p in ready if p.uses_gpu][:gpu_roles])
        left = [part for part in left if part not in placed[-1]]
    return placed


def next_team(arm, left, ended, slots):
    """Parts to start, each with the parts of the same team that it runs after."""
    if arm.gpu_roles_per_phase:
        placed = phases([part for part in left if part.iteration == left[0].iteration], arm.gpu_roles_per_phase)
        return {
            p: [o.name for o in before] for before, phase in zip([[], *placed], placed, strict=False) for p in phase
        }
    team = {}
    for part in left:
        # A later iteration's part is a decision that rests on results, so it can't be planned before they are in.
        beside = {other.name for other in team if other.iteration == part.iteration}
        if len(team) < slots and set(part.needs) <= ended | beside:
            team[part] = [name for name in part.needs if name in beside]
    return team
