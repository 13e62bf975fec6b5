"""Users' classes and the built-in agents as roles of real runs, each in its sandbox."""

import json
import shutil

import pytest

from tests.benchmark.conftest import bench  # noqa: F401
from tests.support.docker import BASE, engine  # noqa: F401
from tests.support.model_server import GPT, Failure, say, steps, use
from tests.support.services import require

pytestmark = pytest.mark.slow
OWN = """
import os
from pathlib import Path

from eat.agents import BaseAgent
from eat.agents.base_agent import AgentResult
from eat.terminal.tmux_session import TmuxSession
from lab.words import VERB


class Writer(BaseAgent):
    def __init__(self, value, **kwargs):
        super().__init__(**kwargs)
        self.value = value

    @staticmethod
    def name():
        return "writer"

    def perform_task(self, instruction, session: TmuxSession, logging_dir, portkey_metadata, portkey_trace_id):
        session.send_keys(f"{VERB} {self.value} > src/a.txt; eat eval", block=True)
        seen = [instruction, portkey_metadata["task_id"], portkey_trace_id, *map(str, Path("/eat/job").rglob("*"))]
        (logging_dir / "seen.txt").write_text("\\n".join(seen))
        return AgentResult(timestamped_markers=[(session.get_asciinema_timestamp(), "written")], report="Half \\ud83d")


class Crasher(BaseAgent):
    name = staticmethod(lambda: "crasher")

    def perform_task(self, instruction, session):
        session.send_keys("echo 3 > src/a.txt", block=True)
        raise KeyError("oops")


class Typist:
    def __init__(self, agent_args, verbose=False, debug=False):
        self.value, self.done = agent_args["value"], False

    def init(self, task_description, display_resolution, save_path):
        self.keys = [{"keyboard": {"text": f"echo {self.value} > src/a.txt\\n"}}]

    def step(self, obs, action_outputs):
        self.done = Path("src/a.txt").read_text().strip() == str(self.value)
        actions, self.keys = self.keys or [{"action": "wait", "time": 0.1}], None
        return [{"tool_id": "t", "actions": actions}]

    def finish(self, info=None):
        self.report = f"ended by {info['reason']}"
"""
SUBCLASS = """
from eat.agents.terminus_2 import Terminus2
from eat.llms.chat import Chat


class Terse(Terminus2):
    def _summarize(self, chat: Chat, original_instruction, session):
        digest = chat._model.call(prompt="DIGEST " + chat.chat("RECAP"), message_history=[])
        chat._messages = chat._messages[:1]
        return f"{digest} {session.capture_pane(capture_entire=False)}"
"""


@pytest.fixture(autouse=True)
def tmux():
    require(shutil.which("tmux"), "tmux")


def scores(project):
    return {each["role"]: each["score"] for each in project.status()["candidates"] if each["role"]}


def endings(project):
    return {event["worker"][2:]: (event["ending"], event.get("report")) for event in project.events("WorkerEnded")}


def test_classes_of_both_shapes_fill_roles(project):
    require(all(map(shutil.which, ("Xvfb", "xdotool", "xterm"))), "Xvfb, xdotool and xterm")
    files = {"lab/own.py": OWN, "lab/words.py": "VERB = 'echo'", "lab/answers.txt": "42"}
    project.commit({**files, "eat/task.toml": 'editable = ["src/**"]\nhidden = ["lab/answers.txt"]\n'})
    typing = {"args": {"value": 5}, "steps": 600, "fast_io": True, "timing_jsonl": "/proc/no/such.jsonl"}
    project.run(
        {"name": "writer", "agent": "lab.own:Writer", "prompt": "Be bold.", "options": {"args": {"value": 7}}},
        {"name": "crasher", "agent": "lab.own:Crasher"},
        {"name": "typist", "agent": "lab.own:Typist", "options": typing},
    )
    assert scores(project) == {"writer": 7, "crasher": 3, "typist": 5}
    ended = endings(project)
    assert ended["typist"] == ("finished", "ended by agent_done")
    assert ended["writer"][0] == "finished" and "--timing-jsonl can't be written" in str(project.events("Notice"))
    assert ended["crasher"] == ("failed", "KeyError: 'oops'\n(unknown_agent_error)")
    assert [(e["worker"], e["mode"]) for e in project.events("AgentFailed")] == [("1-crasher", "unknown_agent_error")]
    logs = project.folder / "agents/1-writer/logs"
    seen = (logs / "seen.txt").read_text()
    assert all(part in seen for part in ("whole numbers only", "Be bold.", "\nproject\n", "words.py"))
    assert "answers.txt" not in seen
    events = [json.loads(line) for line in (logs / "agent.cast").read_text().splitlines()[1:]]
    assert [text for _, kind, text in events if kind == "m"] == ["written"]
    assert "eat eval" in "".join(text for _, _, text in events)


def turn(keys="", done=False, **options):
    commands = [{"keystrokes": keys, "duration": 0.1}]
    return say(json.dumps({"analysis": "Raised it.", "commands": commands, "task_complete": done}), **options)


