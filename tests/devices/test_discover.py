import errno
import json
import os
import random
import shlex
from pathlib import Path

import pytest

from eat.devices import nvidia
from eat.devices.discover import parse_gpus, select_devices
from eat.devices.model import Device, device_env, device_mounts
from eat.errors import BadInput


def ids(devices):
    return [device.id for device in devices]


def answer(folder, tool, text):
    (folder / "bin" / tool).write_text(f"#!/bin/sh\nprintf %s {shlex.quote(text)}\n")
    (folder / "bin" / tool).chmod(0o755)


@pytest.mark.parametrize(
    ("text", "indexes"),
    [("0-3", [0, 1, 2, 3]), ("0,2", [0, 2]), ("0 1", [0, 1]), (" 2 - 3, 0,", [2, 3, 0]), ("1,1,0\u20131", [1, 0])],
)
def test_gpu_lists(text, indexes):
    assert parse_gpus(text) == indexes


@pytest.mark.parametrize("text", ["", " ", ",", "3-1", "-1", "0-", "all", "0..3", "1-2-3", "0-99999999999", "\u0663"])
def test_a_bad_gpu_list_shows_a_good_one(text):
    with pytest.raises(BadInput, match="such as --gpus 0-3"):
        parse_gpus(text)


def test_any_spelling_of_a_list_gives_its_numbers():
    rng = random.Random(0)
    for _ in range(500):
        spans = [sorted(rng.choices(range(16), k=2)) for _ in range(rng.randint(1, 4))]
        parts = [str(low) if low == high else f"{low}{rng.choice(['-', ' - '])}{high}" for low, high in spans]
        parsed = parse_gpus(rng.choice([",", " ", ", "]).join(parts))
        assert sorted(parsed) == sorted({index for low, high in spans for index in range(low, high + 1)})


def test_random_text_is_a_list_or_bad_input():
    rng = random.Random(1)
    parsed = []
    for _ in range(3000):
        text = "".join(rng.choices("0123456789,,--  \t\n.x\u2013\u00b2", k=rng.randint(0, 6)))
        try:
            parsed.append(parse_gpus(text))
        except BadInput as error:
            assert "--gpus" in str(error)
    assert len(parsed) > 100
    assert all(indexes and min(indexes) >= 0 and len(set(indexes)) == len(indexes) for indexes in parsed)


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_gpus_are_named_by_uuid(machine, vendor):
    gpus = machine(4, vendor)
    devices = select_devices("3,1", {})
    assert [(d.id, d.kind, d.number) for d in devices] == [(gpus.ids[3], vendor, 3), (gpus.ids[1], vendor, 1)]


@pytest.mark.parametrize(
    ("vendor", "masks", "expected"),
    [
        ("nvidia", {"CUDA_VISIBLE_DEVICES": "3, 1"}, [3, 1]),
        ("nvidia", {"CUDA_VISIBLE_DEVICES": "2,0,-1,1"}, [2, 0]),
        ("nvidia", {"HIP_VISIBLE_DEVICES": "3", "ROCR_VISIBLE_DEVICES": "3"}, [0, 1]),
        ("amd", {"HIP_VISIBLE_DEVICES": "2,3", "CUDA_VISIBLE_DEVICES": "0,1"}, [2, 3]),
        ("amd", {"CUDA_VISIBLE_DEVICES": "1,2"}, [1, 2]),
        ("amd", {"ROCR_VISIBLE_DEVICES": "1,2,3", "HIP_VISIBLE_DEVICES": "2,0"}, [3, 1]),
    ],
)
def test_gpu_numbers_index_what_the_masks_allow(machine, vendor, masks, expected):
    gpus = machine(4, vendor)
    assert ids(select_devices("0-1", masks)) == [gpus.ids[index] for index in expected]


def test_a_mask_may_hold_uuids_and_their_beginnings(machine):
    gpus = machine(4)
    mask = {"CUDA_VISIBLE_DEVICES": f"{gpus.ids[2]},{gpus.ids[0][:10]}"}
    assert ids(select_devices("0 1", mask)) == [gpus.ids[2], gpus.ids[0]]


