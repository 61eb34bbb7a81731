"""Measures load generators at the same time on one core, each against a server of its own on another.

A machine's speed drifts by a quarter within seconds. Generators that share a core meet the same drift,
so the ratio of their CPU times holds where the times do not.
"""

import csv
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from binary import BINARY
from witness.witness import pinned

SERVER_CORE, GENERATOR_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
ROUNDS = 6
WINDOW_SECONDS = float(os.environ.get("WINDOW_SECONDS", "4"))
JOIN_LIMIT_SECONDS = 150
# Past this share of a core, some of the load may not have been sent.
FULL_CORE = 0.95

Process = subprocess.Popen[str]
Figures = dict[str, float]


@dataclass
class Side:
    """One generator at work."""

    generator: Process
    bots: int
    has_joined: Callable[[], bool]
    # The server's totals so far, and under "seconds" the time at which it counted them.
    counts: Callable[[], Figures] = lambda: {"seconds": time.monotonic()}
    # What each count must reach per bot and second, for the load to count as delivered.
    least: Figures = field(default_factory=dict)
    # A server that counts nothing, and so must have had CPU to spare.
    server: Process | None = None


Setup = Callable[[ExitStack], Side]


def start(stack: ExitStack, command: Sequence[str], core: int, output: int = subprocess.DEVNULL) -> Process:
    """Starts a process that ends with `stack`."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    words = pinned(list(command), core)
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL, text=True)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def next_line(process: Process) -> str:
    assert process.stdout
    return str(process.stdout.readline())


def scratch(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()))


def after(seconds: float) -> Callable[[], bool]:
    due = time.monotonic() + seconds
    return lambda: time.monotonic() >= due


def run_command(profile: str, port: int, bots: int, ramp_seconds: float, out: Path, binary: str = BINARY) -> list[str]:
    load = [f"--bots={bots}", f"--ramp={ramp_seconds}", "--threads=1", f"--out={out}"]
    return [binary, "run", profile, f"--target=127.0.0.1:{port}", *load]


def practice_server(stack: ExitStack, *flags: str) -> tuple[Process, int, list[str]]:
    """The process, its port, and the flags with which a run logs in."""
    server = start(stack, [BINARY, "serve", *flags, "--port=0"], SERVER_CORE, subprocess.PIPE)
    said = json.loads(next_line(server))
    return server, said["port"], [f"--set={key}={value}" for key, value in said.get("set", {}).items()]


def swarm(stack: ExitStack, server: Process, port: int, bots: int, ramp_seconds: float, words: list[str]) -> Side:
    """tickswarm against a server that counts nothing. `words` are its binary, its profile and any flags."""
    out = scratch(stack) / "run"
    command = [*run_command(words[1], port, bots, ramp_seconds, out, words[0]), "--duration=5m", *words[2:]]

    def journal() -> list[Any]:
        path = out / "journal.jsonl"
        # The last line may be half written.
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []

    def counts() -> Figures:
        seconds = journal()
        return {"seconds": len(seconds), "moves": sum(it.get("counters", {}).get("moves_sent", 0) for it in seconds)}

    def has_joined() -> bool:
        return any(second["bots_online"] >= bots for second in journal())

    # A Minecraft bot that meets a wall has no move to send on that tick.
    return Side(start(stack, command, GENERATOR_CORE), bots, has_joined, counts, {"moves": 19.5}, server)


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def cpu_seconds(pid: int) -> float:
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def peak_rss_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(setups: Sequence[Setup], settle_seconds: float = 1) -> list[Figures]:
    """One round. `delivered` is 1 if every side carried its whole load."""
    with ExitStack() as stack:
        sides = [setup(stack) for setup in setups]
        is_late = after(JOIN_LIMIT_SECONDS)
        for side in sides:
            while not side.has_joined():
                if side.generator.poll() is not None or is_late():
                    sys.exit(f"the bots of {side.generator.args!r} did not all join")
                time.sleep(0.1)
        time.sleep(settle_seconds)
        processes = [side.generator for side in sides] + [side.server for side in sides if side.server]
        counts_before = [side.counts() for side in sides]
        began, cpu_before = time.monotonic(), [cpu_seconds(process.pid) for process in processes]
        time.sleep(WINDOW_SECONDS)
        cpu = [cpu_seconds(process.pid) - before for process, before in zip(processes, cpu_before, strict=True)]
        shares = [seconds / (time.monotonic() - began) for seconds in cpu]
        is_delivered = max(sum(shares[: len(sides)]), sum(shares[len(sides) :])) < FULL_CORE
        results = []
        for side, before, share in zip(sides, counts_before, shares, strict=False):
            counted = {name: total - before[name] for name, total in side.counts().items()}
            bot_seconds = side.bots * counted.pop("seconds")
            rates = {name: amount / bot_seconds for name, amount in counted.items()}
            is_delivered &= side.generator.poll() is None and all(
                rates[name] >= side.least[name] for name in side.least
            )
            cost = {"cpu_us": share / side.bots * 1e6, "mib": peak_rss_mib(side.generator.pid)}
            results.append({"bots": side.bots, **rates, **cost})
    return [result | {"delivered": is_delivered} for result in results]


def compare(base: Setup, other: Setup, rounds: int = ROUNDS, settle_seconds: float = 1) -> Figures:
    """The medians of the other side, and its CPU per bot as a ratio to the base's. The order is swapped each round."""
    results = []
    for turn in range(rounds):
        order = -1 if turn % 2 else 1
        theirs, ours = measure([base, other][::order], settle_seconds)[::order]
        show(ours | {"base_cpu_us": theirs["cpu_us"]}, file=sys.stderr)
        if ours.pop("delivered"):
            ratio = ours["cpu_us"] / theirs["cpu_us"]
            results.append(ours | {"base_cpu_us": theirs["cpu_us"], "base_mib": theirs["mib"], "ratio": ratio})
    if not results:
        sys.exit("no round carried the whole load; try again on idle cores")
    medians = {name: statistics.median(result[name] for result in results) for name in results[0]}
    ratios = [result["ratio"] for result in results]
    return medians | {"lowest": min(ratios), "highest": max(ratios), "rounds": len(results)}


def kib_per_further_bot(setup: Callable[[int], Setup], bots: int, settle_seconds: float = 1) -> float:
    few, many = measure([setup(bots // 8), setup(bots)], settle_seconds)
    return (many["mib"] - few["mib"]) * 1024 / (many["bots"] - few["bots"])


def show(figures: Figures, name: str | None = None, file: TextIO = sys.stdout) -> None:
    line = json.dumps({key: round(value, 3) for key, value in figures.items()})
    print(f"{name}: {line}" if name else line, file=file, flush=True)
