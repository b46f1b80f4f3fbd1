"""Interrupts, kills and secrets, seen from outside a Python that is measuring."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import tailmark

SECRET = "opensesame-1234"
SCRIPT = """
import os, sys, tailmark
try:
    tailmark.run(url=sys.argv[1], api_key=os.environ.pop("KEY"), concurrency=1, output_tokens=2, duration="10m",
                 warmup=0, repeat=1, output="r.json", progress=False)
except Exception:
    print("an ordinary error")
except KeyboardInterrupt as interrupt:
    print(type(interrupt).__name__, interrupt.result["partial"], interrupt.result.path.name)
"""


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def children(parent: int) -> dict[int, str]:
    table = subprocess.check_output(["ps", "-A", "-ww", "-o", "ppid=,pid=,args="], text=True)
    rows = (line.split(maxsplit=2) for line in table.splitlines())
    return {int(row[1]): row[2] for row in rows if int(row[0]) == parent}


@pytest.fixture
def measuring(url: str) -> Iterator["subprocess.Popen[str]"]:
    command, records = [sys.executable, "-c", SCRIPT, url], Path("r.raw/run-001.jsonl")
    variables = {**os.environ, "KEY": SECRET}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True, start_new_session=True) as python:
        try:
            wait_until(lambda: records.exists() and records.stat().st_size)
            yield python
        finally:
            python.kill()


def test_ctrl_c_saves_the_result_and_hands_it_over(measuring: "subprocess.Popen[str]") -> None:
    # A terminal and Jupyter both signal the whole group.
    os.killpg(measuring.pid, signal.SIGINT)
    assert measuring.communicate(timeout=60)[0].split() == ["Interrupted", "True", "r.json"]
    assert tailmark.show("r.json")["runs"][0]["metrics"]["requests"] > 0


def test_the_load_stops_and_is_saved_when_python_is_killed(measuring: "subprocess.Popen[str]") -> None:
    measuring.kill()
    wait_until(lambda: Path("r.json").exists() and json.loads(Path("r.json").read_text())["runs"])
    assert tailmark.show("r.json")["partial"]


def test_a_secret_is_on_no_command_line_and_in_no_file(measuring: "subprocess.Popen[str]") -> None:
    (command,) = children(measuring.pid).values()
    assert command.endswith("tailmark call")
    measuring.send_signal(signal.SIGINT)
    measuring.wait(timeout=60)
    assert "--api-key=[secret]" in tailmark.show("r.json")["environment"]["command"]
    assert [path for path in Path().rglob("*") if path.is_file() and SECRET in path.read_text()] == []


def test_a_killed_binary_is_an_ordinary_error(measuring: "subprocess.Popen[str]") -> None:
    (child,) = children(measuring.pid)
    os.kill(child, signal.SIGKILL)
    assert measuring.communicate(timeout=60)[0] == "an ordinary error\n"


def test_a_server_that_cannot_start_raises() -> None:
    with pytest.raises(tailmark.UsageError, match="max_num_seqs"), tailmark.sim_serve(set={"max_num_seqs": 0}):
        pass
