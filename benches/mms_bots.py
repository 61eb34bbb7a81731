#!/usr/bin/env python3
"""What MikuMikuSpace bots cost, against the practice server. Each case prints JSON lines.

speed  CPU of 2,000 bots at 20 ticks a second beside mms/floor.c, and memory for each further bot.
storm  The gaps between joined bots' moves, as a tap sees them, before and during 4,000 handshakes.
"""

import argparse
import csv
import itertools
import json
import os
import resource
import selectors
import socket
import statistics
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from binary import BINARY
from witness.witness import cpu_seconds, peak_rss_mib, pinned

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))
WINDOW_SECONDS = 5
# The server decrypts one RSA block for each join, on one core.
JOINS_A_SECOND = 60
# Players are relayed to each other from their first sync list.
SETTLE_SECONDS = 6
SO_TIMESTAMPNS = 35

PROFILE = """
protocol = "mms"
movement.pattern = "circle"
mms = { register = true, direction_frames = 3, flood_limit = 0 }
[load]
rejoin = false
"""


@contextmanager
def serving(room_size: int) -> Iterator[int]:
    flags = f"serve mms --port 0 --until-stdin-closes --no-flood-guard --room-size {room_size}"
    command = pinned([BINARY, *flags.split()], CORES[0])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield json.loads(server.stdout.readline())["port"]


@contextmanager
def running(port: int, load: str, folder: Path, core: int | None) -> Iterator[int]:
    """Yields the generator's process id, and then waits for its end."""
    (folder / "bench.toml").write_text(PROFILE + load, encoding="utf-8")
    flags = f"run bench.toml --target 127.0.0.1:{port} --threads 1 --out run"
    command = pinned([BINARY, *flags.split()], core)
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as generator:
        yield generator.pid


