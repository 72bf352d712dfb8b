"""Asks the API server whether it would refuse what a controller is trying to create.

A controller tries again after a refusal, and only a ReplicaSet records one. Whether the next try
will succeed is for the server to say.
"""

from schedlab.api import Api, Refused, Unreachable, paths
from schedlab.errors import ClusterError
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj, dig, name_of, namespace_of, uid_of, version_of
from schedlab.rules.snapshot import Snapshot

_CLAIMS = KINDS["PersistentVolumeClaim"].path
_QUOTAS = KINDS["ResourceQuota"].path


class DryRuns:
    def __init__(self, api: Api, snapshot: Snapshot) -> None:
        self._api, self._snapshot = api, snapshot
        # The workloads whose next try would succeed.
        self.admitted: list[Obj] = []

    def refuses_pod(self, owner: Obj, template: Obj | None = None) -> bool:
        return self._refuses(paths.PODS, owner, template or owner["spec"]["template"])

    def refuses_claim(self, owner: Obj, template: Obj) -> bool:
        return self._refuses(_CLAIMS, owner, template)

    def refuses_resource_claim(self, owner: Obj, template: Obj) -> bool:
        return self._refuses(KINDS["ResourceClaim"].path, owner, template)

    def _refuses(self, collection: str, owner: Obj, template: Obj) -> bool:
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
        reference |= {"name": name_of(owner), "uid": uid_of(owner)}
        metadata = {key: dig(template, "metadata", key) for key in ("labels", "annotations")}
        metadata |= {"generateName": f"{name_of(owner)}-", "ownerReferences": [reference]}
        body = {"metadata": metadata, "spec": template["spec"]}
        try:
            self._api.post(paths.within(collection, namespace_of(owner)), body, dryRun="All")
        except Unreachable:
            raise
        except (Refused, ClusterError):
            # The controller may have used up a quota since the snapshot, which is then too old.
            return _versions(self._api.items(_QUOTAS)) == _versions(self._snapshot.resourcequotas)
        self.admitted.append(owner)
        return False


def _versions(objects: list[Obj]) -> set[int]:
    return set(map(version_of, objects))
