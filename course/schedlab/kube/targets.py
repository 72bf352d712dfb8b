"""From `deployment/web`, or a manifest's kind, to a path on the API server."""

from typing import NamedTuple

from schedlab.api import Api, paths
from schedlab.api.discovery import Resource, discover
from schedlab.errors import InputError
from schedlab.rules.objects import Obj, name_of
from schedlab.wording import did_you_mean, with_article


class Target(NamedTuple):
    resource: Resource
    name: str
    namespace: str

    @property
    def collection(self) -> str:
        path = self.resource.collection
        return paths.within(path, self.namespace) if self.resource.namespaced else path

    @property
    def path(self) -> str:
        return f"{self.collection}/{paths.segment(self.name)}"

    def __str__(self) -> str:
        return f"{self.resource.kind.lower()}/{self.name}"


class Kinds:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: list[Resource] = []

    def _resources(self, name: str) -> list[Resource]:
        def named() -> list[Resource]:
            return [found for found in self._known if name in (found.kind, *found.names)]

        if not named():
            self._known = discover(self._api, every_version=True)
        return named()

    def for_manifest(self, body: Obj, namespace: str) -> Target:
        kind, version = str(body.get("kind")), body.get("apiVersion")
        candidates = [found for found in self._resources(kind) if found.kind == kind]
        if not candidates:
            guess = did_you_mean(kind, (found.kind for found in self._known))
            raise InputError(f'Kubernetes has no kind "{kind}".{guess}')
        for resource in candidates:
            if resource.api_version == version:
                namespace = (body.get("metadata") or {}).get("namespace") or namespace
                return Target(resource, name_of(body), namespace)
        what, right = with_article(kind, capital=True), candidates[0].api_version
        raise InputError(f'{what} needs "apiVersion: {right}", not "{version}".')

    def for_reference(self, reference: str, namespace: str, default_kind: str = "pod") -> Target:
        """Resolve `name` or `kind/name`, with the kind spelt in any way that kubectl accepts."""
        kind, _, name = str(reference).rpartition("/")
        candidates = self._resources((kind or default_kind).lower().split(".")[0])
        if not candidates:
            guess = did_you_mean(kind, (word for found in self._known for word in found.names))
            raise InputError(f'Kubernetes has no kind "{kind}".{guess}')
        if not name:
            raise InputError('Give a name, such as "bee" or "deployment/web".')
        return Target(candidates[0], name, namespace)

    def existing(self, target: Target) -> Obj:
        found = self._api.find(target.path)
        if found is not None:
            return found
        names = [name_of(obj) for obj in self._api.items(target.collection)]
        guess = did_you_mean(target.name, names) or (
            f" There are: {', '.join(names[:10])}." if names else " There are none at all."
        )
        raise InputError(f'There is no {target.resource.kind} "{target.name}".{guess}')
