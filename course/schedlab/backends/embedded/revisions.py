"""Keeps the StatefulSets of a copy from replacing their pods.

The controller compares a set's template with its ControllerRevisions, byte for byte. Only the API
server knows the template with its defaults, so the revisions cannot be in the starting list.
"""

import json

from schedlab.api import Api, paths
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import dig, labels_of, namespace_of, reference_to


def write_revisions(api: Api) -> None:
    for owner in api.items(KINDS["StatefulSet"].path):
        template = owner["spec"]["template"]
        metadata = {
            "name": dig(owner, "status", "updateRevision"),
            "labels": labels_of(template),
            "ownerReferences": [reference_to(owner)],
        }
        patch = json.dumps({"spec": {"template": template | {"$patch": "replace"}}}, sort_keys=True)
        revision = {"metadata": metadata, "revision": 1, "data": json.loads(patch)}
        api.post(paths.within(KINDS["ControllerRevision"].path, namespace_of(owner)), revision)
