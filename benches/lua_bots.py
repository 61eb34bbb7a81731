"""Measures what a cipher in Lua adds to a bot: the same TCP game without and with it, in turns.

Each bot sends 20 moves and one action per second, and lua/echo.c sends each back. So every message is
sealed once and opened once. The server gets the first core and the generator the last.
"""

import argparse
import csv
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from binary import BINARY
from kcp_bots import CORES, HERE, running
from witness.witness import cpu_seconds, peak_rss_mib

PROFILE = """
protocol = "tcp"
[tcp]
header = { fields = ["length:2", "command:2"], byte_order = "big", length_covers = "rest" }
login = { type = 1, fields = { name = "{name}" }, reply = 1, expect = { name = "{name}" } }
move = { type = 2, fields = { x = "{x}", z = "{z}" } }
action = { type = 3, fields = { skill = 3 }, reply = 3, expect = { skill = 3 } }
"""
LUA = """
function start(bot)
  local key, iv = crypto.random(%d), crypto.random(%d)
  bot.encrypt, bot.decrypt = crypto.encryptor("%s", key, iv), crypto.decryptor("%s", key, iv)
end
function seal(bot, bytes) return bot.encrypt(bytes) end
function open(bot, bytes) return bot.decrypt(bytes) end
"""
# The bytes of each one's key and IV.
CIPHERS = {"chacha20": (32, 12), "aes-ctr": (16, 16), "rc4": (16, 0)}
RAMP_SECONDS, SETTLE_SECONDS, WINDOW_SECONDS = 1, 2, 4


def measure(folder: Path, port: int, bots: int, cipher: str | None) -> dict[str, float]:
    out = Path(tempfile.mkdtemp(dir=folder)) / "out"
    command = [BINARY, "run", str(folder / "game.toml"), f"--target=127.0.0.1:{port}", f"--bots={bots}"]
    command += [f"--ramp={RAMP_SECONDS}", f"--set=load.warmup={SETTLE_SECONDS}", f"--duration={WINDOW_SECONDS + 1}"]
    command += ["--threads=1", f"--out={out}"]
    if cipher:
        (folder / "game.lua").write_text(LUA % (*CIPHERS[cipher], cipher, cipher))
        command.append(f"--set=tcp.lua={folder / 'game.lua'}")
    with running(command, CORES[-1]) as process:
        time.sleep(RAMP_SECONDS + SETTLE_SECONDS)
        cpu, start = cpu_seconds(process.pid), time.monotonic()
        time.sleep(WINDOW_SECONDS)
        cpu_share = (cpu_seconds(process.pid) - cpu) / (time.monotonic() - start)
        peak_rss_kib = peak_rss_mib(process.pid) * 1024
        process.communicate()
    rows = csv.DictReader((out / "throughput.csv").read_text().splitlines())
    moves = next(float(it["per_second"]) for it in rows if (it["stage"], it["counter"]) == ("steady", "moves_sent"))
    if moves < bots * 20 * 0.99:
        sys.exit(f"only {moves / bots:.1f} moves per bot went out each second; try again on idle cores")
    figures = {"cpu_us_per_bot_s": round(cpu_share / bots * 1e6, 1), "peak_rss_kib": round(peak_rss_kib)}
    print(json.dumps({"cipher": cipher, **figures}), flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bots", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ciphers", nargs="+", choices=CIPHERS, default=list(CIPHERS))
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "game.toml").write_text(PROFILE)
        subprocess.run(["cc", "-O2", "-o", str(folder / "echo"), str(HERE / "lua/echo.c")], check=True)
        with running([str(folder / "echo")], CORES[0]) as server:
            assert server.stdout
            port = int(server.stdout.readline())
            rounds = [
                {cipher: measure(folder, port, arguments.bots, cipher) for cipher in [None, *arguments.ciphers]}
                for _ in range(arguments.rounds)
            ]
    for cipher in arguments.ciphers:
        ratio = statistics.median(it[cipher]["cpu_us_per_bot_s"] / it[None]["cpu_us_per_bot_s"] for it in rounds)
        added = statistics.median(it[cipher]["peak_rss_kib"] - it[None]["peak_rss_kib"] for it in rounds)
        summary = {"cpu_to_plain": round(ratio, 2), "added_kib_per_bot": round(added / arguments.bots, 2)}
        print(json.dumps({"cipher": cipher, **summary}))


if __name__ == "__main__":
    main()
