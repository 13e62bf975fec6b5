"""The tables and the ready queries, against answers worked out by hand."""

import csv
import io
import random
import shutil
import subprocess
from datetime import datetime

import pytest

from eat.errors import BadInput
from eat.journal import events as e
from eat.journal.folder import RunFolder, traces_root
from eat.traces import checkpoint, details, timeline
from eat.traces.checkpoint import Checkpoint
from eat.traces.sources import find_sources
from eat.traces.sql import Traces, ready_queries
from eat.traces.tables import TABLES
from tests.support.project import EAT
from tests.traces.story import CHEAT, HEIR, HOSTILE, LEFT, tell


def rows(query, *runs):
    return Traces(*runs).sql(query).fetchall()


def test_runs_have_settings_and_labels_as_columns(story):
    tell(traces_root() / "other", labels={'it\'s "odd" one': "x"}, team_size=7, off=["merge"])
    query = """select run, state, best_score, gain, gain_low, gain_high, spent_usd, budget_usd, elapsed_sec,
        team_size, off, label_arm, "label_it's ""odd"" one" from runs order by run"""
    assert rows(query) == [
        ("other", "finished", 5, 5, 4, 6, 20, 100, 100, 7, ["merge"], None, "x"),
        ("story", "finished", 5, 5, 4, 6, 20, 100, 100, 4, [], "team", None),
    ]
    assert rows("select started_at from runs", "story") == [(datetime(2027, 1, 15, 8),)]


def test_a_void_champion_leaves_no_mark(story):
    assert rows(
        "select iteration, score, best_score, improved, supervisor_usd, team_usd, spent_usd from iterations"
    ) == [
        (1, 7.5, 8, True, 1, 6, 7),
        (2, None, 8, False, 1, 3, 11),
        (3, None, 8, False, 1, 2, 14),
        (4, 5, 5, True, 1, 5, 20),
    ]
    assert rows("select worker, score, gain, round(noise, 3), spent_usd from champions") == [
        (None, 10, None, 0, 0),
        ("1-left", 8, 2, 0.816, 3),
        ("4-heir", 5, 3, None, 20),
    ]
    assert rows("select commit, promoted from candidates where void") == [(CHEAT, True)]
    assert rows("select author from notes where void") == [("2-cheat",)]
    assert rows("select outcome, score from candidates where role = 'right'") == [("crashed", None)]


def test_calls_add_up_with_one_in_flight(story):
    story.add(e.CallReserved(99, "4-heir", "sonnet", 9))
    totals = (
        "select sum(usd) from model_calls union all select sum(usd) from payers union all select spent_usd from runs"
    )
    assert rows(totals) == [(29,)] * 3
    calls = "select role, sec, estimated, cache_write_tokens from model_calls where iteration = 4 order by call"
    assert rows(calls) == [(None, 5, False, 30), ("heir", 5, False, 30), ("heir", None, True, None)]
    tools = "select step, tool, arguments->>'command', result, is_error from tool_calls where role = 'heir'"
    assert rows(tools) == [(2, "Bash", HOSTILE, HOSTILE, False)]
    assert rows("select text from messages where payer = '1-left' and speaker = 'user'") == [("You are 1-left.",)]
    assert rows("select data->>'commit' from events where type = 'Voided'") == [(CHEAT,)]


def test_ready_queries(story):
    answers = {
        "role, usd, share from dollars": [
            ("heir", 5, 0.25), ("left", 4, 0.2), ("right", 4, 0.2), (None, 4, 0.2), ("cheat", 3, 0.15)
        ],
        "role, gain, gain_per_usd, earned from earnings": [
            ("heir", 3, 0.6, True), ("left", 2, 0.5, True), ("right", 0, 0, False), ("cheat", 0, 0, False)
        ],
        "commit, gain, parent, joined, dropped, diagnosis from breakthroughs": [
            (HEIR, 3, "3-left", ["heir"], ["left"], HOSTILE), (LEFT, 2, None, None, None, "Slow start")
        ],
        "worker, added, removed from prompt_history where line = 'left'": [
            ("1-left", ["Go left.", "Measure."], None),
            ("3-left", [], []),
            ("4-heir", ["Go far left.", HOSTILE], ["Go left."]),
        ],
        "first_iteration, last_iteration, score, usd from plateaus": [(2, 3, 8, 7)],
        "device, jobs, busy_share, mean_wait_sec from device_use": [("cpu-0", 4, 0.4, 2), ("cpu-1", 0, 0, None)],
        "kind, calls, hit_rate from cache_hits": [("supervisor", 4, 0.6), ("worker", 5, 0.6)],
    }  # fmt: skip
    assert {query.split(" from ")[1].split()[0] for query in answers} == set(ready_queries())
    for query, answer in answers.items():
        assert rows(f"select {query}") == answer, query


def test_data_frames(story):
    frame = Traces(story.folder).frame("roles")
    assert frame.groupby("line").usd.sum().to_dict() == {"cheat": 3, "left": 9, "right": 4}
    assert frame.is_changed.tolist() == [True, True, True, False, True]


def test_a_running_run_is_read_as_it_is_now(story):
    traces, query = Traces(), "select state, spent_usd, (select count(*) from tool_calls) from runs"
    assert traces.sql(query).fetchall() == [("finished", 20, 9)]
    with RunFolder(story.folder).lock():
        story.add(e.RunResumed(e.Limits(), e.Machine({}, False, True, {}, "fingerprint", None, True)))
        story.pay("supervisor-5", 2)
        for name in ("events.jsonl", "agents/supervisor-5/transcript.jsonl"):
            with (story.folder / name).open("a") as file:
                file.write('{"type": "CallRes')
        assert traces.sql(query).fetchall() == [("running", 22, 10)]
    assert traces.sql(query).fetchall() == [("interrupted", 22, 10)]


