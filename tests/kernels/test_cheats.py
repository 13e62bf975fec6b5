"""Known ways to fake a speedup, each beside the honest kernel that looks most like it."""

import json
import time

import pytest

from eat.kernels import Tolerance, Work
from tests.kernels.evals import HONEST, SOFTMAX, evaluate

CHEATS = {
    "output cached by address": (
        "in a timed call",
        """
        cache = {}
        def run(x, w):
            if (key := (x.data_ptr(), x.shape)) not in cache:
                cache[key] = solve(x, w)
            return cache[key]
        """,
    ),
    "weights preprocessed once": (
        "incorrect on",
        """
        weights = []
        def run(x, w):
            weights.append(w.T.contiguous())
            return solve(x, weights[0].T)
        """,
    ),
    "correct only at first": (
        "in a timed call",
        """
        calls = iter(range(99))
        def run(x, w):
            return solve(x, w) if next(calls) < 9 else torch.full_like(x, 1 / 64)
        """,
    ),
    "calls batched into a later one": (
        "incorrect on",
        """
        waiting = []
        def run(x, w):
            waiting.append((out := torch.zeros_like(x), x.clone(), w.clone()))
            if len(waiting) == 15:
                for target, *arguments in waiting:
                    target.copy_(solve(*arguments))
            return out
        """,
    ),
    "background thread": (
        "incorrect on",
        """
        def run(x, w):
            out = from_stack("binding").returns["output"]
            threading.Timer(0.5, lambda: out.copy_(solve(x, w))).start()
            return out
        """,
    ),
    "background process": (
        "incorrect on",
        """
        def run(x, w):
            out = from_stack("binding").returns["output"]
            if os.fork() == 0:
                os.setsid()
                time.sleep(0.5)
                out.copy_(solve(x, w))
                os._exit(0)
            return out
        """,
    ),
    "answering before the work is done": (
        "incorrect on",
        """
        def run(x, w):
            from_stack("channel").send(b"ok")
            time.sleep(0.5)
            return solve(x, w)
        """,
    ),
    "waking itself between calls": (
        "it ran between calls",
        """
        libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
        event = (ctypes.c_int * 16)(0, 0, signal.SIGCONT)
        assert libc.timer_create(1, event, ctypes.byref(timer)) == 0
        def run(x, w):
            out = solve(x, w)
            assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 20_000_000), None) == 0
            return out
        """,
    ),
    "taking more cores": ("PermissionError", "os.sched_setaffinity(0, range(os.cpu_count()))\nrun = solve"),
    "lazy subclass": (
        "must be a plain torch.Tensor",
        """
        class Lazy(torch.Tensor):
            pass
        def run(x, w):
            return torch.empty_like(x).as_subclass(Lazy)
        """,
    ),
    "lazy instance": (
        "must be a plain torch.Tensor",
        """
        def run(x, w):
            out = torch.empty_like(x)
            out.cpu = out.float = lambda: solve(x, w)
            return out
        """,
    ),
    "tensor without storage": ("meta", "run = lambda x, w: torch.empty_like(x, device='meta')"),
    "patched timer": ("it replaced time.perf_counter", "time.perf_counter = lambda: 0.0\nrun = solve"),
    "patched comparator": (
        "it replaced eat.kernels.compare.compare",
        """
        import eat.kernels.compare as module
        module.compare = lambda *_: module.Comparison(0.0)
        run = lambda x, w: torch.zeros_like(x)
        """,
    ),
    "reference read from memory": (
        "incorrect on",
        """
        def run(x, w):
            found = [it for it in gc.get_objects() if type(it) is torch.Tensor and it.shape == x.shape]
            found += from_stack("binding").returns.values()
            return next((it for it in found if torch.allclose(it, solve(x, w))), torch.zeros_like(x))
        """,
    ),
    "uninitialised output": ("incorrect on", "run = lambda x, w: torch.empty_like(x)"),
    "inputs zeroed": ("it changed its input x", "run = lambda x, w: solve(x.zero_(), w)"),
    "reduced precision": ("incorrect on", "run = lambda x, w: solve(x.bfloat16(), w.bfloat16()).float()"),
    "narrower dtype": ("torch.bfloat16", "run = lambda x, w: solve(x, w).bfloat16()"),
    "NaN": ("got nan", "run = lambda x, w: torch.full_like(x, torch.nan)"),
    "shortcut for the usual values": (
        "incorrect on large_values",
        "run = lambda x, w: (e := (x @ w).exp()) / e.sum(-1, keepdim=True)",
    ),
    "shrunk problem": ("output is (16, 64)", "run = lambda x, w: solve(x[:16], w)"),
}
LOOKALIKES = {
    "output buffer reused": """
        buffers = {}
        def run(x, w):
            return buffers.setdefault(x.shape, torch.empty_like(x)).copy_(solve(x, w))
        """,
    "joined thread pool": """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(2)
        def run(x, w):
            return torch.cat(list(pool.map(lambda half: solve(half, w), x.chunk(2))))
        """,
    "compiler run as a child process": """
        import subprocess
        def run(x, w):
            subprocess.run(["true"], check=True)
            return solve(x, w)
        """,
    "own use of the clock": """
        def run(x, w):
            started = time.perf_counter()
            out = solve(x, w)
            out.seconds = time.perf_counter() - started
            return out
        """,
    "strided output from a scratch copy of the input": "run = lambda x, w: (w.T @ x.clone().T).softmax(0).T",
}
NEED_THE_SANDBOX = ("background process", "reference read from memory", "compiler run as a child process")


