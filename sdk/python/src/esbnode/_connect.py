"""Carries a plugin's frames to and from one node."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import grpc

from ._link import Link
from ._session import Plugin, Session
from ._wire import log
from .v1.plugin_pb2 import Frame

RECONNECT_PAUSE = 1
# grpcio reports this in place of the node's status when the stream ends during a write.
_MASKED = "Internal error from Core"
_QUIET_RETRIES = 4

_REFUSALS = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNIMPLEMENTED,
)
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")


class Fatal(Exception):
    """Ends the plugin, with its text as the cause."""


@dataclass(frozen=True)
class Node:
    address: str
    token: Callable[[], str]
    tls: grpc.ChannelCredentials | None
    supervised: bool

    def dial(self) -> grpc.aio.Channel:
        options = [
            # The node bounds its frames, by a limit that only it knows.
            ("grpc.max_receive_message_length", -1),
            ("grpc.keepalive_time_ms", 20_000),
            ("grpc.http2.max_pings_without_data", 0),
            # Each attempt dials anew, with no backoff left from the last.
            ("grpc.use_local_subchannel_pool", 1),
            # gRPC would otherwise take even loopback through $http_proxy.
            ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(self.address))),
        ]
        if self.tls:
            return grpc.aio.secure_channel(self.address, self.tls, options)
        return grpc.aio.insecure_channel(self.address, options)


async def serve(plugin: Plugin, node: Node, leaving: asyncio.Future[None]) -> None:
    """Serve the node until it is time to leave, and connect again whenever that is needed."""
    complained, masked = "", 0
    while not leaving.done():
        try:
            async with node.dial() as channel:
                await _converse(plugin, node, channel, leaving)
            complained, masked = "", 0
        except grpc.aio.AioRpcError as failure:
            cause = " ".join((failure.details() or failure.code().name).split())
            if failure.code() in _REFUSALS:
                raise Fatal(f"the node refused it: {cause}") from None
            if leaving.done():
                return
            masked = masked + 1 if cause == _MASKED else 0
            if masked:
                cause = "the stream ended during a write"
                if masked <= _QUIET_RETRIES and not node.supervised:
                    continue  # it may hide a refusal, which the next attempt shows
            if node.supervised:
                raise Fatal(f"no connection to the node at {node.address}: {cause}") from None
            if cause != complained:
                complained = cause
                log.warning("the plugin has no connection to %s, and goes on trying: %s", node.address, cause)
        # A node that started the plugin starts it again, and may itself be gone for good.
        if node.supervised:
            return
        await asyncio.wait([leaving], timeout=RECONNECT_PAUSE)


async def _converse(
    plugin: Plugin, node: Node, channel: grpc.aio.Channel, leaving: asyncio.Future[None]
) -> None:
    connect: Any = channel.stream_stream(
        "/esbnode.v1.Plugins/Connect", Frame.SerializeToString, Frame.FromString
    )
    token = node.token()
    stream = connect(metadata=[("authorization", f"Bearer {token}")] if token else None)
    greeting = asyncio.create_task(_greet(stream, plugin.hello()))
    either: list[asyncio.Future[Any]] = [greeting, leaving]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if greeting.cancel() or (first := greeting.result()) is None:
        return
    session = Session(plugin, first.welcome)

    def leave(_: object) -> None:
        session.link.tell(Frame(leave=Frame.Leave()))

    leaving.add_done_callback(leave)
    writing = asyncio.create_task(_write(stream, session.link))
    try:
        while (frame := await _read(stream)) is not None:
            session.link.receive(frame)
    finally:
        leaving.remove_done_callback(leave)
        writing.cancel()
        await session.end()


async def _greet(stream: Any, hello: Frame) -> Frame | None:
    with contextlib.suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # the read has the cause
        await stream.write(hello)
    return await _read(stream)


async def _read(stream: Any) -> Frame | None:
    frame = await stream.read()
    return frame if isinstance(frame, Frame) else None


async def _write(stream: Any, link: Link) -> None:
    with contextlib.suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):  # the read has the cause
        while True:
            await stream.write(await link.outbox.get())
