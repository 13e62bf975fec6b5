"""Telling what an eval changed, where the tree is lent to another user."""

import pytest

from tests.support.docker import BASE, engine  # noqa: F401
from tests.support.gym import write_task
from tests.support.project import role


@pytest.mark.slow
def test_a_change_of_owner_is_no_tampering_and_hides_none(project, engine):  # noqa: F811
    project.env |= engine.env
    files = {
        "instruction.md": "Do it.\n",
        "task.toml": 'artifacts = ["/app/src"]\n[verifier]\nuser = "agent"\n',
        "environment/Dockerfile": f"FROM {BASE}\nWORKDIR /app\nRUN mkdir src; echo 'echo 1' > src/run; echo 1 > data\n",
        "tests/test.sh": "bash src/run > /logs/verifier/reward.txt",
    }
    work = "echo 'echo 2' > src/run; touch src/new; eat eval; echo 'echo 3 | tee data' > src/run; eat eval"
    task = write_task(project.base / "task", files)
    project.eat("run", task, "--run-id", "r1", "--iterations", 1, *project.team(role("w", work)))
    added, wrote = (event["result"] for event in project.events("Measured", purpose="candidate"))
    assert added.get("score") == 2 and wrote["reason"].endswith("scored: data"), (added, wrote)
