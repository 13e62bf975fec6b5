"""What each page takes its reader to have. A page without a scene starts in a small repository that is a task."""

import shutil
from contextlib import closing
from importlib.util import find_spec

from tests.benchmark.conftest import NUMBER
from tests.support import gpus
from tests.support.documented import ROOT
from tests.support.gym import published_layout
from tests.support.hub import Hub
from tests.support.model_server import bash, say, steps, use
from tests.support.project import FILES, role, wait_for
from tests.support.services import require
from tests.traces.originals import RELEASE

# A run ends after its first team.
DONE = {"eat/done.sh": "true\n"}
IMPROVE = "for f in src/a.txt value.txt tasks/k/kernel.txt; do [ ! -e $f ] || echo $((2 + EAT_ITER)) > $f; done"
SLOW = {"kda_prefill": FILES | DONE, "speedups/one": NUMBER}
"""Small tasks in folders with the names of bundled ones that take minutes. A folder comes before a name."""
PROGRAM = {
    "src/main.py": "print('ops/s:', open('src/a.txt').read())\n",
    "bench.sh": "python -IS src/main.py\n",
    "Makefile": "test:\n\tgrep -q '^[0-9]' src/a.txt\n",
    "src/a.txt": "1\n",
}


def usual(reader, server, stack):
    def script(request):
        if request.is_supervisor:
            team = {"diagnosis": "It is low.", "roles": [role("w", f"{IMPROVE}; [ ! -e linger ] || . ./linger")]}
            return use("mcp__eat__propose_team", team)
        if "Bash" in request.tools:
            return steps(request, bash(IMPROVE))
        done = '{"analysis": "", "plan": "", "commands": [], "task_complete": true}'
        return say(done if "task_complete" in request.system + request.text else "true")

    server.script = script
    server.prices["house-model"] = (3, 15, 0.3)
    reader.env |= server.other_env
    reader.write(DONE | {".gitignore": "/kda_prefill/\n/speedups/\n"})
    for name, files in SLOW.items():
        assert (ROOT / "tasks" / name.partition("/")[0]).is_dir()
        _folder(reader, name, files)


def _folder(reader, name, files):
    reader.write({f"{name}/{path}": text for path, text in files.items()})


def _programs(*names):
    require(all(map(shutil.which, names)), ", ".join(names))


def _clone(reader, *parts):
    for part in parts:
        (reader.cwd / part).symlink_to(ROOT / part)


def _hub(reader, stack, folders):
    hub = stack.enter_context(closing(Hub()))
    hub.publish(folders)
    reader.env |= hub.env


def _gym(reader, stack):
    task = published_layout(more={"environment/workspace/eat/done.sh": "true\n"})
    _hub(reader, stack, {"amd_kda_mi350x": task, "robodojo_codepolicy": task})
    reader.env["PATH"] = gpus.install(reader.project.base / "tools", 4, "amd").path(reader.env["PATH"])


def _not_a_task_yet(reader):
    reader.before["^eat init"] = lambda: shutil.rmtree(reader.cwd / "eat", ignore_errors=True)
    reader.before[r"^eat run \."] = lambda: reader.write(DONE)


def _ran(reader, name, worker, *options):
    reader.project.run(worker, options=["--run-id", name, *options], iterations=None)


def readme(reader, stack):
    _clone(reader, "Makefile", ".venv")
    _gym(reader, stack)
    _folder(reader, "my-project", PROGRAM)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        reader.project.git(*words, cwd=reader.cwd / "my-project")
    _not_a_task_yet(reader)


def own_task(reader, stack):
    scripts = {"memory.sh": "#!/bin/sh\necho 12\n", "build/solver": "#!/bin/sh\nsh bench.sh\n"}
    reader.write(PROGRAM | scripts)
    # The page's own eval calls these, and `eat init` would have had two benchmarks to choose from.
    own = {"bench.py": "print(int(open('src/a.txt').read()))\n", "test_it.py": "def test_it():\n    pass\n"}
    reader.before["^eat eval"] = lambda: reader.write(own)
    for name in scripts:
        (reader.cwd / name).chmod(0o755)
    _not_a_task_yet(reader)


def runs(reader, stack):
    reader.write({"kda_prefill/eat/done.sh": None, "kda_prefill/linger": "[ $EAT_ITER = 1 ] || sleep 600\n"})
    project, project.folder = reader.project, reader.project.traces / "week"
    stack.callback(project.eat, "stop", "week", status=None)
    reader.before["^eat pause"] = lambda: wait_for(lambda: project.events("Decided", promoted=True))


def scores(reader, stack):
    _ran(reader, "RUN", role("w", IMPROVE))
    reader.words["3f2a9c1e"] = reader.project.git("rev-parse", "champion", cwd=reader.project.traces / "RUN/repo.git")


def clean_rooms(reader, stack):
    reader.write({"../rival/fast.py": "SPEED = 9\n", "PATH/faster.py": "SPEED = 10\n"})
    reader.write({"eat/task.toml": 'editable = ["src/**"]\nclean_room = true\nforbidden = ["../rival"]\n'})
    _ran(reader, "RUN", role("w", IMPROVE))


def traces(reader, stack):
    require(find_spec("pandas"), "pandas")
    reader.write({"eat/done.sh": None})
    _ran(reader, "week", role("chunker", f"echo Out of memory; {IMPROVE}"), "--iterations", 3, "--label", "arm=team")
    _ran(reader, "other", role("w", "true"), "--iterations", 1)
    _hub(reader, stack, {"kernel": RELEASE})
    reader.words["eva98/eat-evolution-traces"] = "eva98/eat-gym"


def dashboard(reader, stack):
    _clone(reader, "traces")
    for name in ("week", "other"):
        shutil.copytree(ROOT / "traces/samples/circle-packing", reader.project.traces / name)


def agents(reader, stack):
    _programs("codex")


def python_agents(reader, stack):
    _programs("tmux")


def step_environments(reader, stack):
    _programs("Xvfb", "xdotool", "gnumeric", "matchbox-window-manager")


def benchmarking(reader, stack):
    _programs("tmux")
    _folder(reader, "tasks/shapely_shapely_2032", NUMBER)
    agent = (
        "class MyAgent:\n    def perform_task(self, instruction, session, logging_dir):\n        return AgentResult()"
    )
    reader.write({"my/module.py": f"from eat.agents import AgentResult\n{agent}"})


def gym(reader, stack):
    _clone(reader, "ops", "agent_team")
    _gym(reader, stack)
    reader.write({"../home/.ssh/fleet": "A made-up key.\n"})


def harbor(reader, stack):
    _folder(reader, "FOLDER", NUMBER | {"environment/workspace/eat/done.sh": "true\n"})


def bundled_tasks(reader, stack):
    reader.cwd = shutil.copytree(ROOT / "tasks/robot_codepolicy/environment/workspace", reader.cwd / "app")


def figures(reader, stack):
    _clone(reader, "tasks")
    reader.env["EAT_QUICK"] = "1"
    reader.words["/tmp/"] = f"{reader.project.base}/"


def contributing(reader, stack):
    _clone(reader, "Makefile")
