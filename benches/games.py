#!/usr/bin/env python3
"""CPU and memory per bot for each game but Minecraft on the witness, side by side with a base.

kcp, websocket, mms  The base is a C loop with the same traffic, in the folder of that name.
colyseus             The base is @colyseus/loadtest, which tools/test installs.
lua-CIPHER           The base is the same TCP game without Lua. Each message is sealed and opened once.
terrain              Minecraft bots on hills. The base walks level.
"""

import argparse
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from binary import BINARY, ROOT
from side_by_side import (
    GENERATOR_CORE,
    ROUNDS,
    SERVER_CORE,
    Figures,
    Process,
    Setup,
    Side,
    after,
    compare,
    kib_per_further_bot,
    next_line,
    practice_server,
    scratch,
    show,
    start,
    swarm,
)
from witness.witness import build

HERE = ROOT / "benches"
FRAMEWORKS = ROOT / "tests/peers/frameworks"
# Two servers share one core, which also does their TLS or RSA.
SLOW_JOINS_PER_SECOND, JOINS_PER_SECOND = 125, 1000
MMS_FLAGS = ("mms", "--no-flood-guard", "--room-size=1")
MMS_PROFILE = """
protocol = "mms"
movement.pattern = "circle"
mms = { register = true, direction_frames = 3, flood_limit = 0 }
"""
ECHO_PROFILE = """
protocol = "tcp"
[tcp]
header = { fields = ["length:2", "command:2"], byte_order = "big", length_covers = "rest" }
login = { type = 1, fields = { name = "{name}" }, reply = 1, expect = { name = "{name}" } }
move = { type = 2, fields = { x = "{x}", z = "{z}" } }
action = { type = 3, fields = { skill = 3 }, reply = 3, expect = { skill = 3 } }
"""
LUA = """
function start(bot)
  local key, iv = crypto.random({key}), crypto.random({iv})
  bot.encrypt, bot.decrypt = crypto.encryptor("{cipher}", key, iv), crypto.decryptor("{cipher}", key, iv)
end
function seal(bot, bytes) return bot.encrypt(bytes) end
function open(bot, bytes) return bot.decrypt(bytes) end
"""
# The bytes of each one's key and IV.
CIPHERS = {"chacha20": (32, 12), "aes-ctr": (16, 16), "rc4": (16, 0)}

# From the number of bots, and the tickswarm to run.
Swarm = Callable[[ExitStack, int, str], Side]


@dataclass
class Game:
    base: Swarm
    ours: Swarm
    bots: int
    settle_seconds: float = 2


def written(stack: ExitStack, name: str, text: str) -> str:
    path = scratch(stack) / name
    path.write_text(text, encoding="utf-8")
    return str(path)


def floor(folder: str, server_flags: tuple[str, ...], *libraries: str) -> Swarm:
    def side(stack: ExitStack, bots: int, _: str) -> Side:
        server, port, _settings = practice_server(stack, *server_flags)
        command = [build(HERE / folder / "floor.c", *libraries), str(port), str(bots)]
        if folder != "mms":
            return Side(start(stack, command, GENERATOR_CORE), bots, after(4), server=server)
        # It encrypts its frames beforehand, for so many seconds, and prints a line as it starts to send them.
        loop = start(stack, [*command, "60"], GENERATOR_CORE, subprocess.PIPE)
        next_line(loop)
        return Side(loop, bots, after(0), server=server)

    return side


def on_practice_server(flags: tuple[str, ...], joins_per_second: int, profile: str, *settings: str) -> Swarm:
    def side(stack: ExitStack, bots: int, binary: str) -> Side:
        server, port, wanted = practice_server(stack, *flags)
        path = written(stack, "game.toml", profile) if "\n" in profile else profile
        return swarm(stack, server, port, bots, bots / joins_per_second, [binary, path, *settings, *wanted])

    return side


