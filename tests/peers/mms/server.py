"""A MikuMikuSpace server on OpenSSL's cryptography, which shares no code with the product.

Usage: server.py KEY_BITS [FAULT...]. The n-th connection meets the n-th fault. It prints its
ports, and then each message that it could decrypt, as JSON lines.
"""

import asyncio
import base64
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.decrepit.ciphers.modes import CFB
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

VERSION = "MikuMikuSpaceBeta1.0.0"
GOOD_KEY = "abcde12345"
SHA1 = hashes.SHA1()


def make_key(bits):
    """The library makes no key with the real server's exponent, so this borrows two primes."""
    while True:
        made = rsa.generate_private_key(65537, bits).private_numbers()
        p, q = made.p, made.q
        if (p - 1) % 17 and (q - 1) % 17:
            d = pow(17, -1, (p - 1) * (q - 1))
            public = rsa.RSAPublicNumbers(17, p * q)
            numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), made.iqmp, public)
            return numbers.private_key()


KEY = make_key(int(sys.argv[1]))
FAULTS = sys.argv[2:]
players = {}
logins = 0


def frame(kind, name, data):
    return base64.encodebytes(bytes([kind]) + name.encode() + b" " + data) + b"\0"


async def read(reader):
    message = base64.b64decode((await reader.readuntil(b"\0"))[:-1], validate=True)
    name, _, data = message[1:].partition(b" ")
    return message[0], name.decode(), data


async def handshake(reader, writer, fault):
    assert await read(reader) == (1, "GET", b"")
    public = KEY.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    signature = KEY.sign(VERSION.encode(), padding.PSS(padding.MGF1(SHA1), 20), SHA1)
    if fault == "signature":
        signature = signature[:-1] + bytes([signature[-1] ^ 1])
    writer.write(frame(1, "KEY", public) + frame(2, "SIGN", signature))
    kind, name, sealed = await read(reader)
    assert (kind, name) == (2, "AES")
    key, iv = KEY.decrypt(sealed, padding.OAEP(padding.MGF1(SHA1), SHA1, None)).split(b" ")
    cipher = Cipher(algorithms.AES128(key), CFB(iv))
    return cipher.encryptor(), cipher.decryptor()


async def play(reader, writer, fault):
    global logins
    encryptor, decryptor = await handshake(reader, writer, fault)

    async def tell(name, text):
        wire = frame(3, name, encryptor.update(text.encode()))
        # With the prefix "1 ", 16 Base64 characters end inside the second character of a chat line.
        cut = 16 if name == "RES" else 0
        writer.write(wire[:cut])
        await asyncio.sleep(0.02 if cut else 0)
        writer.write(wire[cut:])

    lock = asyncio.Lock()

    async def send(name, text):
        async with lock:
            await tell(name, text)

    me = None
    while True:
        kind, name, data = await read(reader)
        text = decryptor.update(data).decode()
        print(json.dumps({"id": kind, "name": name, "data": text}), flush=True)
        if name == "LOGIN" and (fault == "password" or not text.endswith(" secret")):
            await send("LOGIN", "FAILURE ")
        elif name == "LOGIN":
            me = logins = logins + 1
            await send("LOGIN", f"SUCCESS {me} someone 7")
            await send("SETPOS", "0 9 0 0 0 0 1 ")
            players[me] = send
        elif fault == "oversized":
            writer.write(b"A" * (2 << 20))
        elif fault == "unterminated":
            writer.write(b"A1BPUy")
            return
        elif name == "POS":
            await send("POS", "OK")
        elif name == "DL":
            key = "0000000000" if fault == "access" else GOOD_KEY
            await send("ACCESS", json.dumps({"access_key": key, **json.loads(text)}))
        elif name == "RES":
            for other in [other for number, other in players.items() if number != me]:
                await other("RES", f"{me} {text}")


async def accept(reader, writer):
    try:
        await play(reader, writer, FAULTS.pop(0) if FAULTS else None)
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    if writer.can_write_eof() and not writer.is_closing():
        writer.write_eof()
        await reader.read()
    writer.close()


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        pages = {
            "/releases": json.dumps({"releases": {"version": VERSION}}).encode(),
            f"/access?accesskey={GOOD_KEY}": bytes(100_000),
        }
        self.send_response(200 if self.path in pages else 403)
        self.end_headers()
        self.wfile.write(pages.get(self.path, b""))

    def log_message(self, *_):
        pass


async def main():
    site = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    print(json.dumps({"port": port, "web_port": site.server_port}), flush=True)
    await server.serve_forever()


asyncio.run(main())
