"""Plain JSON over HTTPS to an API server, light enough for the supervisor to import."""

from schedlab.api.client import Api, Refused
from schedlab.api.mirror import Mirror
from schedlab.api.transport import Transport, Unreachable

__all__ = ["Api", "Mirror", "Refused", "Transport", "Unreachable"]
