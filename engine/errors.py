"""Errors whose message is one line that a user can act on."""


class CopbError(Exception):
    """Base of every error that copb raises on purpose."""


class InputError(CopbError, ValueError):
    """A file or option is wrong. The message names it, the cause and, where there is one, the fix."""


class RunStopped(CopbError):
    """The run stopped early and lost nothing: the same command carries on."""
