"""Holds `versus` and `capacity` to a practice server whose ticks have a known cost.

Usage: python3 benches/known_costs.py [CASE]...

The cost of a tick is time that passes, not CPU, so the true answers are the same on any machine.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from binary import BINARY

TICK_MS = 50
LIGHT = ["--ramp", "2s", "--duration", "5s", "--set", "minecraft.view_distance=2"]
# The cost of a tick and of a player in it, in ms, and further flags.
SEARCHES = {
    "capacity-100": (10, 0.4, []),
    "capacity-225": (5, 0.2, []),
    "capacity-work": (20, 0.25, ["--set", f"thresholds.server.tick_ms=<{TICK_MS}"]),
}


def costs(tick_ms: float, player_ms: float) -> str:
    flags = f"--tick-cost {tick_ms}ms --player-cost {player_ms}ms"
    return f"practice.flags=--flat --metrics-port 0 {flags}"


def execute(arguments: list[str], result: str) -> tuple[int, str]:
    """The exit code, and the text of one result file."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [BINARY, *arguments, *LIGHT, "--out", scratch]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1):
            sys.exit(f"{done.stdout}{done.stderr}{arguments[0]} exited {done.returncode}")
        return done.returncode, Path(scratch, result).read_text()


def versus() -> None:
    sides = ["--base-set", costs(15, 0), "--new-set", costs(45, 0)]
    code, text = execute(["versus", *sides], "comparison.json")
    print(f"versus, ticks of 15 ms against 45 ms: exit {code}")
    for row in json.loads(text)["rows"]:
        if row["metric"] in ("tick", "action", "server.tick_ms") and row["unit"] != "%":
            figure = f"{row['metric']}.{row['statistic']}"
            print(f"  {figure}: {row['base']} to {row['new']}, {row['verdict']}")


def capacity(case: str) -> None:
    tick_ms, player_ms, flags = SEARCHES[case]
    arguments = ["capacity", "--bots", "70", "--set", costs(tick_ms, player_ms), *flags]
    answer = json.loads(execute(arguments, "capacity.json")[1])
    truth = (TICK_MS - tick_ms) / player_ms
    print(f"{case}: {answer['summary']} In {len(answer['steps'])} steps.")
    print(f"  A tick is full at {truth:.0f} players: off by {answer['holds'] / truth - 1:+.1%}.")


def main() -> None:
    for case in sys.argv[1:] or ["versus", *SEARCHES]:
        if case == "versus":
            versus()
        else:
            capacity(case)


if __name__ == "__main__":
    main()
