#!/usr/bin/env python3
"""What a Minecraft bot costs against the witness. Each case prints a line of JSON per workload.

cpu       CPU per bot-second, side by side with the system-call floor.
memory    Memory for each further bot.
joins     Encrypted joins per second of one core's time.
capacity  The most bots that one core keeps `valid`.
"""

import argparse
import json
import os
import resource
import shlex
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from binary import BINARY, ROOT
from side_by_side import (
    GENERATOR_CORE,
    ROUNDS,
    SERVER_CORE,
    Figures,
    Setup,
    Side,
    compare,
    kib_per_further_bot,
    run_command,
    scratch,
    show,
    start,
)
from witness.witness import HERE, Witness, build, pinned


@dataclass(frozen=True)
class Workload:
    options: str
    bots: int
    # What a witness with CPU to spare sends, less a little.
    least_kb: float = 0

    def plain(self) -> "Workload":
        return Workload(self.options.replace(" --encrypt", ""), self.bots, self.least_kb)


WORKLOADS = {
    name + suffix: Workload(f"--compress 256{options}{flag}", bots, least_kb)
    for name, options, bots, least_kb in [
        ("quiet", "", 1000, 0),
        ("busy", " --crowd 40 --chunks 4", 500, 40),
        ("crowd", " --crowd 400 --chunks 4", 200, 145),
    ]
    for suffix, flag in [("", ""), ("-encrypted", " --encrypt")]
}
JOINS_PER_SECOND = 500
# From the witness's port and the number of bots.
Command = Callable[[ExitStack, int, int], list[str]]


def ours(binary: str = BINARY, *prefix: str) -> Command:
    def command(stack: ExitStack, port: int, bots: int) -> list[str]:
        run = run_command("steady", port, bots, bots / JOINS_PER_SECOND, scratch(stack) / "run", binary)
        return [*prefix, *run, "--duration=5m"]

    return command


def program(words: str) -> Command:
    return lambda _, port, bots: shlex.split(words.format(port=port, bots=bots))


def against_witness(command: Command, workload: Workload, bots: int, least_moves: float = 19.8) -> Setup:
    def setup(stack: ExitStack) -> Side:
        witness = stack.enter_context(Witness(f"{workload.options} --seconds 300", SERVER_CORE))

        def counts() -> Figures:
            seen = witness.latest
            if seen["violations"]:
                raise SystemExit("the witness saw a protocol violation")
            return {"seconds": seen["window_s"], "moves": seen["moves"], "kb_in": seen["bytes_out"] / 1000}

        generator = start(stack, command(stack, witness.port, bots), GENERATOR_CORE)
        least = {"moves": least_moves, "kb_in": workload.least_kb}
        return Side(generator, bots, lambda: witness.latest["online"] >= bots, counts, least)

    return setup


def cpu(workload: Workload, arguments: argparse.Namespace) -> Figures:
    bots = arguments.bots or workload.bots
    floor = program(f"{build(HERE / 'floor.c')} {{port}} {{bots}}")
    if arguments.base:
        base = against_witness(ours(arguments.base), workload, bots)
    else:
        base = against_witness(floor, workload.plain(), bots)
    commands = {
        "tickswarm": ours(),
        "portable": ours(BINARY, "env", "TICKSWARM_PORTABLE=1"),
        "floor": floor,
        "node": program(f"env NODE_PATH={ROOT}/tests/peers/node_modules node {HERE}/peer.js {{port}} {{bots}}"),
    }
    if arguments.generator in commands:
        other = against_witness(commands[arguments.generator], workload, bots)
    else:
        # A peer may keep a slower pace, which its count of moves then shows.
        other = against_witness(program(arguments.generator), workload, bots, least_moves=0)
    return compare(base, other, arguments.rounds)


def memory(workload: Workload, arguments: argparse.Namespace) -> Figures:
    bots = arguments.bots or 4 * workload.bots
    # Until each bot has been sent every chunk.
    kib = kib_per_further_bot(lambda count: against_witness(ours(), workload, count), bots, settle_seconds=6)
    return {"kib_per_further_bot": kib}


def whole_run(workload: Workload, bots: int, ramp_seconds: float, *flags: str) -> Figures:
    with ExitStack() as stack:
        witness = stack.enter_context(Witness(f"{workload.options} --seconds 300", SERVER_CORE))
        out = scratch(stack) / "run"
        command = pinned([*run_command("steady", witness.port, bots, ramp_seconds, out), *flags], GENERATOR_CORE)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=False, capture_output=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        seen, run = witness.stop(), json.loads((out / "run.json").read_text(encoding="utf-8"))
    cpu_seconds = used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime
    return {"bots": bots, "joins": seen["joins"], "cpu_s": cpu_seconds, "valid": run["valid"], **seen_load(seen)}


def seen_load(seen: Figures) -> Figures:
    return {"kb_per_move": seen["bytes_out"] / 1000 / max(seen["moves"], 1)}


def joins(workload: Workload, arguments: argparse.Namespace) -> Figures:
    bots = arguments.bots or 8000
    idle = ["--duration=1s", "--set=probes.rate=0", "--set=movement.pattern=idle", "--set=movement.tick_rate=1"]
    run = whole_run(workload, bots, 2, *idle)
    return run | {"joins_per_cpu_s": run["joins"] / run["cpu_s"]}


def capacity(workload: Workload, arguments: argparse.Namespace) -> Figures:
    """Raises the bots by a quarter at a time. `is_witness_full` says that the server gave out first."""
    bots, best = arguments.bots or 2 * workload.bots, dict[str, float]()
    while True:
        run = whole_run(workload, bots, bots / (4 * JOINS_PER_SECOND), "--duration=6s")
        is_witness_full = run["joins"] < bots or run["kb_per_move"] * 20 < workload.least_kb
        if is_witness_full or not run["valid"]:
            return best | {"is_witness_full": is_witness_full}
        bots, best = bots * 5 // 4, run


def main() -> None:
    cases = {case.__name__: case for case in (cpu, memory, joins, capacity)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--bots", type=int, help="in place of the workload's own number")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--base", type=os.path.abspath, metavar="PATH", help="another tickswarm, in place of the floor")
    parser.add_argument(
        "--generator",
        default="tickswarm",
        help="tickswarm, portable, floor, node, or a command with {port} and {bots}",
    )
    arguments = parser.parse_args()
    for name in arguments.workloads or WORKLOADS:
        show(cases[arguments.case](WORKLOADS[name], arguments), name)


if __name__ == "__main__":
    main()