@pytest.mark.parametrize("mask", ["", "-1", "9", "GPU-", "NoDevFiles"])
def test_a_mask_that_hides_every_gpu_is_named(machine, mask):
    machine(2)
    with pytest.raises(BadInput, match=f"no GPU .* under CUDA_VISIBLE_DEVICES={mask}. Leave out --gpus"):
        select_devices("0", {"CUDA_VISIBLE_DEVICES": mask})


def test_too_many_gpus(machine):
    machine(2)
    with pytest.raises(BadInput, match=r"--gpus 0-3: .* Try --gpus 0,1\."):
        select_devices("0-3", {})


def test_no_tool(machine):
    with pytest.raises(BadInput, match="has no GPU"):
        select_devices("0", {})


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_tool_that_fails_is_quoted(machine, vendor):
    machine(2, vendor).fail("Driver/library version mismatch.")
    with pytest.raises(BadInput, match=rf"{vendor}-smi failed: Driver/library version mismatch\. Leave out"):
        select_devices("0", {})


def test_a_tool_that_cannot_start(machine, tmp_path):
    machine(2)
    (tmp_path / "bin/nvidia-smi").write_bytes(b"\0\0")
    with pytest.raises(BadInput, match="can't be run"):
        select_devices("0", {})


@pytest.mark.parametrize("text", ["ERROR:root:Driver not initialized", "null", "[3]", '{"gpu_data": "N/A"}'])
def test_an_answer_of_another_shape_is_bad_input(machine, tmp_path, text):
    answer(tmp_path, "amd-smi", text)
    with pytest.raises(BadInput, match="Leave out --gpus"):
        select_devices("0", {})


def test_a_leftover_nvidia_tool_does_not_hide_amd_gpus(machine):
    machine(0)
    gpus = machine(2, "amd")
    assert ids(select_devices("0,1", {})) == gpus.ids


def test_an_nvidia_node_is_found_by_its_minor_number(machine, tmp_path):
    machine(2)
    (tmp_path / "driver_gpus/0000:e1:00.0").mkdir(parents=True)
    information = "Model: \t\t NVIDIA H100\nGPU UUID: \t GPU-????????-????\nDevice Minor: \t 0\nGPU Excluded:\t No\n"
    (tmp_path / "driver_gpus/0000:e1:00.0/information").write_text(information)
    mounted = {mount.source for mount in device_mounts(select_devices("1", {}))}
    assert mounted == {*nvidia.SHARED_NODES, "/dev/nvidia0"}


def test_cudas_module_is_loaded_before_a_sandbox_needs_it(machine, tmp_path):
    machine(1)
    (tmp_path / "dev").mkdir()
    (tmp_path / "bin/nvidia-modprobe").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/dev/nvidia-uvm\n')
    (tmp_path / "bin/nvidia-modprobe").chmod(0o755)
    assert select_devices("0", {}) == select_devices("0", {})
    assert (tmp_path / "dev/nvidia-uvm").read_text() == "-u -c=0\n"


@pytest.fixture
def amd_driver(machine, tmp_path):
    """Three GPUs, as ROCm 7.0's amd-smi lists them to a user who is not in the group `video`."""
    rows = [{"gpu": n, "bdf": "N/A", "uuid": "N/A", "kfd_id": 70 + n, "node_id": k} for n, k in enumerate((3, 2, 4))]
    warning = "WARNING: User is missing the following required groups: video. Please add user to these groups.\n"
    answer(tmp_path, "amd-smi", warning * 4 + json.dumps(rows, indent=4) + "\n" + warning)
    (tmp_path / "dev/dri").mkdir(parents=True)
    (tmp_path / "dev/kfd").touch()
    for node in (2, 3, 4):
        (folder := tmp_path / f"kfd/topology/nodes/{node}").mkdir(parents=True)
        facts = f"gfx_target_version 90010\ndrm_render_minor {126 + node}\nunique_id {node * 85}\n"
        (folder / "properties").write_text(facts)
        (tmp_path / f"dev/dri/renderD{126 + node}").touch()
    return rows


