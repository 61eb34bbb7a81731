#!/usr/bin/env python3
"""The gaps between joined MikuMikuSpace bots' moves, as a tap sees them, before and during 4,000 handshakes."""

import itertools
import selectors
import socket
import struct
import subprocess
import threading
import time
from contextlib import ExitStack

from binary import BINARY
from games import MMS_FLAGS, MMS_PROFILE, written
from side_by_side import practice_server, rows, scratch, show

SO_TIMESTAMPNS = 35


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


def main(watched: int = 100, joining: int = 4000) -> None:
    load = f"""probes.rate = 0
    [load]
    rejoin = false
    stages = [
        {{ name = "calm", bots = {watched}, ramp = 1, hold = 5 }},
        {{ name = "storm", bots = {watched + joining}, hold = 6 }},
    ]"""
    with ExitStack() as stack:
        tap, out = Tap(practice_server(stack, *MMS_FLAGS)[1], watched), scratch(stack) / "run"
        flags = [f"--target=127.0.0.1:{tap.listener.getsockname()[1]}", "--threads=1", f"--out={out}"]
        profile = written(stack, "storm.toml", MMS_PROFILE + load)
        subprocess.run([BINARY, "run", profile, *flags], check=False, capture_output=True)
        missed = sum(int(row["moves_missed"]) for row in rows(out / "timeline.csv") if row["stage"] == "storm")
    # The connections are opened some time before the first key comes.
    first, last = tap.handshakes[0] - 1, tap.handshakes[-1]
    for phase, gaps in (("calm", tap.gaps_ms(first - 3, first)), ("storm", tap.gaps_ms(first, last))):
        show({"p50_ms": gaps[len(gaps) // 2], "p99_ms": gaps[len(gaps) * 99 // 100], "max_ms": gaps[-1]}, phase)
    show({"handshakes": len(tap.handshakes), "seconds": last - tap.handshakes[0], "moves_missed": missed})


if __name__ == "__main__":
    main()
