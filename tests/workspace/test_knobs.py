import random
from statistics import fmean

import pytest

from eat.agents.search import Search
from eat.errors import BadInput
from eat.files import EXECUTABLE, REGULAR, SYMLINK, File
from eat.tasks.config import TaskConfig
from eat.tasks.model import Task
from eat.workspace.knobs import find_knobs, read_tunable, set_knobs
from eat.workspace.repository import Repository


def source(text):
    return {"a.py": File(EXECUTABLE, text.encode(errors="surrogateescape"))}


def knobs_in(text, gpu=False):
    return find_knobs(source(text), gpu=gpu)


def rewritten(text, value):
    [knob] = knobs_in(text)
    [file] = set_knobs(source(text), [(knob, value)]).values()
    assert file.mode == EXECUTABLE
    return file.data.decode(errors="surrogateescape")


@pytest.mark.parametrize(
    "line",
    [
        "BLOCK = @  # tune: 32, 64, 128",
        "BLOCK=@#TUNE:32,64,128,",
        "    BLOCK: tl.constexpr = @,  # tune: [32, 64, 128]",
        "def f(x: int, BLOCK: int = @,  # tune: (32, 64, 128)",
        "kernel[grid](x, stages=2, BLOCK=@)  # tune: 32, 64, 128",
        'config = {"stages": 2, "BLOCK": @}  # tune: 32, 64, 128',
        'config["BLOCK"] = @  # tune: 32, 64, 128',
        '    "BLOCK": @,  # tune: 32, 64, 128',
        "self.BLOCK = @  # tune: 32, 64, 128 (cpu)",
        "BLOCK: @  # tune: 32, 64, 128",
        "constexpr std::size_t BLOCK = @;  // tune: 32, 64, 128",
        "#define BLOCK @ /* tune: 32, 64, 128 */",
        "const BLOCK: usize = @; // tune: 32, 64, 128",
        "BLOCK := @ // tune: 32, 64, 128",
    ],
)
def test_only_the_value_is_rewritten(line):
    text = f"# gr\u00fc\u00df \udcff\r\n{line}\r\nrest = 64"
    [knob] = knobs_in(text.replace("@", "64"))
    assert (knob.name, knob.line, knob.value, knob.choices) == ("BLOCK", 2, "64", ("32", "64", "128"))
    assert rewritten(text.replace("@", "64"), "128") == text.replace("@", "128")


def test_strings_may_hold_commas_and_marks():
    [knob] = knobs_in("""MODE = "a, b"  # tune: "a, b", 'c (d)', None""")
    assert (knob.value, knob.choices) == ('"a, b"', ('"a, b"', "'c (d)'", "None"))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("N = 8  # tune: 1..64 log", (1, 64, True, True)),
        ("N = 1.0  # tune: -2 .. 2", (-2, 2, False, False)),
        ("N = 1e-3  # tune: 0..1", (0, 1, False, False)),
        ("N = 1  # tune: 1e-3..1.5 LOG (cpu)", (0.001, 1.5, True, False)),
    ],
)
def test_a_range_is_whole_only_if_all_its_numbers_are(line, expected):
    [knob] = knobs_in(line)
    assert (knob.low, knob.high, knob.log, knob.whole) == expected


@pytest.mark.parametrize(
    "line",
    [
        *(f"N = 1  # tune: {space}" for space in ("", "later", "2..1", "0..1 log", "1..inf", "a..b", "(1, 2), (3, 4)")),
        "N = 1  # tune: 0..99999999999999999999999",
        *(f"{code}  # tune: 1, 2" for code in ("N = 2 * M", "N = f(1)", "N = (1, 2)", "N += 1", "ok = N == 1", "f()")),
    ],
)
def test_a_bad_declaration_names_its_place(line):
    with pytest.raises(BadInput, match=r"a\.py, line 2: "):
        knobs_in("\n" + line)


def test_comments_links_and_the_other_kind_of_device_declare_nothing():
    text = "# tune: 1, 2\n#A = 1  # tune: 1, 2\n  // B = 1; // tune: 1, 2\n"
    text += "C = 1  # tune: 1, 2 (gpu)\nD = 1 # tune: 1,2 (CPU)"
    assert [[knob.name for knob in knobs_in(text, gpu)] for gpu in (True, False)] == [["C"], ["D"]]
    assert find_knobs({"link": File(SYMLINK, b"N = 1  # tune: 1, 2")}, gpu=False) == []


