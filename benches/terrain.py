#!/usr/bin/env python3
"""What terrain costs the generator, against the practice server. Each case prints one JSON line.

storm   300 bots join over 30 s, and each receives 441 chunks at once.
memory  Flying explorers uncover 200,000 chunks.
"""

import argparse
import csv
import json
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from binary import BINARY
from side_by_side import GENERATOR_CORE, SERVER_CORE, peak_rss_mib
from witness.witness import pinned

# The practice server counts exactly up to this many different chunks.
CHUNKS_COUNTED_EXACTLY = 1 << 17


@dataclass
class Run:
    generator: subprocess.Popen[bytes]
    folder: Path
    figures_url: str

    def server_figure(self, name: str) -> float:
        with urllib.request.urlopen(self.figures_url) as page:
            lines = page.read().decode().splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(f"minecraft_{name} "))

    def wait_for(self, name: str, least: float) -> None:
        while self.server_figure(name) < least:
            if self.generator.poll() is not None:
                raise SystemExit(f"the run ended before {name} reached {least}")
            time.sleep(0.2)

    def row(self, table: str, column: str, name: str) -> dict[str, str]:
        with (self.folder / table).open(encoding="utf-8") as file:
            return next(row for row in csv.DictReader(file) if row["stage"] == "all" and row[column] == name)

    def total(self, counter: str) -> int:
        return int(self.row("throughput.csv", "counter", counter)["total"])


@contextmanager
def running(server_flags: str, run_flags: str) -> Iterator[Run]:
    """The server on one core and the generator on another."""
    serve = [BINARY, *f"serve minecraft --port 0 --metrics-port 0 --until-stdin-closes {server_flags}".split()]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(pinned(serve, SERVER_CORE), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server,
    ):
        assert server.stdout
        announcement = json.loads(server.stdout.readline())
        figures_url = announcement["set"]["server.url"]
        out = Path(folder) / "run"
        flags = f"run steady --target 127.0.0.1:{announcement['port']} --threads 1 {run_flags}".split()
        command = pinned([BINARY, *flags, "--out", str(out)], GENERATOR_CORE)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as generator:
            try:
                yield Run(generator, out, figures_url)
            finally:
                generator.kill()


def storm() -> dict[str, Any]:
    with running("", "--bots 300 --ramp 30s --duration 5s") as run:
        run.generator.wait()
        return {
            "valid": json.loads((run.folder / "run.json").read_text(encoding="utf-8"))["valid"],
            "lateness_p99_ms": float(run.row("latency.csv", "metric", "lateness")["p99_ms"]),
            **{name: run.total(name) for name in ("joins", "chunks_received", "sends_due", "sends_late", "setbacks")},
        }


def memory() -> dict[str, Any]:
    explore = "--set movement.pattern=explore --set movement.speed=70"
    with running("--fly", f"--bots 50 --ramp 1s --duration 10m {explore}") as run:
        run.wait_for("players_online", 1)
        peaks = {"peak_mib_at_start": round(peak_rss_mib(run.generator.pid))}
        for chunks in (50_000, 100_000, CHUNKS_COUNTED_EXACTLY, 200_000):
            run.wait_for("chunks_generated_total", chunks)
            peaks[f"peak_mib_at_{chunks}_chunks"] = round(peak_rss_mib(run.generator.pid))
        return peaks


CASES = {"storm": storm, "memory": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", nargs="?", choices=CASES, help="default: all of them")
    chosen = parser.parse_args().case
    for name in [chosen] if chosen else CASES:
        print(json.dumps({"case": name, **CASES[name]()}), flush=True)


if __name__ == "__main__":
    main()
