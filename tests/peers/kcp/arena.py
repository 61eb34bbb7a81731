"""A game server on the reference C KCP, Google's protobuf and the noiseprotocol library.

Its header and schema are not the built-in ones; arena.toml describes them. The argument is the
Noise protocol. It prints its port and certificate, and on SIGTERM what it has seen. Web and
game share one port number.
"""

import json
import secrets
import select
import signal
import socket
import struct
import sys
import zlib
from collections import Counter
from functools import partial
from typing import Any

from arena_schema import MESSAGES
from arena_web import LOOPBACK, Accounts, Web
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from kcp.extension import KCP
from noise.connection import Keypair, NoiseConnection

HEADER = struct.Struct(">BIHI")
MAGIC = 0xA7
EXCHANGE, ENTER, STEP, ORDER = 0x0001, 0x0101, 0x0201, 0x0202
CHALLENGE, QUEUE, LEAVE = 0x0301, 0x0401, 0x0501
SPAWN = {"x": -5000, "z": 300}

KEY = X25519PrivateKey.generate()
ACCOUNTS = Accounts()
SEEN: Counter[str] = Counter()


def frame(command: int, payload: bytes) -> bytes:
    header = partial(HEADER.pack, MAGIC, 6 + len(payload), command)
    return header(zlib.crc32(header(0) + payload)) + payload


def parse(name: str, payload: bytes) -> Any:
    """Only the very bytes that Google's library would write will do."""
    message = MESSAGES[name].FromString(payload)
    SEEN["violations"] += message.SerializeToString() != payload
    return message


class Player:
    def __init__(self, conv: int, door: socket.socket, address: object) -> None:
        self.conv, self.door = conv, door
        self.kcp = KCP(conv, 1400, True, 10, 2, True)
        self.kcp.include_outbound_handler(partial(self.emit, address))
        self.noise = NoiseConnection.from_name(sys.argv[1].encode())
        self.noise.set_as_responder()
        self.noise.set_keypair_from_private_bytes(Keypair.STATIC, KEY.private_bytes_raw())
        self.noise.start_handshake()
        self.name, self.avatar, self.nonce = "", secrets.randbits(64), b""
        self.is_mute = False

    def emit(self, address: Any, _: KCP, datagram: bytes) -> None:
        if not self.is_mute:
            self.door.sendto(datagram, address)

    def send(self, command: int, name: str, **fields: object) -> None:
        payload = MESSAGES[name](**fields).SerializeToString()
        message = frame(command, self.noise.encrypt(payload))
        if self.name == "garbled":
            message = message[:-1] + bytes([message[-1] ^ 1])
        self.kcp.enqueue(message)

    def receive(self, message: bytes) -> None:
        command, payload = HEADER.unpack_from(message)[2], message[HEADER.size :]
        SEEN["violations"] += message != frame(command, payload)
        if command != EXCHANGE:
            self.play(command, self.noise.decrypt(payload))
            return
        self.noise.read_message(payload)
        if not self.noise.handshake_finished:
            self.kcp.enqueue(frame(EXCHANGE, bytes(self.noise.write_message())))

    def play(self, command: int, payload: bytes) -> None:
        if command == ENTER:
            self.enter(parse("Enter", payload))
        elif command == STEP:
            step = parse("Step", payload)
            is_near = abs(step.to.x - SPAWN["x"]) + abs(step.to.z - SPAWN["z"]) < 300
            SEEN["violations"] += step.avatar != self.avatar or not is_near
            SEEN["steps"] += 1
            self.is_mute = self.name == "abandoned"
        elif command == ORDER:
            what = parse("Order", payload).WhichOneof("what")
            SEEN[str(what)] += 1
            refusal = {"code": 7, "detail": "9 gold short"}
            self.send(ORDER, "Outcome", **(refusal if what == "purchase" else {}))
        elif command == CHALLENGE:
            SEEN["challenges_met"] += parse("Challenge", payload).nonce == self.nonce
        elif command == QUEUE:
            ticket, conv = ACCOUNTS.issue(self.name)
            place = {"host": LOOPBACK, "port": BATTLE.getsockname()[1]}
            self.send(QUEUE, "BattleReady", conv=conv, ticket=ticket, **place)
        else:
            SEEN["leaves" if command == LEAVE else "violations"] += 1

    def enter(self, request: Any) -> None:
        self.name, conv = ACCOUNTS.by_ticket.pop(request.ticket)
        said = (self.conv, request.device.model, list(request.device.screen))
        SEEN["violations"] += said != (conv, self.name, [1920, 1080])
        if self.name == "tardy":
            self.send(ENTER, "Entered", refusal=1)
            return
        SEEN["battle_entries" if self.door is BATTLE else "entries"] += 1
        self.send(ENTER, "Entered", welcome={"avatar": self.avatar, "spawn": SPAWN})
        self.nonce = secrets.token_bytes(3000)
        self.send(CHALLENGE, "Challenge", nonce=self.nonce)


def open_door(port: int) -> socket.socket:
    door = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    door.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    door.bind((LOOPBACK, port))
    return door


def serve(doors: list[socket.socket]) -> None:
    players: dict[int, Player] = {}
    stops: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))
    while (ready := select.select(doors, [], [], 0.005)[0]) or not stops:
        for door in ready:
            datagram, address = door.recvfrom(2048)
            conv = int.from_bytes(datagram[:4], "little")
            if conv not in players:
                players[conv] = Player(conv, door, address)
            player = players[conv]
            player.kcp.receive(datagram)
            while player.kcp.get_next_packet_size() >= 0:
                player.receive(bytes(player.kcp.get_received()))
        for player in players.values():
            player.kcp.update()


WEB = Web(ACCOUNTS, KEY.public_key().public_bytes_raw().hex())
LOBBY, BATTLE = open_door(WEB.server_port), open_door(0)
print(json.dumps({"port": WEB.server_port, "certificate": WEB.certificate}), flush=True)
serve([LOBBY, BATTLE])
print(json.dumps(SEEN), flush=True)
