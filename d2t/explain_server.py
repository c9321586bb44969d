"""The server of `eval.py explain --serve`: GET / is the page, and POST / is it for another form.

Any site that is open in the same browser can send requests to this machine, so listening on
loopback is not enough. Each request must also show that it comes from our own page.
"""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from d2t.explain_page import Form
from d2t.files import UserError

log = logging.getLogger(__name__)

MAX_BYTES = 2**20  # of a form
MAX_FIELDS = 11_000  # The largest game that can be read has 102 rows of 100 cells.
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Refusal(Exception):
    """A request that gets no page. Its arguments are a status and a line for the user."""


class Server(ThreadingHTTPServer):
    """Each connection has a thread, since a browser opens spare ones and leaves them idle."""

    def __init__(self, page: Callable[[Form], str], port: int) -> None:
        # The first page is made now, so that a mistake in the command is reported at the prompt.
        self.page, self.first_page = page, page({})
        # The pages put hooks on their model, so only one thread may use it.
        self.worker = ThreadPoolExecutor(max_workers=1)
        try:
            super().__init__(("127.0.0.1", port), Handler)
        except (OSError, OverflowError) as error:
            raise UserError(f"--port {port}: {error}; give another, or leave it out") from None
        self.hosts = [f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/"


class Handler(BaseHTTPRequestHandler):
    """One request."""

    server: Server
    timeout = 10  # seconds for which a client may send nothing

    def do_GET(self) -> None:
        self.answer(lambda: self.server.first_page)

    def do_POST(self) -> None:
        self.answer(lambda: self.server.worker.submit(self.server.page, self.form()).result())

    def answer(self, page: Callable[[], str]) -> None:
        try:
            self.check_sender()
            status, text = HTTPStatus.OK, page()
        except Refusal as refusal:
            status, text = refusal.args
        except UserError as error:
            status, text = HTTPStatus.BAD_REQUEST, str(error)
        except Exception:  # A fault of ours must not end the lecture.
            log.exception("the page could not be made")
            status, text = HTTPStatus.INTERNAL_SERVER_ERROR, "that failed; the terminal says why"
        body = text.encode(errors="replace")
        kind = "html" if status == HTTPStatus.OK else "plain"
        content = {"Content-Type": f"text/{kind}; charset=utf-8", "Content-Length": str(len(body))}
        self.send_response(status)
        for name, value in (HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            # Closing with the form unread would reset the connection, and lose our message.
            self.rfile.read(16 * MAX_BYTES)

    def check_sender(self) -> None:
        # A site can point its own name at 127.0.0.1 (DNS rebinding), but Host then has that name.
        host = self.headers.get("Host")
        # A browser names the sending page in the Origin of every POST, and a script cannot lie.
        own = f"http://{host}"
        origin = self.headers.get("Origin", own if self.command == "GET" else None)
        # Another site's image, frame or link has no Origin, but is marked by this header.
        site = self.headers.get("Sec-Fetch-Site", "none")
        if host not in self.server.hosts or origin != own or site not in ("none", "same-origin"):
            advice = f"only this server's own page is answered; type {self.server.url} to open it"
            raise Refusal(HTTPStatus.FORBIDDEN, advice)
        if self.path != "/":
            raise Refusal(HTTPStatus.NOT_FOUND, f"no such page; open {self.server.url}")

    def form(self) -> Form:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 18:
            raise Refusal(HTTPStatus.LENGTH_REQUIRED, "a form needs its Content-Length")
        if int(length) > MAX_BYTES:
            advice = f"that is over {MAX_BYTES:,} bytes; shorten the text"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, advice)
        try:
            text = self.rfile.read(int(length)).decode()
            fields = parse_qsl(
                text, keep_blank_values=True, strict_parsing=True, errors="strict",
                max_num_fields=MAX_FIELDS,
            )  # fmt: skip
        except (ValueError, TimeoutError):
            raise UserError("that is not one of this page's forms; reload the page") from None
        return dict(fields)

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed before its answer was ready.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal may be on the projector, so requests are not listed."""


def serve(page: Callable[[Form], str], port: int) -> None:
    """Print the page's address, and answer until Ctrl-C."""
    with Server(page, port) as server:
        print(server.url, flush=True)
        log.info("open that address in a browser; Ctrl-C stops the server")
        server.serve_forever()
