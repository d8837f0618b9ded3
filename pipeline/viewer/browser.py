"""Studio's browser viewer, guarded: as shipped, any web page that the user visits could drive it."""

import io
import logging
import re
import time
from contextlib import redirect_stdout
from http import HTTPStatus
from typing import Any

from mujoco.studio import viewer_protocol, web_viewer
from mujoco.studio.web import web_server
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from pipeline.common.console import console
from pipeline.common.errors import InputError

# Any port: an SSH tunnel may begin at another one.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_SOCKET_PATHS = ("/ui", "/state")


class _Connection(ServerConnection):
    input_heard_at = -float("inf")

    async def recv(self, decode: bool | None = None) -> Any:
        message = await super().recv(decode)
        # A page sends its input as bytes, with every frame that it draws.
        if isinstance(message, bytes) and self.request and self.request.path.startswith("/ui"):
            _Connection.input_heard_at = time.monotonic()
        return message


def page_silence() -> float:
    """Seconds since the page last drew a frame."""
    return time.monotonic() - _Connection.input_heard_at


def require_free_port(port: int | None) -> None:
    try:
        web_server.bind_public_socket("127.0.0.1", port or 0).close()
    except RuntimeError as error:
        taken = f"port {port} is" if port else "the usual ports are"
        raise InputError(f"{taken} in use or not allowed: choose another viewer.port=") from error


def browser_viewer(title: str, endpoint: Any, port: int | None, open_tab: bool, **content: Any) -> Any:
    if getattr(web_server, "serve", None) not in (serve, _serve_guarded):
        raise InputError("this version of MuJoCo's browser viewer cannot be guarded: use viewer=native")
    web_server.serve = _serve_guarded  # Studio has no hook for this.
    logging.getLogger("WebServer").setLevel(logging.ERROR)
    # With no spectators, no second page can seize control.
    config = viewer_protocol.ViewerConfig(
        title, gfx="web", http_port=port or 0, private=True, open_browser=open_tab, max_spectators=0
    )
    with redirect_stdout(io.StringIO()):  # It prints a banner of its own.
        viewer = web_viewer.WebViewer(config, endpoint, **content)
    console.print(
        f"Open http://localhost:{viewer.port} in a browser. Escape there, or Ctrl-C here, finishes."
    )
    console.print(
        f"From another machine, first run: ssh -L {viewer.port}:localhost:{viewer.port} <this machine>"
    )
    return viewer


def refusal(request: Request) -> str | None:
    """Why this request may not be answered."""
    hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
    # Under DNS rebinding, a stranger's page reaches loopback under the stranger's name.
    if len(hosts) != 1 or not _LOOPBACK_HOST.fullmatch(hosts[0]):
        return "this viewer answers only as localhost"
    is_socket = "Upgrade" in request.headers
    if (origins or is_socket) and origins != [f"http://{hosts[0]}"]:
        return "this viewer answers only its own page"
    if is_socket and request.path.partition("?")[0] not in _SOCKET_PATHS:
        return "this viewer takes no files"
    return None


def _serve_guarded(handler: Any, *, process_request: Any, process_response: Any, **options: Any) -> Any:
    def guard_request(connection: ServerConnection, request: Request) -> Any:
        if reason := refusal(request):
            return connection.respond(HTTPStatus.FORBIDDEN, f"{reason}\n")
        return process_request(connection, request)

    def guard_response(connection: ServerConnection, request: Request, response: Response) -> None:
        process_response(connection, request, response)
        for name in ("Access-Control-Allow-Origin", "Cross-Origin-Resource-Policy"):
            if name in response.headers:
                del response.headers[name]
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["X-Frame-Options"] = "DENY"

    return serve(
        handler,
        create_connection=_Connection,
        process_request=guard_request,
        process_response=guard_response,
        **options,
    )
