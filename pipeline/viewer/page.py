"""The one open page of the browser viewer: whether it shows the scene, and what it says at the end.

page.js is the other end.
"""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.resources import files

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed

from pipeline.common.console import console

_SEND_SECONDS = 2.0


def page_html() -> str:
    """Studio's page, with our script."""
    studio = files("mujoco_studio_wasm").joinpath("dist/index.html").read_text("utf-8")
    script = files("pipeline.viewer").joinpath("page.js").read_text("utf-8")
    return studio.replace("</head>", f"<script>{script}</script></head>", 1)


class Page:
    """The newest page always gets the seat, so that neither an old tab nor a dead tunnel can block it."""

    def __init__(self, on_hidden: Callable[[], None]) -> None:
        self._on_hidden = on_hidden
        self._link: ServerConnection | None = None
        self._shown = self._finished = False
        self._heard_at = -float("inf")
        self.streams: set[ServerConnection] = set()
        """Studio's own sockets to the page."""

    def silence(self) -> float:
        """Seconds since the page last drew the scene."""
        return time.monotonic() - self._heard_at if self._shown else float("inf")

    def drew_a_frame(self) -> None:
        self._heard_at = time.monotonic()

    async def attend(self, link: ServerConnection) -> None:
        """Follow a page from its opening to its closing."""
        if self._link:
            _show(
                self._link, "Moved", ["The viewer is now in another tab. Reload this one to bring it back."]
            )
        for stream in self.streams:
            stream.transport.abort()
        self._link = link
        self._set_shown(False)
        with suppress(ConnectionClosed):
            async for state in link:
                if self._link is link:
                    self._set_shown(state == "shown")
        if self._link is link:
            self._link = None
            self._set_shown(False)
            if not self._finished:
                console.print("The page was closed. Waiting: open it again to go on, or Ctrl-C finishes.")

    def finish(self, lines: Sequence[str]) -> None:
        """From any thread, before the server stops."""

        async def show(link: ServerConnection) -> None:
            _show(link, "Finished", [*lines, "The terminal has the rest. You can close this tab."])

        self._finished = True
        if link := self._link:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(show(link), link.loop).result(_SEND_SECONDS)

    def _set_shown(self, shown: bool) -> None:
        if self._shown and not shown:
            self._on_hidden()
        self._shown = shown


def _show(link: ServerConnection, title: str, lines: Sequence[str]) -> None:
    """`broadcast` neither waits for a dead connection nor fails on a closed one."""
    broadcast([link], json.dumps({"title": title, "lines": lines}))
