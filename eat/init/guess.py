"""What a repository's files suggest as the answers to `eat init`. The user sees every guess."""

import re
import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from eat.tasks.model import anchored, matcher
from eat.workspace.sources import COMPILED_FROM, HEADERS
from eat.workspace.survey import Survey

NATIVE = (*COMPILED_FROM, *HEADERS, ".pyx")
SOURCES = (*NATIVE, ".py", ".go", ".js", ".ts", ".java", ".jl", ".sh")
JUDGES = [
    *("tests/", "test/", "test_*", "test.*", "tests.*", "*_test.*", "*_tests.*", "conftest.py"),
    *("bench/", "benches/", "benchmarks/", "bench.*", "bench_*", "benchmark.*", "benchmark_*", "*_bench.*"),
]
BYSTANDERS = ["/.*", "/eat/", "/doc*/", "/examples/", "/scripts/", "/tools/", "/setup.py", "/noxfile.py", "/build.*"]
BUILD_FOLDERS = re.compile(r"_?build|(?:cmake-)?build[-_].*|target|dist|out|obj|bin")


@dataclass
class Project:
    folder: Path
    found: Survey

    @cached_property
    def environment(self) -> str | None:
        """The Python environment inside the folder."""
        inside = sorted(self.found.carried.mounted, key=lambda path: (path != ".venv", path != "venv", path))
        return next((path for path in inside if (self.folder / path / "bin/python").exists()), None)

    @property
    def python(self) -> str:
        return "python" if self.environment or shutil.which("python") else "python3"

    @property
    def import_folder(self) -> str | None:
        """Where its Python packages are. With that on PYTHONPATH no installed copy can stand in for them."""
        packages = {PurePosixPath(path).parent for path in self.code if path.endswith("/__init__.py")}
        return next((home for home in ("src", ".") if any(str(package.parent) == home for package in packages)), None)

    @cached_property
    def code(self) -> list[str]:
        """Its own sources, without those of submodules, tests and benchmarks."""
        others = matcher([*JUDGES, *BYSTANDERS])
        files = [path for path in self.found.files if path.endswith(SOURCES) and not others.match_file(path)]
        homes = {PurePosixPath(home) for home in {path.rpartition("/")[0] for path in files}}
        folders = {str(folder) for home in homes for folder in (home, *home.parents)} - {"."}
        nested = tuple(f"{folder}/" for folder in folders if (self.folder / folder / ".git").exists())
        return [path for path in files if not path.startswith(nested)]

    def bench(self) -> str | None:
        scripts = [p for p in self.found.files if re.fullmatch(r"(?:[^/]+/)?(?:run_)?bench[^/]*\.(?:py|sh)", p)]
        scripts = [path for path in scripts if "/" not in path] or scripts
        if len(scripts) == 1:
            return f"{self.python if scripts[0].endswith('.py') else 'bash'} {shlex.quote(scripts[0])}"
        return self._make("bench", "benchmark")

    def build(self) -> str | None:
        files = self.found.files
        if not any(path.endswith(NATIVE) for path in self.code):
            return None
        if "setup.py" in files:
            return f"{self.python} setup.py -q build_ext --inplace"
        if "Cargo.toml" in files:
            return "cargo build --release --offline"
        if "CMakeLists.txt" in files and not self._makefile:
            return "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build"
        return "make" if self._makefile else None

    def check(self) -> str | None:
        """unittest and cargo succeed when they find no tests, so they are offered only where there are some."""
        if any(re.search(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$", path) for path in self.found.files):
            if shutil.which("pytest", path=self.environment and self.folder / self.environment / "bin"):
                return f"{self.python} -m pytest -q"
            texts = (self._text(path) for path in self.found.files if re.search(r"(?:^|/)test[^/]*\.py$", path))
            if all("TestCase" in text for text in texts):
                return f"{self.python} -m unittest discover -q" + " -s tests" * (self.folder / "tests").is_dir()
            return f"{self.python} -m pytest -q"
        rust = (self._text(path) for path in self.found.files if path.endswith(".rs"))
        if "Cargo.toml" in self.found.files and any("#[test]" in text for text in rust):
            return "cargo test --release --offline"
        return self._make("test", "check")

    def editable(self) -> list[str]:
        globs = []
        for path in self.code:
            parts = [re.sub(r"([*?\[])", r"[\1]", part) for part in path.split("/")]
            depth = 2 if parts[0] == self.import_folder else 1
            globs.append("/".join(parts[:depth] + ["**"] * (len(parts) > depth)))
        return list(dict.fromkeys(globs))

    def named(self, command: str) -> list[str]:
        """The files that a command plainly runs or reads."""
        words = {word.removeprefix("./") for word in re.split(r"""[\s'";|&<>=]+""", command)}
        return [path for path in self.found.files if path in words or (path == self._makefile and "make" in words)]

    def protected(self, editable: list[str], judges: list[str]) -> list[str]:
        """Tests, benchmarks and files that the `judges` commands name, where `editable` takes them in by the way."""
        named = [f"/{path}" for command in judges for path in self.named(command)]
        groups = [set(matcher(anchored([glob])).match_files(self.found.files)) for glob in editable]
        patterns, taken_in = [], set().union(*groups)
        for pattern in [*JUDGES, *named]:
            files = set(matcher([pattern]).match_files(taken_in))
            if files and not any(group and group <= files for group in groups):
                patterns.append(pattern)
        # pytest would also load one that an agent adds.
        return list(dict.fromkeys([*patterns, "conftest.py"])) if "pytest" in " ".join(judges) else patterns

    def scratch(self, build: str) -> list[str]:
        """Ignored folders that a build fills."""
        mounted = self.found.carried.mounted if build else []
        return [path for path in mounted if BUILD_FOLDERS.fullmatch(path) and (self.folder / path).is_dir()]

    @cached_property
    def _makefile(self) -> str | None:
        return next((name for name in ("GNUmakefile", "makefile", "Makefile") if name in self.found.files), None)

    def _make(self, *targets: str) -> str | None:
        text = self._text(self._makefile) if self._makefile else ""
        return next((f"make -s {target}" for target in targets if re.search(rf"^{target}\s*:(?!=)", text, re.M)), None)

    def _text(self, path: str) -> str:
        file = self.folder / path
        return file.read_text(errors="replace") if file.is_file() else ""
