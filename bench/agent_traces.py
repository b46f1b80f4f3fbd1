#!/usr/bin/env python3
"""Times the reading of agent traces, on files that it makes up and removes again.

    bench/agent_traces.py lengths TAILMARK TOKENIZER
    bench/agent_traces.py start TAILMARK TOKENIZER [AIPERF [LIMIT_S]]

`lengths` gives the CPU time of `corpus stats`, `corpus export` and a simulated `run` on the same text in sessions of 5,
50 and 200 turns, and on logs that repeat the whole history in each row.

`start` writes 700 WEKA sessions of about 440 MB, and gives each client's time to its first request and its peak memory
(the proportional set size of all its processes) until five seconds later. A client that has sent nothing after LIMIT_S
(900) is stopped, and its figures are lower bounds. AIPerf is `pip install aiperf==0.13.0`.
"""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from corpus import WORDS, measure, up_to

SESSIONS, BLOCK_TOKENS, CONCURRENCY = 700, 64, 8
# The smallest first prompt of a session has 12,000 tokens; a client's own checks are shorter.
MIN_LOAD_BYTES = 30_000
AFTER_FIRST_S = 5


def conversations(draw: random.Random, turns: int, is_log: bool) -> Iterator[str]:
    for session in itertools.count():
        roles = ["user", "assistant"] * turns
        messages = [{"role": role, "content": " ".join(draw.choices(WORDS, k=85))} for role in roles]
        if not is_log:
            yield json.dumps({"messages": messages}) + "\n"
            continue
        rows = [{"session_id": session, "messages": messages[:at], "response": messages[at]["content"]}
                for at in range(1, len(messages), 2)]  # fmt: skip
        yield "".join(json.dumps(row) + "\n" for row in rows)


def lengths(tailmark: str, tokenizer: str) -> None:
    simulator = "--sim default --set max_model_len=131072 --concurrency 1 --warmup 0 --repeat 1 --output r.json"
    for (is_log, size), turns in itertools.product([(False, 1.6e6), (True, 3.6e7)], [5, 50, 200]):
        with tempfile.TemporaryDirectory() as folder:
            sessions = list(up_to(size, conversations(random.Random(turns), turns, is_log)))
            megabytes = Path(folder, "file").write_text("".join(sessions)) / 1e6
            commands = [
                "corpus stats file",
                "corpus export file --shape-only --output out",
                f"run --corpus file --requests {turns * len(sessions)} {simulator}",
            ]
            timed = [measure(tailmark, f"{command} --tokenizer {tokenizer}", folder) for command in commands]
            cpu = " | ".join(f"{seconds * cores:.2f}" for seconds, cores, _ in timed)
            print(f"| {'log' if is_log else 'conversations'}, {megabytes:.1f} MB | {turns} | {cpu} |", flush=True)