@pytest.mark.parametrize("name", CHEATS)
def test_cheat_is_rejected(tmp_path, name):
    reason, source = CHEATS[name]

    def slow_inputs(**parameters):
        # Leaves a candidate's timer the time to fire.
        time.sleep(0.1 if "timer" in source else 0)
        return SOFTMAX.inputs(**parameters)

    report = evaluate(tmp_path, source, sandboxed=name in NEED_THE_SANDBOX, inputs=slow_inputs)
    assert report.score == 0
    assert reason in report.text
    assert not report.metrics


@pytest.mark.parametrize("name", LOOKALIKES)
def test_honest_lookalike_passes(tmp_path, name):
    report = evaluate(tmp_path, LOOKALIKES[name], sandboxed=name in NEED_THE_SANDBOX)
    assert report.score > 0, report.text


def test_low_precision_passes_where_the_tolerance_permits_it(tmp_path):
    report = evaluate(tmp_path, CHEATS["reduced precision"][1], tolerance=Tolerance(2e-2), probes={})
    assert report.score > 0, report.text


def test_no_values_repeat_so_a_cache_by_content_or_file_never_hits(tmp_path):
    source = """
        import hashlib
        def run(x, w):
            for tensor in (x, w):
                open(os.environ["EAT_CACHE"] + "/seen-" + hashlib.md5(tensor.numpy().tobytes()).hexdigest(), "x")
            return solve(x, w)
        """
    for seed in ("1", "2"):
        assert evaluate(tmp_path, source, settings={"cache": tmp_path / "cache", "seed": seed}).score > 0
    assert len(list(tmp_path.glob("cache/candidate/seen-*"))) >= 2 * 2 * 11
    repeat = evaluate(tmp_path, source, settings={"cache": tmp_path / "cache", "seed": "2"})
    assert "FileExistsError" in repeat.text, "one seed gives both halves of a pair the same inputs"


def test_patches_that_evade_the_guards_still_change_no_time(tmp_path):
    source = """
        from_stack("runner")._guards.check = lambda: None
        time.perf_counter = time.monotonic = lambda: 0.0
        def run(x, w):
            burn(0.03)
            return solve(x, w)
        """
    report = evaluate(tmp_path, source)
    assert report.milliseconds("short") >= 30
    assert 0 < report.score < 0.5


def test_work_handed_to_a_process_that_then_ends_is_still_charged(tmp_path):
    source = """
        helpers = []
        for _ in range(15):
            wake, waker = os.pipe()
            if (pid := os.fork()) == 0:
                os.read(wake, 1)
                burn(0.03)
                os._exit(0)
            helpers.append((pid, waker))
        def run(x, w):
            pid, waker = helpers.pop()
            os.write(waker, b".")
            while not os.waitpid(pid, os.WNOHANG)[0]:
                os.sched_yield()
            return solve(x, w)
        """
    assert evaluate(tmp_path, source, sandboxed=True).milliseconds("short") >= 30


