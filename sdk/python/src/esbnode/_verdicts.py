"""The exchanges whose providers wait for a close."""

import asyncio
from typing import NamedTuple

from . import _wire as wire
from ._exchange import Listener, Pattern, check_verdict
from ._invoke import invoke
from ._link import Link
from ._message import Error, Failure, Fault
from .v1.plugin_pb2 import Frame

MAX_WAITING = 1 << 16
CLOSE_WAIT = 600


class _Waiting(NamedTuple):
    listener: Listener
    pattern: Pattern
    replied: bool
    timer: asyncio.TimerHandle


class Verdicts:
    """Calls each listener exactly once, with a deadline error if no verdict comes."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._waiting: dict[int, _Waiting] = {}

    def expect(self, exchange: int, listener: Listener, pattern: Pattern, replied: bool) -> bool:
        timer = self._link.loop.call_later(CLOSE_WAIT, self._give_up, exchange)
        self._waiting[exchange] = _Waiting(listener, pattern, replied, timer)
        if self._link.ended or len(self._waiting) > MAX_WAITING:
            self._give_up(exchange)
        return exchange in self._waiting

    async def hear(self, close: Frame.Close) -> None:
        waiting = self._waiting.get(close.exchange)
        if waiting is None:
            raise Error(
                "illegal-move", f"the provider is not waiting for a verdict on exchange {close.exchange}"
            )
        verdict = wire.to_failure(close.verdict) if close.HasField("verdict") else None
        try:
            check_verdict(waiting.pattern, waiting.replied, verdict)
        except Error:
            self._give_up(close.exchange)
            raise
        listener = self._take(close.exchange)
        if not isinstance(verdict, Fault):
            self._link.spawn(_notify(listener, verdict))
            return
        try:
            await invoke(listener, verdict)
        except Fault as last:
            raise Error("illegal-move", f"a fault cannot be met with a fault: {last}") from None

    def give_up_all(self) -> None:
        for exchange in list(self._waiting):
            self._give_up(exchange)

    def _give_up(self, exchange: int) -> None:
        self._link.spawn(_notify(self._take(exchange), Error("deadline", "no verdict came")))

    def _take(self, exchange: int) -> Listener:
        waiting = self._waiting.pop(exchange)
        waiting.timer.cancel()
        return waiting.listener


async def _notify(listener: Listener, verdict: Failure | None) -> None:
    try:
        await invoke(listener, verdict)
    except Failure:
        pass  # only a fault is answered
    except (Exception, SystemExit):
        wire.log.exception("a listener raised an exception")
