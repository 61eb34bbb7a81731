"""The reference C KCP on a clock that the test sets, driven through standard input.

Arguments: nodelay, interval, resend, nc. Each line is `send HEX`, `input HEX` or `update MS`.
An update answers with `datagram HEX` and `message HEX` lines, then `done`.
"""

import sys

from kcp.extension import KCP


def main() -> None:
    nodelay, interval, resend, no_congestion = map(int, sys.argv[1:])
    kcp = KCP(7, 1400, bool(nodelay), interval, resend, bool(no_congestion))
    kcp.include_outbound_handler(lambda _, data: print("datagram", data.hex()))
    for line in sys.stdin:
        verb, argument = line.split()
        if verb == "send":
            kcp.enqueue(bytes.fromhex(argument))
        elif verb == "input":
            kcp.receive(bytes.fromhex(argument))
            while kcp.get_next_packet_size() >= 0:
                print("message", kcp.get_received().hex())
        else:
            kcp.update(int(argument))
            print("done", flush=True)


main()
