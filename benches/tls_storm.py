#!/usr/bin/env python3
"""How late ticks are while 1,000 WebSocket bots do their TLS handshakes in 4 s. It needs Node.js and openssl."""

import json
import subprocess
from contextlib import ExitStack

from side_by_side import (
    GENERATOR_CORE,
    SERVER_CORE,
    next_line,
    practice_server,
    rows,
    run_command,
    scratch,
    show,
    start,
)

BOTS, RAMP_SECONDS = 1000, 4
# Takes TLS off in front of the practice server. Usage: node -e PROXY CERTIFICATE KEY PORT
PROXY = """
const [cert, key] = process.argv.slice(1, 3).map(path => fs.readFileSync(path))
const server = tls.createServer({ cert, key }, outer => {
  const inner = net.connect({ port: +process.argv[3], host: '127.0.0.1', noDelay: true })
  stream.pipeline(outer.setNoDelay(), inner, outer, () => {})
}).listen(0, '127.0.0.1', 4096, () => console.log(JSON.stringify(server.address())))
"""


def main() -> None:
    with ExitStack() as stack:
        folder = scratch(stack)
        certificate, key, out = str(folder / "certificate.pem"), str(folder / "key.pem"), folder / "run"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
        _, inner, _ = practice_server(stack, "websocket")
        proxy = start(stack, ["node", "-e", PROXY, certificate, key, str(inner)], SERVER_CORE, subprocess.PIPE)
        command = run_command("websocket-smoke", json.loads(next_line(proxy))["port"], BOTS, RAMP_SECONDS, out)
        command += ["--set=websocket.url=wss://{target}/", f"--set=websocket.authority={certificate}", "--duration=2"]
        start(stack, command, GENERATOR_CORE).wait()
        totals = {row["counter"]: int(row["total"]) for row in rows(out / "throughput.csv") if row["stage"] == "all"}
        lateness = next(
            row for row in rows(out / "latency.csv") if (row["stage"], row["metric"]) == ("ramp", "lateness")
        )
    figures = {name: float(totals.get(name, 0)) for name in ("joins", "sends_due", "sends_late", "moves_missed")}
    show(figures | {f"lateness_{name}": float(lateness[name]) for name in ("p99_ms", "max_ms")})


if __name__ == "__main__":
    main()
