"""Measures the two ends of a large test: many bots in one process, and the merge of many shards.

Usage: python3 benches/scale.py bots|merge

bots:  15,000 idle encrypted bots join the witness and stay for a minute.
merge: a short real run is repeated to fill an hour, and stands for each of 2, 10 and 100 shards.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from binary import BINARY
from long_runs import SHORT_RUN, lengthen
from witness.witness import Witness

BOTS = 15_000
IDLE = "--ramp 30s --duration 60s --set movement.pattern=idle --set probes.rate=0.1"
HOUR = 3600


def kibibytes(file: str, field: str) -> int:
    """A field of a file in /proc; 0 once it is gone."""
    after = Path(file).read_text().partition(f"\n{field}:")[2]
    return int(after.split()[0]) if after else 0


def measure(arguments: str) -> str:
    """Runs the command to its end, which must be a pass, and tells what it took."""
    started, peak = time.monotonic(), 0
    child = subprocess.Popen([BINARY, *arguments.split()], stdout=subprocess.DEVNULL)
    while True:
        # The peak that wait4 gives would include this interpreter, from which the child was forked.
        peak = max(peak, kibibytes(f"/proc/{child.pid}/status", "VmHWM"))
        ended, status, usage = os.wait4(child.pid, os.WNOHANG)
        if ended:
            break
        time.sleep(0.02)
    figures = (
        f"{peak / 1024:.1f} MiB at the peak, {time.monotonic() - started:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU"
    )
    if code := os.waitstatus_to_exitcode(status):
        sys.exit(f"`{arguments}` exited {code}: {figures}")
    return figures


def total(run: str, counter: str) -> int:
    with Path(run, "throughput.csv").open() as table:
        rows = (it for it in csv.DictReader(table) if it["stage"] == "all")
        return next(int(it["total"]) for it in rows if it["counter"] == counter)


def bots() -> None:
    with Witness("--encrypt --compress 256 --seconds 140") as witness:
        print(measure(f"run steady --target {witness.address} --bots {BOTS} {IDLE} --out out"))
        seen = witness.stop()
    print(f"valid: {json.loads(Path('out/run.json').read_text())['valid']}")
    for counter in ("disconnects", "sends_due", "sends_late"):
        print(f"{counter}: {total('out', counter)}")
    for counter, theirs in (("joins", "joins"), ("moves_sent", "all_moves")):
        print(f"{counter}: {total('out', counter)}; the witness counted {seen[theirs]}")


def merge() -> None:
    subprocess.run([BINARY, *SHORT_RUN.split()], check=True, capture_output=True)
    lengthen(Path("short"), Path("hour"), HOUR)
    print(f"logs: {sum(it.stat().st_size for it in Path('hour').iterdir()) / 1e6:.0f} MB a shard")
    print(f"report of one shard: {measure('report hour')}")
    manifest = json.loads(Path("hour/run.json").read_text())
    for count in (2, 10, 100):
        for index in range(count):
            shard = Path(f"of-{count}/{index}")
            shard.mkdir(parents=True)
            for log in ("journal.jsonl", "histograms.hlog"):
                (shard / log).hardlink_to(Path("hour", log))
            place = {"shard": {"index": index, "count": count}}
            (shard / "run.json").write_text(json.dumps(manifest | place))
        print(f"{count} shards: {measure(f'merge of-{count} --out sum-{count}')}")
        if total(f"sum-{count}", "moves_sent") != count * total("hour", "moves_sent"):
            sys.exit("the merged moves are not the sum of the shards'")


def main() -> None:
    benchmark = {"bots": bots, "merge": merge}.get("".join(sys.argv[1:2]))
    if benchmark is None:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        benchmark()


if __name__ == "__main__":
    main()
