"""The official client, tied to the cluster of one home, even across restarts."""

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import urllib3
from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.client.rest import RESTClientObject, RESTResponse

from schedlab.api import Api, Unreachable
from schedlab.api.client import TIMEOUT_SECONDS, Response
from schedlab.backends.home import Home

AroundWrite = Callable[[str, str], AbstractContextManager[object]]


def tell(text: str) -> None:
    print(text, file=sys.stderr)


class HomeClient(ApiClient):
    """Reads its address and login from the home, never from KUBECONFIG or ~/.kube.

    With `revives`, a request that finds the cluster gone says why and starts another.
    """

    def __init__(self, home: Home, *, revives: bool) -> None:
        super().__init__(Configuration(host="https://127.0.0.1:0"))
        self._home, self._revives = home, revives
        self._state_stamp, self._is_temporary = 0, False
        self._login: dict[str, str] = {}
        self._reloading = threading.Lock()
        self.around_write: AroundWrite = lambda method, path: nullcontext()

    def json_api(self) -> Api:
        """The same connection without the models, which are slow and refuse some valid YAML."""

        def send(
            method: str, path: str, headers: dict[str, str], body: Any, timeout: float
        ) -> Response:
            url = f"https://cluster{path}"
            response: Response = self.call_api(method, url, headers, body, None, timeout).response
            return response

        return Api(send)

    def as_json(self, value: object) -> Any:
        """Plain dicts and lists, with any of the client's models inside them spelt out."""
        return ApiClient.sanitize_for_serialization(self, value)

    def follow_home(self) -> None:
        """Take up the home's present cluster, if it is not the one we knew."""
        with self._reloading:
            try:
                stamp = self._home.state_file.stat().st_mtime_ns
            except OSError:
                raise self._unreachable("it is not running") from None
            if stamp == self._state_stamp or not (state := self._home.state()):
                return
            files = {option: str(path) for option, path in self._home.tls_files().items()}
            configuration = Configuration(host=state["server"], ssl_ca_cert=files["ca_certs"])
            configuration.cert_file = files.get("cert_file")
            configuration.key_file = files.get("key_file")
            configuration.proxy = None  # It would send even loopback through HTTPS_PROXY.
            configuration.retries = False
            configuration.connection_pool_maxsize = 16
            self._login = {"Authorization": f"Bearer {state['token']}"} if state["token"] else {}
            self.configuration, self.rest_client = configuration, RESTClientObject(configuration)
            self._state_stamp, self._is_temporary = stamp, bool(state.get("temporary"))

    def _unreachable(self, cause: str) -> Unreachable:
        # No command brings back the cluster of a grader.
        return Unreachable(cause, advice="") if self._is_temporary else Unreachable(cause)

    def call_api(
        self,
        method: str,
        url: str,
        header_params: Any = None,
        body: Any = None,
        post_params: Any = None,
        _request_timeout: Any = None,
    ) -> RESTResponse:
        path = "/" + url.split("/", 3)[3]
        if method in ("POST", "PUT", "PATCH") and "fieldValidation=" not in path:
            # As kubectl does. The server would otherwise drop a misspelt field in silence.
            path += f"{'&' if '?' in path else '?'}fieldValidation=Strict"
        is_stream = "watch=" in path or "follow=" in path
        timeout = _request_timeout or (None if is_stream else TIMEOUT_SECONDS)

        def send() -> RESTResponse:
            self.follow_home()
            headers = (header_params or {}) | self._login
            with nullcontext() if method == "GET" else self.around_write(method, path):
                try:
                    reply: RESTResponse = self.rest_client.request(
                        method, self.configuration.host + path, headers, body, post_params, timeout
                    )
                except (urllib3.exceptions.HTTPError, OSError, ApiException) as error:
                    raise self._unreachable(type(error).__name__) from error
            return reply

        try:
            return send()
        except Unreachable:
            if not self._revives:
                raise
            from schedlab.backends.lifecycle import up

            # To repeat a write is safe only where the first one cannot have arrived.
            if not up(self._home, say=tell) and method != "GET":
                raise
        return send()