def finishing(request):
    """Waits until the terminal shows that the command has run."""
    return turn(done="ran-1" in request.text)


def terminus(request):
    last = request.body["messages"][-1]["content"]
    if "context is nearly full" in last:
        return say("SUMMARY")
    if "at least five questions" in last:
        return say("QUESTIONS")
    if "QUESTIONS" in last:
        return say("ANSWERS")
    if "ANSWERS" in request.text:
        return finishing(request) if "ran-" in request.text or request.turn > 1 else turn(write(4))
    return [say("No JSON here."), turn("echo FORGOTTEN\n"), turn("clear\n", usage={"input_tokens": 49_000})][
        request.turn
    ]


def subclass(request):
    last = request.body["messages"][-1]["content"]
    if last.startswith(("RECAP", "DIGEST")):
        return say(last.lower())
    if "digest recap" in request.text:
        return finishing(request) if "ran-" in request.text or request.turn else turn(write(6))
    return Failure(400, "This model's maximum context length is 9 tokens") if request.turn else turn()


def mcp(request):
    typing = use("keystrokes", {"keystrokes": write(8).strip(), "append_enter": True, "wait_time_sec": 0})
    if request.turn > 2 and "ran-1" in request.results[-1]:
        return say("Wrote 8.")
    looking = use("capture-pane", {"wait_before_capture_sec": 0.1})
    return steps(request, use("keystrokes", {}), typing) if request.turn < 2 else looking


def write(value):
    return f"echo {value} > src/a.txt; echo ran-$((1))\n"


def test_the_built_in_terminal_agents_and_a_subclass_pay_through_the_gateway(project, server):
    outages = [Failure(503)]

    def naive(_):
        return (
            outages.pop() if outages else say('So: {"commands": ["cd src", "echo 2 > a.txt"], "explanation": "Two."}')
        )

    scripts = {"As naive.": naive, "As terminus.": terminus, "As terse.": subclass, "As mcp.": mcp}
    asked = {name: [] for name in scripts}

    def script(request):
        name = next((name for name in scripts if f"\n{name}\n" in request.text), "As terse.")
        asked[name].append(request)
        return scripts[name](request)

    server.script = script
    project.env |= server.other_env
    project.commit({"terse.py": SUBCLASS})
    settings = {"temperature": 0.0, "disable_thinking": True, "model_kwargs": {"reasoning_effort": "high"}}
    project.run(
        {"name": "naive", "agent": "naive", "prompt": "As naive.", "model": f"openai/{GPT}", "options": settings},
        {
            "name": "terminus",
            "agent": "terminus-2",
            "prompt": "As terminus.",
            "options": {**settings, "args": {"context_window": 50_000}},
        },
        {"name": "terse", "agent": "terse:Terse", "prompt": "As terse.", "model": f"openai/{GPT}"},
        {"name": "mcp", "agent": "mcp-terminus", "prompt": "As mcp.", "model": f"openai/{GPT}"},
        options=["--budget", "40", "--off", "review"],
    )
    assert scores(project) == {"naive": 2, "terminus": 4, "terse": 6, "mcp": 8}
    reports = {"naive": "Two.", "terminus": "Raised it.", "terse": "Raised it.", "mcp": "Wrote 8."}
    assert endings(project) == {name: ("finished", report) for name, report in reports.items()}
    assert project.status()["spent_usd"] == pytest.approx(server.bill)

    sent = asked["As naive."][-1].original
    assert (sent["temperature"], sent["reasoning_effort"]) == (0, "high")
    first, second, *_, last = asked["As terminus."]
    assert (first.body["thinking"], first.body["output_config"]) == ({"type": "disabled"}, {"effort": "high"})
    assert "could not be read" in second.text
    assert all(word in last.text for word in ("whole numbers only", "SUMMARY", "QUESTIONS", "ANSWERS"))
    assert "No JSON here." not in last.text
    assert "Is the task done?" in last.body["messages"][-1]["content"]
    assert asked["As mcp."][0].tools == ["keystrokes", "capture-pane"]
    assert "keystrokes" in asked["As mcp."][1].results[0]


def test_an_image_with_no_python_and_no_tmux_is_lent_both(bench, project, server, engine):  # noqa: F811
    """The verifier looks for a process, so the agent's shell must also outlive the agent."""
    project.env |= engine.env | server.other_env
    bench.server("serve", {"environment/Dockerfile": f"FROM {BASE}\nWORKDIR /app\nUSER root\n"})
    commands = ["ls /tests > /tmp/seen", "sleep 600 & echo $! > /app/pid"]
    server.script = lambda request: say(json.dumps({"commands": commands}))
    bench.run("--agent", "naive", "--model", f"openai/{GPT}", "--budget", "5", "--sandbox", "docker")
    [trial] = bench.trials.values()
    assert trial["is_resolved"] and trial["total_cost"] == pytest.approx(server.bill)
    assert server.requests[0].text.startswith("Start a server.")
    assert "sleep 600" in (bench.folder / trial["recording_path"]).read_text()
