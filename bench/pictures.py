#!/usr/bin/env python3
"""Draw the README's two pictures from the simulator, with the chromium on the path.

bench/pictures.py target/release/tailmark docs
"""

import html
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

LOAD = "run --sim --workload mixed --rate 12 --repeat 5"
GATE = "--fail-on-regression ttft_p95:10%,throughput:-5%,errors:0"
COMPARE = f"compare base.json new.json {GATE}"
PRICED = "run --sim --concurrency 32 --requests 400 --repeat 5 --slo ttft_p95:300ms --gpu-price 2.5"
CHROMIUM = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)
STYLES = {
    "1": "font-weight:bold",
    "2": "opacity:.6",
    "31": "color:#ff8080",
    "32": "color:#5ad17f",
    "33": "color:#f0b947",
}
TERMINAL = "<meta charset=utf-8><body style='margin:18px;background:#12161b;color:#e6eaee'><pre style='font-size:14px'>"


def tailmark(binary: Path, args: str, folder: Path) -> str:
    environment = os.environ | {"CLICOLOR_FORCE": "1", "NO_COLOR": ""}
    ran = subprocess.run([binary, *shlex.split(args)], cwd=folder, env=environment, capture_output=True, text=True)
    if ran.returncode not in (0, 1):
        sys.exit(ran.stderr)
    return ran.stdout


def styled(painted: str) -> str:
    def span(found: re.Match[str]) -> str:
        style = ";".join(STYLES[code] for code in re.findall(r"\d+", found[1]))
        return f"<span style='{style}'>{found[2]}</span>"

    return re.sub(r"((?:\x1b\[[1-9]\d*m)+)(.*?)\x1b\[0m", span, html.escape(painted), flags=re.DOTALL)


def photograph(page: Path, size: str, picture: Path) -> None:
    # It refuses to start as root otherwise.
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    flags = [f"--user-data-dir={page.parent / 'profile'}", f"--window-size={size}", f"--screenshot={picture}"]
    subprocess.run([*CHROMIUM.split(), *as_root, *flags, page.as_uri()], check=True, capture_output=True)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    binary, pictures = (Path(argument).resolve() for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tailmark(binary, f"{LOAD} --output base.json", folder)
        tailmark(binary, f"{LOAD} --set max_num_batched_tokens=512 --set jitter_seed=1 --output new.json", folder)
        tailmark(binary, f"{PRICED} --set max_num_seqs=16 --output today.json", folder)
        tailmark(binary, f"{PRICED} --set max_num_seqs=32 --set jitter_seed=1 --output wider.json", folder)
        tailmark(binary, "report today.json wider.json --title 'Should we raise max_num_seqs to 32?'", folder)
        photograph(folder / "report.html", "1120,755", pictures / "report.png")
        said = f"$ tailmark {COMPARE}\n\n{tailmark(binary, COMPARE, folder)}"
        (folder / "terminal.html").write_text(TERMINAL + styled(said), encoding="utf-8")
        photograph(folder / "terminal.html", f"1120,{17 * said.count(chr(10)) + 36}", pictures / "terminal.png")


if __name__ == "__main__":
    main()
