"""The ways in which a request or a conversation can fail."""

from enum import StrEnum
from typing import NamedTuple

from copb.errors import CopbError, RunStopped


class ConversationFailed(CopbError):
    """One conversation got no usable answer in all its attempts. Others may go on."""


class AnswerPending(RunStopped):
    """The conversation's next question awaits a batch round. Others should go on, to fill that round."""


class Cause(StrEnum):
    RATE_LIMITED = "rate_limited"
    OVERLOADED = "overloaded"
    SERVER_ERROR = "server_error"
    UNREACHABLE = "unreachable"
    CONNECTION_LOST = "connection_lost"
    STALLED = "stalled"
    NO_DESCRIPTORS = "no_descriptors"
    UNUSABLE = "unusable"
    TRUNCATED = "truncated"
    REJECTED = "rejected"
    CONTEXT_TOO_SHORT = "context_too_short"
    DENIED = "denied"
    """A wrong key, a wrong model name or an empty account: asking again cannot help."""


BAD_REPLIES = frozenset({Cause.UNUSABLE, Cause.TRUNCATED})
REJECTIONS = frozenset({Cause.REJECTED, Cause.CONTEXT_TOO_SHORT})
REQUEST_FAULTS = BAD_REPLIES | REJECTIONS
"""The server is up, and something is wrong with this request or its reply."""
STRAINS = frozenset({Cause.RATE_LIMITED, Cause.OVERLOADED, Cause.STALLED})
OUTAGES = STRAINS | {Cause.SERVER_ERROR, Cause.UNREACHABLE, Cause.CONNECTION_LOST}


class Usage(NamedTuple):
    input: int
    """The whole prompt, cached tokens included."""
    output: int
    cache_read: int = 0
    cache_write: int = 0


NOT_BILLED = Usage(0, 0)


class Fault(Exception):
    """One attempt failed. A `usage` of None means that it may have been billed in full."""

    def __init__(self, cause: Cause, message: str, usage: Usage | None = None, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.cause = cause
        self.usage = usage
        self.wait_s = wait_s
