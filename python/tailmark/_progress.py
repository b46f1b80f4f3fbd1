"""Where a running command's progress goes."""

from __future__ import annotations

import html
import importlib
import os
import sys
from typing import Any

_NOTEBOOK_LINES = 6
_KEPT_CHARS = 4000


def preformatted(text: str) -> str:
    return f'<pre style="margin:0;white-space:pre-wrap">{html.escape(text)}</pre>'


class Progress:
    """Shows nothing, but keeps the end of the text to explain a crash."""

    def __init__(self) -> None:
        self.tail = ""

    def write(self, text: str) -> None:
        self.tail = (self.tail + text)[-_KEPT_CHARS:]

    def close(self) -> None:
        pass


class Terminal(Progress):
    """The binary gets standard error itself, and draws its live view there."""


class Log(Progress):
    def write(self, text: str) -> None:
        super().write(text)
        print(text, end="", file=sys.stderr, flush=True)


class Notebook(Progress):
    """The last few notes and the live view, updated in place, so that a long run does not fill the notebook."""

    def __init__(self) -> None:
        super().__init__()
        self._handle: Any = None
        self._frame = ""
        self._unfinished = ""

    def write(self, text: str) -> None:
        # Frames of the live view stand between form feeds, so notes and frames alternate.
        parts = (self._unfinished + text).split("\f")
        self._unfinished = "\f" + parts.pop() if len(parts) % 2 == 0 else ""
        super().write("".join(parts[::2]))
        self._frame = parts[-2] if len(parts) > 1 else self._frame
        notes = [line for line in self.tail.splitlines() if line.strip()]
        if shown := "\n".join([*notes[-_NOTEBOOK_LINES:], self._frame]).strip():
            self._show(shown)

    def close(self) -> None:
        if self._handle is not None:
            self._show("")

    def _show(self, text: str) -> None:
        bundle = {"text/plain": text, "text/html": preformatted(text)}
        if self._handle is None:
            self._handle = importlib.import_module("IPython.display").display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)


def for_this_session() -> Progress:
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        return Notebook()
    return Terminal() if sys.stderr is sys.__stderr__ and os.isatty(2) else Log()
