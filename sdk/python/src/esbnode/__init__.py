"""Write esbnode plugins: subclass Service or Inbound, and hand the class to run."""

from ._exchange import Answer, Exchange, Pattern
from ._message import Attachment, Error, Failure, Fault, Message
from ._run import run
from ._settings import Settings
from ._unit import Inbound, Service

__all__ = [
    "Answer",
    "Attachment",
    "Error",
    "Exchange",
    "Failure",
    "Fault",
    "Inbound",
    "Message",
    "Pattern",
    "Service",
    "Settings",
    "run",
]
