"""What a command returns."""

from __future__ import annotations

import html
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._errors import INTERRUPTED, TailmarkError, UsageError, error_for, is_verdict
from ._process import Response, StrPath, started
from ._progress import Progress, for_this_session, preformatted
from ._tables import Tables

if TYPE_CHECKING:
    from pandas import DataFrame

# The frame keeps the page's and the notebook's styles apart, and the sandbox keeps its script from the notebook.
_FRAME = (
    '<iframe srcdoc="{}" title="tailmark report" sandbox="allow-scripts allow-downloads" '
    'style="width:100%;height:760px;box-sizing:border-box;border:1px solid #8884;resize:vertical"></iframe>'
)
# Without it, a link within the page would load the notebook into the frame.
_HEAD = '<head><base href="about:srcdoc">'


class Result:
    """It prints as the terminal's answer, shows its report in a notebook, and can be passed wherever a file can."""

    def __init__(self, response: Response, cwd: Path) -> None:
        self.text: str = response.output.decode(errors="replace").strip("\n")
        """The answer, its table and its warnings."""
        self.data: dict[str, Any] = response.data or {}
        """What `--json` prints. `result["key"]` reads it too."""
        self.path: Path | None = cwd / response.path if response.path else None
        """The file that the command wrote or showed."""
        self.exit_code: int = response.exit_code
        self.reason: str | None = response.reason
        """Why the exit code is not 0."""
        self._cwd = cwd
        self._report = response.report
        self._versions = self._current_versions()

    @property
    def passed(self) -> bool:
        """False if a gate, an SLO or a check failed or was inconclusive, or a stored result is not valid."""
        return self.exit_code == 0

    def check(self) -> Result:
        """Raises `GateFailed` or `Inconclusive` unless it passed."""
        if not self.passed:
            raise error_for(self.exit_code, self.reason or "", self)
        return self

    @cached_property
    def runs(self) -> DataFrame:
        """A row for each run."""
        return Tables(self).runs

    @cached_property
    def requests(self) -> DataFrame:
        """A row for each measured request."""
        return Tables(self).requests

    @cached_property
    def html(self) -> str | None:
        """The report's page, or None for a command that has none."""
        if self._report is None:
            return None
        self._require_unchanged()
        with started("report", {**self._report, "format": "html"}, Progress(), ["--no-config"], self._cwd) as process:
            response = process.wait()
        if process.was_interrupted or not response.output:
            raise error_for(INTERRUPTED if process.was_interrupted else response.exit_code, response.reason or "")
        return response.output.decode()

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __bool__(self) -> bool:
        """`if tailmark.compare(...)` must not pass a failed gate."""
        return self.passed

    def __fspath__(self) -> str:
        if self.path is None:
            raise UsageError("this result has no file; pass one that was measured, imported or shown")
        self._require_unchanged()
        # Reports name a result by the path that they were given.
        return str(self.path.relative_to(Path.cwd()) if self.path.is_relative_to(Path.cwd()) else self.path)

    def __repr__(self) -> str:
        return self.text or (f"Wrote {self.path}" if self.path else self.reason or "Done")

    def _repr_html_(self) -> str:
        text = repr(self)
        try:
            page = self.html
        except TailmarkError as error:
            return preformatted(f"{text}\n\nNo report: {error}")
        if page is None:
            return preformatted(text)
        # The text stays where a viewer removes frames, as GitHub's does.
        headline, _, rest = text.partition("\n")
        folded = f"<details><summary>{html.escape(headline)}</summary>{preformatted(rest)}</details>"
        return folded + _FRAME.format(html.escape(page.replace("<head>", _HEAD, 1)))

    def _current_versions(self) -> dict[str, tuple[int, int] | None]:
        files = [*(self._report or {}).get("files", []), *([str(self.path)] if self.path else [])]
        return {file: _version(self._cwd / file) for file in files}

    def _require_unchanged(self) -> None:
        """A later command may have saved under the same name, and its values must not pass for these."""
        for file, version in self._current_versions().items():
            if version != self._versions[file]:
                raise UsageError(f"{file} was replaced or removed after this result; give each its own output")


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def execute(command: str, /, config: StrPath | bool, verbose: bool, progress: bool, **settings: Any) -> Result:
    flags = ["--verbose"] if verbose else []
    if config is not True:
        flags.append("--no-config" if config is False else f"--config={os.fspath(config)}")
    cwd = Path.cwd()
    with started(command, settings, for_this_session() if progress else Progress(), flags, cwd) as process:
        response = process.wait()
    result = Result(response, cwd)
    if (response.is_stored or is_verdict(response.exit_code)) and not process.was_interrupted:
        return result
    reason = response.reason or "interrupted"
    if response.path:
        reason += f"\nThe result is this exception's .result, and tailmark.show({response.path!r}) opens it."
    exit_code = INTERRUPTED if process.was_interrupted else response.exit_code
    raise error_for(exit_code, reason, result if response.data or response.path else None)
