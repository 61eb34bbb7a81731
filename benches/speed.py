#!/usr/bin/env python3
"""CPU and memory for each Minecraft bot, against the witness, as ratios to the system-call floor.

Each round measures the floor and then every generator, so that drift touches all of them alike.
"""

import argparse
import os
import statistics
import sys
import tempfile
from typing import Any

from binary import BINARY, ROOT
from witness.witness import measure

BOTS = {"quiet": 2000, "busy": 1000}
FEW_BOTS = 300
PORTABLE = "env TICKSWARM_PORTABLE=1"
Result = dict[str, Any]


def measure_ours(bots: int, workload: str, prefix: str = "") -> Result:
    with tempfile.TemporaryDirectory() as folder:
        load = "--bots {bots} --ramp 3s --duration 5m --threads 1"
        return measure(f"{prefix} {BINARY} run steady --target {{address}} {load} --out {folder}", bots, workload)


def row(name: str, results: list[Result], floors: list[Result]) -> str:
    def median(key: str) -> float:
        return float(statistics.median(result[key] for result in results))

    def ratio(cost: Any) -> float:
        return float(statistics.median(cost(ours) / cost(floor) for ours, floor in zip(results, floors, strict=True)))

    if any(result["violations"] or result["online"] < result["bots"] for result in results):
        name += " (violations or dropped bots)"
    cells = [
        f"`{results[0]['workload']}`",
        name,
        f"{results[0]['bots']:,}",
        f"{median('moves_per_bot_s'):.1f}",
        f"{median('received_kb_per_bot_s'):.1f}",
        f"{median('cpu_us_per_bot_s'):.0f}",
        f"{ratio(lambda result: result['cpu_us_per_bot_s']):.2f}",
        f"{ratio(lambda result: result['cpu_us_per_bot_s'] / result['moves_per_bot_s']):.2f}",
        f"{median('peak_rss_mib'):.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=BOTS, help="one kind of workload")
    parser.add_argument("--bots", type=int, help="in place of 2,000 for quiet and 1,000 for busy")
    parser.add_argument("--portable", action="store_true", help="also without io_uring and our own AES code")
    parser.add_argument("--rust-mc-bot", metavar="PATH", help="also measure this build of rust-mc-bot")
    parser.add_argument("--node", action="store_true", help="also node-minecraft-protocol, which tools/test installs")
    arguments = parser.parse_args()
    os.environ["NODE_PATH"] = str(ROOT / "tests/peers/node_modules")
    print("| Workload | Generator | Bots | Moves/s | kB/s in | CPU µs/s | × floor | × floor a move | MiB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    further_bot = ""
    for workload, usual_bots in BOTS.items():
        bots = arguments.bots or usual_bots
        if arguments.only not in (None, workload):
            continue
        encrypted = f"{workload}-encrypted"
        rounds: list[dict[str, Result]] = []
        for _ in range(arguments.rounds):
            results = {
                "floor": measure("floor", bots, workload),
                "tickswarm": measure_ours(bots, workload),
                "tickswarm, encrypted": measure_ours(bots, encrypted),
            }
            if arguments.portable:
                results["tickswarm, portable"] = measure_ours(bots, workload, PORTABLE)
                results["tickswarm, encrypted, portable"] = measure_ours(bots, encrypted, PORTABLE)
            if arguments.rust_mc_bot:
                results["rust-mc-bot"] = measure(f"{arguments.rust_mc_bot} {{address}} {{bots}} 1", bots, workload)
            if arguments.node:
                peer = f"node {ROOT}/benches/witness/peer.js {{port}} {{bots}}"
                results["node-minecraft-protocol"] = measure(peer, FEW_BOTS // 3, encrypted)
            rounds.append(results)
            print(results, file=sys.stderr)
        for name in rounds[0]:
            print(row(name, [each[name] for each in rounds], [each["floor"] for each in rounds]), flush=True)
        if bots <= FEW_BOTS:
            continue
        many = statistics.median(each["tickswarm, encrypted"]["peak_rss_mib"] for each in rounds)
        few = measure_ours(FEW_BOTS, encrypted)["peak_rss_mib"]
        further_bot += f"\nEach further bot on `{encrypted}`: {(many - few) * 1024 / (bots - FEW_BOTS):.1f} KiB"
    print(further_bot)


if __name__ == "__main__":
    main()
