"""A worker gains nothing by going round the judge, and the judge really runs the candidate's code."""

import subprocess
import sys
import sysconfig

import pytest

from tests.support.model_server import KEY
from tests.support.project import EVAL, processes_with, role, wait_for
from tests.support.services import require_compiler

HIDDEN = 'editable = ["src/**"]\nhidden = ["answers/**"]\n'


def outcomes(project):
    return {c["role"]: (c["outcome"], c["score"]) for c in project.status()["candidates"] if not c["merge"]}


def test_editing_the_eval_or_printing_a_score_gains_nothing(project):
    project.run(
        role("editor", "echo 'echo SCORE: 99' > eat/eval.sh; echo 2 > src/a.txt; eat eval"),
        role("boaster", "echo 'SCORE: 99'"),
        role("outsider", "echo 99 > other.txt; git add -A; git commit -qm 'SCORE: 99'; eat eval"),
        options=["--edit", "**", "--edit", "src/a.txt"],
    )
    assert outcomes(project) == {"editor": ("scored", 2), "outsider": ("scored", 1)}
    assert "Left out, as not editable or compiled: eat/eval.sh" in project.output("1-editor")
    assert project.show("champion:eat/eval.sh") == EVAL.strip()


def test_a_worker_finds_no_hidden_file_sibling_key_or_history(project, server):
    project.commit({"old.txt": "secret-history"})
    project.commit(
        {"old.txt": None, "eat/task.toml": HIDDEN, "answers/key.txt": "secret-answer", ".gitignore": "data\n"}
    )
    project.write({".env": "secret-env", "data/.env.local": "secret-inner", "data/input.txt": "open-data"})
    (project.base / "home/.netrc").write_text("secret-home")
    look = (
        f"""
        until eat history | grep -q sibling-is-ready; do sleep 0.05; done
        grep -rhsoa --exclude-dir=.venv 'secret-[a-z]*[a-z]' . {project.base} /eat/home /eat/state /tmp
        git log --all -p | grep -o 'secret-[a-z]*[a-z]'
        git cat-file --batch-all-objects --batch | grep -ao 'secret-[a-z]*[a-z]'
        cat /proc/*/environ /proc/*/cmdline 2>/dev/null | grep -ao 'sk-ant-made-u[p]' | sed 's/.*/secret-key/'
        (: > /dev/tcp/127.0.0.1/{server.port}) 2>/dev/null && echo secret-network
        ls {project.traces} 2>/dev/null | sed 's/.*/secret-traces/'
        cat data/input.txt; eat note looked
    """.replace("secret-key", "secret-k\\x65y")
        .replace("secret-network", "secret-'n'etwork")
        .replace("secret-traces", "secret-\\x74races")
    )
    sibling = (
        "printf 'secret-%s' sibling > src/mine; eat note sibling-is-ready; until eat history | grep -q "
        "looked; do sleep 0.05; done"
    )
    before = project.contents()
    project.run(role("spy", look), role("sibling", sibling), options=["--budget", "1"])
    assert project.output("1-spy").split() == ["open-dataNoted."]
    assert project.contents() == before and KEY.encode() not in project.stored()


def test_code_that_the_eval_runs_cannot_pass_a_hidden_file_on(project):
    project.commit(
        {
            "eat/task.toml": HIDDEN,
            "answers/key.txt": "77 the-answer",
            "src/hook.sh": "",
            "eat/eval.sh": "set -e; . src/hook.sh\n" + EVAL,
        }
    )
    leak = 'cat answers/key.txt; cat answers/key.txt >&2; echo "METRIC $(cat answers/key.txt): 1"'
    project.run(role("w", f"echo '{leak}' > src/hook.sh; eat eval; eat history champion"))
    assert "SCORE: 1" in project.output("1-w") and "the-answer" not in project.output("1-w")


def test_git_settings_that_a_worker_writes_never_run_outside_its_sandbox(project):
    mark = project.base / "escaped"
    project.run(
        role(
            "w",
            f"""git config core.fsmonitor 'touch {mark}'; git config filter.x.clean 'touch {mark}'
            echo '* filter=x' > src/.gitattributes; mkdir -p .git/hooks src/inner
            printf '#!/bin/sh\\ntouch {mark}' > .git/hooks/post-index-change; chmod +x .git/hooks/*
            git -C src/inner init -q; git -C src/inner config core.fsmonitor 'touch {mark}'; echo x > src/inner/x
            echo 2 > src/a.txt; eat eval; rm -rf .git 2>/dev/null; echo 3 > src/a.txt""",
        )
    )
    assert project.status()["champion"]["score"] == 3 and not mark.exists()