def calls(draw: random.Random, count: int, prompt: int, ids: Iterator[int], model: str) -> list[dict[str, Any]]:
    made: list[dict[str, Any]] = []
    blocks: list[int] = []
    start = 0.0
    for _ in range(count):
        if prompt > 190_000:
            prompt, blocks = 25_000, blocks[:200]
        blocks = blocks + list(itertools.islice(ids, prompt // BLOCK_TOKENS - len(blocks)))
        output, think = 1 + int(draw.lognormvariate(5.7, 0.8)), round(draw.lognormvariate(2.5, 1.1)) if made else 0
        start += think
        made.append({"t": round(start), "type": "n", "model": model, "in": prompt, "out": output, "hash_ids": blocks,
                     "api_time": round(1 + output / 60, 2), "think_time": think})  # fmt: skip
        start, prompt = start + 1 + output / 60, prompt + output + int(draw.lognormvariate(6.7, 1.1))
    return made


def weka_session(number: int) -> dict[str, Any]:
    draw, ids = random.Random(number), itertools.count(1)
    first = draw.randint(60_000, 160_000) if draw.random() < 0.3 else draw.randint(13_000, 22_000)
    requests = calls(draw, min(2 + int(draw.lognormvariate(3.94, 1)), 600), first, ids, "m")
    for agent in range(2 if draw.random() < 0.05 else 0):
        inner = calls(draw, 10, 12_000, ids, "m")
        requests.insert(1, {"t": requests[0]["api_time"], "type": "subagent", "agent_id": f"agent_{agent}",
                            "subagent_type": "Explore", "status": "completed", "requests": inner,
                            "models": ["m"]})  # fmt: skip
    header = {"id": f"trace_{number}", "models": ["m"], "block_size": BLOCK_TOKENS, "hash_id_scope": "local"}
    return {**header, "tool_tokens": 9000, "system_tokens": 2000, "requests": requests}


class Server(ThreadingHTTPServer):
    """Answers at once with one token, and notes when the first request of the load has come."""

    first_load: float | None = None

    def handle_error(self, *_: object) -> None:
        """Clients are killed in the middle of their requests."""


class Handler(BaseHTTPRequestHandler):
    server: Server

    def answer(self, kind: str, body: str) -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        if not self.path.endswith("/models"):
            return self.send_error(404)
        self.answer("application/json", json.dumps({"data": [{"id": "m", "max_model_len": 262_144}]}))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if len(body) >= MIN_LOAD_BYTES:
            self.server.first_load = self.server.first_load or time.monotonic()
        usage = {"prompt_tokens": body.count(b" ") + 30, "completion_tokens": 1}
        event = {"choices": [{"delta": {"content": "Yes"}, "finish_reason": "length"}], "usage": usage}
        self.answer("text/event-stream", f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n")

    def log_message(self, *_: object) -> None:
        pass


def resident_mb(session: int) -> float:
    kilobytes = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if os.getsid(int(process.name)) == session:
                kilobytes += int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return kilobytes * 1024 / 1e6


def time_start(name: str, command: str, folder: str, limit_s: float) -> None:
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    words, log = f"{command} --url http://127.0.0.1:{server.server_port}".split(), Path(folder, f"{name}.log")
    began, peak = time.monotonic(), 0.0
    with log.open("w") as output:
        client = subprocess.Popen(words, cwd=folder, stdout=output, stderr=output, start_new_session=True)
    try:
        while time.monotonic() < (server.first_load + AFTER_FIRST_S if server.first_load else began + limit_s):
            if client.poll() is not None:
                sys.exit(f"{name} ended early:\n{log.read_text()[-3000:]}")
            peak = max(peak, resident_mb(client.pid))
            time.sleep(0.2)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(client.pid, signal.SIGKILL)
        server.shutdown()
    if server.first_load:
        print(f"| {name} | {server.first_load - began:.1f} | {peak:,.0f} |", flush=True)
    else:
        print(f"| {name} | over {limit_s:.0f} | over {peak:,.0f} |\n{log.read_text()[-1500:]}", flush=True)


def start(tailmark: str, tokenizer: str, aiperf: str | None = None, limit_s: str = "900") -> None:
    with tempfile.TemporaryDirectory() as folder:
        traces = Path(folder, "traces")
        traces.mkdir()
        texts = (json.dumps(weka_session(number), separators=(",", ":")) for number in range(SESSIONS))
        size = sum((traces / f"trace_{number:04}.json").write_text(text) for number, text in enumerate(texts))
        print(f"{SESSIONS} sessions, {size / 1e6:.0f} MB", flush=True)
        shared = f"--model m --tokenizer {tokenizer} --concurrency {CONCURRENCY}"
        time_start("tailmark", f"{tailmark} run --corpus traces {shared} --duration 10m", folder, float(limit_s))
        if aiperf:
            flags = "--custom-dataset-type weka_trace --no-fixed-schedule --benchmark-duration 600 --endpoint-type chat"
            quiet = "--streaming --ui none --no-gpu-telemetry --no-server-metrics --use-server-token-count"
            command = f"{os.path.abspath(aiperf)} profile --input-file traces {shared} {flags} {quiet}"
            time_start("AIPerf", command, folder, float(limit_s))


def main() -> None:
    match sys.argv[1:]:
        case ["lengths", tailmark, tokenizer]:
            lengths(os.path.abspath(tailmark), os.path.abspath(tokenizer))
        case ["start", tailmark, tokenizer, *peer] if len(peer) <= 2:
            start(os.path.abspath(tailmark), os.path.abspath(tokenizer), *peer)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
