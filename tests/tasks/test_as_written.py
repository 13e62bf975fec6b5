"""Files as people write them give the clean form's result, or a message with the file, the line and the cause."""

import json
import random
from pathlib import Path

import pytest

from eat.documents import MAX_BYTES, convert, read_table, read_text
from eat.errors import BadInput
from eat.judge.scores import Printed, finite
from eat.tasks.find import find_task
from eat.tasks.scripts import unix_script
from eat.tasks.suites import find_suites, select
from eat.team import Team

OWN = {"eat/task.md": "Be fast.", "eat/eval.sh": "echo SCORE: 1"}
HARBOR = {"instruction.md": "Be fast.", "tests/test.sh": "true", "environment/workspace/a.py": ""}
FC_EVAL = {"run-tests.sh": "true"}
SUITE = {"alpha/task.toml": "", "beta/task.toml": ""}
ROLES = '[[roles]]\nname = "a"\nminutes = 5\n\n[[roles]]\nname = "b"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    """What EAT makes of the last of these files."""
    monkeypatch.setenv("EAT_ENVIRONMENTS", str(tmp_path / "cache"))

    def loaded(files):
        for name, content in files.items():
            (path := tmp_path / "t" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if name.startswith("team"):
            return convert(read_table(path), Team, path)
        if name == "splits.json":
            return select(find_suites(str(path.parent)), [], None)
        task = find_task(str(tmp_path / "t"))
        return task.instruction, task.config, task.package

    return loaded


@pytest.mark.parametrize(
    ("others", "name", "clean", "written"),
    [
        (
            OWN,
            "eat/task.toml",
            'direction = "minimize"\ntimeout_sec = 90\nimage = "a:1"\n[jobs]\nenv = ["Key"]',
            '\ufeffDirection = " Minimise"\r\ntimeout-sec = " 90 "\r\nIMAGE = "a:1 "\r\n[Jobs]\r\nEnv = [" Key"]',
        ),
        (
            HARBOR,
            "task.toml",
            'artifacts = ["/app/a.py"]\n[metadata.eat]\ndirection = "minimize"\neditable = ["*.py"]',
            'artifacts = [" /app/a.py"]\n[metadata.EAT]\nDirection = "minimize"\nEditable = ["*.py"]',
        ),
        (HARBOR, "task.toml", '[agent]\nnetwork_mode = "no-network"', '[agent]\nnetwork_mode = " No_Network"'),
        (FC_EVAL, "task.yaml", "instruction: A\nmax_test_timeout_sec: 9", "Instruction: A\r\nMax_Test_Timeout_Sec: 9"),
        (SUITE, "splits.json", '{"test_tasks": ["beta"]}', '\ufeff{"Test_Tasks ": [" beta"]}'),
        (
            {},
            "team.toml",
            '[[roles]]\nname = "A"\nprompt = " As Typed "\ntune = {method = "near"}\noptions.args = {Big-N = " 1"}',
            '[[Roles]]\nName = "A"\nPrompt = " As Typed "\nTune = {Method = "NEAR"}\nOptions.Args = {Big-N = " 1"}',
        ),
    ],
)
def test_the_same_result_as_the_clean_form(load, others, name, clean, written):
    assert load(others | {name: written}) == load(others | {name: clean})


def test_free_text_and_free_keys_stay_as_typed(load):
    [role] = load({"team.yaml": 'roles: [{name: A, prompt: " As Typed ", options: {args: {Big-N: " 1"}}}]'}).roles
    assert (role.name, role.prompt, role.options.args) == ("A", " As Typed ", {"Big-N": " 1"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (OWN | {"eat/task.md": " \n"}, "task.md is empty"),
        (OWN | {"eat/task.md": "Be fast.".encode("utf-16-le")}, "task.md, line 1: a NUL byte"),
        (OWN | {"eat/task.md": "Goal\ncafé".encode("cp1252")}, "task.md, line 2: this is not UTF-8"),
        (OWN | {"eat/task.md": "x" * (MAX_BYTES + 1)}, "limit of 256 KiB"),
        (OWN | {"eat/task.toml": '\ndirection = "up"'}, "task.toml, line 2: `direction` can't be `up`"),
        (OWN | {"eat/task.toml": '\n\nbuild =\xa0"make"'}, r'(?s)task.toml is not TOML: .*line 3.*build =\\xa0"make"'),
        (OWN | {"eat/task.toml": "[jobs]\nbuild = 'make'"}, "line 2: .*`build`.* belongs at the top"),
        (OWN | {"eat/task.toml": "build = 'a'\nBuild = 'b'"}, "`build` is given twice"),
        (OWN | {"eat/task.toml": "\nallowed_hosts = ['https://pypi.org']"}, "line 2: .*each host alone"),
        (OWN | {"eat/task.toml": "\nhidden = ['a', 3]"}, "line 2: Expected `str`"),
        (OWN | {"eat/task.toml": "references = ['..']"}, "holds .*/t, which agents may not read"),
        (OWN | {"d/key": "", "eat/task.toml": "references = ['d']\nhidden = ['key']"}, "holds .*/d/key, which"),
        (
            FC_EVAL | {"docker-compose.yaml": "services: {a: {build: {target: a}}}", "task.yaml": "instruction: A"},
            "build.target",
        ),
        (HARBOR | {"task.toml": "[agent]\nNetwork_Mode = 'public'"}, "line 2: .*Did you mean `network_mode`"),
        (
            FC_EVAL | {"task.yaml": "instruction: A\nmax_test_timeout: 9"},
            "line 2: .*Did you mean `max_test_timeout_sec`",
        ),
        (FC_EVAL | {"task.yaml": "instruction: A\ninstruction: B"}, "`instruction` is given twice"),
        (SUITE | {"splits.json": '{\n"test": ["beta"]}'}, "line 2: .*Did you mean `test_tasks`"),
        (SUITE | {"splits.json": '{"test_tasks": ["BETA"]}'}, "Did you mean `beta`"),
        ({"team.toml": ROLES + "minutes = 'long'"}, r"team.toml, line 7: .*`roles\[1\].minutes`"),
        ({"team.toml": ROLES + "trials = 3"}, "team.toml, line 7: .*unknown field `trials`(?!.*mean `trials`)"),
        ({"team.toml": ROLES + "tune.trails = 3"}, "team.toml, line 7: .*Did you mean `trials`"),
        ({"team.json": '{"roles": [{"name": "a", "options": {"args": {"x": NaN}}}]}'}, "`NaN` is no number"),
        ({"team.json": "\n"}, "team.json is empty"),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(load, files, message):
    with pytest.raises(BadInput, match=message):
        load(files)


@pytest.mark.parametrize("name", ["~no-such-user/task", "x" * 300])
def test_a_name_that_is_no_path_is_refused(name):
    for find in (find_task, find_suites):
        with pytest.raises(BadInput):
            find(name)


def test_a_forbidden_word_hides_the_folder_of_that_name(load):
    assert load(OWN | {"old/a": "", "eat/task.toml": "clean_room = true\nforbidden = ['old']"})[1].hidden == ["/old"]


def test_a_compose_files_variables_and_build_arguments_are_followed(load, tmp_path):
    compose = "services: {a: {environment: {A: 0, B: false, C: null}, build: {args: [V=a b]}}}"
    files = {"Dockerfile": "FROM x\nARG V=1\nARG VV=2\n", "docker-compose.yaml": compose, "task.yaml": "instruction: A"}
    assert load(FC_EVAL | files)[2].env == {"A": "0", "B": "false"}
    made = Path(find_task(str(tmp_path / "t")).recipe.folder, "environment/Dockerfile")
    assert made.read_text() == 'FROM x\nARG V="a b"\nARG VV=2\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_script_is_the_same_however_it_was_saved(encoding, end):
    script = "#!/bin/bash\n# café\necho SCORE: 1\n"
    assert unix_script(script.replace("\n", end).encode(encoding)) == script.encode()


def test_an_eval_saved_as_utf_16_with_cr_alone_scores(project):
    (project.path / "eat/eval.sh").write_bytes("# Mine\recho SCORE: 4\r".encode("utf-16"))
    assert "scores 4" in project.eat("eval")


def test_a_script_keeps_its_archive_and_a_cr_inside_a_line():
    for data in (b"tail -c 4 $0\n\0\r\n\xff", b"printf 'a\rb'\necho\n"):
        assert unix_script(data) == data


def test_a_file_without_end_is_refused():
    with pytest.raises(BadInput, match="limit of 256 KiB"):
        read_text(Path("/dev/zero"))


def test_any_table_is_read_or_refused(load):
    draw = random.Random(0)
    keys = ["roles", "Name", "name", "tune", "options", "args", "after", "method", "minutes", "", "a`b", "x.y", "[0]"]

    def value(depth):
        if depth and draw.random() < 0.4:
            return {key: value(depth - 1) for key in draw.sample(keys, draw.randrange(3))}
        return [value(depth - 1)] if depth and draw.random() < 0.3 else draw.choice(["a", " NEAR", 1, None, True])

    outcomes = set()
    for _ in range(150):
        role = {"name": "a", draw.choice(keys): value(3)}
        try:
            outcomes.add(type(load({"team.json": json.dumps({"roles": [role]}, indent=1)})))
        except BadInput as error:
            assert "team.json" in str(error)
            outcomes.add(BadInput)
    assert outcomes == {Team, BadInput}


@pytest.mark.parametrize("reset", [b"\x1b[0m", b"\x1b(B\x1b[m", b"\x1b[m\x0f"], ids=["ansi", "xterm", "screen"])
def test_a_coloured_score(reset):
    printed = Printed()
    printed.feed(b"\x1b[1;32mSCORE:" + reset + b" \x1b[32m1.2e3" + reset + b"\r\n")
    assert finite(printed.score) == 1200
