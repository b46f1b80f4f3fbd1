"""An exception for each exit code."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._result import Result


class _WithResult(BaseException):
    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result
        """What was measured and saved, if anything."""


class TailmarkError(_WithResult, Exception):
    """The base of all errors. By itself, it means that the binary is missing, crashed or was killed."""


class UsageError(TailmarkError):
    """Bad arguments or input."""


class NoMeasurement(TailmarkError):
    """There is no valid measurement: the server was unreachable or lost, or too many requests failed."""


class GateFailed(TailmarkError):
    """A gate, an SLO or a check failed. Only `Result.check` raises it."""


class Inconclusive(TailmarkError):
    """A gate or an SLO could not be decided. Only `Result.check` raises it."""


class Interrupted(_WithResult, KeyboardInterrupt):
    """The command was interrupted, and saved what it had measured. `except Exception` does not catch it."""


INTERRUPTED = 130
_BY_EXIT_CODE: dict[int, type[_WithResult]] = {
    1: GateFailed,
    2: UsageError,
    3: Inconclusive,
    4: NoMeasurement,
    INTERRUPTED: Interrupted,
}


def is_verdict(exit_code: int) -> bool:
    """Whether the command did its work, whatever it found."""
    return exit_code == 0 or _BY_EXIT_CODE.get(exit_code) in (GateFailed, Inconclusive)


def error_for(exit_code: int, reason: str, result: Result | None = None) -> BaseException:
    return _BY_EXIT_CODE.get(exit_code, TailmarkError)(reason, result)
