"""Checks `compare` on single 10 s runs against the witness, whose delay is known exactly.

Usage: python3 benches/verdicts.py
"""

import json
import os
import subprocess
import sys
import tempfile

from binary import BINARY
from witness.witness import Witness

RUN = "run steady --bots 200 --ramp 3s --duration 10s --threads 1"
MOST_TRIES = 5


def run(options: str) -> str:
    """Gives the folder of a valid run."""
    for _ in range(MOST_TRIES):
        folder = tempfile.mkdtemp(dir=".")
        with Witness(f"--encrypt {options}") as witness:
            arguments = [BINARY, *RUN.split(), "--target", witness.address, "--out", folder]
            finished = subprocess.run(arguments, capture_output=True, check=False)
        if finished.returncode in (0, 1):
            return folder
    sys.exit(f"no valid run in {MOST_TRIES} tries:\n{finished.stderr.decode()}")


def main() -> None:
    cases = [("--delay-ms 20", ["same", "unsure", "better"])] * 10 + [
        ("--delay-ms 26", ["worse"]),
        ("--delay-ms 20 --stall-at 7 --stall-ms 2000", ["unsure", "worse"]),
        ("--delay-ms 20 --stall-at 7 --stall-ms 300", ["same", "unsure"]),
        ("--delay-ms 10 --kick-at 7", ["worse"]),
    ]
    wrong = 0
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        base = run("--delay-ms 20")
        for options, allowed in cases:
            new = run(options)
            arguments = [BINARY, "compare", base, new, "--format", "json"]
            compared = subprocess.run(arguments, capture_output=True, check=False)
            result = json.loads(compared.stdout)
            wrong += result["verdict"] not in allowed
            print(
                f"{options}: exit {compared.returncode}. {result['summary']}",
                flush=True,
            )
            if options == "--delay-ms 20":
                base = new
    sys.exit(f"{wrong} wrong verdicts" if wrong else 0)


if __name__ == "__main__":
    main()
