"""Memory and open files over a long run with churn, for each protocol at once, against the practice servers.

Usage: python3 benches/soak.py [MINUTES]

It exits 1 if either is over 5% higher in the last fifth of the run than in the second.
"""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from binary import BINARY

PROFILES = ["churn", "kcp-smoke", "mms-smoke"]
KEYS = {"mms-smoke": ["--set", "mms.hold_chat=false"]}
LOAD = (
    "--target practice --bots 60 --ramp 20s --threads 1 --set load.churn.session=20s --set load.churn.away=2s "
    "--set load.late_budget=100%"
)
MOST_GROWTH = 1.05


def reading(pid: int) -> tuple[int, int]:
    """Resident KiB, and open files."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]), len(list(Path(f"/proc/{pid}/fd").iterdir()))


def fifths(values: list[int]) -> list[float]:
    length = len(values) // 5
    return [statistics.median(values[part * length : (part + 1) * length]) for part in range(5)]


def main() -> None:
    seconds = int(float(sys.argv[1] if len(sys.argv) > 1 else 30) * 60)
    with tempfile.TemporaryDirectory() as scratch:
        runs = {
            profile: subprocess.Popen(
                [BINARY, "run", profile, *LOAD.split(), "--duration", str(seconds), "--out", f"{scratch}/{profile}"]
                + KEYS.get(profile, []),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            for profile in PROFILES
        }
        readings: dict[str, list[tuple[int, int]]] = {profile: [] for profile in PROFILES}
        end, has_grown = time.monotonic() + seconds, False
        try:
            while time.monotonic() < end:
                for profile, run in runs.items():
                    if run.poll() is not None:
                        sys.exit(f"{profile} ended early with exit code {run.returncode}")
                    readings[profile].append(reading(run.pid))
                time.sleep(1)
        finally:
            for run in runs.values():
                run.terminate()
                run.wait()
        for profile in PROFILES:
            with Path(scratch, profile, "throughput.csv").open() as table:
                totals = {row["counter"]: row["total"] for row in csv.DictReader(table) if row["stage"] == "all"}
            memory, files = (fifths([each[column] for each in readings[profile]]) for column in (0, 1))
            has_grown |= any(course[-1] > course[1] * MOST_GROWTH for course in (memory, files))
            print(f"{profile}: {totals['joins']} joins; in each fifth, KiB {memory} and open files {files}")
    sys.exit(int(has_grown))


if __name__ == "__main__":
    main()
