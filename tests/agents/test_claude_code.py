"""What the real Claude Code binary sends as a worker."""

import pytest

from tests.support.model_server import bash, say, steps

WORKER = {"name": "w", "prompt": "Raise it."}


def test_siblings_share_four_tools_and_the_whole_system_prompt(project, server):
    project.run(WORKER, {"name": "other", "prompt": "Try something else entirely."}, options=["--budget", "20"])
    one, other = server.requests
    assert sorted(one.tools) == ["Bash", "Edit", "Read", "Write"] and one.text != other.text
    assert (one.body["tools"], one.body["system"]) == (other.body["tools"], other.body["system"])
    assert "whole numbers only" in one.system and one.body["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert one.size < 16_000


def test_a_worker_that_may_read_the_web_can_fetch_pages(project, server):
    project.run(WORKER, options=["--budget", "20", "--allow-host", "*"])
    assert sorted(server.requests[0].tools) == ["Bash", "Edit", "Read", "WebFetch", "Write"]


def test_claude_codes_own_tools_come_without_the_web(project, server):
    project.run(WORKER, options=["--budget", "20", "--off", "lean-tools"])
    [request] = server.requests
    assert "Agent" in request.tools and "NotebookEdit" in request.text and "whole numbers only" in request.system
    assert not any(name in request.tools or name in request.text for name in ("WebFetch", "WebSearch"))


@pytest.mark.slow
def test_a_worker_that_will_not_hand_over_is_replaced_and_its_tree_kept(project, server):
    def script(request):
        if "You are carrying on" in request.text:
            return say("Done.")
        grown = {"input_tokens": 100, "cache_read_input_tokens": 60_000 * (request.turn + 1)}
        return bash("echo 7 > src/a.txt", usage=grown)

    server.script = script
    project.run(WORKER, options=["--budget", "20"])
    assert len(project.events("HandedOver")) == 1 and "before it wrote a hand-over" in server.requests[-1].text
    assert project.events("Decided", promoted=True, score=7)


@pytest.mark.slow
def test_half_an_emoji_in_a_command_or_an_answer_leaves_no_worker_waiting(project, server):
    server.script = lambda request: steps(request, bash("echo 7 > src/a.txt # \ud83d"), say("Raised \ud83d"))
    project.run(WORKER | {"minutes": 1}, options=["--budget", "20", "--off", "review"])
    [ended] = project.events("WorkerEnded")
    assert (ended["ending"], ended["report"]) == ("finished", "Raised \ufffd")
    assert "Raised" in (project.folder / "agents/1-w/transcript.jsonl").read_text()
