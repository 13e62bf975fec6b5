"""From what an eval printed and wrote to a result."""

import json
import re
from pathlib import Path

from eat.files import SYMLINK, TooLarge, read_inside
from eat.journal.events import Result
from eat.sandbox.output import Exit
from eat.text import ESCAPES, brief
from eat.workspace.survey import REWARD_FILES

NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?=\s*$|\s+[A-Za-z(%#])")
METRIC = re.compile(r"METRIC\s+(\S.{0,79}?)\s*:\s*([^:]*)")
MAX_METRICS = 200
LARGEST = 1e300
"""Sums of larger scores overflow. Evals print the largest float when they mean infinity."""
SEVERAL = ". If reward.json has several, name one with `reward` under [metadata.eat]"
PLAIN = ", such as 1234.5 or 1.2e3, with no comma and a space before any unit"


def finite(text: str) -> float | None:
    """A plain finite number. Words may follow it after a space; `1,234` and `1 234` are too ambiguous."""
    match = NUMBER.match(text.strip()[:200])
    return float(match[0]) if match and match.end() < 200 and abs(float(match[0])) <= LARGEST else None


class Printed:
    """Collects the SCORE and METRIC lines of an eval's standard output, however long that is."""

    def __init__(self) -> None:
        self.score: str | None = None
        self.score_lines = 0
        self.metrics: dict[str, float] = {}

    def feed(self, lines: bytes) -> None:
        if b"SCORE" not in lines and b"METRIC" not in lines:
            return
        for raw in ESCAPES.sub("", lines.decode("utf-8-sig", errors="replace")).splitlines():
            line = raw.strip()
            if line.startswith("SCORE:"):
                self.score = line.removeprefix("SCORE:")
                self.score_lines += 1
            elif len(self.metrics) < MAX_METRICS and (metric := METRIC.fullmatch(line[:1000])):
                value = finite(metric[2])
                if value is not None:
                    self.metrics[brief(metric[1], 80)] = value


def read_rewards(logs: Path, key: str = "reward") -> dict[str, str]:
    """The reward in each of Harbor's reward files that is there, as text."""
    rewards = {}
    for name in REWARD_FILES:
        try:
            if (file := read_inside(logs, name, 1 << 16)) and file.mode != SYMLINK:
                text = file.data.decode("utf-8-sig")
                rewards[name] = _reward_in(json.loads(text), key) if name.endswith(".json") else text
        except (TooLarge, ValueError, OSError, RecursionError):
            rewards[name] = "unreadable"
    return rewards


def _reward_in(table: object, key: str) -> str:
    if isinstance(table, dict) and (key in table or len(table) == 1):
        reward = table.get(key, next(iter(table.values())))
        return json.dumps(int(reward) if isinstance(reward, bool) else reward)  # For Harbor, true is 1.
    return json.dumps([table])


def to_result(ended: Exit, printed: Printed, rewards: dict[str, str] | None, *, zero_is_failure: bool) -> Result:
    """`rewards` is None for a task that prints its score."""
    if ended.stopped == "timeout":
        return Result("timeout", reason="the eval ran past its time limit")
    if ended.status:
        return Result("crashed", reason=f"the eval exited with status {ended.status}")
    texts = list(rewards.values()) if rewards is not None else [printed.score] if printed.score is not None else []
    if not texts:
        missing = "wrote no reward file" if rewards is not None else "printed no line `SCORE: <number>` on stdout"
        return Result("malformed", reason=f"the eval {missing}")
    score = finite(texts[0])
    if score is None:
        advice = SEVERAL if texts[0].startswith("[{") else PLAIN
        return Result("malformed", reason=f"the eval's score is not a finite number{advice}")
    if any(finite(other) != score for other in texts):
        return Result("malformed", reason="the eval left two reward files that disagree")
    if score == 0 and zero_is_failure:
        return Result("incorrect", metrics=printed.metrics, reason="the eval scored it 0, which means incorrect")
    return Result("scored", score, printed.metrics)