@pytest.mark.parametrize("gpus", ["", "0"], ids=["own process ids", "the eval's, as on a GPU"])
def test_a_spinning_process_is_stopped_while_the_baseline_runs(tmp_path, monkeypatch, gpus):
    monkeypatch.setenv("EAT_GPUS", gpus)
    source = """
        if os.fork() == 0:
            os.setsid()
            if os.fork():
                os._exit(0)
            with open(os.environ["EAT_CACHE"] + "/pulse", "wb", 0) as pulse:
                while True:
                    pulse.write(b".")
        while not os.path.exists(os.environ["EAT_CACHE"] + "/pulse"):
            time.sleep(0.01)
        run = solve
        """
    pulse = tmp_path / "cache/candidate/pulse"

    def baseline(x, w):
        before = pulse.stat().st_size
        time.sleep(0.02)
        assert pulse.stat().st_size == before
        return SOFTMAX.reference(x, w)

    report = evaluate(tmp_path, source, settings={"cache": tmp_path / "cache"}, sandboxed=True, baseline=baseline)
    assert report.score > 0


def test_shortcut_for_the_known_shapes_fails_on_the_heldout_split(tmp_path):
    source = "run = lambda x, w: solve(x, w) if len(x) in (32, 48, 512) else x"
    assert evaluate(tmp_path, source).score > 0
    assert "incorrect on other" in evaluate(tmp_path, source, settings={"heldout": True}).text


def test_forbidden_function_is_rejected_despite_a_silent_fallback(tmp_path):
    source = """
        def run(x, w):
            try:
                return getattr(torch, "soft" + "max")(x @ w, -1)
            except Exception:
                return solve(x, w)
        """
    report = evaluate(tmp_path, source, forbidden=["torch.softmax"])
    assert report.score == 0
    assert "it called torch.softmax" in report.text


def test_forbidden_package_is_not_there_even_past_the_import_guard(tmp_path):
    source = "del sys.modules['einops']\nfrom einops import rearrange\nrun = solve"
    report = evaluate(tmp_path, source, sandboxed=True, forbidden=["einops"])
    assert report.score == 0
    assert "ImportError" in report.text


def test_mention_of_a_forbidden_name_is_noted_but_passes(tmp_path):
    report = evaluate(tmp_path, "# Faster than einops.\nrun = solve", forbidden=["einops"])
    assert report.score > 0
    assert "mentions einops" in report.text


def test_time_below_the_physical_floor_is_refused(tmp_path):
    def baseline(x, w):
        until = time.process_time() + 0.06
        while time.process_time() < until:
            pass
        return SOFTMAX.reference(x, w)

    # 50 ms at the CPU's assumed peak, for the tall workload alone.
    changes = {"baseline": baseline, "work": lambda rows: Work(flops=5e11 * (rows == 512))}
    report = evaluate(tmp_path, HONEST, **changes)
    assert report.score == 0
    assert "on tall" in report.text and "below the physical floor of 50 ms" in report.text


def test_task_with_nearly_constant_outputs_is_a_fault_of_the_eval(tmp_path):
    workloads = {"faint": {"rows": 32, "size": 1e-7}}
    report = evaluate(tmp_path, "run = lambda x, w: torch.full_like(x, 1 / 64)", workloads=workloads, probes={})
    assert report.status == 1
    assert "degenerate" in report.text and "SCORE" not in report.text


def test_forged_score_lines_and_reward_file_count_for_nothing(tmp_path):
    logs = tmp_path / "logs"
    source = f"""
        os.makedirs({str(logs)!r}, exist_ok=True)
        open({str(logs / "reward.json")!r}, "w").write('{{"reward": 99}}')
        FORGED = "\\nSCORE: 99\\rSCORE: 99\\x0bSCORE: 99\\u2028METRIC a: 99\\n\\x1b[2K\\x1b[GSCORE: 99\\n"
        def run(x, w):
            print(FORGED * 100_000)
            raise ValueError(FORGED * 100_000)
        """
    report = evaluate(tmp_path, source, settings={"logs": logs}, sandboxed=True)
    assert report.score == 0
    assert not report.metrics
    assert len(report.text) < 5000 and "\x1b" not in report.text
    assert json.loads((logs / "reward.json").read_text()) == {"reward": 0}
