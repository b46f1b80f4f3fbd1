"""DataFrames."""

import importlib.util
import sys
from collections import Counter
from pathlib import Path

import pandas
import pytest

import tailmark
from tailmark import Result


def test_the_rows_agree_with_the_summary(base: Result) -> None:
    assert (len(base.runs), len(base.requests)) == (5, 500)
    assert base.runs["throughput_tok_s"].mean() == pytest.approx(base["summary"]["throughput_tok_s"]["mean"])
    by_run = base.requests.groupby("run")["ttft_ms"].quantile(0.95)
    assert by_run.to_list() == pytest.approx(base.runs["ttft_p95_ms"].to_list())


def test_many_files_make_one_table(base: Result, slow: Result) -> None:
    for tables in tailmark.load(base, slow), tailmark.load(Path().glob("*.json")), tailmark.load("."):
        joined = tables.requests.merge(tables.runs, on=["file", "run"])
        assert Counter(Path(file).name for file in joined["file"]) == {"base.json": 500, "slow.json": 500}
    assert tables.runs["started_at"].dt.year.min() > 2000


def test_what_a_folder_leaves_out_is_a_warning(base: Result) -> None:
    Path("broken.json").write_text('{"format": "tailmark/1"')
    with pytest.warns(UserWarning, match="broken.json"):
        assert len(tailmark.load(".").runs) == 5
    with pytest.raises(tailmark.UsageError, match="broken.json"):
        _ = tailmark.load("broken.json").runs


def test_the_values_are_the_same_without_pyarrow(base: Result, monkeypatch: pytest.MonkeyPatch) -> None:
    columns = ["file", "run", "id", "outcome", "ttft_ms", "output_tokens"]
    expected = base.requests[columns]
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    pandas.testing.assert_frame_equal(tailmark.load(base).requests[columns], expected, check_dtype=False)


def test_without_pandas_the_error_says_what_to_install(base: Result, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        _ = base.runs
