"""Joining a Ray cluster, or saying why that can't be done."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from importlib.util import find_spec
from urllib.parse import urlsplit

from eat.errors import BadInput
from eat.text import brief

ANSWER_SEC = 15
HTTP2_GREETING, HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
FORMS = "Give the HOST:PORT that `ray start --head` printed, or `auto` on a machine where Ray runs."
DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # SIGTERM pauses a run.
}


def connect(address: str) -> None:
    if not find_spec("ray"):
        raise BadInput(f"--ray needs Ray. Install it: {sys.executable} -m pip install ray")
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto":
        _require_listener(address)
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    # Slurm sets it, Ray refuses it on a machine with AMD's GPUs, and this process uses none.
    os.environ.pop("ROCR_VISIBLE_DEVICES", None)
    import ray
    from ray.exceptions import AuthenticationError

    # Whatever `log_to_driver` says, Ray prints the cluster's troubles on standard output.
    ray._private.worker._worker_logs_enabled = False
    try:
        # Ray puts this folder first on every node's import path, where the user's files would hide real modules.
        with chdir(sys.prefix), _quiet():
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except AuthenticationError:
        raise BadInput(
            f"--ray {address}: Ray's token is missing here, or is not the cluster's. Copy ~/.ray/auth_token from the "
            "machine that started the cluster, or name a copy in RAY_AUTH_TOKEN_PATH. An older Ray also needs "
            "RAY_AUTH_MODE=token. For a cluster that has no token, set RAY_AUTH_MODE=disabled."
        ) from None
    except (OSError, RuntimeError, ValueError) as error:
        raise BadInput(
            f"--ray {address}: can't join a cluster there ({brief(str(error.__cause__ or error), 300).rstrip('.')}). "
            f"{FORMS} This machine must be one of the cluster's nodes: ray start --address HOST:PORT --num-cpus 0"
        ) from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Until it has a folder for its logs, Ray's native code prints them, which would also spoil `--json`."""
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with open(os.devnull, "w") as nowhere:
        for descriptor in saved:
            os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def _require_listener(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or "/" in address:
        raise BadInput(f"--ray {address}: that is not a cluster's address. {FORMS}")
    try:
        with socket.create_connection((host, port), ANSWER_SEC) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
                return
            connection.sendall(HTTP2_GREETING)
            answer = connection.recv(9)
    except (OSError, UnicodeError) as error:
        raise BadInput(f"--ray {address}: nothing answers there ({error}). {FORMS}") from None
    if answer[3:4] != HTTP2_SETTINGS:
        raise BadInput(f"--ray {address}: what answers there is not Ray's head, and may be its dashboard. {FORMS}")
