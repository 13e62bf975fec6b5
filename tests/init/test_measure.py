"""Reading a benchmark's number, as the eval does and as `eat init` proposes."""

import os
import random
import signal
import subprocess
import sys

import pytest

from eat.init.numbers import obvious, readings
from eat.measure import Reader, read_command


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        ("took {} ms", "it took   12.5 ms in all", [12.5]),
        ("took {} ms", "took 900 us", [0.9]),
        ("took {} ms", "took 1.5s\r", [1500]),
        ("{} s", "real\t1m30.5s", [90.5]),
        ("{} s", "2 min 3 s", [123]),
        ("{} s", "5 samples", []),
        ("{} m", "fell 5 m", [5]),
        ("best of *: {} msec per loop", "500 loops, best of 5: 431 usec per loop", [0.431]),
        ("ops/s: {}", "\x1b[32mops/s: 1,234,567.5\x1b[0m", [1234567.5]),
        ("ops/s: {}", "ops/s: 1.2M", []),
        ("time: {}", "time: 0,53", []),
        ("time: {}", "runtime: 7", []),
        ("time: {}", "time: 12:30", []),
        ("loss={}", "loss=-1.5e-3.", [-0.0015]),
        ('"median": {}', '{"mean": 2, "median": 3.5, "max": 9}', [3.5]),
        ("sort * * {}", "sort   1.2 ms  3.4 ms  5", [5]),
        ("{}", " 42 ", [42]),
        ("{}", "42 items", []),
        (r"^\d+,(.*)$", "100,0.25", [0.25]),
    ],
)
def test_a_pattern_reads_the_number_or_nothing(pattern, line, expected):
    assert Reader(pattern).read([line]) == pytest.approx(expected)


@pytest.mark.parametrize("pattern", ["took", "{} of {}", "(a)(b)", "took ("])
def test_a_pattern_must_mark_one_number(pattern):
    with pytest.raises(ValueError, match="doesn't mark one number"):
        Reader(pattern)


@pytest.mark.parametrize(
    ("output", "value", "direction", "later"),
    [
        ("0.53 s for 10000 items", 0.53, "minimize", "7 s for 10000 items"),
        ("n=100 throughput: 52.5", 52.5, "maximize", "n=100 throughput: 7"),
        ("size 8\n1,200 ops/s", 1200, "maximize", "size 8\n7 ops/s"),
        ("took 3 s\nSCORE: 4", 4, None, "SCORE: 7"),
        ("17", 17, None, "7"),
        ("2026-01-02 10:00:01,123 run-ab12 took 5 ms", 5, "minimize", "2026-01-03 11:10:09,004 run-ff99 took 7 ms"),
        ('{"items": 10, "seconds": 0.25}', 0.25, "minimize", '{"items": 10, "seconds": 7}'),
    ],
)
def test_the_obvious_number_is_found_again_in_a_later_run(output, value, direction, later):
    reading = obvious(readings(output))
    assert (reading.values, reading.direction) == ([value], direction)
    assert Reader(reading.pattern).read(later.splitlines()) == [7]


@pytest.mark.parametrize("output", ["parse 3 ms\nrender 4 ms", "1 2", "done", "2 s, 50 items/s"])
def test_no_number_is_guessed_among_equals(output):
    assert obvious(readings(output)) is None


def test_every_number_of_a_table_has_a_pattern_that_follows_it():
    chance = random.Random(0)

    def table(separator, units):
        rows = {name: [round(chance.uniform(0, 10 ** chance.randint(0, 4)), 3) for _ in units] for name in names}
        cells = {
            name: [f"{x:{chance.randint(1, 12)}}{u}" for x, u in zip(rows[name], units, strict=True)] for name in rows
        }
        return [separator.join([name, *cells[name]]) for name in rows], [x for row in rows.values() for x in row]

    for _ in range(60):
        names = chance.sample(["sort", "scan (v1.2.3)", "case1", "case2", "a*b", "top [k]"], 3)
        shape = chance.choice([" ", " | ", ", ", "\t"]), chance.choices(["", " ms", "%", " MB/s", "x"], k=3)
        (lines, values), (later_lines, later_values) = table(*shape), table(*shape)
        found = readings("\n".join(lines))
        assert [reading.values for reading in found] == [[x] for x in values], lines
        assert [Reader(reading.pattern).read(later_lines) for reading in found] == [[x] for x in later_values], lines


def measure(*arguments):
    done = subprocess.run([sys.executable, "-m", "eat.measure", *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout


def test_only_the_chosen_number_becomes_the_score():
    assert measure("--read", "t={}", "echo SCORE: 9; echo METRIC a: 1; echo t=2 >&2") == (0, "METRIC a: 1\nSCORE: 2\n")
    assert measure("--read", "t={}", "--combine", "geomean", "echo t=2 t=8") == (0, "SCORE: 4\n")


@pytest.mark.parametrize("command", ["echo t=2; echo t=1", "echo t=2; false | cat", "echo nothing", "echo t=nan"])
def test_a_failure_or_a_second_number_gives_no_score(command):
    assert measure("--read", "t=(.*)", command) == (1, "")


def test_a_server_that_the_benchmark_leaves_running_is_not_waited_for(monkeypatch, tmp_path):
    monkeypatch.setattr("eat.measure.LINGER_SEC", 0.01)
    assert read_command(f"sleep 600 & echo $! > {tmp_path}/pid; printf t=2", Reader("t={}"), None) == 2
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
