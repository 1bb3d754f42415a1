"""Passes requests to an S3 server on 127.0.0.1, or fails them as an outage would.

The file `mode` in the given folder says which. The gate prints its own port, and
keeps in the file `peak` the most reads that it has had in flight.
"""

import itertools
import sys
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[2])


class Gate(BaseHTTPRequestHandler):
    lock = threading.Lock()
    numbers = itertools.count()
    reading = 0
    peak = 0

    def count_read(self, change: int) -> None:
        with Gate.lock:
            Gate.reading += change
            if Gate.reading > Gate.peak:
                Gate.peak = Gate.reading
                (FOLDER / "peak").write_text(f"{Gate.peak}\n")

    def do_GET(self) -> None:
        mode = (FOLDER / "mode").read_text().strip()
        is_unlucky = mode == "flaky" and next(Gate.numbers) % 12 > 6
        if mode == "shut" or is_unlucky:
            self.send_error(503)
            return
        if mode == "slow":
            self.count_read(1)
            time.sleep(0.1)
            self.count_read(-1)
        server = HTTPConnection("127.0.0.1", int(sys.argv[1]))
        server.request(self.command, self.path, headers=dict(self.headers))
        reply = server.getresponse()
        body = reply.read()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        server.close()

    do_HEAD = do_GET


if __name__ == "__main__":
    gate = ThreadingHTTPServer(("127.0.0.1", 0), Gate)
    print(gate.server_address[1], flush=True)
    gate.serve_forever()
