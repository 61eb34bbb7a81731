"""A game on TCP with a key exchange of its own: X25519, then a ChaCha20 stream in each direction.

Prints what it saw on SIGTERM.
"""

import asyncio
import collections
import hashlib
import hmac
import json
import os
import signal
import struct
import time

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

LOGIN, WELCOME, MOVE, SKILL, SKILL_DONE, OFFER, BUY, HELLO, SERVER_HELLO = 1, 2, 3, 4, 5, 6, 7, 100, 101
SKILL_SECONDS = 0.03
seen = collections.Counter()


def stream(key, nonce):
    return Cipher(algorithms.ChaCha20(key, bytes(4) + nonce), None).encryptor().update


async def serve(reader, writer):
    async def receive():
        length, command = struct.unpack(">HH", await reader.readexactly(4))
        return command, await reader.readexactly(length - 2)

    def frame(command, payload):
        return struct.pack(">HH", 2 + len(payload), command) + payload

    def sealed(command, body):
        return frame(command, encrypt(json.dumps(body).encode()))

    try:
        command, public = await receive()
        assert command == HELLO
        secret = X25519PrivateKey.generate()
        key = hashlib.sha256(secret.exchange(X25519PublicKey.from_public_bytes(public))).digest()
        encrypt, decrypt = stream(key, b"from server."), stream(key, b"from client.")
        # The first encrypted message comes in the same write, while the client has no key yet.
        hello = frame(SERVER_HELLO, secret.public_key().public_bytes_raw())
        greeted = time.monotonic()
        writer.write(hello + sealed(OFFER, {"item": "crown", "price": 900}))
        while True:
            command, payload = await receive()
            body = json.loads(decrypt(payload))
            if command == LOGIN:
                seen["ms_to_login"] = round((time.monotonic() - greeted) * 1000)
                signature = hmac.digest(os.environ["SIGNING_KEY"].encode(), body["name"].encode(), "sha256")
                seen["logins"] += body["signature"] == signature.hex()
                writer.write(sealed(WELCOME, {}) + sealed(OFFER, {"item": "apple", "price": 2}))
            elif command == MOVE:
                seen["moves"] += abs(body["x"]) + abs(body["z"]) < 1000
            elif command == BUY:
                seen[f"bought {body['item']}"] += 1
            elif command == SKILL:
                asyncio.get_running_loop().call_later(SKILL_SECONDS, lambda: writer.write(sealed(SKILL_DONE, {})))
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
