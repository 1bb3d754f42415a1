"""Passes requests to an S3 server on 127.0.0.1, or answers as a troubled one would.

The file `mode` in the given folder says which:

  open, slow
  answer STATUS CODE TIMES PATTERN   for the first TIMES requests whose method and
                                     path match, with an error unless STATUS is 200

Listings lose the word GAP, which gives keys that S3 allows and MinIO does not. The
gate prints its own port, and keeps in the file `peak` the most reads that it has
had in flight.
"""

import re
import sys
import threading
import time
from collections import Counter
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[2])


class Gate(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    lock = threading.Lock()
    answered: Counter[str] = Counter()
    reading = 0
    peak = 0

    def count_read(self, change: int) -> None:
        with Gate.lock:
            Gate.reading += change
            if Gate.reading > Gate.peak:
                Gate.peak = Gate.reading
                (FOLDER / "peak").write_text(f"{Gate.peak}\n")

    def send(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self, status: int, code: str) -> None:
        # As long as S3's errors, and as indiscreet as some servers'.
        text = (
            f"<Error><Code>{code}</Code><Message>{self.headers['Authorization']}"
            "</Message></Error>"
        )
        body = b"" if status == 200 else text.encode()
        self.send(status, [("Content-Length", str(len(body)))], body)

    def forward(self, content: bytes) -> None:
        server = HTTPConnection("127.0.0.1", int(sys.argv[1]))
        server.request(self.command, self.path, content, dict(self.headers))
        reply = server.getresponse()
        headers, body = reply.getheaders(), reply.read()
        server.close()
        if "list-type=" in self.path:
            headers, body = [], body.replace(b"GAP", b"")
        self.send(reply.status, headers, body)

    def content(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        # The chunks pass as they are, with the header that announces them.
        chunks, size = b"", None
        while size != 0:
            line = self.rfile.readline()
            size = int(line, 16)
            chunks += line + self.rfile.read(size + 2)
        return chunks

    def do_GET(self) -> None:
        content = self.content()
        mode = (FOLDER / "mode").read_text().strip()
        if mode.startswith("answer"):
            _, status, code, times, pattern = mode.split(maxsplit=4)
            if re.search(pattern, f"{self.command} {self.path}"):
                Gate.answered[mode] += 1
                if Gate.answered[mode] <= float(times):
                    self.answer(int(status), code)
                    return
        if mode == "slow":
            self.count_read(1)
            time.sleep(0.1)
            self.count_read(-1)
        self.forward(content)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


if __name__ == "__main__":
    gate = ThreadingHTTPServer(("127.0.0.1", 0), Gate)
    print(gate.server_address[1], flush=True)
    gate.serve_forever()
