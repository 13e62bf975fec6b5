"""The image `eat-base`, without a registry: built from ops/harbor/Dockerfile, or made of this machine's files."""

import io
import subprocess
import sys
import sysconfig
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import Requirement

from eat.paths import PACKAGE
from tests.support.docker import Engine

NEEDED = ("torch", "mujoco", "numpy", "scipy", "msgspec")
LIBRARIES = ("stdc++.so.6", "gcc_s.so.1", "z.so.1", "dl.so.2", "rt.so.1", "pthread.so.0", "util.so.1")


def build_base(engine: Engine, root: Path) -> None:
    """The Dockerfile itself, on the root file system `root`."""
    env = {"PATH": "/usr/bin:/bin", "DOCKER_BUILDKIT": "1", **engine.env}
    with subprocess.Popen(["tar", "-C", root, "-c", "."], stdout=subprocess.PIPE) as tar:
        subprocess.run(["docker", "import", "-", "eat-root"], stdin=tar.stdout, env=env, check=True)
    options = ["--quiet", "--network=host", "--build-arg=BASE=eat-root", "--tag=eat-base"]
    command = ["docker", "build", *options, "--file=ops/harbor/Dockerfile", "."]
    subprocess.run(command, cwd=PACKAGE.parent, env=env, check=True)


def make_base(engine: Engine) -> None:
    """The small tools of the tests' base image, this interpreter, the packages that the evals import, and eat/."""
    python, stdlib = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    paths = [path for path in stdlib.iterdir() if path.name not in ("site-packages", "test", "lib-dynload")]
    paths += [python, PACKAGE, *stdlib.glob("lib-dynload/*.so")]
    paths += [Path("/lib", sysconfig.get_config_var("MULTIARCH"), f"lib{name}") for name in LIBRARIES]
    engine.import_image("eat-files:latest", *paths, *_installed())
    recipe = f"""FROM eat-files
        RUN ln -s {python} /usr/local/bin/python && mkdir -p {stdlib}/site-packages && \\
            printf '%s\\n' {sysconfig.get_path("purelib")} {PACKAGE.parent} > {stdlib}/site-packages/eat.pth
        ENV EAT_SANDBOX=host
    """
    engine.client.images.build(fileobj=io.BytesIO(recipe.encode()), tag="eat-base", network_mode="none", rm=True)


def _installed() -> set[Path]:
    paths, pending, seen = set(), list(NEEDED), set()
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            try:
                package = distribution(name)
            except PackageNotFoundError:
                sys.exit(f"{name} is not installed. Run: ops/setup.sh dev kernels policy")
            paths |= {Path(package.locate_file(file.parts[0])) for file in package.files if file.parts[0] != ".."}
            needs = map(Requirement, package.requires or ())
            pending += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return paths
