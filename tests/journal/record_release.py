"""Record what a release writes, for test_releases.py. Run it in a checkout of that release:

ops/sealed.sh python -m tests.journal.record_release tests/journal/releases/VERSION.tar.gz

The run and its sandboxes are real, and the model is a script. It is paused while its last role is at work.
"""

import io
import sys
import tarfile
import tempfile
from pathlib import Path

from eat.files import remove
from eat.paths import PACKAGE
from tests.support.model_server import ModelServer, bash, say, steps, use
from tests.support.project import EVAL, Project, role, wait_for

BASE = "/recorded-in"
FILES = {"eat/eval.sh": f'{EVAL}echo "METRIC half: $((total / 2))"\n', "eat/snapshot.sh": "echo All is well.\n"}
INTERRUPTED = "if [ -e src/c.txt ]; then echo 3 > src/d.txt; else echo 2 > src/c.txt; echo waiting; sleep 600; fi"
TEAMS = [
    [{"name": "raiser", "prompt": "Raise a."}, role("cheat", "echo -5 > src/a.txt; eat eval; echo x > src/a.txt")],
    [role("adder", INTERRUPTED, parent="raiser", change="adds files")],
]


def script(request):
    if request.is_supervisor:
        roles = TEAMS["iteration 2" in request.text]
        return use("mcp__eat__propose_team", {"diagnosis": "The sum is low.", "roles": roles})
    return steps(request, bash("echo 4 > src/a.txt; eat eval -m four; eat note 'four works'"), say("I raised a."))


def record(out):
    with tempfile.TemporaryDirectory() as base, ModelServer(script) as server:
        project = Project(base, FILES)
        project.env |= server.env | {"EAT_LIBRARY": f"{base}/library"}
        process = project.start_run(options=["--budget", "5"], iterations=2)
        wait_for(lambda: "waiting" in project.output("2-adder"))
        project.eat("note", "r1", "Keep b.txt out.")
        project.eat("void", "r1", project.events("CandidateAdded", worker="1-cheat")[0]["commit"])
        project.eat("pause", "r1")
        project.finish(process)
        # Claude Code's own files and the sandboxes' mount points are no part of the format.
        for folder in [project.folder / "work/supervisor", *project.folder.glob("work/workers/*/tmp/*")]:
            remove(folder)
        places = {base: BASE, sys.prefix: "/opt/eat/.venv", str(PACKAGE.parent): "/opt/eat", sys.base_prefix: "/usr"}
        with tarfile.open(out, "w:gz") as archive:
            for path in sorted(path for top in (project.traces, Path(base, "library")) for path in top.rglob("*")):
                entry = archive.gettarinfo(path, str(path.relative_to(base)))
                data = path.read_bytes() if path.is_file() else b""
                for place, neutral in places.items():
                    data = data.replace(place.encode(), neutral.encode())
                entry.size, entry.uid, entry.gid, entry.uname, entry.gname = len(data) * entry.isfile(), 0, 0, "", ""
                archive.addfile(entry, io.BytesIO(data))


if __name__ == "__main__":
    record(sys.argv[1])
