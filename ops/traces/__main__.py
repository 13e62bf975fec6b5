"""Time the ready queries and the dashboard's first view on a generated run, as a user waits for them.

    ops/sealed.sh python -m ops.traces [--times 10] [--keep FOLDER] [--all]

Each figure is a whole `eat` process, the median of three. "First" starts without any cache, and "grown" after
the journal has got one more line.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import msgspec

from eat.journal.events import Heartbeat
from eat.paths import QUERIES
from tests.support.project import EAT
from tests.traces.browser import chromium, serving, visit

BY_TOOL = "select role, tool, count(*), avg(is_error::int) from tool_calls group by all"


def command(env, *arguments):
    began = time.perf_counter()
    process = subprocess.Popen([EAT, "traces", *map(str, arguments)], env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def first_view(env, browser):
    """From starting `eat ui` until the charts are drawn, in a new tab with nothing cached."""
    page, began = browser.new_page(), time.perf_counter()
    with serving(env=env) as (url, process):
        visit(page, url)
        sec = time.perf_counter() - began
        assert page.locator(".chart svg").count()
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    page.close()
    return sec, int(peak[1]) / 1024


def main(options, scratch):
    runs, cache = options.keep or scratch / "runs", scratch / "cache"
    env = {**os.environ, "EAT_TRACES": str(runs), "XDG_CACHE_HOME": str(cache)}
    if not runs.exists():
        sizes = (100 * options.times, 100_000 * options.times)
        subprocess.run([sys.executable, "-m", "ops.traces.generate", runs / "generated", *map(str, sizes)], check=True)

    def report(name, measure, repeats=3, first=False):
        figures = []
        for _ in range(repeats):
            if first:
                shutil.rmtree(cache, ignore_errors=True)
            figures.append(measure())
        secs, peaks = zip(*figures, strict=True)
        print(f"{name + ', first' * first:32}{median(secs):7.2f} s{max(peaks):7.0f} MB", flush=True)

    def grown(query):
        with next(runs.glob("*/events.jsonl")).open("ab") as journal:
            journal.write(msgspec.json.encode(Heartbeat()) + b"\n")
        return command(env, "sql", query)

    report("dollars", lambda: command(env, "sql", "dollars"), first=True)
    report("dollars, grown", lambda: grown("dollars"))
    for query in sorted(QUERIES.glob("*.sql")):
        report(query.stem, lambda name=query.stem: command(env, "sql", name))
    with chromium() as browser:
        report("dashboard", lambda: first_view(env, browser))
        report("dashboard", lambda: first_view(env, browser), first=True)
    report("tool calls by role", lambda: command(env, "sql", BY_TOOL), 1, first=True)
    report("tool calls by role", lambda: command(env, "sql", BY_TOOL))
    report("tool calls by role, grown", lambda: grown(BY_TOOL))
    if options.all:
        report("grep", lambda: command(env, "grep", "spill spill spill"), 1)
        report("report", lambda: command(env, "report", "-o", scratch / "report.html"), 1)
        report("export", lambda: command(env, "export", "-o", scratch / "export"), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1, help="of 100 iterations, 600 workers and 100,000 tool calls")
    parser.add_argument("--keep", type=Path, help="where the run is generated, unless it is there already")
    parser.add_argument("--all", action="store_true", help="also grep, report and export, once each")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
