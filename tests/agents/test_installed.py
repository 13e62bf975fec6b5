"""Installed CLIs through whole runs. ops/check_agents.py runs every one of them; here Codex stands for the rest."""

import json
import os
import shlex
import shutil
import venv
from pathlib import Path

import pytest

from eat.agents.needs import model_of, unmet_needs
from eat.agents.programs import find_program, program_mounts
from eat.gateway.transcript import read_transcript, turns
from eat.sandbox.mounts import Mount, read_only
from eat.settings import Settings
from eat.team import Role
from tests.gateway.rig import message
from tests.support.cli_scripts import REPORT, work
from tests.support.model_server import GPT, OTHER_KEYS, Failure, use
from tests.support.services import require

CODEX = {"name": "codex", "agent": "codex", "prompt": "Add b."}
CURSOR = {"name": "cursor", "agent": "cursor-cli", "prompt": "Raise a.", "model": "composer-9"}
BUDGET = ["--budget", "10"]
ADD_B = "echo 5 > src/b.txt; env; eat eval"


@pytest.fixture
def codex(project, server):
    require(shutil.which("codex"), "Codex: npm install -g @openai/codex")
    project.env |= {**server.other_env, "PATH": os.environ["PATH"]}


def install(project, name, script):
    """As Cursor's installer does: a link in ~/.local/bin to a folder elsewhere in the home."""
    home = Path(project.env["HOME"])
    program, link = home / ".local/share" / name / "versions/1" / name, home / ".local/bin" / name
    for path in (program, link):
        path.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/usr/bin/env bash\n{script}\n")
    program.chmod(0o755)
    link.symlink_to(program)
    project.env["PATH"] += f":{link.parent}"


@pytest.mark.slow
def test_a_team_of_claude_and_codex_shares_one_budget_and_one_champion(project, server, codex):
    server.script = lambda request: work(request, ADD_B if request.original else "echo 3 > src/a.txt; env; eat eval")
    project.run({"name": "claude", "prompt": "Raise a."}, CODEX, options=[*BUDGET, "--off", "review"])
    status = project.status()
    assert (status["state"], status["champion"]["score"], status["hard_budget"]) == ("finished", 8, True)
    assert (status["spent_usd"], status["estimated_usd"]) == (pytest.approx(server.bill), 0)
    assert {event["model"] for event in project.events("CallReserved")} == {"claude-sonnet-5-6", GPT}
    assert [(event["ending"], event["report"]) for event in project.events("WorkerEnded")] == [("finished", REPORT)] * 2
    said = turns(read_transcript(project.folder / "agents/1-codex/transcript.jsonl"))
    [shown] = [call.result for turn in said for call in turn.tool_calls]
    assert "SCORE: 6" in shown and "EAT_ROLE=codex" in shown and "whole numbers only" in str(said)
    assert "made-up" not in str([request.results for request in server.requests])
    assert "GEMINI" not in shown, "the run has no use for that key"


@pytest.mark.slow
def test_codex_needs_no_claude_outlasts_an_outage_and_stops_at_the_budget(project, server, codex):
    def script(request):
        if "outage" not in request.text:
            return Failure(429, headers={"retry-after": "0"})
        request.body["messages"] = []  # so that it is told to work again and again
        reply = work(request, ADD_B)
        reply.output_tokens = 12_000
        return reply

    server.script = script
    del project.env["ANTHROPIC_API_KEY"]
    assert "without a review" in project.run(CODEX, options=["--budget", "0.6"])
    status = project.status()
    assert (status["workers"][0]["state"], status["champion"]["score"]) == ("budget", 6)
    assert 0.3 < server.bill == pytest.approx(status["spent_usd"]) and server.bill <= 0.6
    assert OTHER_KEYS["authorization"].encode() not in project.stored()


@pytest.mark.slow
def test_a_subscription_pays_for_claude_and_a_key_for_the_codex_that_it_chooses(project, server, codex):
    teams = [[{**CODEX, "agent": "claude-code", "model": GPT}], [{**CODEX, "agent": "oracle"}], [CODEX]]
    server.script = lambda request: (
        use("mcp__eat__propose_team", {"diagnosis": "Begin.", "roles": teams[request.turn]})
        if request.is_supervisor
        else work(request, ADD_B)
    )
    project.env["CLAUDE_CODE_OAUTH_TOKEN"] = project.env.pop("ANTHROPIC_API_KEY")
    project.run(options=[*BUDGET, "--model", f"sonnet,{GPT}", "--off", "review"])
    status, [wrong_model, oracle] = project.status(), server.requests[2].results
    assert f"claude-code can't use `{GPT}`" in wrong_model and "oracle" in oracle
    assert (status["champion"]["score"], status["spent_usd"]) == (6, pytest.approx(server.bill))
    assert "CLAUDE_CODE_OAUTH_TOKEN" not in server.requests[-1].results[0]


