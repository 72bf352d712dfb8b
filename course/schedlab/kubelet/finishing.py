"""Which pods end by themselves. No container runs, so a pod must ask for it."""

from schedlab.api import Api, paths
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import FINISH
from schedlab.rules.objects import Obj, annotations_of, controller_of, namespace_of

# Helm blocks until a hook ends, and a chart's users cannot add our annotation to it.
_HOOK = "helm.sh/hook"


def asks_to_finish(pod: Obj) -> bool:
    annotations = annotations_of(pod)
    is_asked = annotations.get(FINISH) == "true" or _HOOK in annotations
    return is_asked and pod["spec"].get("restartPolicy") != "Always"


def is_of_a_hook(api: Api, pod: Obj) -> bool:
    owner = controller_of(pod)
    if owner.get("kind") != "Job":
        return False
    jobs = paths.within(KINDS["Job"].path, namespace_of(pod))
    return _HOOK in annotations_of(api.find(f"{jobs}/{paths.segment(owner['name'])}") or {})
