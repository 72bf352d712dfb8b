"""Reads manifests as students write and paste them, and says on which line they are wrong."""

from schedlab.kube.manifests.document import Document
from schedlab.kube.manifests.reader import read_manifest

__all__ = ["Document", "read_manifest"]