def test_every_unmet_need_is_said_before_anything_is_spent(project, server):
    project.env |= {"PATH": str(project.base / "bin"), "COPY": f"Bearer {server.key}"}
    (project.base / "bin").mkdir()
    for tool in ("git", "bash", "bwrap"):
        (project.base / "bin" / tool).symlink_to(shutil.which(tool))
    roles = [CODEX, CURSOR, {"name": "g", "agent": "gemini-cli", "prompt": "Work.", "model": "sonnet"}]
    options = [*BUDGET, "--env", "COPY", "--env", "GEMINI_API_KEY", "--unmetered", "cursr"]
    output = " ".join(project.run(*roles, options=options, status=2).split())
    for words in (
        *("npm install -g @openai/codex", f"No key for `{GPT}`: set OPENAI_API_KEY", "gemini-cli can't use `sonnet`"),
        *("add --unmetered cursor-cli", "Give --time", "set CURSOR_API_KEY", "Did you mean `cursor-cli`?"),
        *("--env COPY: it holds a model's key", "--env GEMINI_API_KEY: workers could then spend"),
    ):
        assert words in output
    assert not server.requests and not project.folder.exists()


def test_only_claude_code_can_use_a_subscription():
    def unmet(agent, model):
        return "".join(unmet_needs(Role("w", agent=agent, model=model), Settings("."), "subscription", {"PATH": ""}))

    assert "pay with ANTHROPIC_API_KEY" in unmet("aider", "sonnet")
    assert "pay with" not in unmet("aider", GPT) + unmet("claude-code", "sonnet")


def test_an_unmetered_agent_runs_by_consent_and_alone_holds_its_key(project):
    """A stand-in for Cursor's program, which can't run without Cursor's service."""
    install(project, "cursor-agent", 'echo "$CURSOR_API_KEY ${#CURSOR_API_KEY} $*"; echo 4 > src/a.txt')
    project.env["CURSOR_API_KEY"] = "made-up-cursor-key"
    other = {"name": "other", "agent": "command", "command": 'echo "[${#CURSOR_API_KEY}]"'}
    output = project.run(CURSOR, other, options=["--unmetered", "cursor-cli", "--time", "1h"])
    status, printed = project.status(), project.output("1-cursor")
    assert (status["hard_budget"], status["champion"]["score"]) == (False, 4) and "neither counted nor held" in output
    assert "[redacted] 18 " in printed and "--model composer-9" in printed and "You have 60 minutes" in printed
    assert project.output("1-other") == "[0]\n" and b"made-up" not in project.stored()


def test_a_cli_that_exits_0_after_a_refused_call_has_failed(project, server):
    require(shutil.which("curl"), "curl")
    ask = 'curl -s "$ANTHROPIC_HOST/v1/messages" -H "x-api-key: $EAT_KEY" -d ' + shlex.quote(json.dumps(message()))
    install(project, "goose", f"echo 2 > src/a.txt; {ask}")
    server.script = lambda request: Failure(400, "prompt is too long")
    project.run({"name": "w", "agent": "goose", "prompt": "Work."}, options=[*BUDGET, "--off", "review"])
    [ended] = project.events("WorkerEnded")
    assert ended["ending"] == "failed" and "prompt is too long" in ended["report"]


def test_an_agent_without_responses_gets_a_model_that_takes_its_tools():
    models = [model_of(Role("a", agent=agent), Settings(".")) for agent in ("grok-cli", "codex")]
    assert models == ["gpt-5.2", GPT]


def test_a_program_is_found_by_any_of_its_names():
    assert find_program("no-such-goose or true", {"PATH": "/usr/bin"}) == ["/usr/bin/true"]


def test_a_program_is_shown_with_its_installation_and_nothing_else_of_the_home(tmp_path):
    local = tmp_path / ".local"
    tool, package = local / "share/uv/tools/aider", local / "lib/node_modules/@openai/codex"
    venv.create(tool, symlinks=True)
    programs = {
        "aider": (tool / "bin/aider", f"#!{tool}/bin/python"),
        "codex": (package / "bin/codex.js", "#!/usr/bin/env -S sh -e"),
        "lost": (tmp_path / "data/lost", "#!/usr/bin/env no-such-interpreter"),
        "plain": (tmp_path / "data/plain", ""),
    }
    for folder in (local / "bin", tmp_path / "data/repository"):
        folder.mkdir(parents=True)
    for name, (path, line) in programs.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(line + "\n")
        path.chmod(0o755)
        (local / "bin" / name).symlink_to(path)

    shown = [read_only("/usr"), read_only(tmp_path.parent), Mount(str(tmp_path), str(tmp_path), "hide")]

    def mounts(name):
        argv = find_program(name, {"PATH": f"{local}/bin:/usr/bin"})
        found = program_mounts(argv, shown, [tmp_path, tmp_path / "data/repository"])
        return [mount for mount in found if mount.target.startswith(str(tmp_path))]

    assert mounts("aider") == [read_only(tool)] and mounts("codex") == [read_only(local / "lib/node_modules")]
    hidden = str(tmp_path / "data/repository")
    assert mounts("plain") == [read_only(tmp_path / "data"), Mount(hidden, hidden, "hide")]
    assert find_program("codex", {"PATH": f"{local}/bin:/usr/bin"}) == ["/usr/bin/sh", "-e", str(programs["codex"][0])]
    assert find_program("lost", {"PATH": f"{local}/bin:/usr/bin"}) == []
