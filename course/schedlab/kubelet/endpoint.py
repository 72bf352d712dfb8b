"""Where the API server sends `kubectl logs` and `exec`. It says that nothing runs here."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from schedlab.kubelet.reports import ADDRESS

MESSAGE = (
    "the embedded backend runs no containers, so there is nothing to read or enter. "
    "The kind backend does run them: schedlab down, then schedlab up --backend kind"
)


class _Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self) -> None:
        # The API server passes a 400 on. For logs it wraps the text; `exec` gets the body as it is.
        status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": MESSAGE}
        body = (json.dumps(status) if "Upgrade" in self.headers else MESSAGE).encode()
        self.send_response(400)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    def server_bind(self) -> None:
        # HTTPServer would look up the host's name, which stalls without a network.
        self.socket.bind(self.server_address)


def serve(certificate: Path, key: Path) -> int:
    """Answer on a free loopback port until the process ends, and return that port."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = _Server((ADDRESS, 0), _Handler)
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    threading.Thread(target=server.serve_forever, args=[3600], daemon=True).start()
    return int(server.socket.getsockname()[1])
