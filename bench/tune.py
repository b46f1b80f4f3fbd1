"""`tune` against Optuna's TPE and random search, and the error rates of its gain, on simulated grids of settings.

    cargo build --release -p tailmark-validation --bin tune && pip install optuna
    bench/tune.py target/release/tune race|claims [--problems 0,1,2] [--seeds N]

crates/validation/src/tune says what is simulated. The rivals pay the same noisy starts, begin with today's setting, and
measure each setting with `tune`'s own windows, from the best rate so far. The pruner sees each window's estimate.
The method was developed on problems below 200, so those from 200 on are a fair test.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
from collections import defaultdict
from typing import Any

import optuna  # type: ignore[import-not-found, unused-ignore]

BUDGET_S = 2 * 3600
# A search that is not near the best by then counts as this long.
LIMIT_S = 8 * 3600
# A problem whose best setting is nearer than this to today's is no race, and is left out.
MIN_GAIN = 1.1
RIVALS = ["TPE", "TPE, pruned", "Random"]


class Simulation:
    """The process that holds the problems."""

    def __init__(self, program: str) -> None:
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, *words: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def search(self, seed: int, *words: object) -> Any:
        self.ask("begin", seed, BUDGET_S)
        return self.ask(*words)


def suggest(trial: Any, keys: list[dict[str, Any]]) -> int:
    """A dial is an integer in the order of its values, and a switch is categorical."""
    setting = 0
    for key in keys:
        count, numbers = len(key["values"]), key["numbers"]
        if numbers:
            place = numbers.index(sorted(numbers)[trial.suggest_int(key["key"], 0, count - 1)])
        else:
            place = trial.suggest_categorical(key["key"], list(range(count)))
        setting = setting * count + place
    return setting


def rival(simulation: Simulation, keys: list[dict[str, Any]], name: str, seed: int) -> tuple[float, float]:
    """When it first tried a setting near the best, and when it first had one in the lead."""
    simulation.ask("begin", seed, BUDGET_S)
    pruner = optuna.pruners.MedianPruner() if name == "TPE, pruned" else optuna.pruners.NopPruner()
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
    study.enqueue_trial(
        {it["key"]: sorted(it["numbers"]).index(it["numbers"][0]) if it["numbers"] else 0 for it in keys}
    )
    count = math.prod(len(key["values"]) for key in keys)
    order = [0, *random.Random(seed).sample(range(1, count), count - 1)]
    values: dict[int, list[float]] = defaultdict(list)
    tried, number = float(LIMIT_S), 0
    while True:
        trial = None if name == "Random" else study.ask()
        setting = suggest(trial, keys) if trial else order[number % count]
        value, is_final, step = 0.0, not simulation.ask("start", setting), 0
        while not is_final and not (trial and step and trial.should_prune()):
            value, is_final = simulation.ask("window")
            if trial:
                trial.report(value, step)
            step += 1
        now, number = simulation.ask("stop"), number + 1
        if trial and is_final:
            study.tell(trial, value)
        elif trial:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        if is_final:
            values[setting].append(value)
        if simulation.ask("near", setting):
            tried = min(tried, now)
        if now >= LIMIT_S or simulation.ask("near", max(values, key=lambda it: statistics.mean(values[it]))):
            return tried, min(now, LIMIT_S)


def covers(results: list[dict[str, Any]]) -> str:
    gains = [it["challenger"] for it in results if it["challenger"] and it["challenger"]["low"] is not None]
    return f"{sum(it['low'] <= it['truth'] <= it['high'] for it in gains)} of {len(gains)}"


def race(simulation: Simulation, problems: list[int], seeds: range, rivals: list[str]) -> None:
    """Median minutes until the leader is within 3% of the best; in brackets, until such a setting is first tried."""
    print(
        f"| Problem | Settings | Start | Best over today | tune | {' | '.join(rivals)} | Named, of the best | Covered |"
    )
    medians: dict[str, list[list[float]]] = defaultdict(list)
    everything = []
    for number in problems:
        problem = simulation.ask("problem", number)
        if problem["best"] < MIN_GAIN * problem["today"]:
            continue
        results = [simulation.search(seed, "tune") for seed in seeds]
        times = {"tune": [tuple(it or LIMIT_S for it in simulation.search(seed, "race", LIMIT_S)) for seed in seeds]}
        times |= {name: [rival(simulation, problem["keys"], name, seed) for seed in seeds] for name in rivals}
        for name, own in times.items():
            medians[name].append([statistics.median(pair[end] for pair in own) / 60 for end in (1, 0)])
        cells = [
            number,
            math.prod(len(key["values"]) for key in problem["keys"]),
            f"{problem['start_s']:.0f} s ±{problem['noise']:.1%}",
            f"{problem['best'] / max(problem['today'], 1e-9):.2f}",
            *("{:.0f} ({:.0f})".format(*medians[name][-1]) for name in times),
            f"{statistics.mean(it['named'] or 0 for it in results):.1%}",
            covers(results),
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        everything += results
    for name, rows in medians.items():
        print(name, "geometric mean: {:.1f} ({:.1f})".format(*map(statistics.geometric_mean, zip(*rows, strict=True))))
    ratios = [it["challenger"]["capacity"] for it in everything if it["challenger"]]
    print(f"covered: {covers(everything)}; the winner's capacity over its truth: {statistics.median(ratios):.3f}")


def confirmed(results: list[dict[str, Any]]) -> list[float]:
    """The true gain of each winner that was claimed."""
    return [it["challenger"]["truth"] for it in results if it["challenger"] and it["challenger"]["confirmed"]]


def claims(simulation: Simulation, problems: list[int], seeds: range) -> None:
    for name, target in [("all settings alike", 0.0), ("one switch gains 15%", 0.15)]:
        results = []
        for number in problems:
            speedup = 0.0
            # Capacity is not in proportion to speed, so the speedup that gains 15% is found by trying.
            if target:
                speedup = 0.1
                for _ in range(2):
                    simulation.ask("problem", number, speedup)
                    speedup *= math.log1p(target) / math.log1p(simulation.ask("gain", 1))
            simulation.ask("problem", number, speedup)
            own = [simulation.search(seed + 1000 * number, "tune") for seed in seeds]
            gain = simulation.ask("gain", 1)
            print(f"problem {number}: {gain:.1%} from {speedup:.1%} of speed; {len(confirmed(own))} claims", flush=True)
            results += own
        claimed = confirmed(results)
        truth = f", where the truth was {min(claimed):.1%} to {max(claimed):.1%}" if claimed else ""
        minutes = statistics.median(it["elapsed_s"] for it in results) / 60
        print(
            f"{name}: claimed in {len(claimed)} of {len(results)}{truth}; covered {covers(results)}; {minutes:.0f} min"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("table", choices=["race", "claims"])
    parser.add_argument("--problems", default=",".join(map(str, range(200, 214))))
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--no-rivals", action="store_true")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    simulation, seeds = Simulation(arguments.program), range(arguments.seeds)
    problems = [int(number) for number in arguments.problems.split(",")]
    if arguments.table == "race":
        race(simulation, problems, seeds, [] if arguments.no_rivals else RIVALS)
    else:
        claims(simulation, problems, seeds)


if __name__ == "__main__":
    main()
