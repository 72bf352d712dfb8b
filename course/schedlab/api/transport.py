"""The one way that a request reaches an API server."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import urllib3

from schedlab.errors import ClusterError

Response = urllib3.BaseHTTPResponse
NETWORK_ERRORS = (urllib3.exceptions.HTTPError, OSError)


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: str | bytes | None
    timeout: float | urllib3.Timeout | None


Send = Callable[[Request], Response]


class Unreachable(ClusterError):
    def __init__(self, cause: object, advice: str = "Run `schedlab up` to bring it back.") -> None:
        super().__init__(f"The cluster does not answer ({cause}).", advice)
        self.reason = cause


class Transport:
    """Sends requests with urllib3. The official client would cost a daemon 60 MiB and 0.5 s."""

    def __init__(self, server: str, token: str, tls: Mapping[str, Path]) -> None:
        files: dict[str, Any] = {option: str(path) for option, path in tls.items()}
        self._server, self._pool = server, urllib3.PoolManager(maxsize=16, retries=False, **files)
        # A watch ends by closing its connection, which would cost the next request a handshake.
        self._watch_pool = urllib3.PoolManager(maxsize=32, retries=False, **files)
        self._login = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, request: Request) -> Response:
        """Send the request, and return its unread response."""
        pool = self._watch_pool if "watch=" in request.path else self._pool
        try:
            return pool.request(
                request.method,
                self._server + request.path,
                body=request.body,
                headers={"User-Agent": "schedlab"} | request.headers | self._login,
                timeout=request.timeout,
                preload_content=False,
            )
        except NETWORK_ERRORS as error:
            raise Unreachable(type(error).__name__) from error
