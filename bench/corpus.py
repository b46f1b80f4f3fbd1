#!/usr/bin/env python3
"""Time `corpus stats` and `corpus export` on large files that it makes up, and removes again.

    bench/corpus.py target/release/tailmark [TOKENIZER]

It needs 5 GB in the temporary folder. Each figure is the median of three tries, with the file in the page cache.
"""

import datetime
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator

WORDS = "the order was late and I would like to know when it will arrive or how to get my money back please".split()


def mooncake(draw: random.Random) -> Iterator[str]:
    """About 27 blocks a row, a third of which an earlier row had, as in Mooncake's conversation trace."""
    recent, next_id = [[0]], 1
    for number in itertools.count():
        blocks = 2 + min(int(draw.expovariate(1 / 25)), 240)
        ids = draw.choice(recent)[: blocks - 1] if draw.random() < 0.6 else [0]
        fresh = blocks - len(ids)
        ids, next_id = ids + list(range(next_id, next_id + fresh)), next_id + fresh
        recent = [*recent[-20:], ids]
        lengths = f'"input_length": {blocks * 512 - draw.randrange(512)}, "output_length": {draw.randint(1, 900)}'
        yield f'{{"timestamp": {number * 300}, {lengths}, "hash_ids": {ids}}}\n'


def azure(draw: random.Random) -> Iterator[str]:
    yield "TIMESTAMP,ContextTokens,GeneratedTokens\n"
    now = datetime.datetime(2025, 3, 1)
    while True:
        now += datetime.timedelta(seconds=draw.expovariate(3))
        yield f"{now:%Y-%m-%d %H:%M:%S.%f},{draw.randint(1, 8000)},{draw.randint(1, 900)}\n"


def litellm(draw: random.Random) -> Iterator[str]:
    """Rows of about 2 kB."""
    system = " ".join(draw.choices(WORDS, k=150))
    texts = [" ".join(draw.choices(WORDS, k=draw.randint(10, 180))) for _ in range(5000)]
    for number in itertools.count():
        question = f"I am user{number}@example.com and {draw.choice(texts)}"
        row = {
            "call_type": "acompletion",
            "startTime": 1.74e9 + number,
            "model": "m",
            "model_group": draw.choice(["chat", "search"]),
            "stream": True,
            "metadata": {"user_api_key_hash": f"{number:064x}", "requester_ip_address": "192.0.2.1"},
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": question}],
            "response": {"choices": [{"message": {"role": "assistant", "content": draw.choice(texts)}}]},
        }
        yield json.dumps(row) + "\n"


def up_to(size: float, lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield line
        size -= len(line)
        if size <= 0:
            return


def measure(binary: str, command: str, folder: str) -> tuple[float, float, float]:
    """Seconds, busy cores and peak MB."""
    began = time.monotonic()
    child = subprocess.Popen(
        [binary, *command.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"tailmark {command} failed")
    seconds = time.monotonic() - began
    return seconds, (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    binary, draw = os.path.abspath(sys.argv[1]), random.Random(0)
    exports = [
        "export file --sample 2000 --stratify-by prompt_tokens --redact --output out",
        "export file --redact --output out",
    ]
    tokenized = [f"stats file --tokenizer {os.path.abspath(folder)}" for folder in sys.argv[2:]]
    cases: list[tuple[str, Iterable[str], list[str]]] = [
        ("Mooncake, a million rows", itertools.islice(mooncake(draw), 10**6), ["stats file"]),
        ("Azure, a million rows", itertools.islice(azure(draw), 10**6 + 1), ["stats file"]),
        ("LiteLLM", up_to(2e7, litellm(draw)), ["stats file", *tokenized]),
        ("LiteLLM", up_to(2e9, litellm(draw)), exports),
    ]
    for name, lines, commands in cases:
        with tempfile.TemporaryDirectory() as folder:
            with open(os.path.join(folder, "file"), "w") as file:
                file.writelines(lines)
                size = file.tell()
            for command in commands:
                tries = [measure(binary, f"corpus {command}", folder) for _ in range(3)]
                seconds, cores, megabytes = (statistics.median(figures) for figures in zip(*tries, strict=True))
                figures = f"{seconds:.2f} | {cores:.1f} | {megabytes:.0f}"
                print(f"| {name}, {size / 1e6:,.0f} MB | `{command}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()