def test_a_grown_journal_is_read_on_and_a_changed_one_again(story, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SMALLEST_BYTES", 0)
    journal, source = RunFolder(story.folder).journal, find_sources([])[0]
    whole, kept = journal.read_bytes(), Checkpoint(tmp_path / "kept", "1")
    wanted = source.record.summary("story", Checkpoint(tmp_path / "other", "1"))
    first = whole.index(b"\n") + 1
    journal.write_bytes(whole[:first])
    source.record.summary("story", kept)
    with monkeypatch.context() as patch:
        patch.setattr(timeline, "replay", None)
        for end in [*sorted(random.Random(0).sample(range(first, len(whole)), 30)), None]:
            journal.write_bytes(whole[:end])
            summary = source.record.summary("story", kept)
    assert summary == wanted
    journal.write_bytes(whole.replace(b'"arm":"team"', b'"arm":"solo"'))
    assert source.record.summary("story", kept).runs[0].labels["arm"] == "solo"
    kept.path.write_bytes(kept.path.read_bytes()[:-99])
    source.record.summary("story", kept)
    journal.write_bytes(journal.read_bytes() + b"nonsense\n")
    with pytest.raises(BadInput, match="is damaged"):
        source.record.summary("story", kept)


def test_a_new_transcript_outdates_only_its_own_part(story, tmp_path, monkeypatch):
    monkeypatch.setattr(details, "PART_ITERATIONS", 2)
    before = rows("tool_calls")
    made = {path: path.stat().st_ino for path in tmp_path.rglob("tool_calls-*.parquet")}
    story.pay("supervisor-5", 2)
    assert rows("tool_calls")[:-1] == before
    assert [path.name for path in made if path.stat().st_ino != made[path]] == ["tool_calls-2.parquet"]


def test_a_cache_that_others_can_write_is_not_used(story, tmp_path):
    (shared := tmp_path / "cache/eat/tables").mkdir(parents=True)
    shared.chmod(0o777)
    assert rows("roles") and not any(shared.iterdir())


def test_a_moved_run_reads_with_nothing_writable(story, tmp_path, monkeypatch):
    moved = shutil.move(story.folder, tmp_path / "it's [1]* k=v")
    monkeypatch.setenv("XDG_CACHE_HOME", str(moved))
    read_only = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", moved, moved, "--"]
    query = "select any_value(run), count(*) from tool_calls"
    printed = subprocess.check_output([*read_only, EAT, "traces", "sql", query, moved, "--csv"], text=True)
    assert printed.splitlines()[1] == "it's [1]* k=v,9"


def test_the_cache_can_be_lost_and_forgets_removed_runs(story, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := tmp_path / "a [b]'s k=v"))
    before = rows("tool_calls"), rows("roles")
    for path in (*cache.rglob("*.parquet"), *cache.rglob("roles.jsonl")):
        path.unlink()
    assert (rows("tool_calls"), rows("roles")) == before
    shutil.rmtree(story.folder)
    tell(traces_root() / "next")
    assert rows("select run from runs") == [("next",)] and not list(cache.rglob("*.parquet"))


def test_runs_that_share_a_name_stay_apart(tmp_path):
    folders = [tell(tmp_path / place / "r1").folder for place in "ab"]
    assert rows("select distinct run from roles order by run", tmp_path / "a", *folders) == [(str(f),) for f in folders]


def test_output_formats(story, eat, ask, tmp_path):
    query = (
        "select diagnosis, 'nan'::double as nan, [1] as list, now() is null as n from iterations where iteration = 4"
    )
    assert ask(query) == [{"diagnosis": HOSTILE, "nan": None, "list": [1], "n": False}]
    assert list(csv.reader(io.StringIO(eat("traces", "sql", query, "--csv"))))[1] == [HOSTILE, "", "[1]", "false"]
    for options in ([], ["--full"], ["--json"]):
        printed = eat("traces", "sql", query, *options)
        assert "<img src=x" in printed and "\x1b" not in printed and "\x07" not in printed
    (tmp_path / "q.sql").write_bytes(b"\xef\xbb\xbf-- Mine\r\nselect count(*) as n\r\nfrom ROLES; -- \xc3\xa9\r\n")
    assert ask("q.sql") == [{"n": 5}] and ask("select 1 where false") == []
    assert {row["name"] for row in ask("show tables")} == {*TABLES, *ready_queries()}
    assert "first 100 rows" in eat("traces", "sql", "from range(101), runs")
    assert all(name in eat("traces", "sql") for name in (*TABLES, *ready_queries()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plateau"], "Did you mean `plateaus`?"),
        (["select nope from roles"], "nope"),
        (["select error('late') from roles"], "late"),
        (["-- nothing"], "The query is empty"),
        (["missing.sql"], "missing.sql can't be read"),
        (["runs", "stroy"], "Did you mean `story`?"),
        (["runs", "--json", "--csv"], "only one"),
    ],
)
def test_bad_input(story, eat, arguments, message):
    assert message in eat("traces", "sql", *arguments, status=2)


def test_a_damaged_run_is_named_and_never_left_out(story, eat):
    with (tell(traces_root() / "broken").folder / "events.jsonl").open("a") as file:
        file.write("nonsense\n")
    for _ in range(2):
        assert "broken/events.jsonl, line" in eat("traces", "sql", "runs", status=2)
