"""The units of one connection, and the node's requests about them."""

import asyncio
import json
import threading
import typing
from dataclasses import dataclass, field

from . import _settings
from . import _wire as wire
from ._exchange import Exchange, allows_reply, to_pattern
from ._invoke import invoke
from ._link import Link
from ._message import Error, Fault, Message
from ._settings import Settings
from ._unit import Deployment, Inbound, Service, Unit
from ._verdicts import Verdicts
from .v1.plugin_pb2 import Frame

PROTOCOL_VERSION = 1
# How long the handlers, and then the units, of a lost connection get to finish.
CLEANUP_WAIT = 10


@dataclass(frozen=True)
class Plugin:
    name: str
    version: str
    service: type[Service] | None
    inbound: type[Inbound] | None
    concurrency: int

    def hello(self) -> Frame:
        service, inbound = (
            json.dumps(_settings_of(role).model_json_schema()) if role else ""
            for role in (self.service, self.inbound)
        )
        return Frame(
            hello=Frame.Hello(
                protocol_version=PROTOCOL_VERSION,
                name=self.name,
                version=self.version,
                service_schema=service,
                inbound_schema=inbound,
                credit=self.concurrency,
            )
        )


def _settings_of(role: type[Unit]) -> type[Settings]:
    # The class's other annotations may name what exists only for a type checker.
    owner = next(base for base in role.__mro__ if "settings" in getattr(base, "__annotations__", {}))
    alone = {"__module__": owner.__module__, "__annotations__": {"it": owner.__annotations__["settings"]}}
    model = typing.get_type_hints(type("Alone", (), alone), localns=dict(vars(owner)))["it"]
    if not (isinstance(model, type) and issubclass(model, Settings)):
        raise TypeError(f"{role.__name__}.settings must be annotated with a subclass of esbnode.Settings")
    return model


@dataclass
class _Hosted:
    unit: Unit
    # Keeps the steps apart even when the node has given up waiting for one.
    stepping: asyncio.Lock = field(default_factory=asyncio.Lock)
    started: bool = False

    async def stop(self) -> None:
        if self.started:
            self.started = False
            await invoke(self.unit.stop)


class Session:
    def __init__(self, plugin: Plugin, welcome: Frame.Welcome) -> None:
        self.link = Link(welcome, plugin.concurrency, self._serve)
        self._plugin = plugin
        self._verdicts = Verdicts(self.link)
        self._units: dict[int, _Hosted] = {}

    async def end(self) -> None:
        """Cancel the handlers, and undeploy the units that the node has left behind."""
        self.link.end()
        self._verdicts.give_up_all()
        await self._settle()
        for unit in self._units:
            self.link.spawn(self._abandon(unit))
        await self._settle()

    async def _settle(self) -> None:
        if self.link.tasks:
            _, stuck = await asyncio.wait(self.link.tasks, timeout=CLEANUP_WAIT)
            for task in stuck:
                wire.log.warning(
                    "a handler has not returned within %d s of the connection's end", CLEANUP_WAIT
                )
                self.link.tasks.discard(task)
                task.cancel()

    async def _abandon(self, unit: int) -> None:
        try:
            await self._step(Frame.Step(unit=unit, action=Frame.Step.ACTION_UNDEPLOY))
        except (Exception, SystemExit):
            wire.log.exception("a unit did not stop cleanly")

    async def _serve(self, request: Frame) -> Frame.Answer:
        match request.WhichOneof("kind"):
            case "begin":
                return await self._provide(request.id, request.begin)
            case "close":
                await self._verdicts.hear(request.close)
            case "deploy":
                await self._deploy(request.deploy)
            case "step":
                await self._step(request.step)
            case "ping":
                pass
            case _:
                raise Error("invalid", "this kind of request is not known here")
        return Frame.Answer()

    def _hosted(self, unit: int) -> _Hosted:
        if hosted := self._units.get(unit):
            return hosted
        raise Error("invalid", f"the plugin has no unit {unit}")

    async def _provide(self, exchange_id: int, begin: Frame.Begin) -> Frame.Answer:
        service = self._hosted(begin.unit).unit
        if not isinstance(service, Service):
            raise Error("invalid", f"unit {begin.unit} is not a service")
        pattern = to_pattern(begin.pattern)
        exchange = Exchange(wire.to_message(begin.message), pattern)
        try:
            answer = self._answer(exchange, await invoke(service.handle, exchange))
        except Fault as fault:  # even for a send, whose queue must see it
            answer = self.link.failed(fault)
        replied = answer.HasField("reply")
        if exchange._listener and pattern != "in-only" and (replied or answer.failure.kind == "fault"):
            answer.listening = self._verdicts.expect(exchange_id, exchange._listener, pattern, replied)
        return answer

    def _answer(self, exchange: Exchange, reply: Message | None) -> Frame.Answer:
        pattern = exchange.pattern
        if pattern == "in-out" if reply is None else not allows_reply(pattern):
            move = "done" if reply is None else "a reply"
            raise Error("illegal-move", f"the {pattern} pattern does not let a provider answer with {move}")
        try:
            return Frame.Answer(reply=None if reply is None else wire.from_message(reply, self.link.limit))
        except Error as refusal:
            raise Error(refusal.code, f"the reply is refused: {refusal.message}") from None

    async def _deploy(self, request: Frame.Deploy) -> None:
        hosted = self._units[request.unit] = _Hosted(self._build(request))
        async with hosted.stepping:
            try:
                await invoke(hosted.unit.deploy)
            except BaseException:
                del self._units[request.unit]
                raise

    def _build(self, request: Frame.Deploy) -> Unit:
        unit: Unit
        if request.service and self._plugin.service:
            unit = self._plugin.service()
            unit.service = request.service
        elif not request.service and self._plugin.inbound:
            unit = self._plugin.inbound()
            unit.to, unit.pattern, unit.operation = request.to, to_pattern(request.pattern), request.operation
        else:
            raise Error("invalid", "the plugin does not have this role")
        unit.settings = _settings.parse(_settings_of(type(unit)), request.config)
        unit.node, unit.namespace, unit.assembly = self.link.node, request.namespace, request.assembly
        unit._deployment = Deployment(self.link, request.unit, threading.current_thread())
        return unit

    async def _step(self, request: Frame.Step) -> None:
        hosted = self._hosted(request.unit)
        async with hosted.stepping:
            self._hosted(request.unit)  # the step before may have removed it
            match request.action:
                case Frame.Step.ACTION_START:
                    await invoke(hosted.unit.start)
                    hosted.started = True
                case Frame.Step.ACTION_STOP:
                    await hosted.stop()
                case Frame.Step.ACTION_UNDEPLOY:
                    del self._units[request.unit]
                    try:
                        await hosted.stop()
                    finally:
                        await invoke(hosted.unit.undeploy)
                case _:
                    raise Error("invalid", "this kind of step is not known here")
