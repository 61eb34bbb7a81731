"""A game on TCP: a big-endian length and command, then JSON. Prints what it saw on SIGTERM."""

import asyncio
import collections
import json
import signal
import struct

LOGIN, WELCOME, MOVE, SKILL, SKILL_DONE = 1, 2, 3, 4, 5
SKILL_SECONDS = 0.03
seen = collections.Counter()


def frame(command, body):
    payload = json.dumps(body).encode()
    return struct.pack(">HH", 2 + len(payload), command) + payload


async def serve(reader, writer):
    loop = asyncio.get_running_loop()
    try:
        while True:
            length, command = struct.unpack(">HH", await reader.readexactly(4))
            body = json.loads(await reader.readexactly(length - 2))
            if command == LOGIN:
                seen["logins"] += body["name"] == f"bot{body['number']}" and body["fast"] is True
                welcome = frame(WELCOME, {"player": body["number"] + 100, "at": [3.5, 4]})
                # In two pieces, as a stream may deliver it.
                writer.write(welcome[:3])
                loop.call_later(0.01, writer.write, welcome[3:])
            elif command == MOVE:
                seen["moves"] += body["player"] >= 100 and body["x"] + body["z"] < 1000
            elif command == SKILL:
                seen["skills"] += 1
                loop.call_later(SKILL_SECONDS, writer.write, frame(SKILL_DONE, {"done": True}))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    print(json.dumps({"port": server.sockets[0].getsockname()[1]}), flush=True)
    await stopped.wait()
    print(json.dumps(seen), flush=True)


asyncio.run(main())
