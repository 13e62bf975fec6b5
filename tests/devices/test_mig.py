"""GPUs that NVIDIA's MIG has split."""

import pytest

from eat.devices.discover import select_devices
from eat.devices.foreign import processes_on
from eat.devices.model import device_env, device_mounts
from eat.errors import BadInput


@pytest.fixture
def gpus(machine):
    """GPU 0 is whole, 1 and 3 are split, and 2 is in MIG mode with no instance."""
    return machine(4, mig={1: ["3g.40gb", "1g.10gb+me"], 2: [], 3: ["7g.80gb"]})


def test_each_instance_is_a_device_in_its_gpus_place(gpus):
    devices = select_devices("all", {})
    assert [device.id for device in devices] == [gpus.ids[0], *(uuid for n in (1, 3) for _, uuid in gpus.instances[n])]
    assert devices[2].name == "NVIDIA H100 80GB HBM3 MIG 1g.10gb+me"
    assert device_env(devices[3:], isolated=True)["CUDA_VISIBLE_DEVICES"] == gpus.instances[3][0][1]
    assert {"/dev/nvidia3", "/dev/nvidia-caps"} <= {mount.source for mount in device_mounts(devices[3:])}


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("{last},{second}", [3, 2]),
        ("{second:.12},0", [2, 0]),
        ("3,2,1", [3, 1, 2]),
        ("{split}", [1, 2]),
        ("{second},1,0", [2]),
        ("0,MIG-,3", [0]),
    ],
)
def test_a_mask_names_instances_or_all_of_a_gpus(gpus, mask, expected):
    mask = mask.format(second=gpus.instances[1][1][1], last=gpus.instances[3][0][1], split=gpus.ids[1])
    devices = select_devices("all", {})
    assert select_devices("all", {"CUDA_VISIBLE_DEVICES": mask}) == [devices[index] for index in expected]


def test_a_process_is_only_in_its_own_instance(gpus):
    gpus.use({0: [10], (1, 1): [11, 12], (3, 0): [13]})
    assert list(map(processes_on, select_devices("all", {}))) == [{10}, set(), {11, 12}, {13}]


def test_gpus_without_instances_are_refused(machine):
    machine(1, mig={0: []})
    with pytest.raises(BadInput, match=r"every GPU is in MIG mode.*`nvidia-smi -mig 0`"):
        select_devices("0", {})


def test_compute_instances_that_share_memory_are_refused(machine):
    machine(1, mig={0: ["4g.40gb", "1c.3g.40gb", "2c.3g.40gb"]})
    assert select_devices("0", {})
    with pytest.raises(BadInput, match=r"MIG 1c\.3g\.40gb shares its cache and memory"):
        select_devices("0,1", {})
