#!/usr/bin/env python3
"""Measure what the Python package adds to a command, and how long it takes to load a million requests.

    PYTHONPATH=python bench/python.py BINARY

It needs pandas and pyarrow. The command line and Python take turns, and each figure is a median.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tailmark


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(name: str, rounds: int, command: str, call: Callable[[], object]) -> None:
    def by_cli() -> None:
        subprocess.run([os.environ["TAILMARK_BINARY"], *command.split()], check=True, capture_output=True)

    pairs = [(seconds(by_cli), seconds(call)) for _ in range(rounds)]
    cli, python = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    print(f"{name}: {cli:,.1f} ms from the command line, {python:,.1f} ms from Python")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.environ["TAILMARK_BINARY"] = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        in_turns(
            "A short simulated run",
            41,
            "run --sim default --requests 100 --warmup 0 --repeat 3 --output short.json",
            lambda: tailmark.run(sim="default", requests=100, warmup=0, repeat=3, output="short.json", progress=False),
        )
        large = tailmark.run(sim="default", concurrency=256, requests=100_000, repeat=10, output="large.json")
        in_turns(
            "A million requests, as a Parquet file or a DataFrame",
            3,
            "export large.json --requests --output large.parquet",
            lambda: tailmark.load(large).requests,
        )
        print(f"Python's peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")


if __name__ == "__main__":
    main()
