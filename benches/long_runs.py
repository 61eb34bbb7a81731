"""Times `report` and `compare` on 8-hour runs, and measures their memory and their pages.

Usage: python3 benches/long_runs.py

A short real run against the practice server, with 1,000 probes of each kind a second, is repeated
to fill the hours. So the histograms are as wide, and as costly to read, as real ones.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from binary import BINARY

SECONDS = 8 * 3600
SHORT_RUN = (
    "run steady --target practice --bots 200 --ramp 5s --duration 15s --out short "
    "--set probes.rate=5 --set minecraft.view_distance=2 --set load.late_budget=100%"
)


def lengthen(short: Path, long: Path, length_s: int = SECONDS) -> None:
    """Writes the ramp of a run once, and its whole seconds at full load over and over."""
    lines = (short / "histograms.hlog").read_text().splitlines()
    tagged = (line for line in lines if line.startswith("Tag="))
    records = [json.loads(line) for line in (short / "journal.jsonl").read_text().splitlines()]
    seconds = [(it, [next(tagged) for _ in it.get("histograms", [])]) for it in records]
    seconds = [it for it in seconds if it[0]["length_us"] == 1_000_000]
    ramp = [it for it in seconds if it[0]["stage"] == "ramp"]
    course = itertools.chain(ramp, itertools.cycle(seconds[len(ramp) :]))
    long.mkdir()
    with (
        (long / "journal.jsonl").open("w") as journal,
        (long / "histograms.hlog").open("w") as log,
    ):
        for second, (record, histograms) in zip(range(length_s), course, strict=False):
            print(json.dumps(record | {"start_us": second * 1_000_000}), file=journal)
            for line in histograms:
                tag, _, rest = line.split(",", 2)
                print(f"{tag},{second}.000,{rest}", file=log)
    manifest = json.loads((short / "run.json").read_text())
    (long / "run.json").write_text(json.dumps(manifest | {"journal_lines": length_s}))


def measure(arguments: str, page: str) -> None:
    started = time.monotonic()
    child = subprocess.Popen([BINARY, *arguments.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"`{arguments}` failed")
    print(
        f"{arguments.split()[0]}: {time.monotonic() - started:.2f} s, "
        f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB, "
        f"a page of {Path(page).stat().st_size / 1e6:.2f} MB"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        subprocess.run([BINARY, *SHORT_RUN.split()], check=True, capture_output=True)
        for side in ("base", "new"):
            lengthen(Path("short"), Path(side))
        print(f"logs: {sum(it.stat().st_size for it in Path('base').iterdir()) / 1e6:.0f} MB a run")
        measure("report base", "base/report.html")
        measure("compare base new --out both", "both/report.html")


if __name__ == "__main__":
    main()
