"""Check EAT against the real Harbor: the bundled tasks under its oracle, and an EAT team as its agent.

    micromamba create -y -p /tmp/harbor -c conda-forge python=3.12 pip docker-compose
    /tmp/harbor/bin/pip install harbor==0.26.0
    ops/sealed.sh python -m ops.harbor /tmp/harbor [CHECK]...

It needs root and Debian's docker.io, and starts an engine of its own. The tasks' folders are used as they are.
It reaches no registry, so `eat-base` is made of this machine's files. To build ops/harbor/Dockerfile instead, give
--base a root file system whose pip needs no network:

    debootstrap --variant=minbase --include=python3-pip,python-is-python3 bookworm /tmp/root
    pip download -d /tmp/root/wheels -c constraints.txt hatchling einops '.[kernels,policy]'     # with Python 3.11
    printf '[global]\\nno-index=1\\nfind-links=/wheels\\nbreak-system-packages=1\\n' > /tmp/root/etc/pip.conf
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from eat.paths import BUNDLED_TASKS, PACKAGE
from ops.harbor.image import build_base, make_base
from tests.support.docker import BASE, running_engine
from tests.support.model_server import ModelServer, bash, say, steps, use
from tests.support.project import EAT

AGENT = "eat.harbor_agent:Team"
# Without an init, each container takes ten seconds to stop. The engine has no bridge.
OVERLAY = "services:\n  main:\n    init: true\n    network_mode: none\n"
# Well above each start and well below each solution, as docs/ gives them.
FLOORS = {"circle_packing": 2.63, "robot_codepolicy": 70, "kda_decode": 1.3, "kda_forward": 2.5, "kda_prefill": 2.5}


class Harbor:
    def __init__(self, prefix: Path, scratch: Path, engine_env: dict[str, str]) -> None:
        self.prefix, self.scratch = prefix, scratch
        (scratch / ".docker/cli-plugins").mkdir(parents=True)
        (scratch / ".docker/cli-plugins/docker-compose").symlink_to(prefix / "bin/docker-compose")
        (scratch / "overlay.yaml").write_text(OVERLAY)
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(scratch),
            "PYTHONPATH": str(PACKAGE.parent),
            "HARBOR_TELEMETRY": "0",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "EAT_LOCKS": str(scratch / "locks"),
            **engine_env,
        }

    def trial(self, task: str | Path, *options: str, env: dict[str, str] | None = None) -> dict:
        """Harbor exits 0 when a trial fails, so the result is read from its file."""
        jobs = Path(tempfile.mkdtemp(dir=self.scratch))
        command = [self.prefix / "bin/harbor", "run", "-p", BUNDLED_TASKS / task, "-o", jobs, "-y", "-q", *options]
        command += ["--extra-docker-compose", self.scratch / "overlay.yaml"]
        done = subprocess.run(command, env=self.env | (env or {}), cwd=self.scratch, capture_output=True, text=True)
        results = list(jobs.glob("*/*/result.json"))
        assert len(results) == 1, done.stdout + done.stderr
        logs = [results[0].parent / name for name in ("agent/eat.txt", "verifier/test-stdout.txt")]
        return json.loads(results[0].read_text()) | {"logs": "".join(log.read_text() for log in logs if log.exists())}


def reward(result: dict, expected_error: str | None = None) -> float:
    error = result["exception_info"] or {}
    assert error.get("exception_type") == expected_error, f"{error.get('exception_message')}\n{result['logs']}"
    return result["verifier_result"]["rewards"]["reward"]


def oracle(task: str, harbor: Harbor) -> str:
    result = harbor.trial(task, "-a", "oracle")
    assert reward(result) >= FLOORS[task], f"reward {reward(result)}\n{result['logs']}"
    return f"reward {reward(result):.4g}"


def team(harbor: Harbor, *, overruns: bool = False) -> str:
    """The real Claude Code as supervisor and worker, on a scripted model whose worker writes the known solution."""
    solution = (BUNDLED_TASKS / "circle_packing/solution/packing.py").read_text()
    roles = [{"name": "solver", "prompt": "Polish the packing."}]
    roles += [{"name": "slow", "agent": "command", "command": "sleep 3600"}] * overruns

    def script(request):
        if request.is_supervisor:
            return steps(request, use("mcp__eat__propose_team", {"diagnosis": "It stops early.", "roles": roles}))
        return steps(request, bash(f"cat > packing.py <<'END'\n{solution}END")) if request.tools else say("Fine.")

    model, kwargs = "anthropic/claude-sonnet-5-6", {"eat": EAT, "budget": 2, "options": "--iterations 1"}
    options = [
        "-a",
        AGENT,
        "-m",
        model,
        *(word for key, value in kwargs.items() for word in ("--ak", f"{key}={value}")),
    ]
    if overruns:
        limited = {"import_path": AGENT, "model_name": model, "kwargs": kwargs, "override_timeout_sec": 120}
        (harbor.scratch / "job.json").write_text(json.dumps({"agents": [limited]}))
        options = ["--config", str(harbor.scratch / "job.json")]
    with ModelServer(script) as server:
        result = harbor.trial("circle_packing", *options, env=server.env)
    score, agent = reward(result, "AgentTimeoutError" if overruns else None), result["agent_result"]
    assert abs(score - agent["metadata"]["champion"]["score"]) < 1e-6 and score > 2.63, result["logs"]
    assert abs(agent["cost_usd"] - server.bill) < 1e-6 and agent["n_output_tokens"] > 0, (agent, server.bill)
    return f"reward {score:.4g}, from {agent['metadata']['start_score']:.4g}, for ${agent['cost_usd']:.4f}"


def team_on_image(harbor: Harbor) -> str:
    """A task that knows nothing of EAT. Its reward needs an edit, a deletion, a link and an executable to arrive."""
    test = "[ ! -e old ] && [ -L link ] && [ -O 'new dir' ] && ./'new dir'/run > /logs/verifier/reward.txt"
    work = "rm old; echo 7 > n; ln -s n link; mkdir 'new dir'; echo 'cat link' > 'new dir/run'; chmod +x 'new dir/run'"
    files = {
        "task.toml": 'artifacts = ["/app"]\nagent.user = "agent"\nverifier.user = "agent"\n',
        "environment/Dockerfile": f"FROM {BASE}\nWORKDIR /app\nRUN echo 1 > n && touch old && chown -R agent .\n",
        "tests/test.sh": f"#!/bin/bash\ncd /app; {test} || grep -cx 1 n > /logs/verifier/reward.txt\n",
    }
    return _command_earns_7(harbor, "plain", files, work) + ", from 1"


def team_on_bare_image(harbor: Harbor) -> str:
    """The image doesn't have the folder of the artifact."""
    files = {
        "task.toml": 'artifacts = ["/app/out/n"]\n',
        "environment/Dockerfile": f"FROM {BASE}\n",
        "tests/test.sh": "#!/bin/bash\n(cat /app/out/n || echo 0) > /logs/verifier/reward.txt\n",
    }
    return _command_earns_7(harbor, "bare", files, "mkdir out; echo 7 > out/n")


