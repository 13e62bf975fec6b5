"""A folder in FC-Eval's format as a task. It is translated to Harbor's, so that all else treats the two alike."""

import hashlib
import json
import os
import re
import shlex
import shutil
import tempfile
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from msgspec import Meta, Struct

from eat.documents import convert, locate, read_table, read_text, tidy_keys
from eat.errors import BadInput, Problems
from eat.files import walk
from eat.tasks import fc_verdict
from eat.tasks.config import Seconds
from eat.tasks.dockerfile import expand
from eat.tasks.files import cache_root, digest_files, digest_modes, links_out
from eat.tasks.harbor import load_harbor
from eat.tasks.model import Task
from eat.text import did_you_mean

OWN = ("task.yaml", "solution.sh", "solution.yaml", "run-tests.sh", "run-setup.sh", "tests", "Dockerfile", ".git")
"""What agents don't get. An image takes what its Dockerfile copies."""
SERVICE_KEYS = ("build", "image", "container_name", "command", "environment", "volumes", "working_dir", "init", "tty")
TEST = """export TEST_DIR=/tests
bash /tests/run-tests.sh 2>&1 </dev/null | tee "$EAT_LOGS/output.txt" >&2
rm -f "$EAT_LOGS"/reward.*
exec "$EAT_PYTHON" -I -S /tests/eat_verdict.py {parser} "$EAT_LOGS/output.txt" "$EAT_LOGS"
"""
SET_UP = "\nCOPY eat-run-setup.sh /eat-run-setup.sh\nRUN bash /eat-run-setup.sh\n"


class Manifest(Struct):
    """Its other keys describe the task, and change nothing."""

    instruction: Annotated[str, Meta(pattern=r"\S")]
    parser_name: str = "pytest"
    max_agent_timeout_sec: Seconds = 360
    max_test_timeout_sec: Seconds = 60
    max_setup_timeout_sec: Seconds = 600


class Keys(Struct):
    command: str
    append_enter: bool = True


class Service(Struct):
    build: str | dict[str, Any] | None = None
    image: str = ""
    environment: list[str] | dict[str, Any] = []
    working_dir: str | None = None


def load_fc_eval(folder: Path) -> Task:
    path = folder / "task.yaml"
    manifest = convert(table := tidy_keys(read_table(path), path), Manifest, path)
    for key in sorted(set(Manifest.__struct_fields__) - set(table)):
        if misspelt := get_close_matches(key, set(table) - set(Manifest.__struct_fields__), cutoff=0.85):
            raise BadInput(f"{locate(path, misspelt[0])}: `{misspelt[0]}` would be ignored. Did you mean `{key}`?")
    if (parser := manifest.parser_name.strip().lower()) not in fc_verdict.PARSERS:
        advice = did_you_mean(parser, fc_verdict.PARSERS)
        raise BadInput(f"{locate(path, 'parser_name')}: the parser `{parser}` is not supported. {advice}")
    if not (folder / "run-tests.sh").is_file():
        raise BadInput(f"{folder / 'run-tests.sh'} is missing. It runs the tests that decide a trial.")
    Problems(links_out(folder)).refuse()
    place = cache_root() / "translated" / _digest(folder)
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
            _translate(folder, manifest, parser, Path(scratch, "made", folder.name))
            with suppress(OSError):  # Another process was first.
                Path(scratch, "made").rename(place)
    return load_harbor(place / folder.name)


def _translate(folder: Path, manifest: Manifest, parser: str, made: Path) -> None:
    service, tests = _service(folder), made / "tests"
    _make_environment(folder, service, made / "environment")
    shutil.copytree(folder / "tests", tests) if (folder / "tests").is_dir() else tests.mkdir()
    (tests / "run-tests.sh").write_text(read_text(folder / "run-tests.sh"))
    (tests / "test.sh").write_text(TEST.format(parser=parser))
    shutil.copy(fc_verdict.__file__, tests / "eat_verdict.py")
    (made / "instruction.md").write_text(manifest.instruction.strip() + "\n")
    if solution := _solution(folder):
        (made / "solution").mkdir()
        (made / "solution/solve.sh").write_text(f"# FC-Eval runs this with bash, whatever it names.\n{solution}")
    environment: dict[str, Any] = {"build_timeout_sec": manifest.max_setup_timeout_sec}
    # FC-Eval's own variables name folders of its harness.
    environment["env"] = {name: x for name, x in _variables(service.environment).items() if "T_BENCH_" not in x}
    environment |= {"workdir": service.working_dir} if service.working_dir else {}
    limits = {"agent": manifest.max_agent_timeout_sec, "verifier": manifest.max_test_timeout_sec}
    table = {part: {"timeout_sec": sec} for part, sec in limits.items()} | {"environment": environment}
    (made / "task.toml").write_text(tomli_w.dumps(table))


