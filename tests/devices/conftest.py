import os
from functools import partial

import pytest

from tests.support.gpus import install


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("EAT_LOCKS", str(tmp_path / "locks"))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives the machine GPUs. Its real tools, if it has any, are out of sight."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", os.fspath(folder))
    monkeypatch.setattr("eat.devices.vendors.ROCM_BIN", os.fspath(folder))
    for name in ("amd.KFD", "amd.DEV", "nvidia.DEV", "nvidia.DRIVER_GPUS"):
        monkeypatch.setattr(f"eat.devices.{name}", tmp_path / name.partition(".")[2].lower())
    return partial(install, folder)
