from esbnode.v1 import message_pb2 as _message_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Frame(_message.Message):
    __slots__ = ("id", "timeout_micros", "hello", "welcome", "begin", "close", "deploy", "step", "ping", "answer", "cancel", "health", "leave")
    class Hello(_message.Message):
        __slots__ = ("protocol_version", "name", "version", "service_schema", "inbound_schema", "credit")
        PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        VERSION_FIELD_NUMBER: _ClassVar[int]
        SERVICE_SCHEMA_FIELD_NUMBER: _ClassVar[int]
        INBOUND_SCHEMA_FIELD_NUMBER: _ClassVar[int]
        CREDIT_FIELD_NUMBER: _ClassVar[int]
        protocol_version: int
        name: str
        version: str
        service_schema: str
        inbound_schema: str
        credit: int
        def __init__(self, protocol_version: _Optional[int] = ..., name: _Optional[str] = ..., version: _Optional[str] = ..., service_schema: _Optional[str] = ..., inbound_schema: _Optional[str] = ..., credit: _Optional[int] = ...) -> None: ...
    class Welcome(_message.Message):
        __slots__ = ("node", "credit", "max_message_bytes")
        NODE_FIELD_NUMBER: _ClassVar[int]
        CREDIT_FIELD_NUMBER: _ClassVar[int]
        MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
        node: str
        credit: int
        max_message_bytes: int
        def __init__(self, node: _Optional[str] = ..., credit: _Optional[int] = ..., max_message_bytes: _Optional[int] = ...) -> None: ...
    class Begin(_message.Message):
        __slots__ = ("unit", "to", "pattern", "message", "parent", "trace")
        UNIT_FIELD_NUMBER: _ClassVar[int]
        TO_FIELD_NUMBER: _ClassVar[int]
        PATTERN_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        PARENT_FIELD_NUMBER: _ClassVar[int]
        TRACE_FIELD_NUMBER: _ClassVar[int]
        unit: int
        to: str
        pattern: _message_pb2.Pattern
        message: _message_pb2.Message
        parent: int
        trace: _message_pb2.Trace
        def __init__(self, unit: _Optional[int] = ..., to: _Optional[str] = ..., pattern: _Optional[_Union[_message_pb2.Pattern, str]] = ..., message: _Optional[_Union[_message_pb2.Message, _Mapping]] = ..., parent: _Optional[int] = ..., trace: _Optional[_Union[_message_pb2.Trace, _Mapping]] = ...) -> None: ...
    class Close(_message.Message):
        __slots__ = ("exchange", "verdict")
        EXCHANGE_FIELD_NUMBER: _ClassVar[int]
        VERDICT_FIELD_NUMBER: _ClassVar[int]
        exchange: int
        verdict: _message_pb2.Failure
        def __init__(self, exchange: _Optional[int] = ..., verdict: _Optional[_Union[_message_pb2.Failure, _Mapping]] = ...) -> None: ...
    class Deploy(_message.Message):
        __slots__ = ("unit", "namespace", "assembly", "config", "service", "to", "pattern", "operation")
        UNIT_FIELD_NUMBER: _ClassVar[int]
        NAMESPACE_FIELD_NUMBER: _ClassVar[int]
        ASSEMBLY_FIELD_NUMBER: _ClassVar[int]
        CONFIG_FIELD_NUMBER: _ClassVar[int]
        SERVICE_FIELD_NUMBER: _ClassVar[int]
        TO_FIELD_NUMBER: _ClassVar[int]
        PATTERN_FIELD_NUMBER: _ClassVar[int]
        OPERATION_FIELD_NUMBER: _ClassVar[int]
        unit: int
        namespace: str
        assembly: str
        config: str
        service: str
        to: str
        pattern: _message_pb2.Pattern
        operation: str
        def __init__(self, unit: _Optional[int] = ..., namespace: _Optional[str] = ..., assembly: _Optional[str] = ..., config: _Optional[str] = ..., service: _Optional[str] = ..., to: _Optional[str] = ..., pattern: _Optional[_Union[_message_pb2.Pattern, str]] = ..., operation: _Optional[str] = ...) -> None: ...
    class Step(_message.Message):
        __slots__ = ("unit", "action")
        class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = ()
            ACTION_UNSPECIFIED: _ClassVar[Frame.Step.Action]
            ACTION_START: _ClassVar[Frame.Step.Action]
            ACTION_STOP: _ClassVar[Frame.Step.Action]
            ACTION_UNDEPLOY: _ClassVar[Frame.Step.Action]
        ACTION_UNSPECIFIED: Frame.Step.Action
        ACTION_START: Frame.Step.Action
        ACTION_STOP: Frame.Step.Action
        ACTION_UNDEPLOY: Frame.Step.Action
        UNIT_FIELD_NUMBER: _ClassVar[int]
        ACTION_FIELD_NUMBER: _ClassVar[int]
        unit: int
        action: Frame.Step.Action
        def __init__(self, unit: _Optional[int] = ..., action: _Optional[_Union[Frame.Step.Action, str]] = ...) -> None: ...
    class Ping(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Answer(_message.Message):
        __slots__ = ("reply", "failure", "listening", "served_by")
        REPLY_FIELD_NUMBER: _ClassVar[int]
        FAILURE_FIELD_NUMBER: _ClassVar[int]
        LISTENING_FIELD_NUMBER: _ClassVar[int]
        SERVED_BY_FIELD_NUMBER: _ClassVar[int]
        reply: _message_pb2.Message
        failure: _message_pb2.Failure
        listening: bool
        served_by: str
        def __init__(self, reply: _Optional[_Union[_message_pb2.Message, _Mapping]] = ..., failure: _Optional[_Union[_message_pb2.Failure, _Mapping]] = ..., listening: _Optional[bool] = ..., served_by: _Optional[str] = ...) -> None: ...
    class Cancel(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Health(_message.Message):
        __slots__ = ("unit", "problem")
        UNIT_FIELD_NUMBER: _ClassVar[int]
        PROBLEM_FIELD_NUMBER: _ClassVar[int]
        unit: int
        problem: str
        def __init__(self, unit: _Optional[int] = ..., problem: _Optional[str] = ...) -> None: ...
    class Leave(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MICROS_FIELD_NUMBER: _ClassVar[int]
    HELLO_FIELD_NUMBER: _ClassVar[int]
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    BEGIN_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    DEPLOY_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    PING_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    LEAVE_FIELD_NUMBER: _ClassVar[int]
    id: int
    timeout_micros: int
    hello: Frame.Hello
    welcome: Frame.Welcome
    begin: Frame.Begin
    close: Frame.Close
    deploy: Frame.Deploy
    step: Frame.Step
    ping: Frame.Ping
    answer: Frame.Answer
    cancel: Frame.Cancel
    health: Frame.Health
    leave: Frame.Leave
    def __init__(self, id: _Optional[int] = ..., timeout_micros: _Optional[int] = ..., hello: _Optional[_Union[Frame.Hello, _Mapping]] = ..., welcome: _Optional[_Union[Frame.Welcome, _Mapping]] = ..., begin: _Optional[_Union[Frame.Begin, _Mapping]] = ..., close: _Optional[_Union[Frame.Close, _Mapping]] = ..., deploy: _Optional[_Union[Frame.Deploy, _Mapping]] = ..., step: _Optional[_Union[Frame.Step, _Mapping]] = ..., ping: _Optional[_Union[Frame.Ping, _Mapping]] = ..., answer: _Optional[_Union[Frame.Answer, _Mapping]] = ..., cancel: _Optional[_Union[Frame.Cancel, _Mapping]] = ..., health: _Optional[_Union[Frame.Health, _Mapping]] = ..., leave: _Optional[_Union[Frame.Leave, _Mapping]] = ...) -> None: ...
