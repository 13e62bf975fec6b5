"""What the judge tells a kernel eval through its environment."""

import hashlib
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from eat.kernels.devices import Cpu, Device, Gpu


def on_gpu() -> bool:
    """Whether this eval was lent a GPU."""
    return bool(os.environ.get("EAT_GPUS", "").split())


def _folder(variable: str) -> Path | None:
    return Path(path).resolve() if (path := os.environ.get(variable)) else None


@dataclass(frozen=True, kw_only=True)
class Settings:
    workspace: Path
    device: Device
    seed: str = field(default_factory=secrets.token_hex)
    heldout: bool = False
    quick: bool = False
    cache: Path | None = None
    kept_cache: Path | None = None
    """It outlasts the eval, so it is for the baseline and the reference alone."""
    logs: Path | None = None

    @classmethod
    def from_environment(cls) -> "Settings":
        get = os.environ.get
        return cls(
            workspace=Path(get("EAT_ROOT") or ".").resolve(),
            device=Gpu(int(get("EAT_GPUS", "").split()[0])) if on_gpu() else Cpu(),
            seed=get("EAT_SEED") or secrets.token_hex(),
            heldout=get("EAT_SPLIT") == "heldout",
            quick=get("EAT_QUICK") == "1",
            cache=_folder("EAT_CACHE"),
            kept_cache=_folder("EAT_KEPT_CACHE"),
            logs=_folder("EAT_LOGS"),
        )

    def seed_for(self, *purpose: object) -> int:
        """Hashed, so that a generator's state recovered from one call's inputs says nothing of the next call's."""
        digest = hashlib.blake2b(repr((self.seed, self.heldout, purpose)).encode(), digest_size=8).digest()
        return int.from_bytes(digest) >> 1
