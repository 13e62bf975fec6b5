"""Running those of this package's modules that import nothing of EAT, and so start quickly and anywhere."""

import sys
from pathlib import Path


def script(name: str, python: str = sys.executable) -> list[str]:
    return [python, "-I", "-S", str(Path(__file__).resolve().with_name(f"{name}.py"))]
