"""The viewer: the report, and the slices through a pixel that is clicked, served on loopback only."""

import contextlib
import re
import secrets
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from stereoline.errors import StereolineError
from stereoline.inspection.drawing import draw_slices
from stereoline.inspection.report import report
from stereoline.inspection.run import Inspection
from stereoline.pages import encoded

_LOOPBACK = "127.0.0.1"


class Viewer(ThreadingHTTPServer):
    """Its address holds a secret, so that no other user of the machine, and no web page, can read the pictures."""

    def __init__(self, runs: Mapping[str, Inspection], port: int = 0) -> None:
        self.secret, self._runs, self._lock = secrets.token_hex(16), list(runs.values()), threading.Lock()
        self.page = report(runs, secrets.token_hex(16))
        for index in range(len(runs)):  # so that the first click loads and compiles nothing
            with contextlib.suppress(StereolineError):
                self.slices(index, 0, 0)
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            raise StereolineError(f"cannot serve on port {port}: {error}; choose another --port, or none") from None

    @property
    def address(self) -> str:
        return f"http://{_LOOPBACK}:{self.server_port}/{self.secret}/"

    def slices(self, index: int, x: int, y: int) -> bytes:
        """As a BMP, which takes no time to pack."""
        if index >= len(self._runs):
            raise StereolineError("there is no such run")
        with self._lock:
            return encoded(draw_slices(self._runs[index], self._runs[index].slices(x, y), True, False), "bmp")


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    timeout, disable_nagle_algorithm = 30, True

    def do_GET(self) -> None:
        asked = re.fullmatch(r"/([0-9a-f]+)/(?:(\d)/(\d{1,9})/(\d{1,9}))?", self.path)
        if not asked or not secrets.compare_digest(asked[1], self.server.secret):
            return self.send_error(HTTPStatus.NOT_FOUND)
        try:
            body = self.server.slices(*map(int, asked.groups()[1:])) if asked[2] else self.server.page
        except StereolineError as error:
            return self.send_error(HTTPStatus.NOT_FOUND, explain=str(error))
        with contextlib.suppress(ConnectionError):  # a later click has replaced it
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "image/bmp" if asked[2] else "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