def _command_earns_7(harbor: Harbor, folder: str, files: dict[str, str], work: str) -> str:
    task, roles = harbor.scratch / folder, [{"name": "w", "agent": "command", "command": work}]
    files = files | {"instruction.md": "Raise the number.\n", "../team.json": json.dumps({"roles": roles})}
    for name, text in files.items():
        (task / name).parent.mkdir(parents=True, exist_ok=True)
        (task / name).write_text(text)
    options = f"options=--iterations 1 --team {harbor.scratch}/team.json"
    result = harbor.trial(task, "-a", AGENT, "--ak", f"eat={EAT}", "--ak", options)
    assert reward(result) == 7, result["logs"]
    return "reward 7"


def main() -> int:
    checks = {name: partial(oracle, name) for name in FLOORS}
    checks |= {"team": team, "team-out-of-time": partial(team, overruns=True), "team-on-image": team_on_image}
    checks["team-on-bare-image"] = team_on_bare_image
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefix", type=Path, help="The environment that holds harbor and docker-compose.")
    parser.add_argument("names", nargs="*", metavar="CHECK", help=f"Of {', '.join(checks)}. All by default.")
    parser.add_argument("--base", type=Path, metavar="ROOT", help="Build eat-base on this root file system.")
    given = parser.parse_intermixed_args()
    if unknown := set(given.names) - set(checks):
        parser.error(f"There is no check {unknown.pop()}.")
    failed = 0
    with running_engine() as engine, tempfile.TemporaryDirectory() as scratch:
        build_base(engine, given.base) if given.base else make_base(engine)
        harbor = Harbor(given.prefix.resolve(), Path(scratch), engine.env)
        for name in given.names or checks:
            began = time.monotonic()
            try:
                print(f"{name}: ok, {checks[name](harbor)}, in {time.monotonic() - began:.0f} s", flush=True)
            except AssertionError as error:
                failed += 1
                print(f"{name}: FAILED: {error}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
