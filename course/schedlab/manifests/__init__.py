"""Reads manifests as students write and paste them, and says on which line they are wrong."""

from schedlab.manifests.document import Document
from schedlab.manifests.reader import read_manifest

__all__ = ["Document", "read_manifest"]