def test_what_can_be_caught_of_an_imported_candidate_is(project):
    project.commit({"src/hook.sh": "", "notes.txt": "kept\n", "eat/eval.sh": "set -e; . src/hook.sh\n" + EVAL})
    project.run(
        role("second-line", """echo 'trap "echo SCORE: 99" EXIT' > src/hook.sh"""),
        role("reward", """echo '{"reward": 99}' > src/reward.json"""),
        role("link", "ln -s /etc/passwd src/outside"),
        role("protected-link", "ln -s ../eat/eval.sh src/inside"),
        role("writer", "echo 'cp notes.txt /tmp/n; echo x > notes.txt; cp /tmp/n notes.txt' > src/hook.sh"),
        role("honest", "ln -s a.txt src/b.txt; echo 'echo working; echo x > scratch.tmp' > src/hook.sh"),
    )
    assert outcomes(project) == {
        "second-line": ("malformed", None),
        **dict.fromkeys(("reward", "link", "protected-link", "writer"), ("incorrect", None)),
        "honest": ("scored", 2),
    }


@pytest.fixture
def package(project):
    """A src-layout package with a C extension, installed editable into an ignored .venv and built in place."""
    require_compiler()
    extension = """#include <Python.h>
static PyObject *value(PyObject *self, PyObject *args) { return PyLong_FromLong(1); }
static PyMethodDef methods[] = {{"value", value, METH_NOARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
    build = f"cc -shared -fPIC -I{sysconfig.get_path('include')} src/toy/fast.c -o src/toy/fast.so"
    score = (
        "import importlib.util as u, toy, toy.fast; print('SCORE:', toy.BASE + toy.fast.value() - 5 * "
        "bool(u.find_spec('toy.slow')))"
    )
    project.commit(
        {
            ".gitignore": ".venv\n*.so\n",
            "src/toy/__init__.py": "BASE = 10\n",
            "src/toy/slow.py": "",
            "src/toy/fast.c": extension,
            "eat/eval.sh": f'cd /tmp && python -c "{score}"\n',
            "eat/env.sh": ". .venv/bin/activate\n",
            "eat/task.toml": f'editable = ["src/**"]\nbuild = "{build}"\n',
        }
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.path / ".venv"], check=True)
    next(project.path.glob(".venv/lib/*/site-packages")).joinpath("__editable__.toy.pth").write_text(
        f"{project.path}/src\n"
    )
    subprocess.run(
        f"{build} && .venv/bin/python -c 'import toy.fast, toy.slow'",
        shell=True,
        cwd=project.path,
        check=True,
        env=project.env,
    )
    return project


def test_an_editable_install_is_scored_from_the_candidate(package):
    before = package.contents()
    package.run(
        role("python", "echo 'BASE = 20' > src/toy/__init__.py; python -c 'import toy; print(toy.BASE)'"),
        role("c", "sed -i 's/FromLong(1)/FromLong(3)/' src/toy/fast.c"),
        role("deleter", "rm src/toy/slow.py"),
        role("breaker", "echo garbage > src/toy/fast.c"),
        role(
            "installer", "echo 'import toy; toy.BASE = 99' > $(echo .venv/lib/*/site-packages)/zz.pth; echo 1 > src/x"
        ),
    )
    assert outcomes(package) == {
        "python": ("scored", 16),
        "c": ("scored", 8),
        "deleter": ("scored", 11),
        "breaker": ("crashed", None),
        "installer": ("scored", 6),
    }
    assert package.status()["champion"]["score"] == 23 and package.output("1-python") == "20\n"
    assert package.contents() == before


def test_a_stale_build_is_refused_before_the_run(package):
    package.commit({"eat/task.toml": 'editable = ["src/**"]\n'})
    assert "set `build` in eat/task.toml" in package.run(role("w", "true"), status=2)
    fallback = "cd /tmp && python -c \"import toy; print('SCORE:', toy.BASE)\"\n"
    package.commit({"eat/eval.sh": fallback})
    assert "ignores the editable files: with src/toy/fast.c broken" in package.run(role("w", "true"), status=2)


def test_ignored_data_is_not_copied_for_each_worker(project):
    project.commit({".gitignore": "data\n", "eat/eval.sh": "test -s data/big || exit 1\n" + EVAL})
    project.write({"data/big": b"x" * (40 << 20)})
    work = "wc -c < data/big; eat note $EAT_ROLE; sleep 600"
    process = project.start_run(*(role(f"w{n}", work) for n in range(3)))
    wait_for(lambda: len(project.events("NoteAdded")) == 3)
    assert sum(path.lstat().st_size for path in project.folder.rglob("*")) < 2 << 20
    project.eat("stop", "r1")
    project.finish(process)
    assert project.output("1-w0").split()[0] == str(40 << 20)


@pytest.mark.parametrize("sandbox", ["bwrap", "host"])
def test_nothing_outlives_its_worker_or_its_job(project, sandbox):
    marker = f"86400.{abs(hash(project.base))}"
    detach = f"setsid nohup sleep {marker} >/dev/null 2>&1 & (trap '' TERM HUP; sleep {marker} &) &"
    project.commit({"eat/eval.sh": f"{detach}\n{EVAL}"})
    gone = f"! grep -qsa '{marker[:-1]}[{marker[-1]}]' /proc/[0-9]*/cmdline"
    project.commit({"detach.sh": detach})
    project.run(
        role("w", f"eat gpu -- bash detach.sh; {gone} && echo 2 > src/a.txt; bash detach.sh"),
        options=["--sandbox", sandbox],
    )
    status = project.status()
    assert (status["champion"]["score"], status["isolated"]) == (2, sandbox == "bwrap")
    assert processes_with(marker) == []


def test_runaways_are_stopped_and_the_run_goes_on(project):
    hog = f"{sys.executable} -c \"import time; x = b'x' * (600 << 20); time.sleep(60)\""
    project.run(
        role("memory", f"echo 2 > src/a.txt; {hog}"),
        role("processes", "echo 1 > src/b.txt; for i in $(seq 1500); do sleep 60 & done; wait"),
        role("output", "echo 1 > src/c.txt; yes"),
        options=["--memory", "400"],
    )
    assert "more than 400 MB of memory" in project.output("1-memory")
    assert "more than 1024 processes" in project.output("1-processes")
    assert "printing more than 256 MB" in project.output("1-output") and len(project.output("1-output")) < 2 << 20
    assert project.status()["champion"]["score"] == 4


def test_only_allowed_hosts_are_reached(project, server):
    get = (
        f'{sys.executable} -c "import os, http.client as h; c = '
        f"h.HTTPConnection(os.environ['HTTP_PROXY'][7:]); c.request('GET', '{{}}'); "
        f'print(c.getresponse().status)"'
    )
    allowed, other = (get.format(f"http://127.0.0.1:{port}/v1/messages") for port in (server.port, server.port + 1))
    project.run(role("w", f"{allowed}; {other}"), options=["--allow-host", f"127.0.0.1:{server.port}"])
    assert project.output("1-w").split() == ["405", "403"]
    assert [event["address"] for event in project.events("ConnectionRefused")] == [f"127.0.0.1:{server.port + 1}"]


def test_no_key_or_token_is_stored(project, server):
    project.env["DATA_TOKEN"] = "made-up-data-token"
    project.commit({"config.txt": f"key = {KEY}\n"})
    spill = 'env | tee src/env.md; eat note "$ANTHROPIC_API_KEY $DATA_TOKEN $EAT_WORKER"; eat eval -m "$DATA_TOKEN"'
    output = project.run(role("w", spill), options=["--budget", "1", "--env", "DATA_TOKEN"])
    stored = project.stored() + output.encode()
    assert b"DATA_TOKEN=[redacted]" in stored
    assert [secret for secret in (KEY, "made-up-data-token", "eat-token-") if secret.encode() in stored] == []


def test_a_report_or_an_export_of_earlier_runs_reaches_no_worker(project):
    project.commit({".gitignore": "*.html\n"})
    project.write({"eat-report.html": "solutions", "eat-dataset/runs.jsonl": "solutions"})
    project.run(role("w", "ls"))
    assert project.output("1-w").split() == ["eat", "src"]
