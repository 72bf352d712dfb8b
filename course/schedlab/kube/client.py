"""The official client, with its requests sent over a `Connection`."""

from typing import Any
from urllib.parse import urlsplit

from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration

from schedlab.api.client import TIMEOUT_SECONDS
from schedlab.api.transport import Request, Response
from schedlab.kube.connection import Connection


def official_client(connection: Connection) -> ApiClient:
    client = ApiClient(Configuration(host=""))
    client.rest_client.pool_manager = _Pool(connection, client.configuration)  # type: ignore[assignment]
    return client


class _Pool:
    """Stands in for the client's urllib3 pool."""

    def __init__(self, connection: Connection, configuration: Configuration) -> None:
        self._connection, self._configuration = connection, configuration
        configuration.proxy = None  # It would send even loopback through HTTPS_PROXY.
        self._follow_home()

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: dict[str, str],
        timeout: Any,
        body: str | bytes | None = None,
        **unused: object,
    ) -> Response:
        path = urlsplit(url)._replace(scheme="", netloc="").geturl()
        if not timeout and "watch=" not in path and "follow=" not in path:
            timeout = TIMEOUT_SECONDS
        response = self._connection.send(Request(method, path, headers, body, timeout))
        self._follow_home()
        return response

    def clear(self) -> None:
        """Do nothing, since the connection outlives a client that is closed."""

    def _follow_home(self) -> None:
        """Update the client's address and login, which `kubernetes.stream` reads for itself."""
        home, configuration = self._connection.home, self._configuration
        files = {option: str(path) for option, path in home.tls_files().items()}
        configuration.host = home.state().get("server", "")
        configuration.ssl_ca_cert = files.get("ca_certs")
        configuration.cert_file = files.get("cert_file")
        configuration.key_file = files.get("key_file")
