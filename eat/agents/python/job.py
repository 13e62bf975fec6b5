"""What the run tells a Python agent's process, and what that leaves for the run."""

import msgspec

from eat.options import Options

FOLDER, LOGS = "/eat/job", "/eat/logs"
JOB, CODE, OUTCOME = "job.json", "code", "result.json"
NO_TMUX = "needs tmux. Install it: sudo apt-get install -y tmux"


class Job(msgspec.Struct):
    target: str
    """`module:Class`"""
    instruction: str
    screen_instruction: str
    """The same task, for an agent that has a screen and no shell."""
    model: str | None
    options: Options
    steps: int
    """The most turns on a screen."""
    labels: dict[str, str]
    trace_id: str


class Outcome(msgspec.Struct):
    failure_mode: str = "none"
    report: str = ""
    total_input_tokens: int = 0
    total_output_tokens: int = 0
    total_cost: float = 0
