"""How a cell that is being marked asks the grader to set a scene or to run a check.

The kernel only asks. The grader decides, does the work in its own process, and answers in words.
"""

import json
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from schedlab.errors import InputError

# How many set-ups, and how many checks, a student's own cells get in one exercise.
MAX_REQUESTS = 10
_MAX_BYTES = 2000
_MAX_CHARACTERS = 150

# Takes "setup" or "check", and an exercise. Returns what to show, or raises InputError.
Serve = Callable[[str, str], str]


class Requester:
    """The kernel's end of a datagram socket."""

    def __init__(self, line: socket.socket) -> None:
        self._line, self._lock = line, threading.Lock()

    def ask(self, verb: str, exercise: str) -> str:
        # An interrupted cell may have left the reply to an earlier request unread.
        tag = secrets.token_hex(4)
        with self._lock:
            self._line.send(json.dumps([tag, verb, str(exercise)[:_MAX_CHARACTERS]]).encode())
            while (reply := json.loads(self._line.recv(_MAX_BYTES)))["tag"] != tag:
                pass
        if reply["refused"]:
            raise InputError(reply["text"])
        return str(reply["text"])


def answer_request(line: socket.socket, serve: Serve) -> None:
    """Answer one request in the grader, without blocking. Ignore what is not a request."""
    try:
        tag, verb, exercise = map(str, json.loads(line.recv(_MAX_BYTES, socket.MSG_DONTWAIT)))
    except (OSError, ValueError, TypeError, RecursionError):
        return
    try:
        text, is_refused = serve(verb, exercise[:_MAX_CHARACTERS]), False
    except InputError as error:
        text, is_refused = str(error), True
    reply = {"tag": tag[:16], "text": text[: 2 * _MAX_CHARACTERS], "refused": is_refused}
    with suppress(OSError):
        line.send(
            json.dumps(reply, ensure_ascii=False).encode(errors="replace"), socket.MSG_DONTWAIT
        )
