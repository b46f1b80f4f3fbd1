"""Results as pandas DataFrames, by way of `tailmark export`."""

from __future__ import annotations

import importlib.util
import io
import os
import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ._errors import INTERRUPTED, error_for
from ._process import StrPath, started
from ._progress import Progress

if TYPE_CHECKING:
    from pandas import DataFrame


class Tables:
    """The runs and requests of some results. Each table is read when it is first used."""

    def __init__(self, *paths: StrPath, all_phases: bool = False) -> None:
        self._paths = paths
        self._all_phases = all_phases
        self._cwd = Path.cwd()

    @cached_property
    def runs(self) -> DataFrame:
        """A row for each run, with every metric. `counted` is false for a run that the summary leaves out."""
        return self._export()

    @cached_property
    def requests(self) -> DataFrame:
        """A row for each measured request. `file` and `run` join it to `runs`."""
        return self._export(requests=True, all_phases=self._all_phases)

    def __repr__(self) -> str:
        return f"<.runs and .requests of {', '.join(os.fspath(path) for path in self._paths)}>"

    def _export(self, **settings: bool) -> DataFrame:
        try:
            import pandas
        except ImportError as error:
            raise ImportError("DataFrames need pandas: pip install pandas pyarrow") from error
        has_parquet = importlib.util.find_spec("pyarrow") is not None
        request = {"files": self._paths, "format": "parquet" if has_parquet else "jsonl", **settings}
        with started("export", request, Progress(), ["--no-config"], self._cwd) as process:
            response = process.wait()
        if process.was_interrupted or response.exit_code:
            raise error_for(INTERRUPTED if process.was_interrupted else response.exit_code, response.reason or "")
        for message in response.warnings:
            warnings.warn(message, stacklevel=2)
        rows = io.BytesIO(response.output)
        if has_parquet:
            table = pandas.read_parquet(rows)
        else:
            table = pandas.read_json(rows, lines=True, dtype=False, convert_dates=False, precise_float=True)
        # The export of a single file does not name it.
        if "file" not in table:
            table.insert(0, "file", pandas.Series(os.fspath(self._paths[0]), index=table.index, dtype=object))
        if "started_at" in table:
            table["started_at"] = pandas.to_datetime(table["started_at"], utc=True, format="ISO8601")
        return table


def load(*paths: StrPath | Iterable[StrPath], all_phases: bool = False) -> Tables:
    """Open results, folders of them, or other tools' files as DataFrames: `.runs` and `.requests`.

    Args:
        paths: Files, folders, results, or lists of those
        all_phases: Also list the requests of the warm-up and the drain
    """
    groups = ([it] if isinstance(it, (str, os.PathLike)) else it for it in paths)
    return Tables(*(path for group in groups for path in group), all_phases=all_phases)