def _make_environment(folder: Path, service: Service, made: Path) -> None:
    """run-setup.sh runs once, as the last step of making the environment."""
    build = {"context": service.build} if isinstance(service.build, str) else service.build or {}
    context = (folder / str(build.get("context", "."))).resolve()
    if not (context.is_relative_to(folder) and context.is_dir()):
        raise BadInput(f"The build context of {folder.name} must be a folder inside {folder}. Move it there.")
    dockerfile, set_up = context / str(build.get("dockerfile", "Dockerfile")), folder / "run-setup.sh"
    pulled = f"FROM {service.image}\n" if service.image and "$" not in service.image else ""
    if service.build and not dockerfile.is_file():
        raise BadInput(f"{dockerfile} is missing, and the compose file builds it.")
    if recipe := read_text(dockerfile) if dockerfile.is_file() else pulled:
        for name, value in _variables(build.get("args") or []).items():
            line = f"ARG {name}={json.dumps(expand(value, {}), ensure_ascii=False)}".replace("\\", "\\\\")
            recipe = re.sub(rf"(?m)^[ \t]*(?i:ARG)[ \t]+{re.escape(name)}(=.*|[ \t]*)$", line, recipe)
        shutil.copytree(context, made, symlinks=True, ignore=shutil.ignore_patterns("docker-compose.y*ml", ".git"))
        (made / "Dockerfile").write_text(recipe + SET_UP * set_up.is_file())
        name = "eat-run-setup.sh"
    else:

        def own(where: str, names: list[str]) -> list[str]:
            return [name for name in names if Path(where) == folder and (name in OWN or "docker-compose." in name)]

        shutil.copytree(folder, made / "workspace", symlinks=True, ignore=own)
        name = "setup.sh"
    if set_up.is_file():
        (made / name).write_text(read_text(set_up))


def _variables(given: Any) -> dict[str, str]:
    """A compose file has a table of them, or a list of NAME=VALUE. One without a value would be the user's own."""
    pairs = given.items() if isinstance(given, dict) else (str(each).partition("=")[::2] for each in given)
    return {
        str(name): x if isinstance(x, str) else json.dumps(x, default=str) for name, x in pairs if x not in (None, "")
    }


def _service(folder: Path) -> Service:
    """Its volumes are FC-Eval's own log folders, and its command only keeps it alive."""
    if (path := next(iter(sorted(folder.glob("docker-compose.y*ml"))), None)) is None:
        return Service()
    table = convert(read_table(path), dict[str, Any], path)
    services = convert(table.get("services", {}), dict[str, dict[str, Any]], path)
    main = services.pop("client" if "client" in services else next(iter(services), ""), {})
    build = main["build"] if isinstance(main.get("build"), dict) else {}
    refused = [
        *(f"`build.{key}`" for key, value in build.items() if value and key not in ("context", "dockerfile", "args")),
        *(f"the service `{name}`" for name in services),
        *(f"`{key}`" for key in main if key not in SERVICE_KEYS),
    ]
    if refused:
        raise BadInput(*(f"{path}: {what} is not supported. Use FC-Eval itself for this task." for what in refused))
    return convert(main, Service, path)


def _solution(folder: Path) -> str:
    if (folder / "solution.sh").is_file():
        return read_text(folder / "solution.sh")
    if not (path := folder / "solution.yaml").is_file():
        return ""
    typed = "".join(keys.command + "\n" * keys.append_enter for keys in convert(read_table(path), list[Keys], path))
    # Read from its input, as typed lines are, so that a program that a line starts gets the next ones.
    return f"printf %s {shlex.quote(typed)} | bash\n"


def _digest(folder: Path) -> str:
    """It also covers the translation itself."""
    hashed = hashlib.sha256(os.fsencode(folder) + Path(__file__).read_bytes() + Path(fc_verdict.__file__).read_bytes())
    paths = [path for path, _ in walk(folder)]
    hashed.update((digest_files(folder, paths) + digest_modes(folder, paths)).encode())
    return hashed.hexdigest()[:24]