def refuse(monkeypatch, owner, name, ending, code):
    real = getattr(owner, name)

    def guarded(path, *rest, **options):
        if str(path).endswith(ending):
            raise OSError(code, os.strerror(code))
        return real(path, *rest, **options)

    monkeypatch.setattr(owner, name, guarded)


def test_amd_gpus_follow_the_kernels_topology(amd_driver):
    devices = select_devices("0-2", {})
    assert ids(devices) == ["GPU-00000000000000aa", "GPU-00000000000000ff", "GPU-0000000000000154"]
    assert (devices[0].name, devices[0].kfd_id) == ("AMD GPU (gfx90a)", 71)
    assert devices[0].nodes == ("/dev/kfd", "/dev/dri/renderD128")
    assert select_devices("0", {"ROCR_VISIBLE_DEVICES": "GPU-00000000000000ff"}) == [devices[1]]


def test_the_partitions_of_an_amd_gpu_have_names_of_their_own(machine, tmp_path):
    rows = [{"gpu": n, "uuid": "whole", "node_id": n + 2, "partition_id": p} for n, p in enumerate((0, 1, "N/A"))]
    answer(tmp_path, "amd-smi", json.dumps({"gpu_data": rows}))
    assert ids(select_devices("all", {})) == ["whole", "whole-1", "whole-2"]


@pytest.mark.parametrize("how", ["no node", "node refused", "facts refused", "not located"])
def test_an_amd_gpu_that_rocm_cannot_reach_is_not_counted(amd_driver, tmp_path, monkeypatch, how):
    if how == "no node":
        (tmp_path / "dev/dri/renderD128").unlink()
    elif how == "node refused":
        refuse(monkeypatch, os, "open", "renderD128", errno.EPERM)
    elif how == "facts refused":
        refuse(monkeypatch, Path, "read_text", "2/properties", errno.EPERM)
    else:
        amd_driver[1]["node_id"] = "N/A"
        answer(tmp_path, "amd-smi", json.dumps(amd_driver))
    found = [(device.number, device.nodes[1]) for device in select_devices("all", {})]
    assert found == [(0, "/dev/dri/renderD129"), (1, "/dev/dri/renderD130")]


@pytest.mark.parametrize("node", ["dev/kfd", "renderD129"])
def test_a_user_outside_the_devices_group_is_told_to_join_it(amd_driver, monkeypatch, node):
    refuse(monkeypatch, os, "open", node, errno.EACCES)
    with pytest.raises(BadInput, match=rf"{node} can't be opened \(Permission denied\)\. .* usermod -aG"):
        select_devices("0", {})


@pytest.mark.parametrize(("cores", "taken"), [([5], [5]), ([0, 1], [1]), ([0, 2, 4, 6, 8], [6, 8])])
def test_without_gpus_half_of_the_cores_are_devices(monkeypatch, cores, taken):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cores))
    assert [device.number for device in select_devices(None, {})] == taken


def test_a_job_sees_only_its_devices():
    cpu, cuda, amd = Device("cpu-1", "cpu", "", 1), Device("GPU-a", "nvidia", "", 5), Device("b", "amd", "", 5)
    assert device_env([cpu], isolated=True)["CUDA_VISIBLE_DEVICES"] == ""
    assert device_env([cuda], isolated=True).items() >= {"CUDA_VISIBLE_DEVICES": "GPU-a", "EAT_GPUS": "0"}.items()
    assert "ROCR_VISIBLE_DEVICES" not in device_env([amd], isolated=True)
    assert (
        device_env([amd], isolated=False).items() >= {"ROCR_VISIBLE_DEVICES": "5", "HIP_VISIBLE_DEVICES": "0"}.items()
    )
