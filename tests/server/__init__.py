"""A model server on loopback that refuses whatever a real provider would refuse."""

from tests.server.request import Request
from tests.server.script import Fault, Reply
from tests.server.strict import StrictServer

__all__ = ["Fault", "Reply", "Request", "StrictServer"]
