"""Studio's browser viewer, with our guard before its server and our script in its page."""

import html
import io
import logging
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from mujoco.studio import viewer_protocol, web_viewer
from mujoco.studio.web import web_server
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from pipeline.common.console import console
from pipeline.common.errors import InputError
from pipeline.viewer.guard import PAGE_SOCKET, Guard, restrict
from pipeline.viewer.page import Page, page_html


def require_free_port(port: int | None) -> None:
    try:
        web_server.bind_public_socket("127.0.0.1", port or 0).close()
    except RuntimeError as error:
        taken = f"port {port} is" if port else "the usual ports are"
        raise InputError(f"{taken} in use or not allowed: choose another viewer.port=") from error


@contextmanager
def browser_viewer(
    title: str, endpoint: Any, page: Page, port: int | None, open_tab: bool, **content: Any
) -> Iterator[Any]:
    if getattr(web_server, "serve", None) is not serve:
        raise InputError("this version of MuJoCo's browser viewer cannot be guarded: use viewer=native")
    logging.getLogger("WebServer").setLevel(logging.ERROR)
    config = viewer_protocol.ViewerConfig(
        title, gfx="web", http_port=port or 0, private=True, open_browser=False, max_spectators=0
    )
    guard = Guard()
    # Studio has no hook for this.
    with patch.object(web_server, "serve", partial(_serve, guard, page)), TemporaryDirectory() as private:
        with redirect_stdout(io.StringIO()):  # It prints a banner of its own.
            viewer = web_viewer.WebViewer(config, endpoint, **content)
        address = f"http://localhost:{viewer.port}/{guard.secret}/"
        console.print(f"Open {address} in a browser. Escape there, or Ctrl-C here, finishes.")
        console.print(
            f"From another machine, first run: ssh -L {viewer.port}:localhost:{viewer.port} <this machine>"
        )
        if open_tab:
            _open_tab(address, Path(private, "viewer.html"))
        yield viewer


def _open_tab(address: str, private_file: Path) -> None:
    """Through a file, since every user of the machine can read a browser's command line."""
    private_file.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">', "utf-8")
    threading.Thread(target=webbrowser.open_new_tab, args=[private_file.as_uri()], daemon=True).start()


def _serve(
    guard: Guard, page: Page, handler: Any, *, process_request: Any, process_response: Any, **options: Any
) -> Any:
    """`websockets`' `serve`, around the handlers that Studio passes to it."""

    class Connection(ServerConnection):
        async def recv(self, decode: bool | None = None) -> Any:
            message = await super().recv(decode)
            # A page sends its input as bytes, with every frame that it draws.
            if isinstance(message, bytes) and self.request and self.request.path.startswith("/ui"):
                page.drew_a_frame()
            return message

    def route(connection: ServerConnection, request: Request) -> Any:
        if reason := guard.refusal(request):
            return connection.respond(HTTPStatus.FORBIDDEN, f"{reason}\n")
        request.path = guard.without_secret(request.path)
        path = request.path.partition("?")[0]
        if not path:  # The page finds its files relative to the closing slash.
            return _respond(connection, HTTPStatus.FOUND, "", {"Location": f"/{guard.secret}/"})
        if path in ("/", "/index.html"):
            headers = {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store"}
            return _respond(connection, HTTPStatus.OK, page_html(), headers)
        return None if path == PAGE_SOCKET else process_request(connection, request)

    def finish_response(connection: ServerConnection, request: Request, response: Response) -> None:
        process_response(connection, request, response)
        restrict(response)

    async def handle_socket(connection: ServerConnection) -> None:
        if connection.request and connection.request.path.startswith(PAGE_SOCKET):
            await page.attend(connection)
            return
        page.streams.add(connection)
        try:
            await handler(connection)
        finally:
            page.streams.remove(connection)

    return serve(
        handle_socket,
        create_connection=Connection,
        process_request=route,
        process_response=finish_response,
        **options,
    )


def _respond(
    connection: ServerConnection, status: HTTPStatus, text: str, headers: dict[str, str]
) -> Response:
    response = connection.respond(status, text)
    del response.headers["Content-Type"]
    response.headers.update(headers)
    return response
