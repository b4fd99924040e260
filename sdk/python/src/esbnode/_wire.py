"""The protobuf forms of messages and failures. Nothing that leaves here can break the stream."""

import json
import logging

from ._message import Attachment, Error, Failure, Fault, Message
from .v1 import message_pb2 as pb

MAX_METADATA_BYTES = 256 << 10
MAX_TEXT_BYTES = 64 << 10

log = logging.getLogger("esbnode")


def from_message(message: Message, limit: int) -> pb.Message:
    if not isinstance(message, Message):
        raise Error("invalid", f"an exchange carries an esbnode.Message, not {type(message).__name__}")
    try:
        encoded = pb.Message(
            id=message.id,
            body=message.body,
            content_type=message.content_type,
            operation=message.operation,
            key=message.key,
            priority=message.priority,
            properties={name: _from_value(name, value) for name, value in message.properties.items()},
            headers=[pb.Header(name=name, values=values) for name, values in message.headers.items()],
            attachments=[
                pb.Attachment(name=part.name, content_type=part.content_type, data=part.data)
                for part in message.attachments
            ],
        )
        content = len(message.body) + sum(len(part.data) for part in message.attachments)
    except (AttributeError, TypeError, ValueError) as cause:
        raise Error("invalid", f"a field of the message cannot be sent: {cause}") from None
    if content > limit:
        raise Error("too-large", f"the message has {content} bytes, and the message limit is {limit}")
    if (metadata := encoded.ByteSize() - content) > MAX_METADATA_BYTES:
        raise Error(
            "too-large",
            f"the message's properties and headers have {metadata} bytes, "
            f"and the metadata limit is {MAX_METADATA_BYTES}",
        )
    return encoded


def _from_value(name: str, value: object) -> pb.Value:
    match value:
        case bool():
            return pb.Value(bool_value=value)
        case int():
            return pb.Value(long_value=value)
        case float():
            return pb.Value(double_value=value)
        case str():
            return pb.Value(string_value=value)
    raise TypeError(f"property {name!r} is {type(value).__name__}, not str, int, float or bool")


def to_message(encoded: pb.Message) -> Message:
    headers: dict[str, list[bytes]] = {}
    for header in encoded.headers:
        headers.setdefault(header.name, []).extend(header.values)
    return Message(
        encoded.body,
        id=encoded.id,
        content_type=encoded.content_type,
        operation=encoded.operation,
        key=encoded.key,
        priority=encoded.priority,
        properties={
            name: getattr(value, kind)
            for name, value in encoded.properties.items()
            if (kind := value.WhichOneof("kind"))
        },
        headers=headers,
        attachments=[Attachment(part.name, part.data, part.content_type) for part in encoded.attachments],
    )


def as_failure(raised: BaseException) -> Failure:
    """Return what crosses the bus for an exception. An unexpected one is logged with its traceback."""
    if isinstance(raised, Failure):
        return raised
    if isinstance(raised, TimeoutError):
        return Error("deadline", str(raised) or "no answer in time")
    log.error("a handler raised an exception", exc_info=raised)
    return Error("internal", f"{type(raised).__name__}: {raised}")


def from_failure(failure: Failure, limit: int) -> pb.Failure:
    try:
        reply = None if failure.reply is None else from_message(failure.reply, limit)
    except Error as refusal:
        return from_failure(Error(refusal.code, f"the reply is refused: {refusal.message}"), limit)
    return pb.Failure(
        kind="fault" if isinstance(failure, Fault) else "error",
        code=bounded(failure.code or "internal"),
        message=bounded(failure.message),
        service=bounded(failure.service),
        detail=_from_detail(failure.detail),
        reply=reply,
    )


def _from_detail(detail: object) -> str:
    if detail is None:
        return ""
    try:
        text = json.dumps(detail, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError):
        text = json.dumps(repr(detail))
    # Cut JSON is no longer JSON, so its beginning goes as a string.
    return text if len(text) <= MAX_TEXT_BYTES else json.dumps(text[: MAX_TEXT_BYTES // 8])


def to_failure(encoded: pb.Failure) -> Failure:
    return (Fault if encoded.kind == "fault" else Error)(
        encoded.code,
        encoded.message,
        detail=json.loads(encoded.detail) if encoded.detail else None,
        reply=to_message(encoded.reply) if encoded.HasField("reply") else None,
        service=encoded.service,
    )


def bounded(text: object) -> str:
    return str(text).encode(errors="replace")[:MAX_TEXT_BYTES].decode(errors="ignore")
