"""Reading and storing text."""

import pytest

from eat.documents import read_table
from eat.errors import BadInput
from eat.redact import Redactor


def test_a_secret_that_holds_another_is_removed_whole():
    assert Redactor(["made-up-key", "made-up-key:and-its-secret"]).text("made-up-key:and-its-secret") == "[redacted]"


def test_yaml_refuses_a_key_that_is_given_twice_at_any_depth_but_may_override_a_merged_one(tmp_path):
    path = tmp_path / "team.yaml"
    path.write_text("roles:\n- &a {name: a, budget_usd: 1}\n- {<<: *a, name: b}\n")
    assert read_table(path)["roles"][1] == {"name": "b", "budget_usd": 1}
    path.write_text("roles:\n- {name: a, budget_usd: 1, budget_usd: 100}\n")
    with pytest.raises(BadInput, match="`budget_usd` is given twice"):
        read_table(path)
