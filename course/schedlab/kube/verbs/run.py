"""The manifest behind `Cluster.run`."""

from collections.abc import Iterable, Mapping

from schedlab.kube.verbs.syntax import parse_toleration
from schedlab.rules.layout import GPU
from schedlab.rules.objects import Obj


def manifest_to_run(
    name: str,
    image: str,
    *,
    replicas: int | None = None,
    labels: Mapping[str, str] | None = None,
    tolerations: Iterable[object] = (),
    node_selector: Mapping[str, str] | None = None,
    gpus: int = 0,
    spec: Mapping[str, object] | None = None,
) -> Obj:
    """A pod, or with `replicas` a Deployment. Default labels are those that kubectl gives."""
    container: Obj = {"name": "main", "image": image}
    if gpus:
        container["resources"] = {"limits": {GPU: str(gpus)}}
    # One toleration, given without its list, is a likely slip with one clear meaning.
    is_single = isinstance(tolerations, str | Mapping) or hasattr(tolerations, "to_dict")
    listed = [parse_toleration(one) for one in ([tolerations] if is_single else tolerations)]
    pod_spec: Obj = {"containers": [container]}
    pod_spec |= {"tolerations": listed} if listed else {}
    pod_spec |= {"nodeSelector": node_selector} if node_selector else {}
    pod_spec |= spec or {}
    labels = labels or {"run" if replicas is None else "app": name}
    metadata = {"name": name, "labels": labels}
    if replicas is None:
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec},
        },
    }
