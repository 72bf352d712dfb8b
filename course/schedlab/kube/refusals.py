"""Puts the API server's refusal of a document into a student's terms."""

from typing import TYPE_CHECKING

from schedlab.errors import InputError
from schedlab.kube.manifests import Document

if TYPE_CHECKING:
    from schedlab.api import Api, Refused


def refusal(error: "Refused", document: Document, api: "Api") -> InputError:
    return InputError(f"Kubernetes refused {document.title}. {error}")
