"""What each release wrote still opens whole. record_release.py makes the archives."""

import json
import tarfile
from pathlib import Path

import msgspec
import pytest

from eat.briefing.library import borrow
from eat.journal.store import read_events
from tests.journal.record_release import BASE, FILES

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.tar.gz"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released(request, project, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(project.base, filter="data")
    journal = project.folder / "events.jsonl"
    journal.write_text(journal.read_text().replace(BASE, str(project.base)))
    project.commit(FILES)
    project.env["EAT_LIBRARY"] = str(project.base / "library")
    monkeypatch.setenv("EAT_LIBRARY", project.env["EAT_LIBRARY"])
    return project


def holds(read, stored):
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_no_field_of_its_journal_or_library_is_lost(released):
    read = msgspec.to_builtins(list(read_events(released.folder / "events.jsonl")))
    assert [event for got, event in zip(read, released.events(), strict=True) if not holds(got, event)] == []
    [shelf] = (released.base / "library").iterdir()
    entries = json.loads(shelf.read_text())["entries"]
    assert entries[0]["role"]["prompt"] == "Raise a." and holds(msgspec.to_builtins(borrow("project")), entries)


def test_its_paused_run_is_read_and_resumed(released, server):
    status = released.status()
    assert (status["state"], status["champion"]["score"], len(status["candidates"])) == ("paused", 4, 3)
    assert "four works" in released.eat("traces", "show", "r1", "1-raiser")
    notes = json.loads(released.eat("traces", "sql", "select text from notes", "r1", "--json"))
    assert [note["text"] for note in notes] == ["four works", "Keep b.txt out."]

    released.eat("resume", "r1")
    resumed = released.status()
    # 4 from the first iteration, 2 from the interrupted role's tree, and 3 that it adds on finding that tree.
    assert (resumed["stop_reason"], resumed["champion"]["score"], resumed["gain"]["claimed"]) == ("iterations", 9, True)
    assert resumed["spent_usd"] == status["spent_usd"] > 0 and [e.role.name for e in borrow("project")] == ["raiser"]


def test_a_void_takes_its_role_out_of_the_library(released):
    assert borrow("project")
    released.eat("void", "r1", "champion")
    assert borrow("project") == []
