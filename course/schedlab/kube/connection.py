"""A user's line to the cluster of one home, even across restarts."""

import sys
import threading
from collections.abc import Iterable

from schedlab.api import Api, Transport, Unreachable
from schedlab.api.transport import Request, Response
from schedlab.backends.audit import UnusedKinds
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.kube.ordering import Ordering
from schedlab.kube.targets import Kinds

# The API server names an object's writers after this. A reset tells users' writes by it.
_USER_AGENT = {"User-Agent": "schedlab-client"}


def tell(text: str) -> None:
    print(text, file=sys.stderr)


class Connection:
    """Sends requests with the home's address and login, never those of KUBECONFIG or ~/.kube.

    Writes through `api` are ordered. With `revives`, a request that finds the cluster gone says
    why and starts another. `passive_api` does neither, and is for background threads.
    """

    def __init__(self, home: Home, *, revives: bool = False) -> None:
        self.home, self._revives = home, revives
        self._transport: Transport | None = None
        self._unused: UnusedKinds | None = None
        self._state_stamp, self._is_temporary = 0, False
        self._reloading = threading.Lock()
        self.api, self.passive_api = Api(self.send), Api(self._send_plainly)
        self._ordering = Ordering(home, self.passive_api)
        self.kinds = Kinds(self.api)

    @property
    def spec(self) -> ClusterSpec:
        return self.home.spec()

    def unused(self, collections: Iterable[str]) -> set[str]:
        """Return the collections that were surely empty during every request so far."""
        return self._unused.among(collections) if self._unused else set()

    def send(self, request: Request) -> Response:
        try:
            return self._send_in_order(request)
        except Unreachable:
            if not self._revives:
                raise
            from schedlab.backends.lifecycle import up

            # To repeat a write is safe only where the first one cannot have arrived.
            if not up(self.home, say=tell) and request.method != "GET":
                raise
        return self._send_in_order(request)

    def _send_in_order(self, request: Request) -> Response:
        with self._ordering.around(request):
            return self._send_plainly(request)

    def _send_plainly(self, request: Request) -> Response:
        method, path, headers, body, timeout = request
        if method in ("POST", "PUT", "PATCH") and "fieldValidation=" not in path:
            # As kubectl does. The server would otherwise drop a misspelt field in silence.
            path += f"{'&' if '?' in path else '?'}fieldValidation=Strict"
        try:
            transport = self._current_transport()
            return transport.send(Request(method, path, _USER_AGENT | headers, body, timeout))
        except Unreachable as error:
            if self._is_temporary:  # No command brings back the cluster of a grader.
                raise Unreachable(error.reason, advice="") from error
            raise

    def _current_transport(self) -> Transport:
        with self._reloading:
            try:
                stamp = self.home.state_file.stat().st_mtime_ns
            except OSError:
                raise Unreachable("it is not running") from None
            if stamp != self._state_stamp and (state := self.home.state()):
                self._transport = Transport(state["server"], state["token"], self.home.tls_files())
                self._unused = UnusedKinds(self.home)
                self._state_stamp, self._is_temporary = stamp, bool(state.get("temporary"))
            if self._transport is None:
                raise Unreachable("it is not running")
            return self._transport
