#!/usr/bin/env python3
"""tailmark's memory and descriptors against the witness server: in wide runs, long runs, and many runs.

    TOKENIZER=DIR bench/endurance.py TAILMARK TRIAL

    streams [N]      N streams (20,000) of about 100 tokens in 40 s: from as many users, then from even arrivals
    length [T]       40,000 tokens a second, for T seconds (60) and for ten times that
    soak [MINUTES]   a run a minute (30), with sessions, hang-ups and new connections

Memory is resident, in MB. Each line is the most that was seen over a tenth of the time.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rig

TOKENS, TENTHS = 100, 10


def follow(tailmark: str, flags: str, gap_ms: float = 10) -> None:
    with tempfile.TemporaryDirectory() as out, rig.witness(rig.build_witness(out), TOKENS, gap_ms=gap_ms) as truth:
        command = [tailmark, "run", "--url", truth.url, "--tokenizer", rig.tokenizer(), "--output", f"{out}/r.json"]
        command += [] if "--output-tokens" in flags else ["--output-tokens", str(TOKENS)]
        with open(f"{out}/log", "w") as log:
            client = subprocess.Popen([*command, *flags.split()], stdout=log, stderr=log)
        seen = []
        while not (ended := os.wait4(client.pid, os.WNOHANG))[0]:
            pages = int(Path(f"/proc/{client.pid}/statm").read_text().split()[1])
            counts = (len(os.listdir(f"/proc/{client.pid}/{folder}")) for folder in ("fd", "task"))
            seen.append((pages * os.sysconf("SC_PAGESIZE") / 1e6, *counts))
            time.sleep(1)
        if not Path(out, "r.json").exists():
            sys.exit(Path(out, "log").read_text())
        print(flags)
        for tenth in range(TENTHS):
            if part := seen[len(seen) * tenth // TENTHS : len(seen) * (tenth + 1) // TENTHS]:
                memory, descriptors, threads = map(max, zip(*part, strict=True))
                print(f"  {memory:6.1f} MB {descriptors:6} descriptors {threads:3} threads")
        run = rig.first_run(f"{out}/r.json")
        counts_of_run = {key: run["metrics"][key] for key in ("requests", "errors")}
        codes = [warning["code"] for warning in run["warnings"]]
        print(
            f"  peak {ended[2].ru_maxrss * 1024 / 1e6:.1f} MB; run 1: {counts_of_run}, valid {run['valid']}, {codes}",
            flush=True,
        )


def main() -> None:
    match sys.argv[1:]:
        case [tailmark, "streams", *given]:
            streams, span = int((given or ["20000"])[0]), "--warmup 45s --duration 40s --repeat 1"
            follow(tailmark, f"--concurrency {streams} --output-tokens 50..150 {span}", 400)
            follow(tailmark, f"--rate {streams / 40} --arrivals constant {span}", 400)
        case [tailmark, "length", *seconds]:
            for times in (1, 10):
                follow(tailmark, f"--rate 400 --warmup 2s --duration {times * int((seconds or ['60'])[0])} --repeat 1")
        case [tailmark, "soak", *minutes]:
            load = "--rate 10 --turns 1..4 --think-time 0s..1s --hang-up 10%"
            follow(tailmark, f"{load} --warmup 5s --duration 54s --repeat {(minutes or ['30'])[0]}")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
