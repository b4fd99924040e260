"""A plugin's process: its environment, its signals and its exit."""

import asyncio
import io
import logging
import os
import signal
import ssl
import sys
import threading
from pathlib import Path
from typing import NoReturn

import grpc

from ._connect import Fatal, Node, serve
from ._session import Plugin
from ._unit import Inbound, Service

MAX_CREDIT = 1 << 16
EXIT_WAIT = 10
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run(
    name: str,
    *,
    service: type[Service] | None = None,
    inbound: type[Inbound] | None = None,
    version: str = "",
    concurrency: int = 256,
) -> NoReturn:
    """Serve the nodes that the environment names, until SIGTERM or an interrupt, and then exit.

    Assemblies use the plugin as `plugin: {name: NAME, config: SETTINGS}`. `version` is for the
    node's log, and `concurrency` is how many exchanges it takes at once from each node.

    A node sets the environment for the plugins that it starts. For any other:

        ESBNODE_SERVER        the nodes' gRPC addresses, with commas between; 127.0.0.1:9090 by default
        ESBNODE_TOKEN         a plugin token
        ESBNODE_TOKEN_FILE    or a file whose first token is used, read at each connection
        ESBNODE_TLS           "true" to connect with TLS
        ESBNODE_TLS_CA        a PEM file of authorities to trust, which implies TLS
    """
    if service is None and inbound is None:
        raise TypeError("a plugin needs a service, an inbound or both")
    for role, given, base in ("service", service, Service), ("inbound", inbound, Inbound):
        if given is not None and not (isinstance(given, type) and issubclass(given, base)):
            raise TypeError(f"{role} must be a subclass of esbnode.{base.__name__}, not {given!r}")
    if not 1 <= concurrency <= MAX_CREDIT:
        raise ValueError(f"a concurrency of {concurrency} is not between 1 and {MAX_CREDIT}")
    logging.basicConfig()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # so that a print reaches the node's log at once
    sys.exit(asyncio.run(_main(Plugin(name, version, service, inbound, concurrency))))


async def _main(plugin: Plugin) -> int:
    status = 0
    try:
        await _serve_all(plugin, _nodes())
    except Fatal as cause:
        print(f"plugin {plugin.name}: {cause}", file=sys.stderr)
        status = 1
    # Python would wait for ever for a handler that is stuck.
    last_resort = threading.Timer(EXIT_WAIT, os._exit, [status])
    last_resort.daemon = True
    last_resort.start()
    return status


async def _serve_all(plugin: Plugin, nodes: list[Node]) -> None:
    loop = asyncio.get_running_loop()
    leaving: asyncio.Future[None] = loop.create_future()

    def leave() -> None:
        if not leaving.done():
            leaving.set_result(None)

    def on_signal() -> None:
        for number in _SIGNALS:  # a second signal ends it at once
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
        leave()

    for number in _SIGNALS:
        try:
            loop.add_signal_handler(number, on_signal)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(leave))
    serving = [asyncio.create_task(serve(plugin, node, leaving)) for node in nodes]
    await asyncio.wait(serving, return_when=asyncio.FIRST_EXCEPTION)
    leave()
    for outcome in await asyncio.gather(*serving, return_exceptions=True):
        if outcome is not None:
            raise outcome


def _nodes() -> list[Node]:
    addresses = [part.strip() for part in (os.getenv("ESBNODE_SERVER") or "127.0.0.1:9090").split(",")]
    if "" in addresses:
        raise Fatal("ESBNODE_SERVER has an empty address")
    tls, supervised = _tls(), bool(os.getenv("ESBNODE_SUPERVISED"))
    return [Node(address, _token, tls, supervised) for address in addresses]


def _token() -> str:
    token, source = os.getenv("ESBNODE_TOKEN", ""), "ESBNODE_TOKEN"
    if not token and (file := os.getenv("ESBNODE_TOKEN_FILE")):
        try:
            lines = map(str.strip, Path(file).read_text("utf-8-sig", "replace").splitlines())
        except OSError as cause:
            raise Fatal(f"ESBNODE_TOKEN_FILE: {file}: {cause.strerror}") from None
        token = next((line for line in lines if line and not line.startswith("#")), "")
        source = f"ESBNODE_TOKEN_FILE: the first token in {file}"
        if not token:
            raise Fatal(f"ESBNODE_TOKEN_FILE: {file} holds no token")
    if not (token.isascii() and token.isprintable()):
        raise Fatal(f"{source} has a character that is not printable ASCII, such as a line break")
    return token


def _tls() -> grpc.ChannelCredentials | None:
    if file := os.getenv("ESBNODE_TLS_CA"):
        try:
            ssl.create_default_context(cafile=file)
            return grpc.ssl_channel_credentials(Path(file).read_bytes())
        except ssl.SSLError:
            raise Fatal(f"ESBNODE_TLS_CA: {file} holds no PEM certificate") from None
        except OSError as cause:
            raise Fatal(f"ESBNODE_TLS_CA: {file}: {cause.strerror}") from None
    return grpc.ssl_channel_credentials() if os.getenv("ESBNODE_TLS", "").lower() == "true" else None
