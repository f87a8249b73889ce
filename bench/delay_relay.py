"""A relay that makes a link long or narrow: delay_relay.py FROM_HOST TO_HOST PORT DELAY_S BYTES_A_SECOND.

It ends TCP on both sides, so what it shows is the work of Spate's credit, and not of the kernel's windows.
"""
import queue
import socket
import sys
import threading
import time
from contextlib import suppress


def deliver(pieces: "queue.SimpleQueue[tuple[float, bytes]]", sink: socket.socket) -> None:
    with suppress(OSError):
        while True:
            due_s, data = pieces.get()
            if (wait_s := due_s - time.monotonic()) > 0:
                time.sleep(wait_s)
            if not data:
                return sink.shutdown(socket.SHUT_WR)
            sink.sendall(data)


def carry(source: socket.socket, sink: socket.socket, delay_s: float, rate: float) -> None:
    """One direction. The runners' credit bounds what waits here."""
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    pieces: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
    threading.Thread(target=deliver, args=(pieces, sink), daemon=True).start()
    free_s, piece_bytes = 0.0, int(min(rate / 200, 1 << 18))
    with suppress(OSError):
        while data := source.recv(piece_bytes):
            free_s = max(free_s, time.monotonic()) + len(data) / rate
            pieces.put((free_s + delay_s, data))
    pieces.put((0, b""))


def main(from_host: str, to_host: str, port: str, delay_s: str, rate: str) -> None:
    with socket.create_server((from_host, int(port))) as server:
        while True:
            near = server.accept()[0]
            with suppress(OSError):
                far = socket.create_connection((to_host, int(port)))
                for ends in ((near, far), (far, near)):
                    arguments = (*ends, float(delay_s), float(rate))
                    threading.Thread(target=carry, args=arguments, daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
