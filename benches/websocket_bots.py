"""Measures WebSocket bots beside websocket/floor.c, and their ticks during a storm of TLS handshakes.

The server gets the first core and the generator the last. The storm needs Node.js and openssl.
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from binary import BINARY
from kcp_bots import CORES, HERE, running
from witness.witness import cpu_seconds, peak_rss_mib

SETTLE_SECONDS, WINDOW_SECONDS = 4, 5
RAMP_SECONDS = 3
STORM_BOTS, STORM_SECONDS = 1000, 4
# Takes TLS off in front of the practice server. Usage: node -e PROXY CERTIFICATE KEY PORT
PROXY = """
const [cert, key] = process.argv.slice(1, 3).map(path => fs.readFileSync(path))
const server = tls.createServer({ cert, key }, outer => {
  const inner = net.connect({ port: +process.argv[3], host: '127.0.0.1', noDelay: true })
  stream.pipeline(outer.setNoDelay(), inner, outer, () => {})
}).listen(0, '127.0.0.1', 4096, () => console.log(JSON.stringify(server.address())))
"""


@contextmanager
def server(command: list[str] | None = None) -> Iterator[int]:
    with running(command or [BINARY, "serve", "websocket", "--port", "0"], CORES[0]) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())["port"]


def watch(pid: int, bots: int, after_seconds: float) -> dict[str, float]:
    time.sleep(after_seconds)
    cpu, start = cpu_seconds(pid), time.monotonic()
    time.sleep(WINDOW_SECONDS)
    share = (cpu_seconds(pid) - cpu) / (time.monotonic() - start)
    return {
        "cpu_us_per_bot_s": round(share / bots * 1e6, 1),
        "peak_rss_kib": round(peak_rss_mib(pid) * 1024),
    }


def floor(binary: Path, bots: int) -> dict[str, float]:
    with server() as port, running([str(binary), str(port), str(bots)], CORES[-1]) as process:
        return watch(process.pid, bots, SETTLE_SECONDS)


def run_command(port: int, out: Path, bots: int, ramp_seconds: int) -> list[str]:
    load = [f"--bots={bots}", f"--ramp={ramp_seconds}", "--threads=1", f"--out={out}"]
    return [BINARY, "run", "websocket-smoke", f"--target=127.0.0.1:{port}", *load]


def results(out: Path) -> dict[str, float]:
    figures: dict[str, float] = {}
    for row in csv.DictReader((out / "throughput.csv").read_text().splitlines()):
        if row["counter"] in ("joins", "moves_missed", "sends_late") and row["stage"] == "all":
            figures[row["counter"]] = int(row["total"])
    for row in csv.DictReader((out / "latency.csv").read_text().splitlines()):
        if row["metric"] in ("lateness", "update_gap") and row["stage"] == "all":
            figures[f"{row['metric']}_p99_ms"] = float(row["p99_ms"])
    return figures


def swarm(out: Path, bots: int) -> dict[str, float]:
    with server() as port:
        command = run_command(port, out, bots, RAMP_SECONDS)
        command += [f"--duration={SETTLE_SECONDS + WINDOW_SECONDS + 1}"]
        with running(command, CORES[-1]) as process:
            figures = watch(process.pid, bots, RAMP_SECONDS + SETTLE_SECONDS)
            process.communicate()
    return figures | results(out)


def storm(folder: Path) -> dict[str, float]:
    certificate, key = str(folder / "certificate.pem"), str(folder / "key.pem")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    made = [*request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(made, check=True, capture_output=True)
    with server() as inner, server(["node", "-e", PROXY, certificate, key, str(inner)]) as port:
        command = run_command(port, folder / "storm", STORM_BOTS, STORM_SECONDS)
        command += ["--set=websocket.url=wss://{target}/", f"--set=websocket.authority={certificate}"]
        with running([*command, "--duration=2"], CORES[-1]) as process:
            process.communicate()
    return results(folder / "storm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bots", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    bots, few = arguments.bots, arguments.bots // 8
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["cc", "-O2", "-o", folder / "floor", HERE / "websocket/floor.c"], check=True)
        ratios = []
        for turn in range(arguments.rounds):
            bare, ours = floor(folder / "floor", bots), swarm(folder / str(turn), bots)
            print(json.dumps({"floor": bare, "tickswarm": ours}), flush=True)
            ratios.append(ours["cpu_us_per_bot_s"] / bare["cpu_us_per_bot_s"])
        growth = ours["peak_rss_kib"] - swarm(folder / "few", few)["peak_rss_kib"]
        summary = {
            "cpu_to_floor": round(statistics.median(ratios), 2),
            "kib_per_further_bot": round(growth / (bots - few), 1),
            "tls_storm": storm(folder),
        }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
