"""Requests and their answers on one stream, with cancellation and credit. It does no I/O."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass

from . import _wire as wire
from ._message import Error, Failure
from .v1.message_pb2 import Trace
from .v1.plugin_pb2 import Frame

Serve = Callable[[Frame], Awaitable[Frame.Answer]]


@dataclass(slots=True)
class Taken:
    """A request of the node that is being served."""

    link: "Link"
    id: int
    is_exchange: bool
    trace: Trace
    deadline: float | None = None
    task: asyncio.Task[None] | None = None
    cancelled: Error | None = None
    answered: bool = False

    def cancel(self, code: str, message: str) -> None:
        # Only once, so that a handler's clean-up is not cut short in turn.
        if self.task and not self.cancelled:
            self.cancelled = Error(code, message)
            self.task.get_loop().call_soon(self.task.cancel)  # by then the task has begun


serving: ContextVar[Taken | None] = ContextVar("serving", default=None)


class Link:
    """The plugin's end of a connection, after hello and welcome."""

    def __init__(self, welcome: Frame.Welcome, grant: int, serve: Serve) -> None:
        self.node = welcome.node
        self.limit = welcome.max_message_bytes
        self.loop = asyncio.get_running_loop()
        # Credit bounds what can wait here.
        self.outbox: asyncio.Queue[Frame] = asyncio.Queue()
        self.tasks: set[asyncio.Task[object]] = set()
        self.ended = False
        self._serve = serve
        self._grant = grant
        self._begun = 0
        self._credit = asyncio.Semaphore(welcome.credit)
        self._ids = itertools.count(1)
        self._asked: dict[int, tuple[asyncio.Future[Frame.Answer | None], bool]] = {}
        self._taken: dict[int, Taken] = {}

    def tell(self, frame: Frame) -> None:
        if not self.ended:
            self.outbox.put_nowait(frame)

    def receive(self, frame: Frame) -> None:
        match frame.WhichOneof("kind"):
            case "answer":
                self._hear(frame.id, frame.answer)
            case "cancel":
                if taken := self._taken.get(frame.id):
                    taken.cancel("cancelled", "the caller stopped waiting")
            case _ if frame.id:
                self._take(frame)

    def end(self) -> None:
        """Fail this side's requests, and cancel the node's."""
        self.ended = True
        for asked in list(self._asked):
            self._hear(asked, None)
        for taken in self._taken.values():
            taken.cancel("cancelled", "the connection has ended")

    def spawn(self, work: Coroutine[object, object, object]) -> None:
        self._track(self.loop.create_task(work))

    def _track(self, task: asyncio.Task[object]) -> None:
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def begin(self, begin: Frame.Begin, timeout: float | None) -> tuple[int, Frame.Answer]:
        """Run an exchange once there is credit for it, and return its id and its answer."""
        if (parent := serving.get()) and parent.link is self and parent.is_exchange:
            begin.parent = parent.id
        try:
            async with asyncio.timeout(timeout) as limit:
                await self._credit.acquire()
                request = Frame(begin=begin)
                if (deadline := limit.when()) is not None:
                    request.timeout_micros = max(int(min(deadline - self.loop.time(), 1e9) * 1e6), 1)
                answer = await self.ask(request)
                return request.id, answer
        except TimeoutError:
            raise Error("deadline", "no answer in time") from None

    async def ask(self, request: Frame) -> Frame.Answer:
        request.id = next(self._ids)
        answered: asyncio.Future[Frame.Answer | None] = self.loop.create_future()
        self._asked[request.id] = answered, request.HasField("begin")
        if self.ended:
            self._hear(request.id, None)  # passes the credit on to the next that waits
            raise Error("unavailable", f"the connection to node {self.node} has ended")
        self.tell(request)
        try:
            answer = await answered
        except asyncio.CancelledError:
            if request.id in self._asked:
                self.tell(Frame(id=request.id, cancel=Frame.Cancel()))
            elif not answered.cancelled():
                self._discard(request.id, answered.result())
            raise
        if answer is None:
            raise Error("outcome-unknown", f"the connection to node {self.node} ended before the answer came")
        return answer

    def closing(self, exchange: int, verdict: Failure | None) -> Frame:
        """Return a close. If it is told and not asked, its answer is ignored."""
        failure = None if verdict is None else wire.from_failure(verdict, self.limit)
        return Frame(id=next(self._ids), close=Frame.Close(exchange=exchange, verdict=failure))

    def _hear(self, request: int, answer: Frame.Answer | None) -> None:
        if request not in self._asked:
            return
        answered, is_exchange = self._asked.pop(request)
        if is_exchange:
            self._credit.release()
        if answered.cancelled():
            self._discard(request, answer)
        else:
            answered.set_result(answer)

    def _discard(self, exchange: int, answer: Frame.Answer | None) -> None:
        if answer is not None and answer.listening:
            self.tell(self.closing(exchange, Error("cancelled", "the caller stopped waiting")))

    def _take(self, request: Frame) -> None:
        taken = Taken(self, request.id, request.HasField("begin"), request.begin.trace)
        if taken.id in self._taken or (taken.is_exchange and self._begun >= self._grant):
            refusal = f"the request repeats an id, or is past the credit of {self._grant}"
            self.tell(Frame(id=taken.id, answer=self.failed(Error("overloaded", refusal))))
            return
        self._taken[taken.id] = taken
        self._begun += taken.is_exchange
        taken.task = self.loop.create_task(self._work(taken, request))
        self._track(taken.task)

    async def _work(self, taken: Taken, request: Frame) -> None:
        serving.set(taken)
        timer = None
        if (timeout := request.timeout_micros / 1e6) > 0:
            taken.deadline = time.monotonic() + timeout
            timer = self.loop.call_later(timeout, taken.cancel, "deadline", "no answer in time")
        try:
            answer = await self._serve(request)
        except asyncio.CancelledError:
            answer = self.failed(taken.cancelled or Error("internal", "the handler raised CancelledError"))
        except BaseException as raised:  # even sys.exit costs only its exchange
            answer = self.failed(raised)
        if timer:
            timer.cancel()
        taken.answered = True
        del self._taken[taken.id]
        self._begun -= taken.is_exchange
        self.tell(Frame(id=taken.id, answer=answer))

    def failed(self, raised: BaseException) -> Frame.Answer:
        try:
            failure = wire.from_failure(wire.as_failure(raised), self.limit)
        except Exception:  # its own __str__ or __init__ is broken, and the node still needs an answer
            failure = wire.from_failure(Error("internal", type(raised).__name__), self.limit)
        return Frame.Answer(failure=failure)
