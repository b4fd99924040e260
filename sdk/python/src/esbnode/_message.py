"""What an exchange carries: messages and failures."""

import json
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self


@dataclass(slots=True)
class Attachment:
    """A named part that travels beside the body."""

    name: str
    data: bytes
    content_type: str = ""


@dataclass(slots=True)
class Message:
    """A request or a reply. Its id stays the same when it is delivered again."""

    body: bytes = b""
    _: KW_ONLY
    id: str = ""
    content_type: str = ""
    operation: str = ""
    key: str = ""
    priority: int = 0
    properties: dict[str, str | int | float | bool] = field(default_factory=dict)
    headers: dict[str, list[bytes]] = field(default_factory=dict)
    attachments: list[Attachment] = field(default_factory=list)

    @classmethod
    def from_json(cls, value: object) -> Self:
        """Return a message whose body is the value as JSON."""
        text = json.dumps(value, separators=(",", ":"), allow_nan=False)
        return cls(text.encode(), content_type="application/json")

    def json(self) -> Any:
        """Parse the body. An empty one is None, and one that is not JSON raises the fault "invalid"."""
        try:
            return json.loads(self.body) if self.body else None
        except ValueError as cause:
            raise Fault("invalid", f"the body is not JSON: {cause}") from None


class Failure(Exception):
    """A Fault or an Error. Catch this, and raise one of those.

    `detail` is any JSON value, `reply` the provider's own form of the failure,
    such as a backend's HTTP response, and `service` where it arose.
    """

    def __init__(
        self, code: str, message: str, *, detail: Any = None, reply: Message | None = None, service: str = ""
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.detail = detail
        self.reply = reply
        self.service = service

    def __str__(self) -> str:
        place = f" in {self.service}" if self.service else ""
        return f"{self.code}{place}: {self.message}"


class Fault(Failure):
    """A business answer. It is never retried."""


class Error(Failure):
    """A failure to process, which another attempt may get past."""
