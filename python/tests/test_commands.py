"""Arguments, results and errors."""

import json
import shlex
import subprocess
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy
import pytest

import tailmark
from tailmark import Result
from tailmark._process import binary

SHORT: dict[str, Any] = {"sim": "default", "requests": 20, "warmup": 0, "repeat": 2}
SLO = {"ttft_p95": "1s"}
GATE = {"ttft_p95": "10%"}


def cli(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([binary(), *words], capture_output=True, text=True, check=False)


def test_a_result_has_the_data_of_its_file_and_the_text_of_the_terminal(base: Result, slow: Result) -> None:
    assert base.path == Path("base.json").resolve()
    assert base.data == json.loads(base.path.read_text())
    comparison = tailmark.compare(base, slow)
    assert comparison.data == json.loads(cli("compare", "base.json", "slow.json", "--json").stdout)
    terminal = cli("compare", "base.json", "slow.json")
    assert str(comparison) == (terminal.stdout + terminal.stderr).strip("\n")
    assert len(tailmark.compare(base, slow, verbose=True).text) > len(comparison.text)


def test_the_text_has_no_colour_in_jupyter(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    assert "\x1b" not in tailmark.run(**SHORT).text


def test_the_recorded_command_reproduces_the_result() -> None:
    first = tailmark.run(
        sim="default",
        set={"max_num_seqs": 4, "prefix_caching": False},
        rate=numpy.float64(20),
        duration=timedelta(seconds=5),
        note={"why": "it's a test"},
        salt=2**64 - 1,
        output=Path("-first.json"),
    )
    assert tailmark.show(first)["summary"] == first["summary"]
    _, *words = shlex.split(first["environment"]["command"])
    again = json.loads(cli(*words, "--json").stdout)
    assert (again["plan"], again["summary"]) == (first["plan"], first["summary"])


def test_every_command_that_has_json_returns_it(base: Result, slow: Result, url: str) -> None:
    Path("prompts.txt").write_text("Why is the sky blue?\nName a tree.\n")
    Path("claims.csv").write_text("metric,change\nthroughput,-12%\n")
    Path("questions.csv").write_text("question,answer\nWhat is 1 + 1?,2\n")
    results = {
        "metrics": tailmark.noise(base),
        "claims": tailmark.audit("claims.csv", noise=base),
        "runs": tailmark.recover(base),
        "results": tailmark.list(),
        "points": tailmark.sweep(concurrency=[1, 2], **SHORT),
        "settings": tailmark.sim_sweep(grid={"max_num_seqs": [2, 16]}, **SHORT),
        "summary": tailmark.sim_predict(**SHORT),
        "capacity": tailmark.capacity(sim="default", slo=SLO, max_rate=2, quick=True),
        "samples": tailmark.corpus_stats("prompts.txt"),
        "server": tailmark.env_capture(url=url),
        "score": tailmark.eval(url=url, data="questions.csv", output_tokens=2),
        "contrasts": tailmark.drift(url=url, prompts=1, repeat=2, output_tokens=2),
        "grid": tailmark.tune(sim="default", grid={"max_num_seqs": [2, 16]}, slo=SLO, max_time="1h", dry_run=True),
        "costs": tailmark.sim_fit(base),
    }
    assert [key for key, result in results.items() if key not in result.data or not result.text] == []
    assert results["costs"].path == Path("profile.toml").resolve()
    assert tailmark.export(base).text.startswith("run,")
    exported = tailmark.export(slow, format="vllm", output="vllm.json")
    assert len(tailmark.import_(exported)["runs"]) == 5
    assert "chunk_gaps_ns" in tailmark.schema("record")["properties"]


def test_arms_keep_their_order(url: str) -> None:
    # Every request times out, so that nothing depends on this machine's speed.
    with pytest.raises(tailmark.NoMeasurement) as raised:
        tailmark.experiment(
            arm={"zulu": url, "alpha": url}, requests=1, repeat=1, warmup=0, output_tokens=2000, timeout=1
        )
    result = raised.value.result
    assert result is not None and result.path == Path("experiment.json").resolve()
    assert [arm["name"] for arm in result["arms"]] == ["zulu", "alpha"]


def test_a_dry_run_has_no_file(base: Result) -> None:
    assert tailmark.run(output="base.json", dry_run=True, **SHORT).path is None


def test_a_failed_gate_is_a_result_until_it_is_checked(base: Result, slow: Result) -> None:
    failed = tailmark.compare(base, [slow], fail_on_regression=GATE)
    assert (failed.exit_code, failed.passed, bool(failed), failed["gate"]) == (1, False, False, "fail")
    with pytest.raises(tailmark.GateFailed) as raised:
        failed.check()
    assert raised.value.result is failed
    assert tailmark.compare(slow, base, fail_on_regression=GATE).check().passed
    single = [tailmark.run(**{**SHORT, "repeat": 1}) for _ in range(2)]
    with pytest.raises(tailmark.Inconclusive):
        tailmark.compare(*single, fail_on_regression=GATE).check()


def test_a_stored_result_that_failed_does_not_pass_when_it_is_shown(base: Result) -> None:
    missed = tailmark.run(slo={"ttft_p50": "1ms"}, **SHORT)
    with pytest.raises(tailmark.GateFailed):
        tailmark.show(missed).check()
    assert not tailmark.report(missed).passed
    assert tailmark.show(base).passed and tailmark.report(base).passed


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"sim": "default", "rate": "fast"}, "--rate"),
        ({"sim": "default", "requests": 5, "duration": "5s"}, "cannot be used with"),
        ({"sim": "default", "warmup": False}, "warmup: false"),
        ({"sim": "default", "rate": float("nan")}, "rate: "),
        ({"sim": "default", "seed": object()}, "seed: "),
        ({"sim": "default", "corpus": "missing.jsonl"}, "missing.jsonl"),
        ({"sim": "default", "config": "missing.toml"}, "missing.toml"),
        ({}, "--url"),
    ],
)
def test_bad_usage_raises_with_the_reason(settings: dict[str, Any], words: str) -> None:
    with pytest.raises(tailmark.UsageError, match=words) as raised:
        tailmark.run(**settings)
    assert raised.value.result is None
    assert "Usage:" not in str(raised.value)


