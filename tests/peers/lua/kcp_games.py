"""Stand-ins for Fantasy and for Mirror, on the reference C KCP. The argument says which.

Each follows its framework's source for all that surrounds a message. Prints what it saw on SIGTERM.
"""

import collections
import json
import select
import signal
import socket
import struct
import sys
import time

from kcp.extension import KCP

SKILL_SECONDS = 0.03
seen = collections.Counter()
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)


class Player:
    def __init__(self, address):
        self.address, self.kcp, self.delayed = address, None, collections.deque()

    def open(self, conv, mtu, prefix):
        self.kcp = KCP(conv, mtu, True, 10, 2, True)
        self.kcp.include_outbound_handler(lambda _, data: udp.sendto(prefix + bytes(data), self.address))

    def input(self, segments):
        self.kcp.receive(segments)
        while self.kcp.get_next_packet_size() >= 0:
            self.message(bytes(self.kcp.get_received()))

    def later(self, message):
        self.delayed.append((time.monotonic() + SKILL_SECONDS, message))

    def update(self):
        while self.delayed and self.delayed[0][0] <= time.monotonic():
            self.kcp.enqueue(self.delayed.popleft()[1])
        if self.kcp:
            self.kcp.update()


class Fantasy(Player):
    REQUEST, WAIT, CONFIRM, TAKEN, DATA, DISCONNECT = 1, 2, 3, 4, 6, 7
    requests = 0

    def datagram(self, datagram):
        kind, channel = struct.unpack_from("<BI", datagram)
        assert channel >> 30 == 3 and len(datagram) <= 470

        def answer(kind):
            udp.sendto(struct.pack("<BI", kind, channel), self.address)

        if kind == self.REQUEST:
            # The first is lost, and the second meets a channel that is taken.
            self.requests += 1
            if self.requests == 2:
                self.taken = channel
            if self.requests >= 2:
                answer(self.TAKEN if channel == self.taken else self.WAIT)
        elif kind == self.CONFIRM:
            if not self.kcp:
                self.open(channel - 2**32, 465, struct.pack("<BI", self.DATA, channel))
            answer(self.CONFIRM)
            answer(self.CONFIRM)
        elif kind == self.DATA:
            self.input(datagram[5:])
        elif kind == self.DISCONNECT:
            seen["goodbyes"] += 1

    def message(self, message):
        length, opcode, rpc, _ = struct.unpack_from("<iIIq", message)
        body = message[20:]
        assert length == (len(body) or -1)

        def reply(opcode, body):
            return struct.pack("<iIIq", len(body) or -1, opcode, rpc, 0) + body

        if opcode == 1:
            seen["logins"] += body.startswith(b"\x0a\x04bot") and rpc > 0
            self.kcp.enqueue(reply(2, b"\x08\x07"))
        elif opcode == 3:
            seen["moves"] += 1
        elif opcode == 4 and body == b"\x08\x03":
            self.later(reply(5, b"\x08\x01"))
        elif opcode == 0xF0000001:
            self.kcp.enqueue(reply(0xF8000001, b""))


def type_id(name):
    value = 0x811C9DC5
    for byte in name.encode():
        value = (value ^ byte) * 0x1000193 % 2**32
    return struct.pack("<H", (value >> 16 ^ value) % 2**16)


def batch(*messages):
    wire = b"\x03" + struct.pack("<d", time.monotonic())
    for name, body in messages:
        size = 2 + len(body)
        if size <= 240:
            length = [size]
        elif size <= 2287:
            length = [241 + (size - 240) // 256, (size - 240) % 256]
        else:
            length = [249, *divmod(size - 2288, 256)]
        wire += bytes(length) + type_id(name) + body
    return wire


class Mirror(Player):
    RELIABLE, COOKIE = 1, b"\x0a\x0b\x0c\x0d"

    def datagram(self, datagram):
        if not self.kcp:
            self.open(0, 1195, bytes([self.RELIABLE]) + self.COOKIE)
        if datagram[0] == self.RELIABLE:
            self.input(datagram[5:])
        elif datagram[1:6] == self.COOKIE + b"\x04":
            self.unbatch(datagram[6:])

    def message(self, message):
        if message[0] == 1:
            self.kcp.enqueue(b"\x01")
        elif message[0] == 3:
            self.unbatch(message[1:])

    def unbatch(self, wire):
        seconds, size = struct.unpack_from("<dB", wire)
        kind, body = wire[9:11], wire[11:]
        assert 0 <= seconds < 600 and size == 2 + len(body)
        if kind == type_id("Game.Join"):
            seen["logins"] += body[:5] == b"\x05\x00bot"
            joined = struct.pack("<H300sff", 301, b"o" * 300, 500, -500)
            self.kcp.enqueue(batch(("Game.Map", bytes(3000)), ("Game.Joined", joined), ("Game.News", b"")))
        elif kind == type_id("Mirror.ReadyMessage"):
            seen["ready"] += 1
        elif kind == type_id("Game.Move"):
            x, z = struct.unpack("<ff", body)
            seen["moves"] += abs(x - 500) + abs(z + 500) < 100
        elif kind == type_id("Mirror.NetworkPingMessage"):
            self.kcp.enqueue(batch(("Mirror.NetworkPongMessage", body[:8] + bytes(16))))
        elif kind == type_id("Game.Skill"):
            self.later(batch(("Game.News", b"abc"), ("Game.SkillDone", body)))


def main():
    game, players, stopped = {"fantasy": Fantasy, "mirror": Mirror}[sys.argv[1]], {}, []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    udp.bind(("127.0.0.1", 0))
    print(json.dumps({"port": udp.getsockname()[1]}), flush=True)
    while (is_readable := select.select([udp], [], [], 0.002)[0]) or not stopped:
        if is_readable:
            datagram, address = udp.recvfrom(2000)
            players.setdefault(address, game(address)).datagram(datagram)
        for player in players.values():
            player.update()
    print(json.dumps(seen), flush=True)


main()
