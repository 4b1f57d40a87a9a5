"""An ASGI app on a free loopback port."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import uvicorn


class _Server(uvicorn.Server):
    """Stops when told to, not at its next tick."""

    async def main_loop(self):
        await asyncio.to_thread(self.stopping.wait)


@contextmanager
def running(app):
    """Yields the app's URL. Connections queue on the socket until it has started."""
    server = _Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    server.stopping = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.stopping.set()
            thread.join()
