"""A forwarded port, like SSH's, that delays everything."""

import asyncio
import socket
import threading
from contextlib import contextmanager, suppress


@contextmanager
def slow_tunnel(port, delay):
    """Yields a port of our own that leads to `port`, `delay` seconds later in each direction."""
    loop = asyncio.new_event_loop()

    async def carry(reader, writer):
        under_way = asyncio.Queue()

        async def send():
            while True:
                due, chunk = await under_way.get()
                await asyncio.sleep(due - loop.time())
                if not chunk:
                    return writer.close()
                writer.write(chunk)

        sending = loop.create_task(send())
        with suppress(ConnectionError):
            while chunk := await reader.read(2**20):
                under_way.put_nowait((loop.time() + delay, chunk))
        under_way.put_nowait((loop.time() + delay, b""))
        await sending

    async def forward(near_reader, near_writer):
        with suppress(ConnectionError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(carry(near_reader, far_writer), carry(far_reader, near_writer))
        near_writer.close()

    async def serve():
        async with await asyncio.start_server(forward, sock=entrance):
            await closing.wait()

    def run():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    entrance, closing = socket.create_server(("127.0.0.1", 0)), asyncio.Event()
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield entrance.getsockname()[1]
    finally:
        loop.call_soon_threadsafe(closing.set)
        thread.join(5)
