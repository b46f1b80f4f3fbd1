#!/usr/bin/env python3
"""Raise the load on one core until each client's figures go wrong, and see whether tailmark says so first.

    TOKENIZER=DIR bench/ceiling.py [--rates 400,800,1600] [--rivals 0,1,3] CLIENT=PATH ...

Clients are as in yardstick.py. Rates are requests a second of 100 tokens, for 5 s. A rival is a busy loop on the
client's core, for where the witness's core gives out before the client's does.

    tok_s   the tokens a second that the witness really sent, from the first arrival to the last token
    core    the client's share of its core over that time

The exit code is 1 if tailmark was ever off by over 1 ms without a warning about its client.
"""

import argparse
import os
import subprocess
import sys
import tempfile

import rig
import yardstick

TOKENS, SECONDS = 100, 5


def measure(witness: str, name: str, path: str, rate: int) -> tuple[dict[str, float], str]:
    with tempfile.TemporaryDirectory() as out:
        with rig.witness(witness, TOKENS) as truth:
            command, read = yardstick.CLIENTS[name](path, truth.url, rate, rate * SECONDS, TOKENS, 64, out)
            cpu_s, _ = yardstick.run_client(command, out)
        ends = (arrival + e2e / 1e3 for arrival, e2e in zip(truth.arrivals_s, truth.e2e_ms, strict=True))
        span = max(ends) - min(truth.arrivals_s)
        figures = {"tok_s": len(truth.e2e_ms) * TOKENS / span, "core": cpu_s / span} | truth.errors(*read())
        if name != "tailmark":
            return figures, ""
        run = rig.first_run(f"{out}/r.json")
        codes = [warning["code"] for warning in run["warnings"] if warning["code"].startswith("client_")]
        return figures, ",".join(codes if run["valid"] else ["invalid", *codes])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clients", nargs="+", metavar="CLIENT=PATH")
    parser.add_argument("--rates", default="400,800,1600,2400,3200")
    parser.add_argument("--rivals", default="0")
    args = parser.parse_args()
    os.sched_setaffinity(0, {0})
    unwarned = 0
    with tempfile.TemporaryDirectory() as build:
        witness = rig.build_witness(build)
        for count in map(int, args.rivals.split(",")):
            # Each in a session of its own, as the client is, so that the scheduler weighs them alike.
            spin = [*rig.ON_CLIENT_CORE, "sh", "-c", "while :; do :; done"]
            rivals = [subprocess.Popen(spin, start_new_session=True) for _ in range(count)]
            try:
                for rate in map(int, args.rates.split(",")):
                    for name, path in (client.split("=", 1) for client in args.clients):
                        figures, said = measure(witness, name, os.path.abspath(path), rate)
                        error = max(abs(value) for key, value in figures.items() if "_err_" in key)
                        unwarned += name == "tailmark" and error > 1 and not said
                        rig.show(f"rivals={count} rate={rate} {name:9} {said or '-':26}", figures=figures)
            finally:
                for rival in rivals:
                    rival.kill()
                    rival.wait()
    return int(unwarned > 0)


if __name__ == "__main__":
    sys.exit(main())
