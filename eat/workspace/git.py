"""Calling git."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from eat.errors import CannotGoOn

IDENTITY = {"name": "EAT", "email": "eat@localhost"}
NO_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "HOME": "/nonexistent"}

# git frees zlib's buffers after each file. Giving them back to the kernel each time took three quarters of an import.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(16 << 20)}


class GitError(CannotGoOn):
    pass


def git(
    *arguments: str | Path,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes | Iterable[bytes] = b"",
    timeout_sec: float | None = None,
) -> bytes:
    """Run git with `env` alone, in a session of its own so that Ctrl-C reaches only the run."""
    pipe = subprocess.PIPE
    command = ["git", *map(str, arguments)]
    env = {"PATH": os.environ.get("PATH", os.defpath), **KEEP_MEMORY, **env}
    with subprocess.Popen(
        command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        try:
            if not isinstance(stdin, bytes):
                assert process.stdin is not None
                process.stdin.writelines(stdin)
            output, errors = process.communicate(stdin if isinstance(stdin, bytes) else b"", timeout_sec)
        except BrokenPipeError:
            output, errors = process.communicate()
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} did not finish in {timeout_sec:g} s.") from None
        finally:
            process.kill()
    if process.returncode:
        raise GitError(f"git {arguments[0]} failed: {errors.decode(errors='replace').strip()}")
    return output


def user_git(folder: Path, *arguments: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """Git in the user's repository, under the user's own configuration."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "CONFIG" in name}
    return git(*arguments, cwd=folder, env={**kept, "GIT_OPTIONAL_LOCKS": "0", **(env or {})}, stdin=stdin)


def names(output: bytes) -> list[str]:
    """The paths in the output of a command run with -z."""
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def listing(paths: Iterable[str]) -> bytes:
    """The input of a command run with -z."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
