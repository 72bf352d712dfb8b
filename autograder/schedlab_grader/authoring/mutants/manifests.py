"""From an object that was read from the cluster to a manifest that makes it again."""

from copy import deepcopy

from schedlab.rules.objects import Obj, annotations_of, is_pinned
from schedlab.rules.volumes import DEFAULT_CLASS


def manifest_of(written: Obj) -> Obj:
    """Without what the server would refuse, or would fill in differently."""
    obj = deepcopy({key: value for key, value in written.items() if key != "status"})
    kept = ("name", "namespace", "labels")
    obj["metadata"] = {key: value for key, value in obj["metadata"].items() if key in kept}
    if is_default := annotations_of(written).get(DEFAULT_CLASS):
        obj["metadata"]["annotations"] = {DEFAULT_CLASS: is_default}
    if obj["kind"] == "Pod" and not is_pinned(written):
        obj["spec"].pop("nodeName", None)
    return obj
