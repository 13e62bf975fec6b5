"""Which tasks and agents a command line means."""

import json

import pytest

from eat.benchmark.contestants import read_contestants
from eat.benchmark.plan import distinct
from eat.errors import BadInput
from eat.options import Options
from eat.tasks.suites import find_suites, select


def ids(name, split=None, named=()):
    return [entry.id for entry in select(find_suites(str(name)), named, split)]


@pytest.fixture
def gym(project):
    splits = {"train_tasks": ["a"], "test_tasks": ["b "], "all_tasks": ["a", "b"], "additional_splits": {"hard": ["c"]}}
    project.write({f"gym/environments/shop_env/tasks/{name}/task.json": "{}" for name in "abc"})
    project.write({"gym/environments/shop_env/env.json": "{}", "gym/environments/mail/env.json": "{}"})
    project.write({"gym/environments/mail/tasks/d/task.json": "{}", "gym/splits/shop_split.json": json.dumps(splits)})
    return project.path / "gym"


def test_gym_anythings_splits(gym):
    shop = gym / "environments/shop_env"
    found = {split: ids(shop, split) for split in (None, "Train", "all", "hard", "disk")}
    assert found == {None: ["b"], "Train": ["a"], "all": ["a", "b"], "hard": ["c"], "disk": ["a", "b", "c"]}
    assert ids(shop, named=["a"]) == ["a"] == ids(shop / "tasks/a")
    assert ids(gym, "train") == ["d", "a"] and ids(gym, "test") == ["b"]
    with pytest.raises(BadInput, match="Give --split: train"):
        ids(gym / "environments/mail", "test")
    (gym / "splits/shop_split.json").write_text('{"test_tasks": ["gone"]}')
    with pytest.raises(BadInput, match="lists gone"):
        ids(shop)


def test_bundled_suites_and_those_that_are_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = ids("speedups", "train"), ids("speedups")
    assert train and test and sorted(train + test) == ids("speedups", "all") and set(test) <= set(ids("all"))
    assert ids("circle-packing") == ["circle_packing"]
    for name, expected in {"formulacode": "Docker", "moodle": "virtual machine", "speedup": "mean `speedups`"}.items():
        with pytest.raises(BadInput, match=expected):
            ids(name)
    with pytest.raises(BadInput, match="Did you mean `edit_distance`"):
        ids("speedups", named=["edit_distanc"])


def test_each_agent_takes_part_with_each_model_that_it_uses(tmp_path):
    entry = {"agent": "claude-code", "model": "haiku", "agent_kwargs": {"b": 2}, "model_kwargs": {"top_p": 0.5}}
    (tmp_path / "c.json").write_text(json.dumps([{"agent": "nop", "model": "nop"}, entry]))
    agents, options = ["nop", "Claude_Code"], Options(args={"a": 1})
    chosen = read_contestants(agents, ["sonnet", "opus"], str(tmp_path / "c.json"), options)
    assert [each.label for each in chosen] == ["nop", *(f"claude-code on {m}" for m in ("sonnet", "opus", "haiku"))]
    assert chosen[-1].team.roles[0].options == Options(args={"a": 1, "b": 2}, model_kwargs={"top_p": 0.5})


def test_agents_are_shown_as_the_manual_spells_them_and_a_team_can_be_yaml(tmp_path):
    (tmp_path / "pair.yaml").write_text("roles: [{name: a, agent: command, command: ls}]")
    chosen = read_contestants(["claudeagent", "ClaudeAgent", str(tmp_path / "pair.yaml")], [], None, Options())
    assert [each.label for each in chosen] == ["ClaudeAgent", "pair"]


@pytest.mark.parametrize("text", ["[]", "{}", '[{"model": "x"}]', '[{"agent": "a", "agent_import_path": "m:C"}]', "["])
def test_a_bad_config_is_refused(tmp_path, text):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(BadInput, match=r"c\.json"):
        read_contestants([], [], str(tmp_path / "c.json"), Options())


def test_no_two_names_share_a_folder():
    assert distinct(["a b", "A-b", "a b", "c"]) == ["a b", "A-b-2", "a b-3", "c"]


def test_a_dry_run_shows_the_plan_without_a_key(bench, project):
    bench.number("one")
    output = bench.run("--agent", "claude-code", "--model", "sonnet,opus", "--budget", 4, "--dry-run")
    assert "Trials: 2," in output and "$2.00 for each trial" in output and "Unmet: " in output
    assert "With --offline" not in output and not project.traces.exists()
