"""Scripts that carry a task's artifacts from the agent's container to a separate verifier's, as Harbor does."""

import shlex
from collections.abc import Iterator

from eat.tasks.model import Package

HANDOVER = "/eat/handover"
PACK = """if [ -d {path} ]; then tar -cf {place}.tar {exclude} -C {path} .
elif [ -e {path} ]; then cp -p {path} {place}; fi
"""
# A folder replaces the image's own, so that what the agent deleted is gone.
UNPACK = """if [ -e {place}.tar ]; then
mkdir -p {path}; find {path}/ -mindepth 1 -delete || :; tar -xf {place}.tar -C {path}; chmod 777 {path}
elif [ -e {place} ]; then mkdir -p "$(dirname {path})"; cp -p {place} {path}; fi
"""


def pack(package: Package) -> list[str]:
    """An artifact that is missing or can't be read is left out. The agent may have written to the handover's folder."""
    return ["bash", "-c", f"find {HANDOVER}/ -mindepth 1 -delete\n" + "".join(_filled(PACK, package))]


def unpack(package: Package) -> list[str]:
    return ["bash", "-c", "".join(_filled(UNPACK, package))]


def _filled(script: str, package: Package) -> Iterator[str]:
    for number, path in enumerate(dict.fromkeys([*package.artifacts, "/logs/artifacts"])):
        exclude = shlex.join(f"--exclude={pattern}" for pattern in package.excluded.get(path, ()))
        yield script.format(path=shlex.quote(path), place=f"{HANDOVER}/{number}", exclude=exclude)
