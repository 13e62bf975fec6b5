"""The work: which roles make how many calls and jobs, and what each must wait for.

docs/efficiency.md says which figures come from the original's runs and which are assumed.
"""

from dataclasses import dataclass, replace

READING_CALLS, READING_TOKENS = 10, 2000
"""What a role reads as it starts, and reads again after each hand-over: ten calls and 20,000 tokens."""
FIRST_TOKEN_SEC, TOKENS_PER_SEC = 2, 60


@dataclass(frozen=True)
class Part:
    """One role's work."""

    name: str
    iteration: int
    calls: int
    needs: tuple[str, ...]
    """Parts that must have ended first, in every arm."""
    uses_gpu: bool
    gain: float
    """What its last version adds to a score that starts at 1."""


@dataclass(frozen=True)
class Profile:
    model: str
    parts: list[Part]
    eval_sec: float
    eval_every: int
    jobs: dict[int, float]
    """For each N, how long the `eat gpu` command of every Nth call takes. The first that applies counts."""
    devices: int = 4
    noise: float = 0.005
    output_tokens: int = 600
    result_tokens: int = 800

    @property
    def team_size(self):
        return max(sum(other.iteration == part.iteration for other in self.parts) for part in self.parts)

    def first(self, iterations):
        return replace(self, parts=[part for part in self.parts if part.iteration <= iterations])

    def job(self, part, step):
        """Whether the call runs the eval, and for how many seconds it holds a device."""
        if step <= READING_CALLS or not part.uses_gpu:
            return False, 0
        if (part.calls - step) % self.eval_every == 0:
            return True, self.eval_sec
        return False, next((seconds for every, seconds in self.jobs.items() if step % every == 0), 0)


def lines(calls, *, readers=(), after=None):
    """Each line of work has one part in each iteration, which builds on its last one.

    `calls` gives a line's calls by iteration. `after` names the lines that it needs in the same iteration, and they
    need it in the next. Every third part that has a GPU gains 3%, and the others lose 1%.
    """
    after, parts = after or {}, []
    for index in range(len(next(iter(calls.values())))):
        for place, (line, counts) in enumerate(calls.items()):
            needs = [f"{other}{index + 1}" for other in after.get(line, ())]
            needs += [f"{other}{index}" for other in calls if index and line in (other, *after.get(other, ()))]
            gain = 0.03 if (place + index) % 3 == 0 else -0.01
            parts.append(Part(f"{line}{index + 1}", index + 1, counts[index], tuple(needs), line not in readers, gain))
    return parts


PROFILES = {
    "kernel": Profile(
        "opus",
        lines(
            {
                "analyst": (50, 70, 60),
                "tiler": (240, 120, 170),
                "fuser": (130, 260, 110),
                "scheduler": (170, 140, 230),
                "integrator": (60, 50, 70),
            },
            readers=["analyst"],
            after={"integrator": ["tiler", "fuser"]},
        ),
        eval_sec=90,
        eval_every=30,
        jobs={40: 360, 8: 15},
    ),
    "marathon": Profile(
        "opus",
        lines(
            {
                "scientist": (90, 120),
                "engineer": (130, 80),
                "lead": (300, 260),
                "acquirer": (240, 300),
                "builder": (300, 190),
                "operator": (200, 280),
            },
            readers=["scientist", "engineer"],
        ),
        eval_sec=10,
        eval_every=30,
        jobs={5: 60},
        noise=0,
    ),
    "serving": Profile(
        "opus",
        lines({"matmul": (200, 120, 160), "streaming": (110, 210, 130), "drafts": (150, 140, 190)}),
        eval_sec=720,
        eval_every=50,
        jobs={12: 360},
        noise=0.01,
    ),
    "robot": Profile(
        "sonnet",
        lines(
            {
                "grasp": (70, 40, 50),
                "place": (40, 80, 30),
                "insert": (60, 50, 80),
                "pour": (30, 60, 50),
                "perceive": (80, 30, 60),
                "recover": (50, 50, 40),
            }
        ),
        eval_sec=300,
        eval_every=25,
        jobs={10: 120},
        noise=0.01,
    ),
    "decode": Profile(
        "opus",
        lines({"layout": (130, 40), "launch": (50, 90), "vector": (40, 120), "reduce": (70, 50)}),
        eval_sec=60,
        eval_every=20,
        jobs={35: 420, 6: 20},
    ),
    "tuning": Profile(
        "opus",
        lines(
            {"router": (210, 90, 150), "gemm": (100, 280, 120), "permute": (140, 70, 250), "sweep": (80, 160, 60)},
        ),
        eval_sec=180,
        eval_every=40,
        jobs={20: 480, 7: 30},
    ),
}
CROWD = Profile(
    "sonnet",
    lines({f"worker{name}": (40,) for name in "abcdefgh"}),
    eval_sec=30,
    eval_every=10,
    jobs={2: 10},
    devices=2,
)
"""Eight workers on two devices. Its jobs are short, since a device can idle only between jobs."""
