"""The error that users see."""


class FootfallError(Exception):
    """A fault that the user can mend. Shown without a traceback, so it must name the cause.

    The message reaches logs, so it never quotes a visitor's id.
    """


class TransientError(FootfallError):
    """A fault that may pass by itself, such as a server that is away. A scheduler tries again."""