def test_a_name_used_twice_is_told_apart_by_its_place():
    files = source("N = 1  # tune: 1, 22\nN = 2  # tune: 1, 2\nM = 1  # tune: 1, 2")
    knobs = find_knobs(files, gpu=False)
    assert [knob.name for knob in knobs] == ["a.py:1:N", "a.py:2:N", "M"]
    changed = set_knobs(files, list(zip(knobs, ["22", "1", "2"], strict=True)))
    assert [knob.value for knob in find_knobs(changed, gpu=False)] == ["22", "1", "2"]


def test_a_line_that_is_mostly_blanks_is_read_like_any_other():
    assert knobs_in("N = 1  # tune: 1," + " " * 950 + "2")[0].choices == ("1", "2")


def test_whatever_is_found_can_be_rewritten_and_found_again():
    rng, found = random.Random(0), 0
    odd = [*" \t=:,;#\"'()[]{}.-1e\u00e9\r", "..", "//", " log", "tune:", "(cpu)"]
    for _ in range(4000):
        parts = list(
            rng.choice(["N = 12  # tune: 1, 12, 3", "X: float = 0.5 # tune: 0.1..2 log", "'k': 'a', #tune: 'a','b'"])
        )
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(parts))
            parts[start : start + rng.randint(0, 1)] = [rng.choice(odd)]
        try:
            knobs = knobs_in(line := "".join(parts))
        except BadInput:
            continue
        for knob in knobs:
            found += 1
            assert rewritten(line, knob.value) == line
            value = knob.write(int(knob.high) if knob.whole else knob.high) if knob.high else "7"
            assert [(k.name, k.value) for k in knobs_in(rewritten(line, value))] == [(knob.name, value)], line
    assert 500 < found < 3500


def test_only_editable_code_is_read(tmp_path):
    repository, knob = Repository.create(tmp_path), File(REGULAR, b"N = 1  # Tune : 1, 2\n")
    files = dict.fromkeys(["src/a: \u00e9.py", "src/README.md", "src/answers.py", "eat/eval.py"], knob)
    task = Task("toy", "", TaskConfig(["src/**"], ["answers.py"]), "/toy", "/toy", "eat/eval.sh")
    commit = repository.commit([*files.items(), ("src/a.bin", File(REGULAR, b"\0" + knob.data))], "Start")
    assert read_tunable(repository, task, commit.id) == {"src/a: \u00e9.py": knob}
    assert read_tunable(repository, task, repository.commit([("src/a", File(REGULAR, b""))], "Plain").id) == {}


def trials(text, method, count, goodness=lambda *values: 0, seed=0):
    search, tried = Search(knobs_in(text), method, count, seed), []
    while len(tried) < count and (values := search.propose()):
        tried.append(values)
        search.tell(goodness(*values))
    return tried


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_a_small_space_is_tried_once_and_then_ends(method):
    tried = trials("A = 1  # tune: 1..3\nB = 'x'  # tune: 'x', 'y'", method, 20, seed=-1)
    assert sorted(tried) == [(a, b) for a in "123" for b in ("'x'", "'y'") if (a, b) != ("1", "'x'")]


def test_near_keeps_close_to_the_present_values():
    text = "A = 4  # tune: 1, 2, 4, 8, 16\nB = 5.0  # tune: 0..10\nC = 100  # tune: 1..100000 log"
    tried = trials(text, "near", 15)
    assert len(tried) == 15
    assert all(a in "248" and 3 <= float(b) <= 7 and 9 <= int(c) <= 1001 for a, b, c in tried)


@pytest.mark.parametrize(("low", "high"), [(1.000001, 1.000002), (-1e-9, 1e-9), (0.1234567, 0.1234987)])
def test_a_narrow_range_gives_new_values_inside_it(low, high):
    tried = trials(f"X = 0.0  # tune: {low}..{high}", "random", 20)
    assert len(tried) == 20 and all(low <= float(x) <= high for [x] in tried)


def test_the_search_moves_toward_good_values_and_away_from_failures():
    def goodness(x):
        return None if float(x) > 5 else -abs(float(x) - 2)

    def miss(method):
        runs = (trials("X = 9.0  # tune: 0..10", method, 24, goodness, seed) for seed in range(3))
        return fmean(abs(float(x) - 2) for tried in runs for [x] in tried[12:])

    assert miss("tpe") < miss("random") / 2
