"""What `eat` does inside a worker, through whole runs."""

import pytest

from tests.support.project import EVAL, role

# The score peaks at 100, for a width of 6 and the mode `b`.
TUNABLE = {
    "src/knobs.sh": "WIDTH=1  # tune: 1..8\nMODE=a  # tune: a, b\n",
    "eat/eval.sh": 'set -e; . src/knobs.sh\n[ $MODE = b ] && top=100 || top=50\necho "SCORE: $((top - (WIDTH - 6) ** 2))"\n',  # noqa: E501
}


def test_eval_shows_the_result_and_exits_1_without_a_score(project):
    project.commit(
        {"eat/eval.sh": f"seq 998; echo 'row 3.00x'; echo 'METRIC row: 3'; echo 'METRIC speed: 2.5'\n{EVAL}"}
    )
    work = """
        echo 2 > src/a.txt; echo notes > NOTES; eat eval -m two; echo "status $?"; wc -l < /tmp/eat-*.log
        eat eval | grep Unchanged
        echo x > src/a.txt; eat eval >/dev/null; echo "status $?"
        eat evaluate; echo "status $?"
    """
    project.run(role("w", work, minutes=30))
    output = project.output("1-w")
    assert "row 3.00x\n" in output and "Metrics: speed 2.5\n" in output
    parts = ("min left.", "Left out, as not editable or compiled: NOTES", "SCORE: 2\nstatus 0\n1002", "Unchanged since")
    assert [part for part in (*parts, "status 1", "eat restore COMMIT", "status 2") if part not in output] == []
    assert len(output.splitlines()) < 50
    assert [(c["outcome"], c["promoted"]) for c in project.status()["candidates"]] == [
        ("scored", True),
        ("crashed", False),
    ]


def test_a_quick_check_is_never_ranked_and_its_cache_never_reaches_the_judge(project):
    warm = 'echo x >> "$EAT_CACHE/built"; echo "cached $(wc -l < "$EAT_CACHE/built")"\n'
    project.commit({"eat/eval.sh": f'{warm}[ -z "$EAT_QUICK" ] || {{ echo SCORE: 99; exit; }}\n{EVAL}'})
    project.run(role("w", "echo 2 > src/a.txt; eat eval --quick; eat eval --quick; eat eval"))
    lines = [line for line in project.output("1-w").splitlines() if line.startswith(("cached", "SCORE"))]
    assert lines == ["cached 1", "SCORE: 99", "cached 2", "SCORE: 99", "cached 1", "SCORE: 2"]
    assert [candidate["score"] for candidate in project.status()["candidates"]] == [2]


def test_a_role_starts_from_a_candidate_that_lost_and_restores_from_another(project):
    loser = role("loser", "echo -3 > src/a.txt; echo 2 > src/b.txt; eat eval -m 'b helps'; eat note 'a hurts'")
    loser["command"] += "; eat note $(seq 300)"
    heir = role(
        "heir",
        "eat history; cat /tmp/eat-notes.md; eat history $(git rev-parse HEAD); eat restore start src/a.txt",
        after=["loser"],
        start_from="loser",
    )
    project.run(loser, heir)
    output = project.output("1-heir")
    assert all(part in output for part in ("b helps", "a hurts", "+-3", "not better than the champion", "Restored"))
    assert "All notes in full" in output and "299 300" in output and project.status()["champion"]["score"] == 3


def test_identical_trees_are_scored_once(project):
    project.run(*(role(name, "echo 2 > src/a.txt") for name in "xy"))
    assert [len(project.events("Measured", purpose=purpose)) for purpose in ("candidate", "cached")] == [1, 1]


def test_gpu_sees_the_workers_tree_and_what_it_writes_comes_back(project):
    work = (
        "echo 7 > /tmp/built; cd src; X=1 eat gpu -- sh -c 'echo $(($(cat /tmp/built) + X)) > a.txt; nproc; exit 3'\n"
        'echo "status $?"'
    )
    project.run(role("w", work))
    assert project.output("1-w") == "1\nstatus 3\n" and project.status()["champion"]["score"] == 8


@pytest.mark.parametrize(
    ("worker", "best"),
    [
        ({"name": "w", "agent": "tuner", "tune": {"trials": 30}}, 100),
        (role("w", "eat tune --trials 30 WIDTH; eat tune WIDHT 2>&1 | grep 'Did you mean `WIDTH`'"), 50),
    ],
)
def test_tuning_finds_the_best_values_and_costs_nothing(project, worker, best):
    project.commit(TUNABLE)
    project.run(worker)
    status = project.status()
    assert (status["champion"]["score"], status["spent_usd"], status["workers"][0]["state"]) == (best, 0, "finished")
    assert "WIDTH=6  # tune: 1..8" in project.show("champion:src/knobs.sh")


@pytest.mark.slow
def test_the_offline_demo_ends_with_a_measured_gain(project):
    output = project.eat("run", "circle_packing", "--offline", "--run-id", "r1", "--iterations", "2")
    status = project.status()
    assert status["gain"]["claimed"] and status["start_score"] + 0.05 < status["champion"]["score"] < 2.636
    assert "can't change an algorithm" in output and status["spent_usd"] == 0
    assert [event["team"]["roles"][0].get("parent") for event in project.events("TeamProposed")][1]
    assert "git clone -b eat/r1" in project.eat("apply")