def timeline(folder: Path, stage: str) -> list[dict[str, str]]:
    with (folder / "run/timeline.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["stage"] == stage]


def cpu_micros(pid: int, bots: int) -> float:
    """For each bot and second."""
    before, start = cpu_seconds(pid), time.monotonic()
    time.sleep(WINDOW_SECONDS)
    return (cpu_seconds(pid) - before) / (time.monotonic() - start) / bots * 1e6


def measure_floor(bots: int, room_size: int, folder: Path) -> float:
    floor = str(folder / "floor")
    subprocess.run(["cc", "-O2", "-o", floor, str(HERE / "mms/floor.c"), "-lcrypto"], check=True)
    with serving(room_size) as port:
        command = [floor, str(port), str(bots), str(SETTLE_SECONDS + WINDOW_SECONDS + 1)]
        with subprocess.Popen(pinned(command, CORES[-1]), stdout=subprocess.PIPE) as loop:
            assert loop.stdout
            loop.stdout.readline()
            time.sleep(SETTLE_SECONDS)
            micros = cpu_micros(loop.pid, bots)
    if loop.returncode:
        raise SystemExit("the floor loop failed")
    return micros


def measure_bots(bots: int, room_size: int) -> dict[str, float]:
    ramp = bots / JOINS_A_SECOND
    load = f"bots = {bots}\nramp = {ramp}\nwarmup = {SETTLE_SECONDS}\nduration = {WINDOW_SECONDS + 1}"
    with tempfile.TemporaryDirectory() as folder:
        with serving(room_size) as port, running(port, load, Path(folder), CORES[-1]) as pid:
            time.sleep(ramp + SETTLE_SECONDS + 0.5)
            micros, mebibytes = cpu_micros(pid, bots), peak_rss_mib(pid)
        rows = timeline(Path(folder), "steady")[:WINDOW_SECONDS]
        errors = Path(folder, "run/errors.csv").read_text(encoding="utf-8")
    if any(float(row["bots_online"]) < bots for row in rows):
        raise SystemExit(f"fewer than {bots} bots were online\n{errors}")
    rates = {
        f"{counter}_per_bot_s": statistics.mean(float(row[counter]) for row in rows) / bots
        for counter in ("packets_sent", "packets_received")
    }
    return {"cpu_us_per_bot_s": micros, "peak_rss_mib": mebibytes, **rates}


def show(**figures: object) -> None:
    rounded = {name: round(value, 2) if isinstance(value, float) else value for name, value in figures.items()}
    print(json.dumps(rounded), flush=True)


def speed(bots: int, room_size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        floor = measure_floor(bots, room_size, Path(folder))
    many, few = measure_bots(bots, room_size), measure_bots(bots // 10, room_size)
    further_kib = (many["peak_rss_mib"] - few["peak_rss_mib"]) * 1024 / (bots - bots // 10)
    ratio = many["cpu_us_per_bot_s"] / floor
    show(bots=bots, room_size=room_size, **many, floor_us=floor, times_floor=ratio, kib_per_further_bot=further_kib)


class Tap:
    """Passes the first connections on to the server, and notes when the kernel got their frames.

    Later ones get the server's key at once and are cut off after their own, so that the storm is
    as dense as the generator can make it.
    """

    def __init__(self, server_port: int, watched: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=65535)
        self.listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.server = ("127.0.0.1", server_port)
        self.arrivals: dict[socket.socket, list[float]] = {}
        self.handshakes: list[float] = []
        self.selector = selectors.DefaultSelector()
        with socket.create_connection(self.server) as probe:
            probe.sendall(b"AUdFVCA=\0")
            self.greeting = b""
            while self.greeting.count(0) < 2:
                self.greeting += probe.recv(4096)
        threading.Thread(target=self.accept, args=[watched], daemon=True).start()
        threading.Thread(target=self.forward, daemon=True).start()

    def accept(self, watched: int) -> None:
        for _ in range(watched):
            bot, server = self.listener.accept()[0], socket.create_connection(self.server)
            self.arrivals[bot] = []
            self.selector.register(bot, selectors.EVENT_READ, server)
            self.selector.register(server, selectors.EVENT_READ, bot)
        storm = selectors.DefaultSelector()
        storm.register(self.listener, selectors.EVENT_READ)
        while True:
            for key, _ in storm.select():
                if key.data is None:
                    bot = self.listener.accept()[0]
                    storm.register(bot, selectors.EVENT_READ, bot)
                elif (length := len(key.data.recv(4096))) in range(1, 16):
                    key.data.sendall(self.greeting)
                else:
                    self.handshakes += [time.time()] if length else []
                    storm.unregister(key.data)
                    key.data.close()

    def forward(self) -> None:
        while True:
            for key, _ in self.selector.select(0.1):
                source = key.fileobj
                assert isinstance(source, socket.socket)
                try:
                    data, stamps, _, _ = source.recvmsg(65536, 64)
                    key.data.sendall(data)
                except OSError:
                    data = b""
                if not data:
                    self.selector.unregister(source)
                elif source in self.arrivals and stamps and b"A0RJUi" in data:
                    seconds, nanos = struct.unpack("qq", stamps[0][2])
                    self.arrivals[source].append(seconds + nanos / 1e9)

    def gaps_ms(self, start: float, end: float) -> list[float]:
        """Between one bot's DIR frames."""
        pairs = (pair for times in self.arrivals.values() for pair in itertools.pairwise(times))
        return sorted((later - earlier) * 1000 for earlier, later in pairs if start <= later <= end)


def storm(watched: int = 100, joining: int = 4000) -> None:
    stages = f"""stages = [
        {{ name = "calm", bots = {watched}, ramp = 1, hold = 5 }},
        {{ name = "storm", bots = {watched + joining}, hold = 6 }},
    ]
    [probes]
    rate = 0"""
    with tempfile.TemporaryDirectory() as folder, serving(1) as port:
        tap = Tap(port, watched)
        with running(tap.listener.getsockname()[1], stages, Path(folder), None):
            pass
        missed = sum(int(row["moves_missed"]) for row in timeline(Path(folder), "storm"))
    # The connections are opened some time before the first key comes.
    first, last = tap.handshakes[0] - 1, tap.handshakes[-1]
    for phase, gaps in (("calm", tap.gaps_ms(first - 3, first)), ("storm", tap.gaps_ms(first, last))):
        show(
            phase=phase,
            gaps=len(gaps),
            p50_ms=gaps[len(gaps) // 2],
            p99_ms=gaps[len(gaps) * 99 // 100],
            max_ms=gaps[-1],
        )
    show(handshakes=len(tap.handshakes), seconds=last - tap.handshakes[0], moves_missed=missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=["speed", "storm"])
    parser.add_argument("--bots", type=int, default=2000, help="for speed")
    parser.add_argument(
        "--room-size", type=int, default=1, help="for speed; with 2, each bot also gets 21 moves a second"
    )
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if arguments.case == "speed":
        speed(arguments.bots, arguments.room_size)
    else:
        storm()
