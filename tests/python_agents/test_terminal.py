import json
import random
import shutil
import subprocess

import pytest

from eat.terminal.tmux_session import TerminalCommand, TmuxSession
from tests.support.project import wait_for
from tests.support.services import require


@pytest.fixture
def session(tmp_path, monkeypatch):
    require(shutil.which("tmux"), "tmux")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    made = TmuxSession(tmp_path / "agent.cast")
    made.start()
    yield made
    subprocess.run([*made._client, "kill-server"], capture_output=True)
    shutil.rmtree(made._folder)


@pytest.mark.parametrize(
    "keys",
    [
        "sleep 0.1; echo 'a!b' > out",
        ["echo 'a!b' > out # a comment", "Enter"],
        ["echo 'a!b'", " > out;\n"],
        "cat > out <<'END'\na!b\nEND\n",
        "echo 'a!b' > out; sleep 600 &",
    ],
)
def test_a_blocking_command_has_run_when_the_call_returns(session, tmp_path, keys):
    session.send_keys(keys, block=True)
    assert (tmp_path / "out").read_text() == "a!b\n"


def test_blocking_ends_at_a_syntax_error_a_timeout_and_the_shells_exit(session):
    session.send_keys("echo (", block=True)
    assert "syntax error" in session.capture_pane()
    for stray in ("done", "fi", "then echo", "select x"):
        session.send_keys(stray, block=True, max_timeout_sec=30)
    with pytest.raises(TimeoutError, match="sleep 600"):
        session.send_command(TerminalCommand("sleep 600", max_timeout_sec=0.1, block=True))
    wait_for(lambda: session._run("display", "-p", "#{pane_current_command}").stdout.strip() == "sleep")
    session.send_keys("C-c")
    wait_for(lambda: session.capture_pane().rstrip()[-1] in "$#")
    session.send_keys("exit", block=True)
    wait_for(lambda: not session.is_session_alive())
    session.start()
    session.send_keys("echo ag''ain", block=True)
    assert "again" in session.capture_pane()


def test_any_text_arrives_as_it_was_typed(session, tmp_path):
    chance = random.Random(1)
    pieces = [";", "\\;", "\t", "-l", "é", "日本", "'", '"', "#{pane_id}", "$HOME", "~", " ", "Enter ", "\\", "!!"]
    lines = ["".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(25)] + ["x;" * 1500]
    session.send_keys("cat > out <<'END' && touch ended\n")
    for line in lines:
        session.send_keys([line, "Enter"])
    session.send_keys("END\n")
    wait_for((tmp_path / "ended").exists)
    assert (tmp_path / "out").read_text().splitlines() == lines


def test_new_output_holds_what_has_scrolled_away_and_nothing_old(session):
    session.send_keys("echo fir''st", block=True)
    assert session.get_incremental_output().startswith("Current Terminal Screen:")
    session.send_keys("seq 1000 1200", block=True)
    new = session.get_incremental_output()
    assert new.startswith("New Terminal Output:") and "\n1000\n" in new and "first" not in new
    assert "\n1000\n" not in session.capture_pane()


def test_the_recording_is_an_asciicast_with_markers_in_order(session, tmp_path):
    live = session.mark("live")
    session.send_keys("echo $((6 * 7))é", block=True)
    session.stop([(1e6, "late"), live, (0, "early")])
    header, *events = map(json.loads, (tmp_path / "agent.cast").read_text().splitlines())
    assert (header["version"], header["width"], header["height"]) == (2, 160, 40)
    assert [text for _, kind, text in events if kind == "m"] == ["early", "live", "late"]
    assert "42é" in "".join(text for _, kind, text in events if kind == "o")
    assert events == sorted(events, key=lambda event: event[0])
