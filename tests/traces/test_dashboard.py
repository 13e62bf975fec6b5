"""`eat ui` and `eat traces report`, in real Chromium."""

import gzip
import http.client
import os
import random
import re
import shutil
import socket
import threading
from base64 import b64decode
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from eat.journal import events as e
from eat.journal.folder import traces_root
from eat.team import Role
from eat.traces.dashboard.html import VIEWS
from eat.traces.dashboard.parts import word_diff
from eat.traces.dashboard.server import Dashboard
from eat.traces.sources import all_sources
from tests.benchmark.conftest import Bench
from tests.support.services import require
from tests.traces.browser import CHROMIUM, chromium, drawn, serving, visit
from tests.traces.originals import GAMES, write
from tests.traces.story import HEIR, HOSTILE, LEFT, Story, tell

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    require(CHROMIUM, "Chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test on any error in the page, and on any request that leaves it."""
    opened, faults = browser.new_page(viewport={"width": 1300, "height": 1000}), []
    opened.set_default_timeout(120_000)
    opened.on("pageerror", lambda error: faults.append(str(error)))
    opened.on("console", lambda line: faults.append(line.text) if "net::ERR_" not in line.text else None)
    opened.on(
        "request",
        lambda r: r.url.startswith(opened.url.partition("#")[0]) or r.is_navigation_request() or faults.append(r.url),
    )
    yield opened
    assert opened.evaluate("window.pwned") is None
    opened.close()
    assert faults == []


def plotted(page, chart, name):
    traces = page.locator(".chart").nth(chart).evaluate("node => node.data.map(({name, x, y}) => ({name, x, y}))")
    return next((trace["x"], trace["y"]) for trace in traces if trace["name"] == name)


@pytest.mark.slow
def test_the_report_needs_no_network_and_text_stays_text(story, eat, page, tmp_path):
    odd = "<a href='x'>it's</a> 100%"
    tell(traces_root() / odd.replace("/", ""), f"{HOSTILE} sk-{'x' * 30}", labels={"arm": HOSTILE})
    eat("traces", "import", write(tmp_path / "world", GAMES))
    Story(traces_root() / "new", labels={"arm": "team"})
    eat("traces", "report", traces_root())
    page.context.set_offline(True)
    url = Path("eat-report.html").resolve().as_uri()
    for run in ("world", "new", odd.replace("/", "")):
        for view in VIEWS:
            visit(page, url, view=view, run=run, item={"transcripts": "4-heir"}.get(view, ""))
            assert not page.locator("main :is(img, script, svg a, .problem)").count(), (run, view)
            text = page.inner_text("main")
            assert not any(word in text for word in ("NaN", "undefined", "Infinity", "sk-xxx")), (run, view)
            assert run in ("world", "new") or view in ("timeline", "benchmarks") or "<img src=x onerror" in text, view

    visit(page, url, run="story")
    assert plotted(page, 0, "story") == ([0, 3, 20, 20], [10, 8, 5, 5])
    assert "lower is better" in page.inner_text("main") and "95%: +4 to +6" in page.inner_text("main")
    with page.expect_download() as saved:
        page.locator(".chart").first.hover()
        page.locator(".modebar-btn").first.click()
    assert "Spent (US dollars)" in Path(saved.value.path()).read_text()
    visit(page, url, view="roles", run="story")
    assert page.locator("ins").all_inner_texts()[0] == "far " and "against 3-left" in page.inner_text("main")
    visit(page, url, view="candidates", run="story", item=LEFT)
    page.locator(".chart .trace").filter(has=page.locator(".point")).nth(-2).locator(".point").last.click(force=True)
    page.wait_for_url(f"**item={HEIR}*")
    drawn(page)
    assert page.inner_text(".diff ins").startswith("+<img src=x")
    visit(page, url, view="compare", run="story", by="label arm")
    assert page.locator("tbody tr").filter(has_text="team").inner_text().split("\t")[:3] == ["team", "2", "7.5"]


@pytest.mark.slow
def test_a_benchmark(project, eat, ask, page):
    bench = Bench(project)
    bench.number("one")
    bench.run("--agent", "oracle", "--agent", "nop")
    query = "select run, agent, speedup, best_score from trials join runs using (run) order by run"
    assert [list(row.values()) for row in ask(query, project.traces)] == [
        ["b/one.nop.1", "nop", 1, 2],
        ["b/one.oracle.1", "oracle", 4, 8],
    ]
    shutil.rmtree(bench.folder / "one.nop.1")
    assert len(ask("trials", bench.folder)) == 2
    eat("traces", "report", bench.folder)
    visit(page, Path("eat-report.html").resolve().as_uri())
    assert (plotted(page, 0, "oracle"), plotted(page, 0, "nop")) == (([0], [4]), ([1], [1]))
    assert bench.results["comparisons"][0]["verdict"] in page.inner_text("main")
    page.get_by_role("link", name="one").click()
    expect(page.locator("header select")).to_have_value("b/one.oracle.1")


def test_a_secret_in_a_changed_prompt_stays_out_of_a_report(eat):
    story = Story(traces_root() / "story")
    for number in (1, 2):
        story.team(number, "", Role("solo", f"Send Bearer {number}abcdefghijklmnop and wait."))
    eat("traces", "report")
    stored = re.findall(r'<script type="text/plain" id="[^"]*">([^<]*)', Path("eat-report.html").read_text())
    parts = b"".join(gzip.decompress(b64decode(part)) for part in stored)
    assert b"Bearer [redacted] and wait" in parts and b"abcdefgh" not in parts


def test_a_small_report_keeps_what_made_the_champion(story, eat):
    story.pay("1-left", 1, result=random.Random(0).randbytes(1 << 20).hex())
    assert "did not fit in 1 MB" in eat("traces", "report", "--size", "1", "-o", "out/r.html")
    document = Path("out/r.html").read_text()
    assert f'id="diff/story/{HEIR}"' in document and 'id="transcript/story/1-right"' not in document


@pytest.mark.slow
def test_the_dashboard_follows_runs(page):
    with serving() as (_, process):
        process.stdout.readline()
        url = process.stdout.readline().split()[-1]  # The one with the key.
        visit(page, url, view="teams")
        assert "There is no run yet" in page.inner_text("main")
        story = tell(traces_root() / "story")
        expect(page.locator("main")).to_contain_text("Iteration 4: the supervisor's diagnosis")
        story.team(5, "A new idea", Role("fresh", "Begin."))
        story.add(e.WorkerStarted("5-fresh", HEIR))
        (traces_root() / "broken").mkdir()
        (traces_root() / "broken/events.jsonl").write_text("nonsense\n")
        expect(page.locator("main")).to_contain_text("at work")
        expect(page.locator(".problem")).to_contain_text("broken/events.jsonl, line 1")
        page.get_by_text("The supervisor's transcript").click()
        expect(page.locator("main")).to_contain_text("You are supervisor-5.")
        process.kill()
        expect(page.locator(".problem")).to_contain_text("as they last were")


def test_it_answers_only_its_own_page(story, eat, tmp_path):
    (tmp_path / "transcript.jsonl").write_text('{"at": 1, "role": "user", "content": "outside"}\n')
    with serving("story") as (url, _):
        port = urlsplit(url).port

        def get(path, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()})
            reply = connection.getresponse()
            assert not any(name.lower().startswith("access-control") for name in reply.headers)
            return reply.status

        assert get("/") == get("/data/runs", Origin=url[:-1]) == get("/data/teams/story", Host="localhost:1") == 200
        strangers = [{"Host": "example.org"}, {"Host": "localhost.example.org"}, {"Origin": "http://127.0.0.1:1"}]
        strangers += [{"Origin": "null"}, {"Sec_Fetch_Site": "cross-site"}, {"Sec_Fetch_Site": "same-site"}]
        assert {get(path, **headers) for headers in strangers for path in ("/", "/data/runs")} == {403}
        outside = [
            "transcript/story/..%2F..%2F..",
            "transcript/story/%00",
            "diff/story/..",
            "__init__/story",
            "teams/x",
        ]
        assert {get(f"/data/{path}") for path in outside} == {404}
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", port))
        assert "Try another" in eat("ui", "--port", str(port), status=2)


def test_another_user_needs_the_key(story, monkeypatch):
    def status(path):
        connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
        connection.request("GET", path)
        return connection.getresponse().status

    with Dashboard(all_sources, 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            paths, keyed = ["/", "/data/runs", "/data/transcript/story/4-heir"], f"/{server.key}"
            assert {status(path) for path in paths} == {200}
            monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
            assert {status(start + path) for start in ("", keyed[:-1], "/%FF") for path in paths} == {403}
            assert {status(keyed + path) for path in paths} == {200}
        finally:
            server.shutdown()


def test_a_prompts_diff_gives_both_prompts_back():
    chance = random.Random(0)
    for _ in range(300):
        old, new = ("".join(chance.choices(["a", "bb", " ", "\n", "\r\n"], k=chance.randrange(30))) for _ in "ab")
        pieces = word_diff(old, new)
        assert "".join(text for kind, text in pieces if kind != "added") == old
        assert "".join(text for kind, text in pieces if kind != "removed") == new
