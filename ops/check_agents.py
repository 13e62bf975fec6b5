"""Have each installed CLI make a scored commit in a real run, and compare the run's spend with the server's bill.

    ops/sealed.sh python -m ops.check_agents --path "$PATH" [--all-models] [AGENT[=MODEL]]...

The model's replies are scripted. Each agent runs on its default model, or with --all-models on a model of each service
that it can use. Exits 1 if one fails or is missing. An agent that pays its maker directly can't be checked this way.
"""

import argparse
import math
import sys
import tempfile
import time
from pathlib import Path

from eat.agents.installed import installed_agents
from eat.agents.programs import find_program
from eat.agents.registry import AGENTS
from eat.gateway.providers import OPENAI
from tests.support.cli_scripts import REPORT, work
from tests.support.model_server import ModelServer
from tests.support.project import Project

COMMAND = "echo 2 > src/a.txt && eat eval -m edited"
COMPATIBLE, PRICE = "house/grok", (1, 4, 0.5)  # grok-cli treats a model with this name differently.
# Whatever a CLI leaves in the tree would then show in the commit.
EVERYTHING_EDITABLE = {"eat/task.toml": 'editable = ["**"]\n'}


def check(agent: str, model: str, options: argparse.Namespace, folder: Path) -> tuple[list[str], str]:
    """What is wrong, and the figures."""
    project = Project(folder, EVERYTHING_EDITABLE)
    with ModelServer(
        lambda request: work(request, f"{sys.executable} -c 'import time; time.sleep({options.wait})' && {COMMAND}")
    ) as server:
        server.prices[COMPATIBLE] = PRICE
        project.env |= {**server.env, **server.other_env, "PATH": options.path}
        role = {"name": "w", "agent": agent, "model": model, "prompt": "Raise src/a.txt.", "minutes": 10}
        price = f"openai/{COMPATIBLE}={','.join(map(str, PRICE))}"
        began = time.monotonic()
        output = project.run(
            role,
            options=["--budget", "20", "--off", "review", "--price", price, "--sandbox", options.sandbox],
            status=None,
        )
        seconds = time.monotonic() - began
    if not (ended := project.events("WorkerEnded")):
        return [output], ""
    status, secrets = project.status(), [value for name, value in project.env.items() if name.endswith("_KEY")]
    changed = project.git("diff", "--name-only", f"{status['champion']['commit']}~", status["champion"]["commit"],
                          cwd=status["repository"]) if status["champion"]["score"] == 2 else ""  # fmt: skip
    told = "".join(request.system + request.text for request in server.requests)
    transcript = project.folder / "agents/1-w/transcript.jsonl"
    facts = {
        f"it ended as `{ended[0]['ending']}`:\n{project.output('1-w')[-1500:]}": ended[0]["ending"] == "finished",
        f"the champion changes {changed.split()}": changed == "src/a.txt",
        "it never ran `eat eval`": bool(project.events("CandidateAdded", summary="edited")),
        "the spend is not the bill": math.isclose(status["spent_usd"], server.bill) and not status["estimated_usd"],
        "the model was not told the rules and its role": "whole numbers only" in told and role["prompt"] in told,
        "its report or its transcript is missing": REPORT in ended[0].get("report", "") and transcript.exists(),
        "a key was stored": not any(secret.encode() in project.stored() for secret in secrets),
    }
    refused = sorted({event["address"] for event in project.events("ConnectionRefused")})
    figures = f"{server.calls} calls, spent ${status['spent_usd']:.6f}, bill ${server.bill:.6f}, {seconds:.0f} s"
    return [fault for fault, holds in facts.items() if not holds], figures + "".join(f", tried {r}" for r in refused)


def models_of(agent: str, *, every: bool) -> list[str]:
    needs = AGENTS[agent].needs
    models = [needs.default_model, *(provider.default_model for provider in needs.providers[1:])]
    models += [f"openai/{COMPATIBLE}"] * (OPENAI in needs.providers)
    return models if every else models[:1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", nargs="*", metavar="AGENT[=MODEL]")
    parser.add_argument("--path", required=True, help="the PATH on which the CLIs are installed")
    parser.add_argument("--all-models", action="store_true")
    parser.add_argument("--wait", type=int, default=0, metavar="SEC", help="as if the eval were in a queue; under 200")
    parser.add_argument("--sandbox", default="bwrap")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs here")
    options, failed = parser.parse_args(), False
    metered = ["claude-code", *(name for name, row in installed_agents().items() if row.providers)]
    for given in options.agents or metered:
        agent, _, chosen = given.partition("=")
        needs = AGENTS[agent].needs
        if needs.program and not find_program(needs.program, {"PATH": options.path}):
            print(f"{agent:15} missing: {needs.install}")
            failed = True
            continue
        for model in [chosen] if chosen else models_of(agent, every=options.all_models):
            with tempfile.TemporaryDirectory() as scratch:
                folder = tempfile.mkdtemp(prefix=f"{agent}-", dir=options.keep or scratch)
                faults, figures = check(agent, model, options, Path(folder))
            print(
                f"{agent:15} {model:19} {'FAILED' if faults else 'ok':6} {figures}", *faults, sep="\n    ", flush=True
            )
            failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
