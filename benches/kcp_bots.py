"""Measures encrypted KCP bots beside kcp/floor.c: CPU, memory, and ticks during a storm of web logins.

It needs zlib's headers. The server gets the first core and the generator the last.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from binary import BINARY
from witness.witness import cpu_seconds, peak_rss_mib, pinned

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))
# The server has one core for both the logins and the game.
LOGINS_A_SECOND = 125
# A round counts only if the load was carried: 22 datagrams each way, less a little.
LEAST_DATAGRAMS = 42
SETTLE_SECONDS, WINDOW_SECONDS = 8, 5


@contextmanager
def running(command: list[str], core: int) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        pinned(command, core), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def server(*flags: str) -> Iterator[tuple[int, list[str]]]:
    """The port, and the flags with which a run logs in over HTTPS."""
    command = [BINARY, "serve", "kcp", "--port", "0", *flags]
    with running(command, CORES[0]) as process:
        assert process.stdout
        said = json.loads(process.stdout.readline())
        yield said["port"], [f"--set={key}={to}" for key, to in said["set"].items()]


def readings(pid: int) -> tuple[float, int]:
    """The CPU seconds of a process, and the UDP datagrams that this machine has sent."""
    lines = Path("/proc/net/snmp").read_text().splitlines()
    names, counts = (line.split() for line in lines if line.startswith("Udp:"))
    return cpu_seconds(pid), int(counts[names.index("OutDatagrams")])


def watch(pid: int, bots: int, after_seconds: float) -> dict[str, float]:
    time.sleep(after_seconds)
    (cpu, datagrams), start = readings(pid), time.monotonic()
    time.sleep(WINDOW_SECONDS)
    (cpu_after, datagrams_after), end = readings(pid), time.monotonic()
    bot_seconds = bots * (end - start)
    return {
        "cpu_us_per_bot_s": round((cpu_after - cpu) / bot_seconds * 1e6, 1),
        "datagrams_both_ways_per_bot_s": round((datagrams_after - datagrams) / bot_seconds, 1),
        "peak_rss_kib": round(peak_rss_mib(pid) * 1024),
    }


def floor(binary: Path, bots: int) -> dict[str, float]:
    with (
        server("--no-encryption") as (port, _),
        running([str(binary), str(port), str(bots)], CORES[-1]) as process,
    ):
        return watch(process.pid, bots, SETTLE_SECONDS)


def swarm(out: Path, bots: int) -> dict[str, float]:
    ramp = bots / LOGINS_A_SECOND
    with server() as (port, flags):
        command = [BINARY, "run", "kcp-smoke", "--set=script.repeat=[]", *flags]
        command += [f"--target=127.0.0.1:{port}", f"--bots={bots}", f"--ramp={ramp}"]
        command += [f"--set=load.warmup={SETTLE_SECONDS}", f"--duration={WINDOW_SECONDS + 1}"]
        with running([*command, "--threads=1", f"--out={out}"], CORES[-1]) as process:
            figures = watch(process.pid, bots, ramp + SETTLE_SECONDS)
            process.communicate()
    for row in csv.DictReader((out / "throughput.csv").read_text().splitlines()):
        if row["counter"] in ("joins", "moves_missed", "retransmissions") and row["stage"] == "all":
            figures[row["counter"]] = int(row["total"])
        if row["counter"] == "moves_sent" and row["stage"] == "steady":
            figures["moves_per_bot_s"] = round(float(row["per_second"]) / bots, 2)
    for row in csv.DictReader((out / "latency.csv").read_text().splitlines()):
        if row["metric"] == "lateness" and row["stage"] != "all":
            for column in ("p99_ms", "max_ms"):
                figures[f"{row['stage']}_lateness_{column}"] = float(row[column])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bots", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    bots, few = arguments.bots, arguments.bots // 8
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compiler = ["cc", "-O2", "-o", folder / "floor", HERE / "kcp/floor.c", "-lz"]
        subprocess.run([str(word) for word in compiler], check=True)
        ratios = []
        for turn in range(arguments.rounds):
            bare, ours = floor(folder / "floor", bots), swarm(folder / str(turn), bots)
            print(json.dumps({"floor": bare, "tickswarm": ours}), flush=True)
            carried = (it["datagrams_both_ways_per_bot_s"] for it in (bare, ours))
            if min(carried) >= LEAST_DATAGRAMS and ours["joins"] == bots:
                ratios.append(ours["cpu_us_per_bot_s"] / bare["cpu_us_per_bot_s"])
        if not ratios:
            sys.exit("no round carried the whole load; try again on idle cores")
        growth = ours["peak_rss_kib"] - swarm(folder / "few", few)["peak_rss_kib"]
    summary = {
        "rounds_counted": len(ratios),
        "cpu_to_floor": round(statistics.median(ratios), 2),
        "kib_per_further_bot": round(growth / (bots - few), 1),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
