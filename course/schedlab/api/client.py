"""Requests, their errors, and the retry that optimistic locking asks for."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from schedlab.api.transport import NETWORK_ERRORS, Request, Response, Send, Unreachable
from schedlab.errors import ClusterError, InputError
from schedlab.polling import poll
from schedlab.rules.objects import Obj

TIMEOUT_SECONDS = 30
WATCH_SECONDS = 300
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_MAX_CONFLICTS = 20
_FILL_SECONDS = 10
# It sleeps for a second before it begins. Only the controller manager has to wait for that.
_SLOW_HOOK = "poststarthook/scheduling/bootstrap-system-priority-classes"


class Refused(InputError):
    """The API server understood the request and said no."""

    def __init__(self, code: int, status: Obj) -> None:
        super().__init__(status.get("message") or f"The API server answered {code}.")
        self.code, self.status, self.reason = code, status, str(status.get("reason", ""))


class Api:
    """A JSON client of the API server. Objects are dicts, and `send` carries each request."""

    def __init__(self, send: Send) -> None:
        self._send = send

    def open(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, object] | None = None,
        content_type: str = "application/json",
        accept: str = "application/json, */*",
        timeout: float = TIMEOUT_SECONDS,
    ) -> Response:
        """Send a request and return its unread response, or raise if it failed."""
        target = f"{path}?{urlencode(query)}" if query else path
        headers = {"Content-Type": content_type, "Accept": accept}
        data = None if body is None else json.dumps(body, separators=(",", ":"))
        response = self._send_when_ready(Request(method, target, headers, data, timeout))
        if response.status < 300:
            return response
        text = _read(response).decode(errors="replace")
        status = json.loads(text) if text.startswith("{") else {"message": text}
        if response.status == 401 or response.status >= 500:
            raise ClusterError(f"The API server failed ({response.status}): {status['message']}")
        raise Refused(response.status, status)

    def _send_when_ready(self, request: Request) -> Response:
        """Send again after a 429, which a read gets on etcd 3.5 while the cache fills."""
        responses: list[Response] = []

        def is_answered() -> bool:
            if responses:
                responses.pop().drain_conn()
            responses.append(self._send(request))
            return responses[0].status != 429 or request.method != "GET"

        poll(is_answered, _FILL_SECONDS)
        return responses[0]

    def _json(self, method: str, path: str, body: Any, **options: Any) -> Obj:
        reply: Obj = json.loads(_read(self.open(method, path, body, **options)))
        return reply

    def get(self, path: str, **query: object) -> Obj:
        return self._json("GET", path, None, query=query)

    def find(self, path: str) -> Obj | None:
        """The object, or None where there is none."""
        try:
            return self.get(path)
        except Refused as error:
            if error.code != 404:
                raise
            return None

    def text(self, path: str, **query: object) -> str:
        return _read(self.open("GET", path, query=query)).decode(errors="replace")

    def listing(self, path: str, **query: object) -> tuple[list[Obj], int]:
        """The collection's objects, each with its kind, and the version they were read at."""
        reply = self.get(path, **query)
        kind = {"apiVersion": reply["apiVersion"], "kind": reply["kind"].removesuffix("List")}
        items = [kind | item for item in reply.get("items") or []]
        return items, int(reply["metadata"].get("resourceVersion") or 0)

    def items(self, path: str, **query: object) -> list[Obj]:
        return self.listing(path, **query)[0]

    def post(self, path: str, body: Obj, **query: object) -> Obj:
        return self._json("POST", path, body, query=query)

    def put(self, path: str, body: Obj, **query: object) -> Obj:
        return self._json("PUT", path, body, query=query)

    def patch(self, path: str, body: Obj | list[Obj], style: str = MERGE, **query: object) -> Obj:
        return self._json("PATCH", path, body, query=query, content_type=style)

    def delete(self, path: str, options: Obj | None = None, **query: object) -> None:
        """Delete an object or a collection. One that has already gone is no error."""
        try:
            _read(self.open("DELETE", path, options, query=query))
        except Refused as error:
            # A conflict means that the uid in the preconditions is gone.
            if error.code not in (404, 409):
                raise

    def edit(self, path: str, change: Callable[[Obj], Obj | None], seen: Obj | None = None) -> Obj:
        """Merge in the patch that `change` makes from the object, again if others wrote first.

        `seen` is the object, if the caller has just read it.
        """
        for _ in range(_MAX_CONFLICTS):
            current, seen = seen or self.get(path), None
            patch = change(current)
            if not patch:
                return current
            version = {"resourceVersion": current["metadata"]["resourceVersion"]}
            try:
                return self.patch(path, patch | {"metadata": patch.get("metadata", {}) | version})
            except Refused as error:
                if error.code != 409:
                    raise
        raise ClusterError(f"Something keeps rewriting {path}.", "Run `schedlab reset`.")

    def is_ready(self, *, for_controllers: bool = False) -> bool:
        query = None if for_controllers else {"exclude": _SLOW_HOOK}
        with suppress(ClusterError, Refused):
            return _read(self.open("GET", "/readyz", query=query, timeout=5)) == b"ok"
        return False


def _read(response: Response) -> bytes:
    try:
        return response.data
    except NETWORK_ERRORS as error:
        raise Unreachable(type(error).__name__) from error
