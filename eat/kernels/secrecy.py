"""Keeping the eval's code and the candidate's apart."""

import importlib.util
import inspect
import site
import sys
import sysconfig
from functools import partial
from pathlib import Path
from types import ModuleType

from eat.kernels.errors import EvalFault
from eat.kernels.problem import Problem


def private_paths(problem: Problem, workspace: Path) -> list[Path]:
    """The eval's files, every copy of them that git or Python keeps, and the forbidden packages."""
    candidate = (workspace / problem.entry_file).resolve()
    paths = [*problem.private, workspace / ".git"]
    script = _own_file(sys.modules["__main__"])
    if script and script.is_relative_to(workspace) and not candidate.is_relative_to(script.parent):
        paths.append(script.parent)
    functions = [
        it.func if isinstance(it, partial) else it for it in (problem.reference, problem.inputs, problem.baseline)
    ]
    for file in (script, *(_own_file(inspect.getmodule(function)) for function in functions if function)):
        if file and file != candidate:
            paths += [file, *file.parent.glob(f"__pycache__/{file.stem}.*")]
    for name in problem.forbidden:
        if "." not in name and (spec := importlib.util.find_spec(name)):
            paths += map(Path, spec.submodule_search_locations or [str(spec.origin)])
    unique = {path.resolve() for path in paths}
    return sorted(path for path in unique if not unique.intersection(path.parents))


def require_candidate_apart(problem: Problem, workspace: Path) -> None:
    """A package's `__init__.py` often imports the kernel, so that any import from the package brings it in."""
    candidate = (workspace / problem.entry_file).resolve()
    files = [str(getattr(module, "__dict__", {}).get("__file__")) for module in list(sys.modules.values())]
    if any(file.endswith(candidate.name) and Path(file).resolve() == candidate for file in files):
        raise EvalFault(
            f"It imports {problem.entry_file}, so a candidate could change the reference, the baseline and its own "
            "score. Copy what the reference needs into the eval's folder."
        )


def _own_file(module: ModuleType | None) -> Path | None:
    """None for a library: a reference may be one of torch's functions, and the candidate needs torch."""
    if not (name := getattr(module, "__file__", None)):
        return None
    file = Path(name).resolve()
    libraries = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return None if any(file.is_relative_to(Path(folder).resolve()) for folder in libraries) else file
