"""The one way out of the sandbox's network: from a port in there to the cluster's API server."""

import socket
import threading
from contextlib import suppress

_MAX_CONNECTIONS = 100


class Relay:
    """Forwards calls from `listener`, opened in the sandbox, to an address of our choice."""

    def __init__(self, listener: socket.socket, api_server: tuple[str, int]) -> None:
        self._listener, self._api_server = listener, api_server
        self._places = threading.Semaphore(_MAX_CONNECTIONS)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                if self._places.acquire(blocking=False):
                    threading.Thread(target=self._serve, args=[caller], daemon=True).start()
                else:
                    caller.close()

    def _serve(self, caller: socket.socket) -> None:
        with caller, suppress(OSError), socket.create_connection(self._api_server) as server:
            replies = threading.Thread(target=_pump, args=[server, caller], daemon=True)
            replies.start()
            _pump(caller, server)
            replies.join()
        self._places.release()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