def test_no_valid_measurement_raises_with_the_result() -> None:
    with pytest.raises(tailmark.NoMeasurement) as raised:
        tailmark.run(timeout="50ms", **SHORT)
    assert raised.value.result is not None
    assert raised.value.result["runs"][0]["metrics"]["errors"] > 0


def test_arguments_win_over_the_settings_file() -> None:
    Path("tailmark.toml").write_text("no_stream = true\nconcurrency = 3\n")

    def seen(**settings: Any) -> tuple[bool, int]:
        result = tailmark.run(**SHORT, **settings)
        return "ttft_p50_ms" in result["summary"], result["plan"]["shape"]["concurrency"]

    assert seen() == (False, 3)
    assert seen(no_stream=False, concurrency=2) == (True, 2)
    assert seen(config=False) == (True, 8)


def test_progress_goes_to_standard_error_unless_it_is_off(capsys: pytest.CaptureFixture[str], base: Result) -> None:
    capsys.readouterr()
    tailmark.report(base, output="a.html")
    assert "a.html" in capsys.readouterr().err
    tailmark.report(base, output="b.html", progress=False)
    assert capsys.readouterr().err == ""


def test_a_result_whose_file_was_replaced_does_not_pass_for_the_new_one(base: Result) -> None:
    tailmark.run(output="base.json", **SHORT)
    with pytest.raises(tailmark.UsageError, match="replaced"):
        tailmark.noise(base)
    assert "No report" in base._repr_html_()


def test_the_report_is_shown_in_a_frame_with_the_same_gate(base: Result, slow: Result) -> None:
    Path("tailmark.toml").write_text('fail_on_regression = "ttft_p95:10%"\n')
    comparison = tailmark.compare(base, slow)
    page = cli("report", "base.json", "slow.json", "--fail-on-regression=ttft_p95:10%", "--format=html").stdout
    assert comparison.html == page
    shown = comparison._repr_html_()
    assert 'sandbox="allow-scripts allow-downloads"' in shown
    assert "about:srcdoc" in shown
    assert "&lt;svg" in shown and "<svg" not in shown and "<style" not in shown
    assert tailmark.noise(base)._repr_html_().startswith("<pre")
