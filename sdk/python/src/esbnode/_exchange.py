"""The two sides of an exchange, and the moves that its pattern allows."""

from collections.abc import Awaitable, Callable
from typing import Literal, TypeAlias

from . import _wire as wire
from ._link import Link
from ._message import Error, Failure, Fault, Message
from .v1 import message_pb2 as pb
from .v1.plugin_pb2 import Frame

Pattern: TypeAlias = Literal["in-out", "in-only", "robust-in-only", "in-optional-out"]
Listener: TypeAlias = Callable[[Failure | None], Awaitable[None] | None]

PATTERNS: dict[Pattern, pb.Pattern] = {
    "in-out": pb.PATTERN_IN_OUT,
    "in-only": pb.PATTERN_IN_ONLY,
    "robust-in-only": pb.PATTERN_ROBUST_IN_ONLY,
    "in-optional-out": pb.PATTERN_IN_OPTIONAL_OUT,
}
_NAMES = {number: name for name, number in PATTERNS.items()}


def to_pattern(number: pb.Pattern) -> Pattern:
    if name := _NAMES.get(number or pb.PATTERN_IN_OUT):
        return name
    raise Error("invalid", f"there is no pattern {number}")


def allows_reply(pattern: Pattern) -> bool:
    return pattern in ("in-out", "in-optional-out")


def check_verdict(pattern: Pattern, replied: bool, verdict: Failure | None) -> None:
    if isinstance(verdict, Fault) and not (replied and pattern == "in-optional-out"):
        met = "a reply" if replied else "a fault"
        raise Error("illegal-move", f"the {pattern} pattern does not let a consumer meet {met} with a fault")


class Exchange:
    """The provider's side of an exchange."""

    def __init__(self, request: Message, pattern: Pattern = "in-out") -> None:
        self.request = request
        self.pattern = pattern
        self._listener: Listener | None = None

    def on_close(self, listener: Listener) -> None:
        """Ask to hear, exactly once, the consumer's verdict on a reply or a fault: None for done.

        If the verdict is a Fault, the listener has the last word: it returns for done, or raises an Error.
        """
        self._listener = listener


class Answer:
    """The consumer's side of an answered exchange: a `reply`, a `fault`, or neither for done."""

    def __init__(self, link: Link, exchange: int, pattern: Pattern, answer: Frame.Answer) -> None:
        failure = wire.to_failure(answer.failure) if answer.HasField("failure") else None
        if failure is not None and not isinstance(failure, Fault):
            raise failure
        self.fault: Fault | None = failure
        self.reply: Message | None = wire.to_message(answer.reply) if answer.HasField("reply") else None
        self.served_by: str = answer.served_by
        self._link = link
        self._exchange = exchange
        self._pattern = pattern
        self._listening = answer.listening
        self._open = self.reply is not None or self.fault is not None

    async def close(self, verdict: Failure | None = None) -> None:
        """Follow a reply or a fault with None for done, or with an Error. Neither waits for the provider.

        In in-optional-out a reply may be met with a Fault, and the provider's error is then raised here.
        """
        if not self._open:
            raise Error("illegal-move", "the exchange has no reply or fault left to close")
        check_verdict(self._pattern, self.reply is not None, verdict)
        self._open = False
        if not self._listening:
            return
        closing = self._link.closing(self._exchange, verdict)
        if not isinstance(verdict, Fault):
            self._link.tell(closing)
        elif (last := await self._link.ask(closing)).HasField("failure"):
            raise wire.to_failure(last.failure)
