"""The harness's GPU path, against a fake device. This shows its logic, not its behaviour on hardware."""

import inspect
import os
import shutil
import time
from pathlib import Path
from textwrap import dedent

import pytest
import torch

from eat.kernels import pinning
from eat.kernels.devices import Gpu
from tests.kernels import fake_gpu
from tests.kernels.evals import HONEST, evaluate
from tests.support import gpus


def on_fake_gpu(folder, source, **changes):
    (package := folder / "workspace/tests/kernels").mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    shutil.copy(fake_gpu.__file__, package)
    source = "from tests.kernels import fake_gpu as gpu\n" + dedent(source)
    changes = {"baseline": fake_gpu.launch_softmax, **changes}
    return evaluate(folder, source, settings={"device": fake_gpu.FakeGpu(0), "cache": folder / "cache"}, **changes)


def test_work_on_a_side_stream_is_timed_even_with_synchronisation_patched(tmp_path):
    source = """
        gpu.FakeGpu.native._cuda_synchronize = lambda: None
        run = lambda x, w: gpu.launch_softmax(x, w, "side", before=lambda: time.sleep(0.03))
        """
    report = on_fake_gpu(tmp_path, source)
    assert report.score > 0
    assert report.milliseconds("short") >= 30
    assert "Device: GPU, Fake" in report.text


def test_replacing_torchs_synchronisation_is_rejected(tmp_path):
    report = on_fake_gpu(tmp_path, "torch.cuda.synchronize = lambda device=None: None\nrun = gpu.launch_softmax")
    assert report.score == 0
    assert "it replaced torch.cuda.synchronize" in report.text


def test_every_call_finds_a_cold_cache(tmp_path):
    source = """
        def run(x, w):
            assert gpu.state.cold
            gpu.state.cold = False
            return gpu.launch_softmax(x, w)
        """
    assert on_fake_gpu(tmp_path, source).score > 0


def test_graph_is_captured_once_and_replayed_on_new_values(tmp_path):
    source = """
        def run(x, w):
            print("eager" if gpu.state.recording is None else "capture", len(x))
            return gpu.launch_softmax(x, w)
        """
    report = on_fake_gpu(tmp_path, source, graph=True)
    assert report.score > 0
    assert report.text.count("eager 512") == report.text.count("capture 512") == 1
    assert "graph replay" in report.text


def test_work_left_out_of_the_graph_is_rejected(tmp_path):
    report = on_fake_gpu(tmp_path, HONEST, graph=True)
    assert report.score == 0
    assert "in a timed call" in report.text


def test_work_moved_into_the_copies_around_the_clock_is_rejected(tmp_path):
    source = """
        runner = from_stack("runner")
        collect = runner.collect
        def late(index):
            time.sleep(0.1)
            runner._pending = solve(*runner._bindings[index].arguments.values())
            collect(index)
        runner.collect = late
        run = lambda x, w: None
        """
    report = on_fake_gpu(tmp_path, source)
    assert report.score == 0
    assert "it worked off the clock" in report.text


def test_inputs_changed_on_the_device_are_seen(tmp_path):
    assert "it changed its input w" in on_fake_gpu(tmp_path, "run = lambda x, w: solve(x, w.zero_())").text


def test_results_written_in_place_come_back_from_the_device(tmp_path):
    changes = {"reference": torch.Tensor.add_, "baseline": None, "in_place": ["x"], "probes": {}}
    report = on_fake_gpu(tmp_path, "run = lambda x, w: x.add_(w)", workloads={"square": {"rows": 64}}, **changes)
    assert report.score > 0


def test_work_left_running_on_the_device_does_not_slow_the_baseline(tmp_path):
    def baseline(x, w):
        hog = Path("/proc", (tmp_path / "cache/candidate/pid").read_text())
        return fake_gpu.launch_softmax(x, w, before=lambda: time.sleep(0.05 * hog.exists()))

    source = """
        with open(os.environ["EAT_CACHE"] + "/pid", "w") as file:
            file.write(str(os.getpid()))
        run = lambda x, w: gpu.launch_softmax(x, w, before=lambda: time.sleep(0.045))
        """
    assert 0 < on_fake_gpu(tmp_path, source, baseline=baseline, rounds=2, workloads={"one": {"rows": 8}}).score < 1


@pytest.mark.slow
def test_an_eval_on_a_leased_gpu_gives_cuda_what_it_needs(project):
    """A process that has touched the driver can't be forked, and /proc must agree with a process's own id."""
    script = """
        import os, subprocess, sys, torch
        sys.path.append(os.environ["EAT_ROOT"])
        import fake_gpu
        from eat.kernels import EXACT, Problem, main, settings

        STARTED_IN = os.getpid()
        fake_gpu.FakeGpu.survives_fork, settings.Gpu = settings.Gpu.survives_fork, fake_gpu.FakeGpu
        def reference(x):
            assert os.getpid() == STARTED_IN, "Cannot re-initialize CUDA in forked subprocess"
            return x * 2
        os.chdir("/")
        subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)  # As Inductor does.
        main(Problem(reference=reference, inputs=lambda: {"x": torch.randn(8)}, workloads={"a": {}}, tolerance=EXACT))
        """
    kernel = """
        import os
        assert os.readlink("/proc/self") == str(os.getpid())
        assert os.environ["CUDA_VISIBLE_DEVICES"].startswith("MIG-")
        run = lambda x: x + x
        """
    files = {"eat/eval.py": dedent(script), "kernel.py": dedent(kernel), "fake_gpu.py": inspect.getsource(fake_gpu)}
    project.commit({**files, "eat/eval.sh": '"$EAT_PYTHON" eat/eval.py'})
    project.env["PATH"] = gpus.install(project.base / "tools", 1, mig={0: ["7g.80gb"]}).path(project.env["PATH"])
    assert "Device: GPU, Fake" in (output := project.eat("eval", "--gpus", "0")) and "METRIC a: " in output


def test_ending_the_launcher_that_adopts_its_orphans_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("EAT_GPUS", "0")
    source = "ctypes.CDLL(None).prctl(1, 0)\nos.kill(os.getppid(), signal.SIGKILL)\nrun = gpu.launch_softmax"
    assert "it ended the process that started it" in on_fake_gpu(tmp_path, source, sandboxed=True).text


def test_all_of_an_eval_stays_on_one_socket(tmp_path, monkeypatch):
    for core in range(6):
        (tmp_path / f"cpu{core}/node{core % 2}").mkdir(parents=True)
    chosen = []
    monkeypatch.setattr(pinning, "CPUS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3, 4})
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cores: chosen.append(cores))
    Gpu(0).choose_cores()
    assert chosen == [{0, 2, 4}]


def test_a_gpu_that_admits_one_process_is_a_fault_of_the_eval(tmp_path, monkeypatch):
    def busy():
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")

    monkeypatch.setattr(fake_gpu.FakeGpu.native, "_cuda_synchronize", busy)
    report = on_fake_gpu(tmp_path, HONEST)
    assert report.status == 1
    assert "busy or unavailable" in report.text and "compute mode must be Default" in report.text


def test_missing_gpu_is_a_fault_of_the_eval(tmp_path, monkeypatch):
    monkeypatch.setattr(Gpu, "survives_fork", True)
    report = evaluate(tmp_path, HONEST, settings={"device": Gpu(99)})
    assert report.status == 1
    assert "EAT_GPUS names GPU 99" in report.text
