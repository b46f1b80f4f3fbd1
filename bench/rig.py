"""What the benchmarks against the witness server share. The witness has CPU 0, and the client CPU 1."""

import csv
import json
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ON_CLIENT_CORE = ["taskset", "-c", "1"]


@dataclass
class Truth:
    """What the witness logged of the replies of one length. It is filled in when the witness has stopped."""

    url: str
    arrivals_s: list[float] = field(default_factory=list)
    ttft_ms: list[float] = field(default_factory=list)
    e2e_ms: list[float] = field(default_factory=list)

    def errors(self, ttft_p50: float, ttft_p99: float, e2e_p99: float) -> dict[str, float]:
        return {
            "ttft_err_p50": ttft_p50 - percentile(self.ttft_ms, 50),
            "ttft_err_p99": ttft_p99 - percentile(self.ttft_ms, 99),
            "e2e_err_p99": e2e_p99 - percentile(self.e2e_ms, 99),
        }

    def keep_first(self, count: int) -> None:
        """Leaves out the requests that arrived after the measured ones."""
        first = sorted(zip(self.arrivals_s, self.ttft_ms, self.e2e_ms, strict=True))[:count]
        self.arrivals_s, self.ttft_ms, self.e2e_ms = (list(column) for column in zip(*first, strict=True))

    def rate(self) -> float:
        return (len(self.arrivals_s) - 1) / (max(self.arrivals_s) - min(self.arrivals_s))


def percentile(values: list[float], p: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[p - 1]


def build_witness(folder: str, tls: bool = False) -> str:
    program, pem = f"{folder}/witness{'-tls' if tls else ''}", f"{folder}/witness.pem"
    if tls:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
        subprocess.run(["openssl", "req", "-x509", *key, "-out", pem, "-subj", "/CN=witness"], check=True,
                       capture_output=True)  # fmt: skip
    with_tls = [f'-DTLS_PEM="{pem}"', "-lssl", "-lcrypto"] if tls else []
    subprocess.run(["cc", "-O2", "-o", program, Path(__file__).with_name("witness.c"), *with_tls], check=True)
    return program


@contextmanager
def witness(program: str, tokens: int, ttft_ms: float = 50, gap_ms: float = 10) -> Iterator[Truth]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = Path(program).with_name(f"truth-{port}.csv")
    truth = Truth(f"{'https' if program.endswith('-tls') else 'http'}://127.0.0.1:{port}")
    server = subprocess.Popen(["taskset", "-c", "0", program, str(port), str(ttft_ms), str(gap_ms), log])
    try:
        time.sleep(0.2)
        yield truth
    finally:
        server.terminate()
        server.wait()
    for row in csv.DictReader(log.read_text().splitlines()):
        if int(row["tokens"]) == tokens:
            truth.arrivals_s.append(float(row["arrival_s"]))
            truth.ttft_ms.append(float(row["ttft_ms"]))
            truth.e2e_ms.append(float(row["e2e_ms"]))


def first_run(result: str) -> Any:
    return json.loads(Path(result).read_text())["runs"][0]


def headlines(result: str) -> list[float]:
    metrics = first_run(result)["metrics"]
    return [metrics[name] for name in ("ttft_p50_ms", "ttft_p99_ms", "e2e_p99_ms")]


def medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {key: statistics.median(one[key] for one in rounds) for key in rounds[0]}


def show(*words: object, figures: dict[str, float]) -> None:
    print(*words, *(f"{key}={value:.3f}" for key, value in figures.items()), flush=True)


def tokenizer() -> str:
    return os.path.abspath(os.environ.get("TOKENIZER", "tokenizer"))
