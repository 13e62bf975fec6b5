"""What is refused before Ray is started."""

import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from eat.cluster import connection
from eat.errors import BadInput
from tests.support.project import role


def test_without_ray_its_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(BadInput, match=r"pip install ray"):
        connection.connect("auto")


@pytest.mark.parametrize("address", ["", "local", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:99999", ":1", "[:1"])
def test_what_is_not_an_address(address):
    with pytest.raises(BadInput, match="not a cluster's address"):
        connection.connect(address)


def test_a_web_server_is_not_taken_for_ray():
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as web:
        threading.Thread(target=web.handle_request).start()
        with pytest.raises(BadInput, match="not Ray's head"):
            connection.connect(f"127.0.0.1:{web.server_port}")


def test_a_closed_port_and_a_role_that_would_hold_a_gpu(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        output = project.run(role("w", "true", gpus=1), options=["--ray", address], status=2)
    assert f"--ray {address}: nothing answers there" in output and "Role w can't hold GPUs with --ray" in output
    assert not project.traces.exists()
