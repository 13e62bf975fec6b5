import asyncio
import os
import random
import sys

import pytest

from eat.judge.scores import MAX_METRICS, Printed, finite, read_rewards, to_result
from eat.sandbox.output import Exit, copy_lines


def result(output, ended=Exit(0), rewards=None, zero_is_failure=True):  # noqa: B008
    printed = Printed()
    printed.feed(output)
    return to_result(ended, printed, rewards, zero_is_failure=zero_is_failure)


@pytest.mark.parametrize(
    ("output", "score"),
    [
        (b"SCORE: 1\nSCORE: 2.5\nbye\n", 2.5),
        (b"  SCORE:-.5e-3", -0.0005),
        (b"\xef\xbb\xbfSCORE: 3 ms (median)\r\n", 3),
        (b"\x1b[1;32mSCORE:\x1b[0m +4.\n", 4),
        (b"\xff 50%\r100%\rSCORE: 5\nOLD SCORE: 9\n", 5),
    ],
)
def test_the_last_score_line_counts(output, score):
    assert (result(output).outcome, result(output).score) == ("scored", score)


@pytest.mark.parametrize(
    "text",
    [
        *("", "true", "{}", "nan", "-inf", "Infinity", "1e309", "1,234", "1 234", "1_000", "0x10", "3/4", "1.2.3"),
        *("\u0663", "tensor(1.0)", repr(sys.float_info.max), f"{1e250:f}"),
    ],
    ids=lambda text: text[:12],
)
def test_what_is_no_finite_number_is_no_score_even_after_one(text):
    found = result(f"SCORE: 1\nSCORE: {text}\n".encode())
    assert (found.outcome, found.score) == ("malformed", None)


@pytest.mark.parametrize(
    ("output", "ended", "outcome"),
    [
        (b"SCORE: 1", Exit(3), "crashed"),
        (b"SCORE: 1", Exit(-9), "crashed"),
        (b"SCORE: 1", Exit(124, "timeout"), "timeout"),
        (b"score: 1", Exit(0), "malformed"),
        (b"SCORE: -0.0", Exit(0), "incorrect"),
    ],
)
def test_a_failure_has_a_reason_and_no_score(output, ended, outcome):
    found = result(output, ended)
    assert (found.outcome, found.score, bool(found.reason)) == (outcome, None, True)


def test_zero_can_be_a_score():
    assert result(b"SCORE: 0", zero_is_failure=False).score == 0


def test_metrics_are_finite_and_few():
    lines = b"METRIC a: 1\nMETRIC a: 2 ms\nMETRIC T=4:H=8 : -3\nMETRIC b: nan\nMETRIC c\nMETRIC : 1\nSCORE: 1\n"
    assert result(lines).metrics == {"a": 2, "T=4:H=8": -3}
    assert len(result(b"".join(b"METRIC m%d: 1\n" % n for n in range(999)) + b"SCORE: 1").metrics) == MAX_METRICS


def test_any_printed_float_is_read_back():
    rng = random.Random(0)
    for _ in range(2000):
        value = rng.uniform(-10, 10) * 10.0 ** rng.randint(-290, 290)
        assert finite(rng.choice(["{!r}", " {:+.17E} ", "{:.17g} ms"]).format(value)) == value


def test_a_score_is_found_in_any_noise_however_the_pipe_cuts_it():
    async def piped(output, rng):
        stream, printed = asyncio.StreamReader(), Printed()
        reading = asyncio.create_task(copy_lines(stream, printed.feed))
        while output:
            stream.feed_data(output[: (size := rng.randint(1, 40))])
            output = output[size:]
            await asyncio.sleep(0)
        stream.feed_eof()
        await reading
        return printed

    rng = random.Random(1)
    for _ in range(200):
        scores = [rng.random() for _ in range(rng.randint(1, 4))]
        noise = [rng.randbytes(rng.randint(0, 80)) + rng.choice([b"", b"x SCORE: 9", b"METRIC"]) for _ in scores]
        output = b"".join(b"%s\nSCORE: %r\nMETRIC m: %r\n" % (n, s, -s) for n, s in zip(noise, scores, strict=True))
        printed = asyncio.run(piped(output, rng))
        found = to_result(Exit(0), printed, None, zero_is_failure=True)
        assert (found.score, found.metrics, printed.score_lines) == (scores[-1], {"m": -scores[-1]}, len(scores))


@pytest.mark.parametrize(
    ("files", "score"),
    [
        ({"reward.txt": b"0.5\n"}, 0.5),
        ({"reward.json": b'{"other": 9, "reward": 2}'}, 2),
        ({"reward.json": b'{"reward": true}'}, 1),
        ({"reward.json": b'{"speedup": 3}', "reward.txt": b"3.0"}, 3),
        ({"reward.json": b'{"reward": 3}', "reward.txt": b"4"}, None),
        *(({"reward.json": text}, None) for text in (b'{"reward": NaN}', b'{"a": 1, "b": 2}')),
        *(({"reward.json": text}, None) for text in (b"{}", b"{", b"[" * 50_000)),
        *(({"reward.txt": text}, None) for text in (b"", b"\xff", b"1" + b" " * 70_000)),
        ({}, None),
    ],
)
def test_a_packaged_task_is_scored_by_its_reward_files_alone(tmp_path, files, score):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    found = result(b"SCORE: 7", rewards=read_rewards(tmp_path))
    assert (found.outcome, found.score) == ("malformed" if score is None else "scored", score)


def test_a_link_or_a_pipe_is_no_reward_file(tmp_path):
    (tmp_path / "elsewhere").write_text("1")
    (tmp_path / "reward.txt").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(tmp_path / "reward.json")
    assert read_rewards(tmp_path) == {}
