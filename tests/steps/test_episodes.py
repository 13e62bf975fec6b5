"""Episodes on a real screen, through whole runs."""

import json
import shutil

import pytest

from eat.paths import BUNDLED_TASKS
from tests.support.model_server import GPT, Reply, say, steps, use
from tests.support.project import role, wait_for
from tests.support.services import require

pytestmark = pytest.mark.slow
SCRIBE = """
import json
from pathlib import Path

from eat.agents import StepAgent


class Scribe(StepAgent):
    def step(self, obs, action_outputs):
        self.last_step_timing = {"llm_call_ms": 5}
        if action_outputs:
            self.done, self.outputs = True, action_outputs
            return []
        typing = {"keyboard": {"text": "Héllo É日本\\n"}}
        actions = [{"mouse": {"left_click": [9999, 0]}}, typing, {"action": "screenshot"}]
        return [{"tool_id": f"t{n}", "actions": [action]} for n, action in enumerate(actions)]

    def finish(self, info):
        told = [[each["tool_id"], each["action"], str(each["output"])] for each in self.outputs]
        seen = {"task": self.task_description, "size": self.display_resolution, "told": told, "info": info}
        Path(self.save_path, "seen.json").write_text(json.dumps(seen))
"""


def run(project, task, *roles, options=()):
    project.eat("run", task, "--run-id", "r1", "--iterations", 1, "--seed", 9, *project.team(*roles), *options)
    return {each["role"]: (each["outcome"], each["score"]) for each in project.status()["candidates"] if each["role"]}


def read(project, name, path):
    return json.loads((project.folder / f"agents/1-{name}" / path).read_text())


def test_the_loop_its_timings_its_limit_and_its_snapshots(project, notes):
    project.write({"scribe.py": SCRIBE})
    shared, cache = project.base / "timings/all.jsonl", {"use_cache": True, "cache_level": "post_task"}
    delays = {"post_reset_observation_delay": 0.05, "post_step_observation_delay": 0.02, "timing_jsonl": str(shared)}
    looking = 'for _ in 1 2 3 4 5; do screen \'{"keyboard": {"text": "x\\n"}}\'; done'
    scores = run(
        project,
        notes(),
        {"name": "slow", "agent": "scribe:Scribe", "options": cache | delays},
        {
            "name": "fast",
            "agent": "scribe:Scribe",
            "after": ["slow"],
            "start_from": "start",
            "options": {**cache, "fast_io": True, "seed": 3},
        },
        role("shell", f"{looking}; echo '{{}}' > verdict.json; eat eval; cat {project.base}/notes/tasks/word/*"),
    )
    assert scores == {"slow": ("scored", 0.8), "fast": ("scored", 0.8), "shell": ("scored", 0.1)}

    slow, fast = (read(project, name, "logs/seen.json") for name in ("slow", "fast"))
    assert (slow["task"], slow["size"]) == ("Write the word.", [320, 200])
    assert [told[:2] for told in slow["told"]] == [["t0", "error"], ["t1", "other"], ["t2", "screenshot"]]
    assert "outside the screen" in slow["told"][0][2]
    assert slow["told"][2][2].endswith(".png") and "PIL.Image" in fast["told"][2][2]
    # The screen shows the task's set-up, and neither its verifier nor its answer.
    assert slow["info"]["verifier"]["seen"] == ["installed", "9", "/workspace/tasks/word/setup_task.sh"]
    assert fast["info"]["verifier"]["seen"][:2] == ["installed", "3"]
    assert (fast["info"]["reason"], fast["info"]["verifier"]["frames"]) == ("agent_done", 5)
    hooks = {name: (project.folder / f"agents/1-{name}/screen.log").read_text() for name in ("slow", "fast")}
    assert "installing" in hooks["slow"] and "installing" not in hooks["fast"]

    records = [json.loads(line) for line in shared.read_text().splitlines()]
    events = ["setup", "post_reset_observation_delay", "initial_capture", "iteration", "iteration", "summary"]
    assert [(each["event"], each["worker"]) for each in records] == [(event, "1-slow") for event in events]
    assert records[1]["actual_ms"] >= 50 and records[3]["agent_internal_ms"] == {"llm_call_ms": 5}
    assert all(each["post_step_observation_delay_ms"] >= 20 for each in records[3]["env_steps"])
    summary = read(project, "slow", "logs/timing_summary.json")
    counts = [summary[name]["count"] for name in ("env_action_step", "mark_done_step", "llm_call")]
    assert (summary["iterations"], counts) == (2, [3, 1, 2])

    said = project.output("1-shell")
    assert all(part in said for part in ("over (max_steps)", "Read-only", "judged once", "No such file"))
    assert read(project, "shell", "episode/summary.json")["steps"] == 4


