"""Runs the binary: `tailmark call` reads a JSON request on standard input, and writes a JSON response to a file."""

from __future__ import annotations

import codecs
import json
import os
import selectors
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Union

from ._errors import INTERRUPTED, TailmarkError, UsageError
from ._progress import Notebook, Progress, Terminal

StrPath = Union[str, os.PathLike[str]]

# A process that the command left behind can hold its pipe open, so the end of the pipe is not waited for.
_EXIT_CHECK_SECONDS = 1.0
# Jupyter sets it, and the text would then hold escape codes.
_FORCES_COLOUR = "CLICOLOR_FORCE"


def binary() -> str:
    """The one that was installed with this package, never another on PATH, whose keys may differ."""
    if named := os.environ.get("TAILMARK_BINARY"):
        return named
    above = Path(__file__).parents
    # `pip install --target`; PREFIX/lib/pythonX.Y/site-packages; an editable install.
    folders = [above[1] / "bin", above[min(4, len(above) - 1)] / "bin", Path(sysconfig.get_path("scripts"))]
    for folder in folders:
        if (folder / "tailmark").is_file():
            return str(folder / "tailmark")
    raise TailmarkError("the tailmark binary is missing; reinstall the wheel, or set TAILMARK_BINARY to its path")


def schema(name: str = "result") -> dict[str, Any]:
    """The JSON Schema of a result, a raw record or an experiment's file."""
    ran = subprocess.run([binary(), "schema", "--", name], capture_output=True, encoding="utf-8", check=False)
    if ran.returncode:
        raise UsageError(ran.stderr.split("\n\n")[0].removeprefix("error: "))
    return dict(json.loads(ran.stdout))


def _plain(value: object) -> object:
    """For the values that JSON lacks."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    # NumPy's and pandas' numbers and arrays.
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a {type(value).__name__} can't be a setting")


def _flattened(value: object) -> object:
    """Lets `f(a, b)` and `f([a, b])` mean the same."""
    if not isinstance(value, list):
        return value
    return [item for part in value for item in (part if isinstance(part, list) else [part])]


def _encoded(settings: Mapping[str, object]) -> dict[str, object]:
    encoded = {}
    for name, value in settings.items():
        try:
            # A key that is a Python keyword has a trailing underscore.
            encoded[name.rstrip("_")] = _flattened(json.loads(json.dumps(value, default=_plain, allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise UsageError(f"{name}: {error}") from None
    return encoded


@dataclass(frozen=True)
class Response:
    """What `src/call/mod.rs` responds, and the command's standard output."""

    exit_code: int
    reason: str | None = None
    is_stored: bool = False
    warnings: Sequence[str] = ()
    data: dict[str, Any] | None = None
    path: str | None = None
    report: dict[str, Any] | None = None
    output: bytes = b""


@dataclass
class Process:
    """A command that has been started."""

    popen: subprocess.Popen[bytes]
    progress: Progress
    output: Path
    response: Path
    was_interrupted: bool = False

    def wait(self) -> Response:
        """Passes interrupts on: the first makes the command save its result, and the second ends it at once."""
        while True:
            try:
                self._follow()
                return self._response()
            except KeyboardInterrupt:
                self.was_interrupted = True
                self.popen.send_signal(signal.SIGINT)

    def _follow(self) -> None:
        if (pipe := self.popen.stderr) is not None:
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            with selectors.DefaultSelector() as selector:
                selector.register(pipe, selectors.EVENT_READ)
                while (is_ready := bool(selector.select(_EXIT_CHECK_SECONDS))) or self.popen.poll() is None:
                    if is_ready:
                        if not (chunk := os.read(pipe.fileno(), 1 << 16)):
                            break
                        self.progress.write(decoder.decode(chunk))
        self.popen.wait()

    def _response(self) -> Response:
        if self.response.exists():
            return Response(**json.loads(self.response.read_bytes()), output=self.output.read_bytes())
        if self.was_interrupted or self.popen.returncode == INTERRUPTED:
            return Response(INTERRUPTED, "interrupted")
        code = self.popen.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
        raise TailmarkError(f"tailmark {how}\n{self.progress.tail}".strip())


@contextmanager
def started(
    command: str, settings: Mapping[str, object], progress: Progress, flags: Sequence[str] = (), cwd: Path | None = None
) -> Iterator[Process]:
    """The command has ended when the block is left, whatever ends the block."""
    with tempfile.TemporaryDirectory(prefix="tailmark-") as folder:
        output, response = Path(folder, "output"), Path(folder, "response.json")
        request = {
            "command": command,
            "settings": _encoded(settings),
            "flags": flags,
            "frames": isinstance(progress, Notebook),
            "response": str(response),
        }
        with output.open("wb") as stdout:
            try:
                # In its own session, it gets Ctrl-C only from here. A second one from the terminal would kill it.
                popen = subprocess.Popen(
                    [binary(), "call"],
                    stdin=subprocess.PIPE,
                    stdout=stdout,
                    stderr=None if isinstance(progress, Terminal) else subprocess.PIPE,
                    cwd=cwd,
                    env={name: value for name, value in os.environ.items() if name != _FORCES_COLOUR},
                    start_new_session=True,
                )
            except OSError as error:
                raise TailmarkError(f"tailmark can't be started: {error}") from None
        process = Process(popen, progress, output, response)
        try:
            assert popen.stdin is not None
            with suppress(BrokenPipeError), popen.stdin:
                popen.stdin.write(json.dumps(request).encode())
            yield process
        finally:
            popen.terminate()
            # Closed first, so that a full pipe can't keep the command from saving.
            if popen.stderr is not None:
                popen.stderr.close()
            popen.wait()
            progress.close()
