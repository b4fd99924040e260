"""The plugin as a process."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

EXAMPLE = [sys.executable, str(Path(__file__).parents[3] / "examples/plugins/discount/discount.py")]


@pytest.fixture
def environment() -> Iterator[dict[str, str]]:
    """Names a port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        others = {name: value for name, value in os.environ.items() if not name.startswith("ESBNODE_")}
        yield others | {"ESBNODE_SERVER": f"127.0.0.1:{held.getsockname()[1]}"}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ESBNODE_TLS_CA", __file__ + ".absent", "No such file"),
        ("ESBNODE_TLS_CA", __file__, "holds no PEM certificate"),
        ("ESBNODE_TOKEN", "hush\n", "line break"),
        ("ESBNODE_TOKEN_FILE", "/dev/null", "holds no token"),
        ("ESBNODE_TOKEN_FILE", "/absent", "No such file"),
        ("ESBNODE_SERVER", ",", "empty address"),
        ("ESBNODE_SUPERVISED", "true", "no connection to the node at 127.0.0.1:"),
    ],
)
def test_it_ends_with_a_one_line_cause(
    environment: dict[str, str], name: str, value: str, cause: str
) -> None:
    ended = subprocess.run(
        EXAMPLE, env=environment | {name: value}, capture_output=True, text=True, timeout=60
    )
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert line.startswith("plugin discount: ")
    assert cause in line


def test_sigterm_ends_a_plugin_that_has_no_node(environment: dict[str, str]) -> None:
    with subprocess.Popen(EXAMPLE, env=environment, stderr=subprocess.PIPE, text=True) as plugin:
        try:
            assert plugin.stderr and "goes on trying" in plugin.stderr.readline()
            plugin.send_signal(signal.SIGTERM)
            assert plugin.wait(60) == 0
        finally:
            plugin.kill()
