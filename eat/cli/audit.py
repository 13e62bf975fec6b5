"""The clean-room half of `eat verify`: finding the sources on this machine, and reporting."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from eat.audit.audit import audit
from eat.audit.findings import Audit
from eat.environments.cache import tell
from eat.environments.references import reference_folder
from eat.environments.sources import Inside, sources_inside
from eat.errors import BadInput, CannotGoOn
from eat.files import scratch_folder
from eat.journal.folder import RunFolder
from eat.journal.state import RunState
from eat.sandbox.backends import SANDBOXES
from eat.tasks.gym import catalogue
from eat.tasks.references import Reference
from eat.text import some

SHOWN = 20


async def audit_run(folder: RunFolder, state: RunState, against: Sequence[str]) -> Audit:
    task, entry = state.task, catalogue().get(state.task.gym)
    forbidden = {path: [Path(path).expanduser().resolve()] for path in against}
    if missing := [path for path in against if not forbidden[path][0].exists()]:
        raise BadInput(f"--against {missing[0]}: there is no such path.")
    sources = [*task.forbidden, *map(Reference, entry.baselines if entry else ())]
    packages = [each.name for each in sources if not (each.path or each.url)]
    for each in sources:
        found = forbidden.setdefault(each.name, [])
        with _or_without():
            path = await reference_folder(each, tell)
            found += [path] if path else _installed(each.name, state)
    with scratch_folder() as scratch:
        inside = Inside({}, {})
        with _or_without():
            inside = await sources_inside(task, packages, SANDBOXES[state.settings.sandbox](), scratch)
        forbidden |= {name: [*forbidden.get(name, ()), *paths] for name, paths in inside.forbidden.items()}
        allowed = [inside.references.get(each.name) or await reference_folder(each, tell) for each in task.references]
        return audit(folder, state, forbidden, filter(None, allowed))


@contextmanager
def _or_without() -> Iterator[None]:
    """The report names a source that is out of reach, and fails if all are."""
    try:
        yield
    except CannotGoOn as error:
        tell(str(error))


def _installed(name: str, state: RunState) -> Iterator[Path]:
    """The package in EAT's environment, the active one and the task's own."""
    module = name.replace("-", "_").partition(".")[0]
    spec = find_spec(module)
    paths = [*map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))] if spec else []
    prefixes = [Path(state.task.source, path) for path in state.first.snapshot.carried.mounted]
    prefixes += [Path(os.environ[variable]) for variable in ("VIRTUAL_ENV", "CONDA_PREFIX") if variable in os.environ]
    for end in ("", ".py"):
        paths += [path for prefix in prefixes for path in prefix.glob(f"lib/python3*/site-packages/{module}{end}")]
    yield from dict.fromkeys(path.resolve() for path in paths)


def describe_audit(found: Audit) -> str:
    sources = some(f"{name} ({count} files)" for name, count in found.compared.items()) or "nothing"
    read = f"{found.transcripts} transcripts with {found.tool_calls} tool calls"
    read += f" and {found.commands} roles' commands" * bool(found.commands)
    verdict = "passed" if found.passed else "FAILED"
    lines = [f"The clean-room audit {verdict}. It read {read}, and compared the champion with {sources}."]
    lines += [f"  Not on this machine, so not compared: {some(found.absent, 10)}."] * bool(found.absent)
    lines += [f"  Nothing to audit: {gap}." for gap in found.gaps]
    for finding in sorted(found.findings, key=lambda finding: not finding.breach)[:SHOWN]:
        lines.append(
            f"  {'Breach' if finding.breach else 'Noted'}, {finding.kind}, {finding.where}: {finding.evidence}"
        )
    if len(found.findings) > SHOWN:
        lines.append(f"  --json lists all {len(found.findings)} findings.")
    return "\n".join(lines)
