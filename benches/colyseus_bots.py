"""Measures Colyseus bots beside @colyseus/loadtest: rooms of 10, 20 moves a second, the state decoded.

It needs the packages that tools/test installs. The server gets the first core and the generator the last.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from binary import BINARY, ROOT
from witness.witness import cpu_seconds, peak_rss_mib, pinned

PEERS = ROOT / "tests/peers/frameworks"
CORES = sorted(os.sched_getaffinity(0))
RAMP_SECONDS, SETTLE_SECONDS, WINDOW_SECONDS = 3, 6, 8
JOIN_LIMIT_SECONDS = 60
# A round counts only if the server got the load: 20 moves, less the drift of Node's timers.
LEAST_MOVES = 19


@contextmanager
def running(command: list[str], core: int, output: int) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        pinned(command, core), stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(server: "subprocess.Popen[str]") -> dict[str, int]:
    assert server.stdout
    line: dict[str, int] = json.loads(server.stdout.readline())
    return line


def counts(server: "subprocess.Popen[str]") -> dict[str, int]:
    server.send_signal(signal.SIGUSR2)
    return next_line(server)


def measure(command: Callable[[str], list[str]], bots: int) -> dict[str, float]:
    with (
        running(["node", str(PEERS / "colyseus.js"), "0.17"], CORES[0], subprocess.PIPE) as server,
        running(command(f"127.0.0.1:{next_line(server)['port']}"), CORES[-1], subprocess.DEVNULL) as generator,
    ):
        deadline = time.monotonic() + JOIN_LIMIT_SECONDS
        while counts(server)["joins"] < bots:
            if time.monotonic() > deadline or generator.poll() is not None:
                sys.exit(f"the bots of {generator.args!r} did not all join")
            time.sleep(0.2)
        time.sleep(SETTLE_SECONDS)
        moves, cpu, start = counts(server)["moves"], cpu_seconds(generator.pid), time.monotonic()
        time.sleep(WINDOW_SECONDS)
        moves, cpu = counts(server)["moves"] - moves, cpu_seconds(generator.pid) - cpu
        bot_seconds = bots * (time.monotonic() - start)
        return {
            "cpu_us_per_bot_s": round(cpu / bot_seconds * 1e6, 1),
            "moves_per_bot_s": round(moves / bot_seconds, 2),
            "peak_rss_mib": round(peak_rss_mib(generator.pid), 1),
        }


def loadtest(bots: int) -> dict[str, float]:
    command = ["node", str(PEERS / "colyseus-0.17/bot.js"), "--room=arena", f"--numClients={bots}"]
    return measure(lambda address: [*command, f"--endpoint=ws://{address}"], bots)


def swarm(bots: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        command = [BINARY, "run", "colyseus", f"--bots={bots}", f"--ramp={RAMP_SECONDS}", "--duration=5m"]
        command += ["--set=colyseus.action={ type = 'cast', fields.id = 3, reply = 'cast_done' }"]
        return measure(lambda address: [*command, "--threads=1", f"--target={address}", f"--out={out}/run"], bots)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bots", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    ratios = []
    for _ in range(arguments.rounds):
        theirs, ours = loadtest(arguments.bots), swarm(arguments.bots)
        print(json.dumps({"loadtest": theirs, "tickswarm": ours}), flush=True)
        if min(theirs["moves_per_bot_s"], ours["moves_per_bot_s"]) >= LEAST_MOVES:
            ratios.append(ours["cpu_us_per_bot_s"] / theirs["cpu_us_per_bot_s"])
    if not ratios:
        sys.exit("no round carried the whole load; try again on idle cores")
    print(json.dumps({"rounds_counted": len(ratios), "cpu_to_loadtest": round(statistics.median(ratios), 3)}))


if __name__ == "__main__":
    main()
