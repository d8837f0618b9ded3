"""Who may reach the browser viewer. As shipped, it admits any user of the machine and any web page."""

import re
import secrets

from websockets.http11 import Request, Response

PAGE_SOCKET = "/page"
_SOCKET_PATHS = ("/ui", "/state", PAGE_SOCKET)
# Any port: an SSH tunnel may begin at another one.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Access-Control-Allow-Origin": None,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
}


class Guard:
    """Every path must begin with a secret. A cookie would not do: browsers send it to every port."""

    def __init__(self) -> None:
        self.secret = secrets.token_hex(16)

    def refusal(self, request: Request) -> str | None:
        """Why this request may not be answered."""
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        # Under DNS rebinding, a stranger's page reaches loopback under the stranger's name.
        if len(hosts) != 1 or not _LOOPBACK_HOST.fullmatch(hosts[0]):
            return "This viewer answers only as localhost."
        is_socket = "Upgrade" in request.headers
        if (origins or is_socket) and origins != [f"http://{hosts[0]}"]:
            return "This viewer answers only its own page."
        offered = request.path[1 : 1 + len(self.secret)]
        if not secrets.compare_digest(offered.encode(errors="replace"), self.secret.encode()):
            return "Open the whole address that the terminal printed. It holds a secret, new for each run."
        if is_socket and self.without_secret(request.path).partition("?")[0] not in _SOCKET_PATHS:
            return "This viewer takes no files."
        return None

    def without_secret(self, path: str) -> str:
        return path.removeprefix(f"/{self.secret}")


def restrict(response: Response) -> None:
    """Keep other sites from reading or framing a response, and from learning its address."""
    for name, value in _HEADERS.items():
        if name in response.headers:
            del response.headers[name]
        if value:
            response.headers[name] = value
