#!/usr/bin/env python3
"""One client, four shards under Slurm, and four under --launcher, each against the witness server's own log.

    TOKENIZER=DIR .ci/slurm bench/fleet.py TAILMARK [ROUNDS]

Each sends the same 4,000 requests of 100 tokens, at 400 a second, and they take turns. Figures are medians.

    ttft_err, e2e_err   the reported percentile minus the witness's own, in ms
    drift_p99           how far the witness saw an arrival from its planned time, less the median of that, in ms
    logged, recorded    the requests in the witness's log and in the result
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import rig

TOKENS = 100
SCRIPT = Path(__file__).resolve().parent.parent / "examples/slurm.sbatch"


def commands(tailmark: str, url: str) -> dict[str, list[str]]:
    load = f"--rate 400 --requests 4000 --prompt-tokens 64 --output-tokens {TOKENS} --warmup 0 --repeat 1".split()
    load += ["--url", url, "--tokenizer", rig.tokenizer()]
    run = [tailmark, "run", *load, "--output", "result.json"]
    return {
        "one client": [*rig.ON_CLIENT_CORE, *run],
        "4 shards": ["sbatch", "--wait", "--nodes=1", "--cpus-per-task=1", str(SCRIPT), *load],
        "launcher": [*rig.ON_CLIENT_CORE, *run, "--launcher", f"srun -n 4 {shlex.join(rig.ON_CLIENT_CORE)}"],
    }


def measure(witness: str, tailmark: str, name: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        # The batch script finds its tailmark on the path, and this one keeps off the witness's core.
        Path(out, "tailmark").write_text(f'#!/bin/sh\nexec {shlex.join([*rig.ON_CLIENT_CORE, tailmark])} "$@"\n')
        Path(out, "tailmark").chmod(0o755)
        variables = os.environ | {"PATH": f"{out}:{os.environ['PATH']}", "LEAD": "7"}
        with rig.witness(witness, TOKENS) as truth:
            ran = subprocess.run(commands(tailmark, truth.url)[name], cwd=out, env=variables, capture_output=True)
        result = next(Path(out).glob("**/result.json"), None)
        if result is None:
            sys.exit(ran.stderr.decode() + "".join(log.read_text() for log in Path(out).glob("*.out")))
        records = (result.with_suffix(".raw") / "run-001.jsonl").read_text().splitlines()
        planned = sorted(json.loads(line)["due_ns"] / 1e6 for line in records)
        drifts = [1e3 * seen - due for seen, due in zip(sorted(truth.arrivals_s), planned, strict=True)]
        usual = statistics.median(drifts)
        return truth.errors(*rig.headlines(str(result))) | {
            "drift_p99": rig.percentile([abs(drift - usual) for drift in drifts], 99),
            "logged": len(truth.e2e_ms),
            "recorded": len(records),
            "valid": rig.first_run(str(result))["valid"],
        }


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    tailmark, count = os.path.abspath(sys.argv[1]), int((sys.argv[2:] or ["5"])[0])
    with tempfile.TemporaryDirectory() as build:
        witness, names = rig.build_witness(build), list(commands("", ""))
        rounds = [{name: measure(witness, tailmark, name) for name in names} for _ in range(count)]
    for name in names:
        rig.show(f"{name:11}", figures=rig.medians([one[name] for one in rounds]))


if __name__ == "__main__":
    main()
