"""Reading Harbor's format, and the small formats inside it."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from eat.devices.model import Device
from eat.environments.built import sort_workspace
from eat.environments.start import stranded_artifacts
from eat.errors import BadInput
from eat.run.resources import devices_per_eval, shortfalls
from eat.sandbox.environment import Environment
from eat.sandbox.host import Host
from eat.tasks.dockerfile import read_dockerfile
from eat.tasks.find import find_task
from eat.tasks.gym import awaited
from eat.tasks.kinds import as_harbor_runs
from eat.tasks.needs import find_needs
from eat.tasks.references import Reference, read_pinned
from tests.support.gym import published_layout, write_task


def load(folder, tables="", more=None):
    files = published_layout(more=more)
    return find_task(str(write_task(folder, files | {"task.toml": files["task.toml"] + tables})))


@pytest.mark.parametrize(
    ("tables", "more", "named"),
    [
        ('[[steps]]\nname = "one"', {}, "[[steps]] is not supported"),
        ('[environment]\nos = "windows"', {}, "environment.os = windows is not"),
        ('[environment.tpu]\ntype = "v5"', {}, "environment.tpu is not"),
        ('[[environment.mcp_servers]]\nname = "x"', {}, "environment.mcp_servers is not"),
        ('[verifier.environment]\nskills_dir = "x"', {}, "verifier.environment.skills_dir is not"),
        ('[[verifier.collect]]\ncommand = "x"', {}, "verifier.collect is not"),
        ('[environment]\nnetwrok_mode = "no-network"', {}, "Did you mean `network_mode`"),
        ('[environment]\nnetwork_mode = "none"', {}, "network_mode"),
        ('[environment]\nmemory = "lots"', {}, "such as 2G"),
        ("[metadata.eat]\nclean_room = true\njobs.hosts = ['a']", {}, "clean room has no network"),
        ("", {"environment/docker-compose.yaml": "services: {main: {}, db: {}}"}, "the service `db` is not"),
        ("", {"tests/docker-compose.yaml": "services: {main: {privileged: true}}"}, "`privileged` is not"),
        ("", {"environment/docker-compose.yaml": "- ["}, "is not YAML"),
        ("", {"trajectory.json": "{}"}, "trajectory.json is not supported"),
        ("allow_internet = false", {}, "Put it under [environment]"),
        ("[environment]\ncpus = nan", {}, "cpus"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, tables, more, named):
    with pytest.raises(BadInput) as refusal:
        load(tmp_path, tables, more)
    assert named in str(refusal.value)


def test_a_time_limit_that_means_none_is_taken(tmp_path):
    task = load(tmp_path, "[agent]\ntimeout_sec = 864000.0\n[environment]\nbuild_timeout_sec = inf")
    assert (task.package.agent_timeout_sec, task.recipe.timeout_sec) == (10 * 86400, 365 * 86400)
    write_task(tmp_path, {"task.toml": "[verifier]\ntimeout_sec = 999999999"})
    assert find_task(str(tmp_path)).config.timeout_sec == 7 * 86400


@pytest.mark.parametrize(
    ("artifacts", "stranded"), [("m", True), ("out/n", True), ("new.bin", True), ("m src", False), ("empty/n", False)]
)
def test_a_run_needs_an_artifact_that_a_commit_can_hold(tmp_path, artifacts, stranded):
    start = write_task(tmp_path / "app", {".gitignore": "*.bin\nout/\n", "m": b"\x7fELF", "out/n": "0", "src/a": ""})
    (start / "empty").mkdir()
    manifest = f"artifacts = {[f'/app/{path}' for path in artifacts.split()]}\n[environment]\ndocker_image = 'a'"
    task = find_task(str(write_task(tmp_path, {"task.toml": manifest, "instruction.md": "Go.", "tests/test.sh": ""})))
    sort_workspace(environment := Environment(), start, task)
    assert bool(stranded_artifacts(task, environment)) == stranded
    assert as_harbor_runs(task).stateful and not as_harbor_runs(find_task(str(tmp_path), edit=["*.c"]))


def test_an_env_sh_that_denies_web_tools_keeps_workers_off_the_web_unless_the_task_names_a_mode(tmp_path):
    line = 'export CLAUDE_EXTRA_DISALLOWED="${CLAUDE_EXTRA_DISALLOWED:-WebSearch,WebFetch}"\n'
    task = load(tmp_path, more={"eat/env.sh": line})
    assert (task.worker_hosts(["pypi.org"]), task.package.verifier_hosts) == (["pypi.org"], ["*"])
    assert load(tmp_path, '[environment]\nnetwork_mode = "public"').reads_web([])
    assert load(tmp_path, more={"eat/env.sh": f"# {line}"}).reads_web([])


def test_a_key_that_harbor_drops_is_named_and_its_canary_is_kept_from_agents(tmp_path):
    text = "<!-- Canary GUID 1 -->\r\n# canary 2\r\n\r\n# Goal\r\nFeed the canary.\r\n"
    task = load(tmp_path, "restart_environment = true", {"instruction.md": text})
    assert task.instruction.startswith("# Goal\nFeed the canary.") and "restart_environment" in task.remarks[0]


@pytest.mark.parametrize(
    ("tables", "agent", "verifier"),
    [
        ("[verifier.environment]\nallow_internet = false", ["*"], []),
        ('[verifier.environment]\n[environment]\nnetwork_mode = "no-network"', [], ["*"]),
        ('[environment]\nallow_internet = false\nnetwork_mode = "public"', ["*"], ["*"]),
        ('[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.org."]', ["a.org:*"], ["a.org:*"]),
    ],
)
def test_each_environment_has_its_own_network(tmp_path, tables, agent, verifier):
    task = load(tmp_path, tables)
    assert (task.config.allowed_hosts, task.package.verifier_hosts) == (agent, verifier)


def test_an_eval_gets_the_cores_that_it_asks_for_and_the_plan_names_a_shortfall(tmp_path):
    task = load(tmp_path, f'[environment]\ncpus = 2.5\nstorage = "{1 << 29}G"\nmemory = "512K"')
    cores = [Device(f"cpu-{number}", "cpu", "", number) for number in range(4)]
    assert [devices_per_eval(task, some) for some in (cores, cores[:2], [])] == [3, 2, 1]
    few, disk = shortfalls(task, cores[:2], Host(), tmp_path / "traces/r1")
    assert "an eval gets 2 here" in few and "`storage_mb`" in disk and task.package.memory_mb == 1


def test_a_link_out_of_the_tests_is_refused_and_a_mode_makes_a_new_image(tmp_path):
    files = {"task.toml": "", "instruction.md": "Go.", "tests/test.sh": "", "environment/Dockerfile": ""}
    before = find_task(str(task := write_task(tmp_path / "t", files))).recipe
    (task / "environment/Dockerfile").chmod(0o644)
    (task / "tests/inner").symlink_to("../instruction.md")
    assert find_task(str(task)).recipe != before
    (task / "tests/outer").symlink_to(write_task(tmp_path, {"mine": ""}) / "mine")
    with pytest.raises(BadInput, match="tests/outer is a link"):
        find_task(str(task))


def test_a_gym_task_downloaded_by_hand_gets_the_catalogues_rules(tmp_path):
    compose = {"environment/docker-compose.yaml": "services: {main: {devices: [/dev/kfd], network_mode: none}}"}
    task = load(tmp_path / "b200_kda_int21_clean", "[agent]\nnew_key = 1")
    assert task.config.clean_room and task.gpus == 1 and not task.reads_web(["*"]) and "new_key" in task.remarks[0]
    assert load(tmp_path / "open").reads_web([]) and not load(tmp_path / "closed", more=compose).reads_web([])


def test_artifacts_less_protected_files_are_editable(tmp_path):
    task = load(tmp_path, more={"tests/protected/tasks/k/base[1].json": "", "environment/workspace/tasks/k/csrc/a": ""})
    paths = ["tasks/k/kernel.txt", "tasks/k/new/a", "tasks/k/base1.json", "tasks/k/csrc/harness/a"]
    kept = ["tasks/k/base[1].json", "tasks/k/harness/check.sh", "tasks/k/harness/new.py", "tools/eval_k.sh", "tasks/x"]
    assert [path for path in paths + kept if task.is_editable(path)] == paths
    assert not task.shows_log and load(tmp_path / "whole").shows_log


def test_a_task_gets_only_the_variables_that_the_user_names(tmp_path):
    task = load(
        tmp_path, '[verifier.env]\nA = "${CLOUD_KEY}"\nB = "${OTHER:-none}"\nC = "$HOME"\nD = 4\nE = "a:${PATH}"'
    )
    environ = {"CLOUD_KEY": "mine", "OTHER": "mine too"}
    assert "--env CLOUD_KEY" in find_needs(task, [], environ).problems[0]
    needs = find_needs(task, ["CLOUD_KEY"], environ)
    assert needs.verifier_env == {"A": "mine", "B": "none", "C": "$HOME", "D": "4", "E": "a:${PATH}"}
    assert not needs.problems
    task.config.jobs.env = ["ANTHROPIC_API_KEY"]
    assert "outside the budget" in find_needs(task, [], {"ANTHROPIC_API_KEY": "k"}).problems[0]


def test_a_fleet_is_a_list_or_a_file_and_its_key_a_path_or_the_key(tmp_path):
    task, key = awaited("robodojo_codepolicy", ""), "-----BEGIN OPENSSH PRIVATE KEY-----\nthe-secret-line\n"
    write_task(tmp_path, {"hosts": "\ufeff# fleet\r\nubuntu@10.0.0.1 \r\nB.org:2222\r\n", "key": key})
    for hosts, given in (("ubuntu@10.0.0.1, B.org:2222", key), (f"{tmp_path}/hosts", f"{tmp_path}/key")):
        needs = find_needs(task, [], {"ROBODOJO_HOSTS": hosts, "ROBODOJO_SSH_KEY": given})
        assert (needs.hosts, needs.problems) == (
            ["10.0.0.1:*", "b.org:2222"],
            [],
        ) and "the-secret-line" in needs.secrets
    problems = find_needs(task, [], {"ROBODOJO_HOSTS": "*", "ROBODOJO_SSH_KEY": f"{tmp_path}/gone"}).problems
    assert "there is none at" in problems[0] and "`*` is no host" in problems[1]


def test_a_dockerfiles_variables_and_folder(tmp_path):
    text = (
        'ARG V=3\nFROM a AS b\nENV GONE=1\nFROM c\nenv OLD two words\nENV A=/py$V \\\n # why\n PATH="${A}/bin:$PATH"\n'
    )
    write_task(
        tmp_path, {"Dockerfile": text + "ENV L=x${L:+:$L} E=${NONE:-d}\nWORKDIR /a\nWORKDIR b\nRUN echo 'ENV X=1"}
    )
    env, workdir = read_dockerfile(tmp_path / "Dockerfile", {"PATH": "/bin", "A": "/old"})
    assert (env, workdir) == ({"PATH": "/old/bin:/bin", "A": "/py3", "OLD": "two words", "L": "x", "E": "d"}, "/a/b")


def test_a_dockerfiles_here_documents_are_no_instructions_and_a_stage_inherits(tmp_path):
    text = (
        "FROM --platform=x a AS Base\nENV A=1\nWORKDIR /w\nFROM base\nRUN cat <<-'END' > a.py\nfrom a import b\n\tEND\n"
    )
    write_task(tmp_path, {"Dockerfile": text + "ENV B=2"})
    assert read_dockerfile(tmp_path / "Dockerfile", {}) == ({"A": "1", "B": "2"}, "/w")


def test_random_text_is_read_or_refused(tmp_path):
    rng, commit = random.Random(6), "ab" * 20
    words = [
        "ENV ",
        "ARG ",
        "FROM ",
        "RUN <<a",
        "WORKDIR ",
        "a",
        "=",
        "$",
        "{",
        "}",
        ":-",
        '"',
        "\\",
        "\n",
        " ",
        "#",
        "../",
        "-",
        "@",
        commit,
    ]
    for _ in range(300):
        text = "".join(rng.choices(words, k=rng.randrange(14)))
        read_dockerfile(write_task(tmp_path, {"Dockerfile": text}) / "Dockerfile", {})
        hosts = find_needs(
            awaited("robodojo_codepolicy", ""), [], {"ROBODOJO_HOSTS": text, "ROBODOJO_SSH_KEY": "-----BEGIN"}
        ).hosts
        assert not any(set(host.rpartition(":")[0]) & set("*/ ") for host in hosts)
        with suppress(BadInput):
            assert all("/" not in each.name and each.url[0] != "-" for each in read_pinned(text, Path("refs.txt")))
        gap = "".join(rng.choices(" \t", k=rng.randint(1, 3)))
        line = gap + gap.join(["a.b", "https://h/a#b", commit.upper(), "# note"])
        assert read_pinned(line, Path("refs.txt")) == [Reference("a.b", "https://h/a#b", commit)]