def test_a_broken_verifier_gives_no_score_and_a_hook_with_a_daemon_no_snapshot(project, notes):
    task = notes({"hooks": {"post_start": "sleep 600 &"}}, verifier="def verify(*_): return {'score': 100}")
    nop = {"name": "nop", "agent": "nop", "options": {"use_cache": True, "cache_level": "post_task"}}
    assert run(project, task, nop) == {"nop": ("crashed", None)}
    notices = " ".join(event["text"] for event in project.events("Notice"))
    assert "must return `passed`" in notices and "No snapshot is kept at `post_start`" in notices
    assert [path.name.split("-")[1] for path in project.base.rglob("screens/*.tar")] == ["pre_start"]


def test_an_agent_that_is_stopped_is_still_verified(project, notes):
    typing = """screen '{"keyboard": {"text": "Héllo É日本\\n"}}' """
    team = project.team(role("slow", typing + """; echo typed; screen '{"action": "wait", "time": 300}'"""))
    running = project.start("run", notes(), "--run-id", "r1", "--iterations", 1, *team)
    wait_for(lambda: "typed" in project.output("1-slow"))
    project.eat("stop", "r1")
    project.finish(running)
    assert project.status()["champion"]["score"] == 0.8


def test_claude_agent_does_a_bundled_task_with_either_kind_of_model(project, server):
    require(shutil.which("gnumeric") and shutil.which("matchbox-window-manager"), "Gnumeric and matchbox")
    keys = [("key", "ctrl+Down"), ("key", "Down"), ("type", "Rope\t12\t7\n"), ("key", "ctrl+s")]
    batch = [{"type": "tool_use", "name": name, "toolset_name": "computer", "input": {"text": t}} for name, t in keys]

    def script(request):
        if request.original:  # It changes the wrong cell.
            calls = [
                {"action": "fly"},
                {"action": "type", "text": "Rope\n"},
                {"action": "zoom", "region": [0, 0, 99, 99]},
            ]
            return steps(request, *(use("computer", call) for call in calls))
        return steps(request, Reply(batch), say("Added it."))

    server.script = script
    project.env |= server.other_env
    scores = run(
        project,
        BUNDLED_TASKS / "environments/spreadsheet/tasks/add_order",
        {"name": "claude", "agent": "ClaudeAgent", "options": {"fast_io": True}},
        {"name": "gpt", "agent": "ClaudeAgent", "model": f"openai/{GPT}", "options": {"fast_io": True}},
        options=["--budget", "40", "--off", "review"],
    )
    assert scores == {"claude": ("scored", 1), "gpt": ("incorrect", None)}
    assert project.status()["spent_usd"] == pytest.approx(server.bill)
    claude, gpt = ([r for r in server.requests if bool(r.original) == other][-1] for other in (False, True))
    assert claude.body["tools"] == [{"type": "computer_toolset_20260801"}]
    *results, picture = claude.body["messages"][2]["content"]
    assert [block["toolset_name"] for block in results] == ["computer"] * 4 and picture["type"] == "image"
    assert "no action `fly`" in gpt.results[0]
    assert gpt.original["input"][-1]["output"][0]["image_url"].startswith("data:image/png;base64,")
