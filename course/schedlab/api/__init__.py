"""Plain JSON over HTTPS to an API server, light enough for the supervisor to import."""

from schedlab.api.client import Api, Refused, Unreachable
from schedlab.api.mirror import Mirror

__all__ = ["Api", "Mirror", "Refused", "Unreachable"]
