"""Assay in process: a policy for an agent's tool calls that also says what would work."""

from ._errors import Refused, Withheld
from ._guard import Guard, Policy
from ._native import PolicyError
from ._payloads import Decision
from ._session import MCPSession

__all__ = ["Decision", "Guard", "MCPSession", "Policy", "PolicyError", "Refused", "Withheld"]