def on_echo_server(cipher: str | None) -> Swarm:
    def side(stack: ExitStack, bots: int, binary: str) -> Side:
        server = start(stack, [build(HERE / "lua/echo.c")], SERVER_CORE, subprocess.PIPE)
        words = [binary, written(stack, "game.toml", ECHO_PROFILE)]
        if cipher:
            key, iv = CIPHERS[cipher]
            words.append(f"--set=tcp.lua={written(stack, 'game.lua', LUA.format(key=key, iv=iv, cipher=cipher))}")
        return swarm(stack, server, int(next_line(server)), bots, bots / JOINS_PER_SECOND, words)

    return side


def colyseus_server(stack: ExitStack) -> tuple[Process, int]:
    server = start(stack, ["node", str(FRAMEWORKS / "colyseus.js"), "0.17"], SERVER_CORE, subprocess.PIPE)
    return server, json.loads(next_line(server))["port"]


def colyseus_loadtest(stack: ExitStack, bots: int, _: str) -> Side:
    server, port = colyseus_server(stack)

    def counts() -> Figures:
        server.send_signal(signal.SIGUSR2)
        seen = json.loads(next_line(server))
        return {"seconds": time.monotonic(), "joins": seen["joins"], "moves": seen["moves"]}

    flags = ["--room=arena", f"--numClients={bots}", f"--endpoint=ws://127.0.0.1:{port}"]
    generator = start(stack, ["node", str(FRAMEWORKS / "colyseus-0.17/bot.js"), *flags], GENERATOR_CORE)
    # Node's timers drift.
    return Side(generator, bots, lambda: counts()["joins"] >= bots, counts, {"moves": 19}, server)


def colyseus_swarm(stack: ExitStack, bots: int, binary: str) -> Side:
    action = "--set=colyseus.action={ type = 'cast', fields.id = 3, reply = 'cast_done' }"
    return swarm(stack, *colyseus_server(stack), bots, 3, [binary, "colyseus", action])


LEVEL, HILLS = ("minecraft", "--view-distance=3", "--flat"), ("minecraft", "--view-distance=3")
GAMES = {
    "kcp": Game(
        floor("kcp", ("kcp", "--no-encryption"), "-lz"),
        on_practice_server(("kcp",), SLOW_JOINS_PER_SECOND, "kcp-smoke", "--set=script.repeat=[]"),
        1000,
    ),
    "websocket": Game(
        floor("websocket", ("websocket",)),
        on_practice_server(("websocket",), JOINS_PER_SECOND, "websocket-smoke"),
        1000,
    ),
    # Players are relayed to each other from their first sync list.
    "mms": Game(
        floor("mms", MMS_FLAGS, "-lcrypto"),
        on_practice_server(MMS_FLAGS, SLOW_JOINS_PER_SECOND, MMS_PROFILE),
        1000,
        settle_seconds=6,
    ),
    # Node's compiler needs a while.
    "colyseus": Game(colyseus_loadtest, colyseus_swarm, 200, settle_seconds=6),
    **{f"lua-{cipher}": Game(on_echo_server(None), on_echo_server(cipher), 1000) for cipher in CIPHERS},
    "terrain": Game(
        on_practice_server(LEVEL, 250, "steady", "--set=movement.terrain=false"),
        on_practice_server(HILLS, 250, "steady"),
        500,
    ),
}


def setup(side: Swarm, bots: int, binary: str = BINARY) -> Setup:
    return lambda stack: side(stack, bots, binary)


def measure_game(game: Game, arguments: argparse.Namespace) -> Figures:
    bots = arguments.bots or game.bots
    base = setup(game.ours, bots, arguments.base) if arguments.base else setup(game.base, bots)
    figures = compare(base, setup(game.ours, bots), arguments.rounds, game.settle_seconds)
    further = kib_per_further_bot(lambda count: setup(game.ours, count), bots, game.settle_seconds)
    return figures | {"kib_per_further_bot": further}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("games", nargs="*", help=f"of {', '.join(GAMES)}; by default all")
    parser.add_argument("--bots", type=int, help="in place of the game's own number")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--base", type=os.path.abspath, metavar="PATH", help="another tickswarm, as the base")
    arguments = parser.parse_args()
    for name in arguments.games or GAMES:
        show(measure_game(GAMES[name], arguments), name)


if __name__ == "__main__":
    main()
