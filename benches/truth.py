#!/usr/bin/env python3
"""Holds tickswarm's reports to what the witness did and saw, in real time. It needs a quiet machine.

Prints each figure beside its bounds, and exits 1 if any is outside them.
"""

import csv
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from binary import BINARY
from witness.witness import Witness

BOTS = 1000
RAMP_SECONDS = 3
failures: list[str] = []


def hold(what: str, value: float, least: float, most: float) -> None:
    is_within = least <= value <= most
    print(f"{'ok  ' if is_within else 'MISS'} {what}: {value:g} (from {least:g} to {most:g})", flush=True)
    failures.extend([] if is_within else [what])


class Run:
    """One run of encrypted bots against a witness of its own."""

    def __init__(self, options: str, flags: str, meanwhile: Callable[["Run"], None] = lambda _: None) -> None:
        with tempfile.TemporaryDirectory() as out, Witness(f"--encrypt --compress 256 {options}") as self.witness:
            command = [BINARY, "run", *flags.split(), "--target", self.witness.address, "--out", out]
            self.generator = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            meanwhile(self)
            self.exit_code = self.generator.wait()
            self.seen = self.witness.stop()
            self.is_valid: bool = json.loads(Path(out, "run.json").read_text())["valid"]
            self.tables = {path.stem: list(csv.DictReader(path.open())) for path in Path(out).glob("*.csv")}

    def action(self, column: str) -> float:
        return self.latency("action", column)

    def latency(self, metric: str, column: str) -> float:
        rows = self.tables["latency"]
        return next(float(row[column]) for row in rows if (row["stage"], row["metric"]) == ("steady", metric))

    def total(self, counter: str) -> int:
        rows = self.tables["throughput"]
        return next(int(row["total"]) for row in rows if (row["stage"], row["counter"]) == ("all", counter))


def steady(seconds: int, bots: int = BOTS) -> str:
    return f"steady --bots {bots} --ramp {RAMP_SECONDS} --duration {seconds} --threads 1"


def watch_moves(run: Run) -> None:
    time.sleep(RAMP_SECONDS + 2)
    run.witness.reset_window()
    time.sleep(6)
    seen = run.witness.latest
    hold("moves a bot-second", seen["moves"] / seen["window_s"] / BOTS, 19.9, 20.1)
    hold("share of moves in the busiest tenth of a tick", seen["busiest_tenth"], 0, 0.15)


def load_and_delay() -> None:
    plain = Run("--delay-ms 20", steady(10), watch_moves)
    hold("exit code", plain.exit_code, 0, 0)
    hold("protocol violations", plain.seen["violations"], 0, 0)
    hold("moves_sent less the server's count", plain.total("moves_sent") - plain.seen["all_moves"], 0, 0)
    hold("action p50 for a 20 ms delay", plain.action("p50_ms"), 19, 21)
    far = Run("--delay-ms 20", f"{steady(10)} --set network.delay=100ms", watch_moves)
    hold("rise of action p50 with 100 ms added", far.action("p50_ms") - plain.action("p50_ms"), 98, 102)


def relay_and_tick() -> None:
    run = Run("--relay --delay-ms 20 --tps 10", steady(8))
    hold("relay p50 for a 20 ms delay", run.latency("relay", "p50_ms"), 19, 21)
    hold("tick p50 at 10 ticks a second", run.latency("tick", "p50_ms"), 95, 105)


def stall() -> None:
    run = Run("--stall-at 10 --stall-ms 2000", steady(20))
    hold("action max for a 2 s stall", run.action("max_ms"), 1900, 2200)
    hold("action p95 for a 2 s stall in 20 s", run.action("p95_ms"), 800, 1200)


def own_faults() -> None:
    def freeze(run: Run) -> None:
        time.sleep(RAMP_SECONDS + 4)
        run.generator.send_signal(signal.SIGSTOP)
        time.sleep(2)
        run.generator.send_signal(signal.SIGCONT)

    frozen = Run("--delay-ms 20", steady(10), freeze)
    overloaded = Run("--delay-ms 20", f"{steady(5, 6000)} --set movement.tick_rate=250")
    for name, run in [("frozen for 2 s", frozen), ("overloaded", overloaded)]:
        hold(f"exit code when {name}", run.exit_code, 4, 4)
        hold(f"valid when {name}", run.is_valid, False, False)
    hold("action max when frozen for 2 s", frozen.action("max_ms"), 20, 200)


def stages() -> None:
    plan = [("up", 400, 4), ("peak", BOTS, 4), ("down", 200, 4)]
    listed = ",".join(f"{{name='{name}',bots={bots},ramp={ramp},hold=3}}" for name, bots, ramp in plan)
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as profile:
        profile.write(f"load.stages = [{listed}]\nscript.repeat = [{{ every = 2, steps = [{{ chat = 'hi' }}] }}]")
        profile.flush()
        run = Run("", f"{profile.name} --threads 1")
    wanted: list[float] = []
    for _, bots, ramp in plan:
        before = wanted[-1] if wanted else 0
        wanted += [before + (bots - before) * min(second / ramp, 1) for second in range(1, ramp + 4)]
    online = [int(row["bots_online"]) for row in run.tables["timeline"]]
    gap = max(abs(actual / planned - 1) for actual, planned in zip(online, wanted, strict=True))
    hold("percent by which bots online leave a three-stage plan", 100 * gap, 0, 2)
    hold("chats_sent", run.total("chats_sent"), max(run.seen["chats"], 1), run.seen["chats"])


if __name__ == "__main__":
    for case in (load_and_delay, relay_and_tick, stall, own_faults, stages):
        case()
    sys.exit(1 if failures else 0)
