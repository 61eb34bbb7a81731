"""The arena's HTTPS side. An account's name picks the fault that it meets."""

import datetime
import ipaddress
import json
import secrets
import ssl
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PASSWORD = 'pass "word"'
LOOPBACK = "127.0.0.1"
# The guard refuses it, and were it let through it would lead only back to this server.
UNSPECIFIED = "0.0.0.0"


@dataclass
class Accounts:
    """Who has been given which ticket and conv."""

    by_ticket: dict[str, tuple[str, int]] = field(default_factory=dict)

    def issue(self, name: str) -> tuple[str, int]:
        ticket, conv = "t-" + secrets.token_hex(12), secrets.randbits(31)
        self.by_ticket[ticket] = (name, conv)
        return ticket, conv


class Web(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, accounts: Accounts, public_key: str) -> None:
        super().__init__((LOOPBACK, 0), Handler)
        self.accounts, self.public_key = accounts, public_key
        self.certificate, context = certify()
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that does not trust the certificate breaks off, as it should."""


class Handler(BaseHTTPRequestHandler):
    server: Web

    def reply(self, status: int, body: object, location: str = "") -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        if location:
            self.send_header("location", location)
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        name = body["user"]
        if name.startswith("status"):
            self.reply(int(name.removeprefix("status")), {})
        elif name == "redirected":
            self.reply(307, {}, f"https://{UNSPECIFIED}:{self.server.server_port}/")
        elif body["secret"] != PASSWORD or name == "forgetful":
            self.reply(200, {"code": 1002})
        else:
            ticket, conv = self.server.accounts.issue(name)
            self.reply(200, {"code": 0, "data": {"ticket": ticket, "conv": conv}})

    def do_GET(self) -> None:
        ticket = self.headers["authorization"].removeprefix("Bearer ")
        name, _ = self.server.accounts.by_ticket[ticket]
        host = UNSPECIFIED if name == "misled" else LOOPBACK
        gate = f"{host}:{self.server.server_port}"
        key = "09" * 32 if name == "deceived" else self.server.public_key
        zones = [{"state": "down"}, {"state": "up", "gate": gate, "key": key}]
        self.reply(200, {"data": {"zones": [] if name == "homeless" else zones}})

    def log_message(self, format: str, *args: object) -> None:
        pass


def certify() -> tuple[str, ssl.SSLContext]:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "arena")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address(LOOPBACK))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    private = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(certificate + private)
        file.flush()
        context.load_cert_chain(file.name)
    return certificate.decode(), context
